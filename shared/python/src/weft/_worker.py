"""The program in an executor's containers, and the messages that it exchanges with its executor.

The executor sends this file to each worker, so it may import only cloudpickle and the standard library.
"""

import collections
import contextlib
import io
import os
import pickle
import select
import struct
import sys
import threading
import time
import traceback
from typing import Any, NamedTuple

import cloudpickle

# A message is its kind, its call's number, the seconds that the call took, and the length of the body that follows.
HEADER = struct.Struct("<BQfQ")

# To a worker: the function of the calls that follow; a call's arguments.
FUNCTION, CALL = range(2)
# From a worker. A call that is RETURNED has not been started.
READY, RESULT, ERROR, RETURNED, PRINTED = range(5)

# The launch moves the stream to these, out of the way of whatever a function reads or prints.
INPUT, OUTPUT = 3, 4

# A call that has waited this many seconds behind others is returned, so that another worker can run it.
LONGEST_WAIT = 0.05


class _Call(NamedTuple):
    number: int
    function: bytearray
    arguments: bytearray
    arrived: float


class _Worker:
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._output = os.fdopen(OUTPUT, "wb")
        self._sending = threading.RLock()
        self._changed = threading.Condition()
        self._calls: collections.deque[_Call] = collections.deque()
        self._busy = self._ended = False

    def send(self, kind: int, number: int = 0, body: bytes = b"", seconds: float = 0) -> None:
        # Nothing is held back, so if the process dies, the first call with no answer is the one that was running.
        with self._sending:
            self._output.write(HEADER.pack(kind, number, seconds, len(body)))
            self._output.write(body)
            self._output.flush()

    def print(self, data: bytes) -> None:
        if os.getpid() == self._pid:
            self.send(PRINTED, body=data)
        else:  # a forked child, whose messages could land in the middle of its parent's
            sys.stderr.buffer.write(data)
            sys.stderr.flush()

    def run(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        self.send(READY)
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            self._busy = False
            self._changed.wait_for(lambda: self._calls or self._ended)
            if not self._calls:
                return False
            call, self._busy = self._calls.popleft(), True
        began = time.monotonic()
        try:
            kind, body = RESULT, cloudpickle.dumps(_invoke(call))
        except BaseException as error:  # noqa: BLE001 (it is the call's outcome)
            kind, body = ERROR, _describe(error)
        with contextlib.suppress(ValueError):  # the function has closed it
            sys.stdout.flush()
        self.send(kind, call.number, body, time.monotonic() - began)
        return True

    def _listen(self) -> None:
        function = bytearray()
        try:
            while True:
                if select.select([INPUT], [], [], LONGEST_WAIT if self._calls else None)[0]:
                    kind, number, _, size = HEADER.unpack(_read(HEADER.size))
                    if kind == FUNCTION:
                        function = _read(size)
                    else:
                        self._add(_Call(number, function, _read(size), time.monotonic()))
                self._return_overdue()
        except EOFError:
            with self._changed:
                self._ended = True
                self._changed.notify()
        except BaseException:  # noqa: BLE001 (such as a MemoryError, after which no call would be answered)
            traceback.print_exc()
            os._exit(1)

    def _add(self, call: _Call) -> None:
        with self._changed:
            self._calls.append(call)
            self._changed.notify()

    def _return_overdue(self) -> None:
        with self._changed:
            if self._busy and self._calls and time.monotonic() - self._calls[0].arrived > LONGEST_WAIT:
                while self._calls:
                    self.send(RETURNED, self._calls.popleft().number)


class _Stdout(io.RawIOBase):
    def __init__(self, worker: _Worker) -> None:
        self._worker = worker

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 1

    def write(self, data: Any) -> int:
        self._worker.print(bytes(data))
        return len(data)


def _read(size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = os.readv(INPUT, [rest])
        if count == 0:
            raise EOFError
        rest = rest[count:]
    return data


def _invoke(call: _Call) -> object:
    try:
        function, (args, kwargs) = pickle.loads(call.function), pickle.loads(call.arguments)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error} for {sys.executable} on node {os.environ['WEFT_NODE']}; install it there, "
            "or give the Executor python=, image= or files=",
            name=error.name,
        ) from None
    call.arguments.clear()
    return function(*args, **kwargs)


def _describe(error: BaseException) -> bytes:
    """Pickle the traceback apart from the exception, which may not survive the journey."""
    try:
        pickled = cloudpickle.dumps(error)
    except Exception:  # noqa: BLE001 (the text has to do)
        pickled = b""
    text = "".join(traceback.format_exception(error))
    return pickle.dumps((pickled, f"in {os.environ['WEFT_CONTAINER_ID']} on node {os.environ['WEFT_NODE']}:\n{text}"))


def _is_trusted(folder: str, uid: int) -> bool:
    """The program's folder may be shared with this node, or somebody else may have made one with its name."""
    try:
        return os.stat(folder).st_uid in (0, uid, os.getuid())
    except OSError:
        return False


def main(path: list[str], uid: int) -> None:
    """Run calls, one at a time, until the input ends. The arguments are the program's own folders, and its user."""
    shared = [folder for folder in path if _is_trusted(folder, uid)]
    installed = [folder for folder in shared if folder.endswith("-packages")]  # the node's own come before these
    sys.path[1:1] = [os.environ["WEFT_CONTAINER_DIR"], *(folder for folder in shared if folder not in installed)]
    sys.path += installed
    for fd in INPUT, OUTPUT:
        os.set_inheritable(fd, False)
    worker = _Worker()
    sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Stdout(worker)), "utf-8", "backslashreplace", line_buffering=True)
    worker.run()
