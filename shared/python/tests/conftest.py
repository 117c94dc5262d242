"""A real `weft dev` for the tests. WEFT_BINARY names the program, which is otherwise the checkout's bin/weft."""

import contextlib
import os
import random
import socket
import subprocess
import time
from pathlib import Path

import pytest

import weft

ROOT = Path(__file__).parents[3]
BINARY = os.environ.get("WEFT_BINARY") or str(ROOT / "bin" / "weft")


def eventually(condition, what):
    """Wait until a condition holds, and return its value."""
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


_claims = []


def free_port():
    """A port below those that the kernel gives out, so that nothing takes it while a server restarts.

    Holding the UDP port of the same number claims it, as the tests in Go do.
    """
    while True:
        address = ("127.0.0.1", random.randrange(20_000, 30_000))
        _claims.append(socket.socket(type=socket.SOCK_DGRAM))
        with contextlib.suppress(OSError):
            _claims[-1].bind(address)
            socket.create_server(address).close()
            return address[1]


class Cluster:
    """Two nodes of 4 GiB and 4 vcores each. Started again, it goes on where it was."""

    def __init__(self, folder):
        self.folder = folder / "cluster"
        self.config = self.folder / "client.yaml"
        self.log = folder / "dev.log"
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.config.unlink(missing_ok=True)
        flags = ["--dir", self.folder, "--port", str(self.port), "--http", "off"]
        flags += ["--nodes", "2", "--memory", "4G", "--vcores", "4"]
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([BINARY, "dev", *flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        eventually(lambda: self.config.exists() or self.process.poll() is not None, "weft dev")
        assert self.process.poll() is None, self.log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def weft(self, *args):
        """Run a command that must succeed, and return its standard output."""
        done = subprocess.run([BINARY, "--config", self.config, *args], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("weft")) as cluster:
        yield cluster


@pytest.fixture(autouse=True)
def no_other_cluster(monkeypatch, tmp_path):
    """No test finds the cluster of whoever runs it."""
    monkeypatch.setenv("WEFT_CONFIG", str(tmp_path / "none.yaml"))


@pytest.fixture
def cluster(shared_cluster, no_other_cluster, monkeypatch):
    """The cluster that all tests share, which WEFT_CONFIG names."""
    monkeypatch.setenv("WEFT_CONFIG", str(shared_cluster.config))
    return shared_cluster


@pytest.fixture
def client(cluster):
    with weft.Client() as client:
        yield client
