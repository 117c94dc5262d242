"""The client for programs without asyncio. Each call runs its asyncio twin on one background thread, and waits."""

import asyncio
import concurrent.futures
import functools
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

from . import messages
from ._config import StrPath
from ._rpc import Connection
from .application import AsyncApplication
from .client import AsyncClient
from .history import AsyncHistory
from .run import AsyncRun

_UNWIND_PATIENCE = 5.0  # seconds for which an interrupted call may tidy up, as by taking back a submission

_Args = ParamSpec("_Args")
_Result = TypeVar("_Result")
_Twin = TypeVar("_Twin")


@functools.cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    """A child of fork has no thread, so it starts its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="weft", daemon=True).start()
    return loop


class _Runner:
    """What a client shares with all that it has returned. The connection is closed when the last of them is gone."""

    def __init__(self, connection: Connection) -> None:
        self._process = os.getpid()
        self._loop = loop = _loop_of(self._process)
        weakref.finalize(self, lambda: asyncio.run_coroutine_threadsafe(connection.close(), loop))

    def wait(self, call: Coroutine[Any, Any, _Result], timeout: float | None = None) -> _Result:
        if os.getpid() != self._process:
            call.close()
            raise RuntimeError("a client does not survive a fork; make a new one in the child")
        unwound = threading.Event()

        async def watched() -> _Result:
            try:
                return await call
            finally:
                unwound.set()

        future = asyncio.run_coroutine_threadsafe(watched(), self._loop)
        try:
            if not concurrent.futures.wait([future], timeout).done:
                raise TimeoutError(f"it has not ended after {timeout} s")
            return future.result()
        finally:
            if future.cancel():
                unwound.wait(_UNWIND_PATIENCE)


class _Blocking:
    def __init__(self, runner: _Runner, twin: Any) -> None:
        self._runner = runner
        self._twin = twin


def _blocking(
    method: Callable[Concatenate[Any, _Args], Coroutine[Any, Any, _Result]],
) -> Callable[Concatenate[_Blocking, _Args], _Result]:
    return _returning(lambda _, result: result, method)


def _returning(
    wrap: Callable[[_Runner, _Twin], _Result], method: Callable[Concatenate[Any, _Args], Coroutine[Any, Any, _Twin]]
) -> Callable[Concatenate[_Blocking, _Args], _Result]:
    @functools.wraps(method)
    def call(self: _Blocking, /, *args: _Args.args, **kwargs: _Args.kwargs) -> _Result:
        return wrap(self._runner, self._runner.wait(method(self._twin, *args, **kwargs)))

    return call


def _iterating(
    method: Callable[Concatenate[Any, _Args], AsyncGenerator[_Result, None]],
) -> Callable[Concatenate[_Blocking, _Args], Iterator[_Result]]:
    @functools.wraps(method)
    def call(self: _Blocking, /, *args: _Args.args, **kwargs: _Args.kwargs) -> Iterator[_Result]:
        items = method(self._twin, *args, **kwargs)
        while True:
            try:
                yield self._runner.wait(items.__anext__())
            except StopAsyncIteration:
                return

    return call


class Application(_Blocking):
    """An application in a cluster. It goes on when this object, or the program, is gone."""

    def __init__(self, runner: _Runner, twin: AsyncApplication) -> None:
        super().__init__(runner, twin)
        self.id = twin.id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def wait(self, timeout: float | None = None, *, check: bool = True) -> messages.Application:
        """Wait for its end, and return its report. With `check`, raise `weft.Failed` unless it succeeded.

        After `timeout` seconds it raises `TimeoutError`. That, or Ctrl-C, leaves the application running.
        """
        return self._runner.wait(AsyncApplication.wait(self._twin, check=check), timeout)

    report = _blocking(AsyncApplication.report)
    kill = _blocking(AsyncApplication.kill)


class Run(Application):
    """A batch in a cluster."""

    tasks = _blocking(AsyncRun.tasks)
    follow = _iterating(AsyncRun.follow)
    output = _blocking(AsyncRun.output)
    read_output = _iterating(AsyncRun.read_output)
    fetch = _blocking(AsyncRun.fetch)


class History(_Blocking):
    """A cluster's history."""

    follow = _iterating(AsyncHistory.follow)
    read = _iterating(AsyncHistory.read)


class Client(_Blocking):
    """A user's connection to a cluster, which threads may share. It connects when it is first used.

    Calls ride out restarts and outages: they retry until they are answered or interrupted. The exception is a cluster
    that has never answered this client, which is given up after a few seconds.
    """

    def __init__(self, config: StrPath | None = None) -> None:
        """Use the cluster of a client.yaml: by default the one that WEFT_CONFIG names, or else that of `weft dev`."""
        twin = AsyncClient(config)
        super().__init__(_Runner(twin._connection), twin)
        self.user = twin.user
        self.history = History(self._runner, twin.history)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    run = _returning(Run, AsyncClient.run)
    attach = _returning(Run, AsyncClient.attach)
    submit = _returning(Application, AsyncClient.submit)
    application = _returning(Application, AsyncClient.application)
    upload = _blocking(AsyncClient.upload)
    call = _blocking(AsyncClient.call)
    close = _blocking(AsyncClient.close)
