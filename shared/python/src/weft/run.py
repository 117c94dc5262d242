"""A batch that has been submitted: its tasks, their output and their results."""

import asyncio
import bisect
import tempfile
from collections.abc import AsyncGenerator
from pathlib import Path

from . import _batch, _files, messages
from ._config import StrPath
from ._rpc import Connection, poll_waits
from ._unpack import unpack
from .application import AsyncApplication, read_records
from .errors import DataError, Invalid, NotFound
from .tasks import Task, TaskState, Tracker

_OUTPUT_PATIENCE = 15  # polls of a second each: a log is stored apart from its container's end
_RESULTS_NOT_KEPT = -111
_FETCHES_AT_ONCE = 8
_SPOOL_IN_MEMORY = 1 << 20
_PROBLEMS_NAMED = 10


class AsyncRun(AsyncApplication):
    """A batch in a cluster. It goes on when this object, or its client, is gone."""

    def __init__(self, connection: Connection, id: str) -> None:
        super().__init__(connection, id)
        self._tracker: Tracker | None = None

    async def _tracked(self) -> Tracker:
        if not self._tracker:
            batch = await _batch.read_back(self._connection, self.id)
            self._tracker = self._tracker or Tracker(batch)
        return self._tracker

    async def _advance(self, tracker: Tracker, wait_ms: int) -> tuple[list[Task], bool]:
        """Apply a page of records. Return the changes, and whether more are stored."""
        cursor = tracker.cursor
        page = await read_records(self._connection, self.id, cursor, wait_ms)
        if tracker.cursor != cursor:  # another caller was quicker
            return [], True
        changes = [task for record in page.records for task in tracker.apply(record)]
        if cursor or page.records:
            tracker.cursor = page.cursor
        elif not page.more:
            raise DataError(f"history has no record of {self.id}, so what became of its tasks is not known")
        return changes, page.more

    async def _catch_up(self) -> Tracker:
        tracker, more = await self._tracked(), True
        while more and not tracker.ended:
            _, more = await self._advance(tracker, 0)
        return tracker

    async def tasks(self) -> list[Task]:
        """Return every task as it stands now, in order."""
        tracker = await self._catch_up()
        return [tracker.task(place) for place in range(tracker.batch.count)]

    async def follow(self) -> AsyncGenerator[Task, None]:
        """Yield a task each time that it starts, ends or is skipped, from the batch's beginning to its end."""
        tracker, waits = Tracker((await self._tracked()).batch), poll_waits()
        while not tracker.ended:
            changes, _ = await self._advance(tracker, next(waits))
            for task in changes:
                yield task
            if changes:
                waits = poll_waits()

    async def _when_done(self, index: int) -> Task:
        tracker, waits = await self._tracked(), poll_waits()
        places = range(tracker.batch.count)
        place = bisect.bisect_left(places, index, key=lambda place: tracker.task(place).index)
        if place not in places or tracker.task(place).index != index:
            raise NotFound(f"{self.id} has no task {index}")
        while not tracker.task(place).done:
            await self._advance(tracker, next(waits))
        return tracker.task(place)

    async def output(self, index: int = 0, *, stderr: bool = False) -> bytes:
        """Wait until a task is done, and return what its last try printed. `read_output` suits a large one."""
        return b"".join([piece async for piece in self.read_output(index, stderr=stderr)])

    async def read_output(self, index: int = 0, *, stderr: bool = False) -> AsyncGenerator[bytes, None]:
        """Wait until a task is done, and yield what its last try printed, in pieces.

        Standard output is whole, or `weft.DataError` is raised. Standard error is a log: a line says where it is cut.
        """
        task = await self._when_done(index)
        if not task.end or not task.end.output_bytes:
            return
        request = messages.ReadLogRequest(id=task.end.id)
        read, closed, idle = {False: 0, True: 0}, False, 0  # how far each stream is read; whether stdout said its end
        while True:
            page = await self._connection.call("log-read", request, messages.ReadLogReply)
            for chunk in page.chunks:  # they may overlap
                cut, data = chunk.offset - read[chunk.stderr], chunk.data[max(read[chunk.stderr] - chunk.offset, 0) :]
                read[chunk.stderr] += max(cut, 0) + len(data)
                closed = closed or (chunk.last and not chunk.stderr)
                if chunk.stderr == stderr and cut > 0:
                    yield self._gap(task, cut, stderr)
                if chunk.stderr == stderr and data:
                    yield data
            missing = task.end.output_bytes - sum(read.values())
            idle = 0 if page.chunks else idle + 1
            if not page.more and (missing <= 0 or closed or idle > _OUTPUT_PATIENCE):
                break
            request.cursor, request.wait_ms = page.cursor, 0 if page.more else 1000
        if task.end.output_bytes < 0 and not stderr:
            raise DataError(f"task {index} of {self.id} was lost with its node, so some output may be missing")
        # A task succeeds only when its standard output is stored, so what is missing then is of the other stream.
        if missing > 0 and (stderr or not closed or task.state is not TaskState.SUCCEEDED):
            yield self._gap(task, missing, stderr)

    def _gap(self, task: Task, size: int, stderr: bool) -> bytes:
        if not stderr:
            what = f"{size} bytes of the output of task {task.index} of {self.id}"
            raise DataError(f"{what} never reached the cluster, or are no longer kept")
        return f"\n[weft: {size} bytes are missing]\n".encode()

    async def fetch(self, folder: StrPath) -> list[Path]:
        """Put the results of each task that is done in folder/INDEX, and return their paths. It does not wait.

        It can be repeated. Nothing is overwritten: if a file differs, or results are missing, it fetches the rest and
        then raises `weft.DataError`.
        """
        batch = (await self._tracked()).batch
        if not batch.launch.outputs and not batch.template.outputs:
            raise Invalid(f"{self.id} has no results, since it was given no outputs")
        root = Path(folder).absolute()
        work = (self._fetch(task, task.end.id, root) for task in await self.tasks() if task.done and task.end)
        fetched = await _files.gather(work, _FETCHES_AT_ONCE)
        if problems := [problem for _, problems in fetched for problem in problems]:
            others = f"\nand {len(problems) - _PROBLEMS_NAMED} more" if len(problems) > _PROBLEMS_NAMED else ""
            raise DataError("\n".join(problems[:_PROBLEMS_NAMED]) + others)
        return [Path(folder, path.relative_to(root)) for paths, _ in fetched for path in paths]

    async def _fetch(self, task: Task, container_id: str, root: Path) -> tuple[list[Path], list[str]]:
        paths: list[Path] = []
        problems: list[str] = []
        request = messages.ListKeptRequest(id=container_id)
        try:
            for file in (await self._connection.call("kept-list", request, messages.ListKeptReply)).files:
                with tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY) as packed:  # none is unpacked before its check
                    await _files.download(self._connection, container_id, file, packed)
                    packed.seek(0)
                    paths, problems = await asyncio.to_thread(unpack, packed, root, str(task.index))
        except NotFound:
            if task.exit_status in (0, _RESULTS_NOT_KEPT):  # others may have been lost, or never have started
                problems = [f"its results were not kept, or have expired. {task.diagnostics}".strip()]
        except DataError as error:
            problems = [str(error)]
        return paths, [f"task {task.index}: {problem}" for problem in problems]
