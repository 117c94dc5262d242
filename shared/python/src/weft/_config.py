"""Where a cluster is, and the keys with which to call it."""

import base64
import json
import os
import re
import ssl
from dataclasses import dataclass, field, replace
from pathlib import Path

import nkeys  # type: ignore[import-untyped]
import yaml

from .errors import ConfigError

StrPath = str | os.PathLike[str]

_KEYS = {"url", "creds", "ca", "creds_data", "ca_data"}
_BLOCK = re.compile(r"-{3,}[^\n]*-{3,}\r?\n([\w\-.=]+)\r?\n-{3,}")


@dataclass(frozen=True)
class Credentials:
    """A NATS user's JWT, and the seed of its private key."""

    jwt: str
    seed: str = field(repr=False)

    @property
    def name(self) -> str:
        """The user's token in subjects."""
        return str(json.loads(base64.urlsafe_b64decode(self.jwt.split(".")[1] + "=="))["name"])

    def sign(self, nonce: str) -> bytes:
        return base64.b64encode(nkeys.from_seed(bytearray(self.seed.encode())).sign(nonce.encode()))


def new_key() -> tuple[str, str]:
    """Return the public key and the seed of a new NATS user."""
    seed: bytes = nkeys.encode_seed(os.urandom(32), nkeys.PREFIX_BYTE_USER)
    return nkeys.from_seed(bytearray(seed)).public_key.decode(), seed.decode()


@dataclass(frozen=True)
class Config:
    """The content of a client.yaml. Its files are read at each connection, since keys get replaced."""

    url: str
    creds: str = ""
    ca: str = ""
    creds_data: str = field(default="", repr=False)
    ca_data: str = field(default="", repr=False)

    def credentials(self) -> Credentials:
        try:
            jwt, seed = _BLOCK.findall(self.creds_data or Path(self.creds).read_text())
            found = Credentials(jwt, seed)
            found.sign(found.name)
        except (OSError, ValueError, LookupError, nkeys.NkeysError) as cause:
            why = cause if isinstance(cause, OSError) else "they are not a NATS user's JWT and seed"
            raise ConfigError(f"cannot read the credentials in {self.creds or 'creds_data'}: {why}") from None
        return found

    def acting_as(self, jwt: str, seed: str) -> "Config":
        """The same cluster, with other credentials."""
        return replace(self, creds="", creds_data=f"------\n{jwt}\n------\n------\n{seed}\n------\n")

    def tls(self) -> ssl.SSLContext | None:
        if not self.ca and not self.ca_data:
            return None
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            context.load_verify_locations(self.ca or None, cadata=self.ca_data or None)
        except OSError as cause:
            raise ConfigError(f"cannot read the certificate in {self.ca or 'ca_data'}: {cause}") from None
        return context


def find(given: StrPath | None) -> Config:
    """Read the client.yaml that is given, else the one that WEFT_CONFIG names, else that of `weft dev`."""
    path = Path(given or os.environ.get("WEFT_CONFIG") or Path.home() / ".weft" / "dev" / "client.yaml")
    try:
        values = yaml.safe_load(path.read_bytes()) or {}
    except FileNotFoundError:
        raise ConfigError(
            f"no cluster found: there is no {path}; start one with `weft dev`, or name its client.yaml with WEFT_CONFIG"
        ) from None
    except OSError as cause:
        raise ConfigError(f"cannot read the cluster's client.yaml: {cause}") from None
    except yaml.YAMLError:  # its message would quote the file, which may hold a key
        values = None
    if (
        not isinstance(values, dict)
        or values.keys() - _KEYS
        or any(not isinstance(v, str | None) for v in values.values())
    ):
        raise ConfigError(f"{path} is not a client.yaml, whose keys are url, creds or creds_data, and ca or ca_data")
    values = {key: value for key, value in values.items() if value}
    if "url" not in values or not values.keys() & {"creds", "creds_data"}:
        raise ConfigError(f"{path} must give both url and creds")
    for key in values.keys() & {"creds", "ca"}:
        if f"{key}_data" in values:
            raise ConfigError(f"{path} gives {key} both as a file and as data; remove one")
        values[key] = str(path.absolute().parent / values[key])
    return Config(**values)
