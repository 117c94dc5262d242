"""An executor's calls, and the thread that hands their outcomes to the program."""

import asyncio
import concurrent.futures
import contextlib
import pickle
import queue
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from .errors import Error


class WorkerLost(Error):
    """A call's worker died under it, time after time."""


class MemoryKilled(Error, MemoryError):
    """A call took its worker past its memory."""


class ExecutorBroken(Error, concurrent.futures.BrokenExecutor):
    """The executor can run nothing more: its workers cannot start, or its application has ended."""


class RemoteTraceback(Exception):
    """The cause of an exception from a worker. It shows where that was raised."""


class Call(concurrent.futures.Future[Any]):
    """A future that counts as running while a worker has it, and can be cancelled again if that returns it."""

    def __init__(self, number: int, function: bytes, arguments: bytes) -> None:
        super().__init__()
        self.number, self.function, self.arguments = number, function, arguments
        self.size = len(function) + len(arguments)
        self.deaths = 0
        self.withdrawn = self._taken = False
        self._taking = threading.Lock()

    def take(self) -> bool:
        """Keep it from being cancelled, unless it has been."""
        with self._taking:
            self._taken = not self.withdrawn
            return self._taken

    def put_back(self) -> None:
        self._taken = False

    def forget_pickles(self) -> None:
        self.function = self.arguments = b""

    def running(self) -> bool:
        return self._taken and not self.done()

    def cancel(self) -> bool:
        with self._taking:
            if self._taken or (self.done() and not self.withdrawn):
                return False
            first, self.withdrawn = not self.withdrawn, True
        super().cancel()
        if first:
            self.set_running_or_notify_cancel()  # which is what wakes `wait` and `as_completed`
        return True

    def succeed(self, body: bytes | bytearray) -> None:
        try:
            result = pickle.loads(body)
        except BaseException as error:  # noqa: BLE001 (it is the call's outcome)
            self.set_exception(error)
        else:
            self.set_result(result)

    def fail(self, body: bytes | bytearray) -> None:
        pickled, text = pickle.loads(body)
        try:
            error = pickle.loads(pickled)
        except BaseException:  # noqa: BLE001 (the text has to do)
            error = Error(f"the call raised an exception that does not survive pickling, {text}")
        else:
            with contextlib.suppress(AttributeError):  # a frozen dataclass
                error.__cause__ = RemoteTraceback(text)
        self.set_exception(error)


class Deliveries:
    """Does in order whatever runs the program's code or may block, so that the event loop can keep its heartbeats."""

    def __init__(self) -> None:
        self._steps: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._run, name="weft-deliveries", daemon=True)
        self._ended = threading.Event()

    def add(self, step: Callable[..., object], *args: object) -> None:
        self._steps.put(partial(step, *args))

    async def catch_up(self) -> None:
        done = asyncio.Event()
        self.add(_wake, asyncio.get_running_loop(), done)
        await done.wait()

    def close(self) -> None:
        self._steps.put(None)

    def join(self) -> None:
        self._ended.wait()  # Thread.join cannot be called again after Ctrl-C has interrupted it

    def _run(self) -> None:
        while step := self._steps.get():
            try:
                step()
            except BaseException:  # noqa: BLE001 (such as a callback's SystemExit; other calls must still end)
                traceback.print_exc()
            del step  # or it would keep its result alive
        self._ended.set()


def _wake(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with contextlib.suppress(RuntimeError):  # the loop is closed
        loop.call_soon_threadsafe(event.set)
