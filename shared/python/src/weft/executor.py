"""Running Python functions in a cluster's containers."""

import asyncio
import concurrent.futures
import concurrent.futures.thread  # so that its exit hook, after which asyncio can look up no host, runs after ours
import contextlib
import itertools
import os
import sys
import threading
import weakref
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import cloudpickle

from . import _remote, _text, messages
from ._batch import Value, several, text_of
from ._calls import Call, Deliveries, ExecutorBroken
from ._config import StrPath
from ._pool import Pool
from ._units import Duration, millis, size, whole
from .client import AsyncClient
from .errors import Error, Invalid, Stale
from .master import Master

_MAX_HELD = 256 << 20  # bytes of pickles, of calls that have not ended, at which `submit` waits
_FINISH_TIME = 5.0  # seconds; a cluster that is away ends the application by itself

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Executor(concurrent.futures.Executor):
    """Runs functions and closures in worker containers, which it adds, reuses and gives back as the work demands.

    A call whose worker is lost runs again, so it should be safe to repeat.
    """

    id: str
    """The application that its workers belong to."""

    def __init__(
        self,
        max_workers: int = 100,
        *,
        memory: str | int = 0,
        vcores: float = 0,
        resources: Mapping[str, int] | None = None,
        idle_timeout: Duration = 10,
        python: str | None = None,
        image: str | None = None,
        env: Mapping[str, Value] | None = None,
        files: StrPath | Sequence[StrPath] = (),
        cwd: StrPath | None = None,
        queue: str = "",
        partition: str = "",
        name: str = "",
        config: StrPath | None = None,
    ) -> None:
        """Submit an application, with no workers yet. The size and place are each worker's.

        A worker runs `python`: by default this program's own if the node has it, and otherwise the one in its PATH.
        """
        if whole(max_workers, "max_workers") < 1:
            raise Invalid(f"must be at least 1, not {max_workers}", "max_workers")
        idle_seconds = millis(idle_timeout, "idle_timeout") / 1000
        launch = messages.Launch(command=_remote.command(python), image=image, attached=True)
        _text.add_pairs(launch, "env", {key: text_of(value, "env") for key, value in (env or {}).items()})
        if cwd is not None:
            launch.cwd = str(Path(cwd).absolute())
        ask = messages.Ask(resources=size(memory, vcores, **resources or {}), partition=partition, launch=launch)
        name = name or Path(sys.argv[0]).name.lstrip("-") or "python"
        request = messages.SubmitRequest(name=name, type="python", queue=queue, unmanaged=True)
        plan = _Plan(AsyncClient(config), request, ask, several(files), max_workers, idle_seconds)
        self._runner = _Runner()
        self.id = self._runner.start(plan)
        weakref.finalize(self, self._runner.close)

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Schedule a call. The function and its arguments are pickled now, so later changes do not reach it."""
        try:
            function = fn.pickled if isinstance(fn, _Pickled) else cloudpickle.dumps(fn)
            arguments = cloudpickle.dumps((args, kwargs))
        except Exception as error:  # noqa: BLE001 (the standard library's pools put it in the future too)
            self._runner.check()
            failed: Future[_T] = Future()
            failed.set_exception(error)
            return failed
        return self._runner.submit(function, arguments)

    def map(self, fn: Callable[..., _T], *iterables: Iterable[Any], **options: Any) -> Iterator[_T]:
        """As in the standard library. `chunksize` has no effect, since quick calls travel together by themselves."""
        with contextlib.suppress(Exception):  # which each call then has as its outcome
            fn = cast(Callable[..., _T], _Pickled(cloudpickle.dumps(fn)))
        return super().map(fn, *iterables, **options)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more calls, and end the application once those that were submitted have ended."""
        self._runner.close(cancel_futures)
        if wait:
            self._runner.join()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # Ctrl-C ends the workers of a ProcessPoolExecutor too.
        if kind and issubclass(kind, KeyboardInterrupt):
            self._runner.interrupt()
        self.shutdown()


@dataclass
class _Pickled:
    pickled: bytes


@dataclass
class _Plan:
    client: AsyncClient
    request: messages.SubmitRequest
    ask: messages.Ask
    files: Sequence[StrPath]
    max_workers: int
    idle_timeout: float


