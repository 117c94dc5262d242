"""An executor's master: it shares calls among workers, and asks for containers and gives them back."""

import asyncio
import itertools
import logging
import time
from collections import deque
from collections.abc import Coroutine
from typing import Any

from . import _remote, messages
from ._calls import Call, Deliveries, ExecutorBroken, MemoryKilled, WorkerLost
from ._remote import Worker
from ._rpc import Connection
from ._stream import Stream, wait
from .errors import Error, Limit, Unavailable
from .master import Completed, Granted, Master, NodeChanged, Preempting, Spared, Unplaceable, Update

_MAX_DEATHS = 3  # of workers under one call
_MAX_FALSE_STARTS = 10  # in a row, for which the cluster is to blame
_MAX_ON_NODE = 48  # of the 64 streams that a user may have there, so that a shell still opens
_FIRST_WORKERS = 4  # that start at once; from then on their number may double

# In seconds.
PATIENCE = 60.0  # of a stream, and so the longest that a worker outlives its program
_END_TIME = 5.0  # for a worker to exit when it is told to, and for the cluster to say why one has gone
_DRAIN_TIME = 5.0  # for the last output of a container that has ended; calls whose results miss it run again
_PAUSE = 2.0  # before another worker is asked for, after one could not start
_TICK = 0.25

_HUNG_UP, _ABORTED, _NODE_FAULT, _PREEMPTED, _OVER_MEMORY, _EVICTED = 129, -100, -101, -102, -104, -108

_log = logging.getLogger("weft")


