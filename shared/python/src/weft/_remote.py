"""One worker, as its executor sees it: how it is started, and the calls that it has been sent."""

import codecs
import contextlib
import json
import os
import platform
import sys
import time
from pathlib import Path

import cloudpickle

from . import _worker
from ._calls import Call, Deliveries
from ._stream import Stream
from ._worker import HEADER
from .messages import Container, StreamExit

# Quick calls are sent ahead, so that a worker never waits for the network: up to this much work, calls and bytes.
_AHEAD_SECONDS, _AHEAD_CALLS, _AHEAD_BYTES = 0.02, 1000, 1 << 20

_MAX_COMPLAINT = 4096  # bytes that are kept of what a worker says before it is ready

# Takes the first Python that there is. Anybody could have put one in a temporary folder, so that must be its own.
_FIND_PYTHON = """
boot=$1; shift
for python; do
  case $python in /tmp/* | /var/tmp/* | /dev/shm/*) [ -O "${python%/*}" ] || continue ;; esac
  found=$(command -v "$python") && [ -x "$found" ] && exec "$python" -c "$boot" 3<&0 4>&1 </dev/null >&2
done
echo "it has no Python to run as $(id -un); tried: $*. Install one, or give the Executor python= or image=" >&2
exit 127
"""

# Any Python must get as far as the complaint. The rest of the worker comes over the stream.
_BOOT = """
import json, os, platform, sys, tempfile
setup = json.loads(os.fdopen(os.dup(3)).readline())
found = "%s %d.%d" % ((platform.python_implementation(),) + sys.version_info[:2])
if found != setup["python"]:
    sys.exit("its %s is %s, but this program runs on %s, and functions can only move between equal versions. "
             "Give the Executor python= or image=" % (sys.executable, found, setup["python"]))
folder = tempfile.mkdtemp()
os.mkdir(folder + "/cloudpickle")
for name, source in setup["sources"].items():
    with open(folder + "/" + name, "w", encoding="utf-8") as file:
        file.write(source)
sys.path.insert(0, folder)
import _weft_worker
_weft_worker.main(setup["path"], setup["uid"])
"""


def command(python: str | None) -> list[str]:
    """Return what a worker's container runs."""
    usual = [sys.executable, os.path.realpath(sys.executable), "python{}.{}".format(*sys.version_info), "python3"]
    return ["/bin/sh", "-c", _FIND_PYTHON, "weft-worker", _BOOT, *([python] if python else dict.fromkeys(usual))]


def setup() -> bytes:
    """Return the first line of a worker's input."""
    files = {f"cloudpickle/{path.name}": path for path in Path(cloudpickle.__file__).parent.glob("*.py")}
    files["_weft_worker.py"] = Path(_worker.__file__)
    folders = [Path(entry).absolute() for entry in sys.path]
    content = {
        "python": "{} {}.{}".format(platform.python_implementation(), *sys.version_info),
        "sources": {name: path.read_text("utf-8") for name, path in files.items()},
        "path": [str(folder) for folder in folders if not _is_part_of_python(folder)],
        "uid": os.getuid(),
    }
    return json.dumps(content).encode() + b"\n"


def _is_part_of_python(folder: Path) -> bool:
    return any(folder.is_relative_to(Path(prefix, sys.platlibdir)) for prefix in (sys.prefix, sys.base_prefix))


class Worker:
    def __init__(self, container: Container, stream: Stream, deliveries: Deliveries) -> None:
        self.container, self.stream, self._deliveries = container, stream, deliveries
        self.calls: dict[int, Call] = {}  # in the order in which it runs them
        self.ready = self.dismissed = False
        self.preempting = self.draining = False
        self.idle_since = time.monotonic()
        self.complaint = b""
        self.exit: StreamExit | None = None  # once all its output has been read
        self._function = b""
        self._depth, self._bytes, self._mean_seconds = 1, 0, 0.0
        self._unread = bytearray()
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}
        self._printed = False

    @property
    def leaving(self) -> bool:
        return self.dismissed or self.preempting or self.draining

    def has_room_for(self, call: Call) -> bool:
        if not self.calls:
            return True
        # A call that may have killed a worker runs alone, so that it is clear whether it does so again.
        alone = call.deaths or next(iter(self.calls.values())).deaths
        return not alone and len(self.calls) < self._depth and self._bytes + call.size <= _AHEAD_BYTES

    def send(self, call: Call) -> None:
        if call.function != self._function:
            self._function = call.function
            self._write(_worker.FUNCTION, 0, call.function)
        self._write(_worker.CALL, call.number, call.arguments)
        self.calls[call.number] = call
        self._bytes += call.size

    def _write(self, kind: int, number: int, body: bytes) -> None:
        self.stream.write(HEADER.pack(kind, number, 0, len(body)))
        self.stream.write(body)

    def read(self, data: bytes) -> list[Call]:
        """Take some of its output. Return the calls that it gives back."""
        returned = []
        self._unread += data
        while len(self._unread) >= HEADER.size:
            kind, number, seconds, size = HEADER.unpack_from(self._unread)
            end = HEADER.size + size
            if len(self._unread) < end:
                break
            body = self._unread[HEADER.size : end]
            del self._unread[:end]
            if kind == _worker.READY:
                self.ready, self.idle_since = True, time.monotonic()
                self.read_stderr(self.complaint)
            elif kind == _worker.PRINTED:
                self._print("stdout", body)
            elif kind == _worker.RETURNED:
                returned.append(self._remove(number))
                self._depth = 1
            else:
                call = self._remove(number)
                self._deliveries.add(call.succeed if kind == _worker.RESULT else call.fail, body)
                self._mean_seconds += (seconds - self._mean_seconds) / 8
                self._depth = min(self._depth + 1, int(_AHEAD_SECONDS / (self._mean_seconds + 1e-9)), _AHEAD_CALLS)
        return returned

    def _remove(self, number: int) -> Call:
        call = self.calls.pop(number)
        self._bytes -= call.size
        self.idle_since = time.monotonic()
        return call

    def read_stderr(self, data: bytes) -> None:
        if not self.ready:
            self.complaint = (self.complaint + data)[-_MAX_COMPLAINT:]
        elif data:
            self._print("stderr", data)

    def _print(self, name: str, data: bytes | bytearray) -> None:
        self._deliveries.add(_print, name, self._decoders[name].decode(data))
        self._printed = True

    async def wait_for_printing(self) -> None:
        """Hold a worker back that prints faster than the program can."""
        if self._printed:
            self._printed = False
            await self._deliveries.catch_up()


def _print(name: str, text: str) -> None:
    if file := getattr(sys, name):
        with contextlib.suppress(OSError):  # such as a pipe whose reader has gone
            print(text, end="", file=file, flush=True)
