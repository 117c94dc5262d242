"""The texts of a batch: placeholders in what the user wrote, and bytes that are not UTF-8."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from google.protobuf.message import Message

from .errors import Invalid

_BRACES = re.compile(r"\$\{[^{}]*\}|\{\{([^{}]*)\}\}|\{([^{}]*)\}")


class Verbatim(str):
    """Text in which nothing is a placeholder, such as a program that has `{}` in it."""

    __slots__ = ()


@dataclass(frozen=True)
class Text:
    """A string of a batch, read."""

    template: str  # as the protocol has it: every brace that is no placeholder is doubled
    plain: str  # what it is for every task, if it does not vary
    varies: bool
    has_item: bool  # it has a place for the task's item, or for a column of that


@dataclass(frozen=True)
class Placeholders:
    """Which placeholders a batch has. All have `{#}`."""

    listed: bool = False  # {}
    columns: int = 0  # {1}, {2} and so on
    names: Sequence[str] = ()  # {name}

    def read(self, written: str) -> Text:
        template, plain, found, at = "", "", set(), 0
        for match in () if isinstance(written, Verbatim) else _BRACES.finditer(written):
            doubled, single = match.groups()
            before = written[at : match.start()]
            if doubled is not None and self._looks_like(doubled):
                template, plain = template + _double(before + match[0][1:-1]), plain + before + match[0][1:-1]
            elif single is not None and self._looks_like(single):
                template += _double(before) + "{" + self._resolve(single, written) + "}"
                found.add(single)
            else:
                continue
            at = match.end()
        return Text(template + _double(written[at:]), plain + written[at:], bool(found), bool(found - {"#"}))

    def _looks_like(self, name: str) -> bool:
        if name in ("#", *self.names) or (not name and self.listed):
            return True
        return bool(self.columns and re.fullmatch("[0-9]+", name) or self.names and name.isidentifier())

    def _resolve(self, name: str, written: str) -> str:
        if name in ("", "#"):
            return name
        number = self.names.index(name) + 1 if name in self.names else int(name) if name.isdigit() else 0
        if not 1 <= number <= self.columns:
            columns = ", ".join(self.names) or f"1 to {self.columns}"
            raise Invalid(
                f"{written[:200]!r} has {{{name}}}, and the columns are {columns}; "
                "double the braces, or use weft.Verbatim, if they are meant as they are"
            )
        return str(number)


def _double(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


# The strings of a launch may be any bytes, which Python holds as surrogates, as in the names from os.listdir.
# The protobuf runtime takes those only from the wire.


def add(message: Message, field: str, texts: Iterable[str]) -> None:
    """Add to a repeated string, or set a single one."""
    _merge(message, field, map(_encode, texts))


def add_pairs(message: Message, field: str, pairs: Mapping[str, str]) -> None:
    _merge(message, field, (_field(1, _encode(key)) + _field(2, _encode(value)) for key, value in pairs.items()))


def decode(read: str | bytes) -> str:
    """The runtime returns a string that is not UTF-8 as bytes."""
    return read if isinstance(read, str) else read.decode(errors="surrogateescape")


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _merge(message: Message, field: str, values: Iterable[bytes]) -> None:
    number = message.DESCRIPTOR.fields_by_name[field].number
    message.MergeFromString(b"".join(_field(number, value) for value in values))


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(n: int) -> bytes:
    return bytes([n]) if n < 0x80 else bytes([n & 0x7F | 0x80]) + _varint(n >> 7)