class _Runner:
    """The threads of an executor. They do not refer to it, so one that is dropped shuts down."""

    def __init__(self) -> None:
        self._deliveries = Deliveries()
        self._lock = threading.Condition()
        self._waiting: deque[Call] = deque()
        self._unfinished: dict[Future[Any], int] = {}  # with the bytes that each added to those held
        self._numbers = itertools.count()
        self._function, self._held = b"", 0
        self._closed = self._dispatch_due = False
        self._broken: BaseException | None = None

    def start(self, plan: _Plan) -> str:
        started: Future[str] = Future()
        self._loop = asyncio.new_event_loop()
        self._task = self._loop.create_task(self._run(plan, started))
        self._deliveries.thread.start()
        threading.Thread(target=self._run_loop, name="weft-executor", daemon=True).start()
        _runners.add(self)
        try:
            return started.result()
        except BaseException:
            self.interrupt()
            self.join()
            raise

    def _run_loop(self) -> None:
        try:
            self._loop.run_until_complete(self._task)
            self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        finally:
            self._loop.close()
            self._deliveries.close()

    async def _run(self, plan: _Plan, started: Future[str]) -> None:
        try:
            async with plan.client as client:
                plan.ask.launch.files.extend([await client.upload(path) for path in plan.files])
                app = await client.submit(plan.request)
                async with contextlib.AsyncExitStack() as stack:
                    try:
                        master = await stack.enter_async_context(Master(app))
                        self._pool = Pool(
                            client._connection,
                            master,
                            self._deliveries,
                            self._waiting,
                            plan.ask,
                            plan.max_workers,
                            plan.idle_timeout,
                        )
                        started.set_result(app.id)
                        await self._pool.run()
                    except asyncio.CancelledError:
                        self._break(ExecutorBroken("the program was interrupted"))
                        await _briefly(app.kill())
                    except Stale as error:
                        report = await _briefly(app.report())
                        self._break(ExecutorBroken(f"{app.id} has ended: {report.diagnostics if report else error}"))
                    except Exception as error:
                        if not started.done():
                            await _briefly(app.kill())
                            raise
                        self._break(error)
                        await _briefly(master.finish("FAILED", str(error)))
                    else:
                        await _briefly(master.finish())
        except BaseException as error:  # noqa: BLE001 (it goes to the program's thread)
            self._break(error)
            if not started.done():
                started.set_exception(error)
        if not started.done():  # its application ended before it could register
            started.set_exception(self._breakage())

    def _break(self, cause: BaseException) -> None:
        with self._lock:
            self._broken = self._broken or cause
            self._lock.notify_all()
        while self._waiting:
            call = self._waiting.popleft()
            if call.take():
                self._deliveries.add(call.set_exception, self._breakage())

    def _breakage(self) -> ExecutorBroken:
        error = ExecutorBroken(str(self._broken))
        if not isinstance(self._broken, ExecutorBroken):
            error.__cause__ = self._broken
        return error

    def check(self) -> None:
        if self._broken:
            raise self._breakage()
        if self._closed:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def submit(self, function: bytes, arguments: bytes) -> Call:
        with self._lock:
            # A callback must not wait, since no call can end while it runs.
            while self._held >= _MAX_HELD and threading.current_thread() is not self._deliveries.thread:
                self.check()
                self._lock.wait()
            self.check()
            added = len(arguments)
            if function != self._function:  # or else the calls share one copy
                self._function = function
                added += len(function)
            call = Call(next(self._numbers), self._function, arguments)
            self._unfinished[call] = added
            self._held += added
            call.add_done_callback(self._forget)
            self._waiting.append(call)
        if not self._dispatch_due:
            self._dispatch_due = True
            self._in_loop(self._dispatch)
        return call

    def _dispatch(self) -> None:
        self._dispatch_due = False
        self._pool.dispatch()

    def _forget(self, call: Future[Any]) -> None:
        with self._lock:
            if self._held >= _MAX_HELD:
                self._lock.notify_all()
            self._held -= self._unfinished.pop(call)
        cast(Call, call).forget_pickles()

    def _in_loop(self, step: Callable[[], object]) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(step)

    def close(self, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify_all()
            cancelled = list(self._unfinished) if cancel_futures else []
        for call in cancelled:
            call.cancel()
        if not self._broken:
            self._in_loop(lambda: self._pool.close())

    def interrupt(self) -> None:
        self._in_loop(self._task.cancel)

    def join(self) -> None:
        if threading.current_thread() is self._deliveries.thread:
            return
        try:
            self._deliveries.join()
        except KeyboardInterrupt:
            self.interrupt()
            self._deliveries.join()
            raise


async def _briefly(request: Awaitable[_T]) -> _T | None:
    with contextlib.suppress(Error, asyncio.TimeoutError):
        return await asyncio.wait_for(request, _FINISH_TIME)
    return None


_runners: weakref.WeakSet[_Runner] = weakref.WeakSet()


def _finish_calls() -> None:
    """A program ends only when its calls have, as with the standard library's pools, which use the same hook."""
    runners = list(_runners)
    try:
        if not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            for runner in runners:
                runner.close()
                runner.join()
    finally:  # Ctrl-C, before the wait or during it, ends them all
        for runner in runners:
            runner.interrupt()
        for runner in runners:
            runner.join()


threading._register_atexit(_finish_calls)  # type: ignore[attr-defined]
os.register_at_fork(after_in_child=_runners.clear)