class Pool:
    """Other threads may only append to `waiting`. All else belongs to the event loop."""

    def __init__(
        self,
        connection: Connection,
        master: Master,
        deliveries: Deliveries,
        waiting: deque[Call],
        ask: messages.Ask,
        max_workers: int,
        idle_timeout: float,
    ) -> None:
        self._connection, self._master, self._deliveries, self._waiting = connection, master, deliveries, waiting
        self._ask, self._max_workers, self._idle_timeout = ask, max_workers, idle_timeout
        ask.count = 1
        if max_workers > _MAX_ON_NODE:
            ask.tags.append("worker")
            ask.constraints.add(tag="worker", max=_MAX_ON_NODE - 1)
        self._setup = _remote.setup()
        self._workers: dict[str, Worker] = {}
        self._ends: dict[str, asyncio.Future[Completed]] = {}
        self._ask_ids = itertools.count(1)
        self._asked: list[int] = []
        self._bad_nodes: set[str] = set()
        self._false_starts, self._paused_until, self._warned = 0, 0.0, ""
        self._closing = False
        self._changed = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        """Return when it is closed, and its calls and workers have ended. After an error, all calls are waiting."""
        self._spawn(self._follow())
        self._spawn(self._scale())
        try:
            await self._outcome
        finally:
            for worker in self._workers.values():
                self._requeue(list(worker.calls.values()))
                worker.calls.clear()
            self._workers.clear()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def close(self) -> None:
        self._closing = True
        self._changed.set()

    def abort(self, error: BaseException) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                self.abort(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(done)

    def dispatch(self) -> None:
        """Give a call to each idle worker, oldest first so that the others can go, and then fill those with room."""
        if self._waiting:
            usable = [worker for worker in self._workers.values() if worker.ready and not worker.leaving]
            for worker in usable:
                if not worker.calls:
                    self._send_next(worker)
            for worker in usable:
                while self._send_next(worker):
                    pass
        if self._closing or (self._waiting and len(self._workers) + len(self._asked) < self._max_workers):
            self._changed.set()

    def _send_next(self, worker: Worker) -> bool:
        while self._waiting and worker.has_room_for(self._waiting[0]):
            call = self._waiting.popleft()
            if call.take():
                worker.send(call)
                return True
        return False

    def _requeue(self, calls: list[Call]) -> None:
        self._waiting.extendleft(reversed(calls))

    async def _scale(self) -> None:
        while True:
            while self._waiting and self._waiting[0].withdrawn:
                self._waiting.popleft()
            finished = self._closing and not self._waiting and not any(w.calls for w in self._workers.values())
            for worker in self._workers.values():
                spare = worker.ready and time.monotonic() - worker.idle_since >= self._idle_timeout
                if not worker.calls and not worker.dismissed and (finished or worker.leaving or spare):
                    worker.dismissed = True
                    self._spawn(self._dismiss(worker))
            if finished and not self._workers:
                self._outcome.set_result(None)
                return
            # These wait for the cluster in tasks of their own, so that an outage holds up nothing else.
            lacking = self._lacking()
            if lacking > 0 and time.monotonic() >= self._paused_until:
                self._spawn(self._master.ask(*(self._new_ask() for _ in range(lacking))))
            elif lacking < 0 and self._asked:
                self._spawn(self._master.cancel(*self._asked[lacking:]))
                del self._asked[lacking:]
            await wait(self._changed, _TICK)

    def _lacking(self) -> int:
        """Return how many more workers to ask for, or how many fewer."""
        ready = sum(worker.ready for worker in self._workers.values())
        starting = sum(not worker.ready and not worker.leaving for worker in self._workers.values())
        wanted = min(len(self._waiting), max(_FIRST_WORKERS, ready)) - starting
        return min(wanted, self._max_workers - len(self._workers)) - len(self._asked)

    def _new_ask(self) -> messages.Ask:
        ask = messages.Ask(id=next(self._ask_ids))
        ask.MergeFrom(self._ask)
        self._asked.append(ask.id)
        return ask

    async def _dismiss(self, worker: Worker) -> None:
        """Let it exit by itself if it can, so that history has a success and its last output arrives."""
        if worker.ready:
            worker.stream.close_input()
            await asyncio.sleep(_END_TIME)
        if worker.container.id in self._workers:
            worker.stream.abort(Unavailable("it is no longer needed"))

    async def _follow(self) -> None:
        while True:
            for update in await self._master.updates():
                self._handle(update)
            self.dispatch()
            self._changed.set()
            await self._master.commit()

    def _handle(self, update: Update) -> None:
        match update:
            case Granted(container) if container.ask_id in self._asked:
                self._asked.remove(container.ask_id)
                stream = Stream(self._connection, container.id, PATIENCE)
                self._workers[container.id] = Worker(container, stream, self._deliveries)
                self._ends[container.id] = asyncio.get_running_loop().create_future()
                self._spawn(self._serve(self._workers[container.id]))
            case Granted(container):
                self._spawn(self._master.release(container.id))
            case Completed() if worker := self._workers.get(update.container.id):
                self._ends[update.container.id].set_result(update)
                asyncio.get_running_loop().call_later(_DRAIN_TIME, worker.stream.abort, Unavailable("it has ended"))
            case Preempting() | Spared() if worker := self._workers.get(update.container.id):
                worker.preempting = isinstance(update, Preempting)
            case NodeChanged():
                for worker in self._workers.values():
                    if worker.container.node == update.node:
                        worker.draining = update.state == messages.NodeState.DECOMMISSIONING
            case Unplaceable() if not self._workers and update.reason != self._warned:
                self._warned = update.reason
                _log.warning("weft: calls wait until the cluster can hold a worker: %s", update.reason)

    async def _serve(self, worker: Worker) -> None:
        """Follow a worker from its grant to its end."""
        id, broken = worker.container.id, None
        try:
            await self._listen(worker)
        except Error as error:
            broken = error
        expected, worker.dismissed = worker.dismissed, True
        if broken:
            self._spawn(self._master.release(id))
        await asyncio.wait([self._ends[id]], timeout=_END_TIME)
        reported = self._ends.pop(id)
        del self._workers[id]
        if not broken and not reported.done():  # the node may lack our last frame
            self._spawn(self._master.release(id))
        end = reported.result() if reported.done() else worker.exit or Completed(exit_status=_ABORTED)
        cause = end.diagnostics or str(broken or f"it exited with status {end.exit_status}")
        if worker.calls:
            self._blame(worker, end.exit_status, cause)
        elif isinstance(broken, Limit):  # the user's other programs hold the node's streams
            self._paused_until = time.monotonic() + _PAUSE
        elif not worker.ready and not expected:
            await self._note_false_start(worker, end.exit_status, cause)
        self.dispatch()
        self._changed.set()

    async def _listen(self, worker: Worker) -> None:
        async with worker.stream.attached():
            worker.stream.write(self._setup)
            while not (item := await worker.stream.receive()).HasField("exit"):
                worker.read_stderr(item.stderr)
                was_ready, returned = worker.ready, worker.read(item.data)
                for call in returned:
                    call.put_back()
                self._requeue(returned)
                if worker.ready and not was_ready:
                    self._false_starts = 0
                self.dispatch()
                await worker.wait_for_printing()
            worker.exit = item.exit

    def _blame(self, worker: Worker, status: int, cause: str) -> None:
        """Run a dead worker's calls again. Only the first can have been running, unless some output is missing."""
        first, *others = worker.calls.values()
        for call in others:
            if worker.exit:
                call.put_back()
        self._requeue(others)
        if status not in (_PREEMPTED, _EVICTED):
            first.deaths += 1
        where = f"{worker.container.id} on node {worker.container.node}"
        if status == _OVER_MEMORY and (worker.exit or not others):
            error = MemoryKilled(f"{where} was killed: {cause}; give the Executor more memory=")
            self._deliveries.add(first.set_exception, error)
        elif first.deaths == _MAX_DEATHS:
            lost = WorkerLost(f"{_MAX_DEATHS} workers died under this call. The last was {where}: {cause}")
            self._deliveries.add(first.set_exception, lost)
        else:
            self._requeue([first])

    async def _note_false_start(self, worker: Worker, status: int, cause: str) -> None:
        # A wrong Python fails sooner than a right one starts, so the verdict waits for the workers that are starting.
        while self._workers and not any(other.ready for other in self._workers.values()):
            self._paused_until = time.monotonic() + _PAUSE
            await asyncio.sleep(_TICK)
        node = worker.container.node
        complaint = worker.complaint.decode(errors="replace").strip()
        message = f"a worker cannot start on node {node}: {complaint or cause}"
        if status in (_HUNG_UP, _ABORTED, _NODE_FAULT, _PREEMPTED, _EVICTED):
            self._false_starts += status not in (_PREEMPTED, _EVICTED)
            self._paused_until = time.monotonic() + _PAUSE
            if self._false_starts >= _MAX_FALSE_STARTS and not any(w.ready for w in self._workers.values()):
                raise ExecutorBroken(message)
        elif not any(other.ready for other in self._workers.values()):
            raise ExecutorBroken(message)
        elif any(other.ready and other.container.node == node for other in self._workers.values()):
            self._paused_until = time.monotonic() + _PAUSE
        elif node not in self._bad_nodes:
            _log.warning("weft: %s. That node is left out.", message)
            self._bad_nodes.add(node)
            self._spawn(self._master.set_blacklist(hosts=sorted(self._bad_nodes)))
