"""What history says of the tasks of a batch."""

import enum
from dataclasses import dataclass, field, replace

from . import _text, messages
from .errors import DataError

# Exit statuses.
_ABORTED, _NODE_FAULT, _PREEMPTED, _KILLED, _APP_ENDED, _NODES_LOST = -100, -101, -102, -106, -107, -112


class TaskState(str, enum.Enum):
    """Where a task stands. Each equals its name."""

    WAITING = "WAITING"  # for a container, or for the rest of its gang to end
    RUNNING = "RUNNING"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"  # with no retry left
    STOPPED = "STOPPED"  # because another of its gang failed
    SKIPPED = "SKIPPED"  # a task that it waited for did not succeed, so it never ran
    UNFINISHED = "UNFINISHED"  # its application ended first

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Task:
    """A task of a batch, and its latest try."""

    index: int
    args: tuple[str, ...]
    state: TaskState = TaskState.WAITING
    tries: int = 0
    """Not counting those that were lost or preempted, and then replaced."""
    node: str | None = None
    container_id: str | None = None
    exit_status: int | None = None
    diagnostics: str = ""
    end: messages.ContainerFinishData | None = field(default=None, repr=False)
    """The record of its container's end, with what that used."""

    @property
    def done(self) -> bool:
        """Whether it will not run again."""
        return self.state not in (TaskState.WAITING, TaskState.RUNNING)


class Tracker:
    """Turns the records of a batch's application, in order, into changes of its tasks."""

    def __init__(self, batch: messages.Batch) -> None:
        self.batch = batch
        self.cursor = ""
        self.ended = False
        self._started = False
        self._changed: dict[int, Task] = {}  # by place in the batch
        self._places: dict[str, int] = {}  # of live containers
        self._members: list[int] = []  # of a gang, that have ended since its latest start

    def task(self, place: int) -> Task:
        if task := self._changed.get(place):
            return task
        state = TaskState.UNFINISHED if self.ended else TaskState.WAITING
        if not self.batch.tasks:
            return Task(place, (), state)
        listed = self.batch.tasks[place]
        return Task(listed.index if listed.HasField("index") else place, tuple(map(_text.decode, listed.args)), state)

    def apply(self, record: messages.HistoryRecord) -> list[Task]:
        """Return the tasks that a record changes."""
        kind = record.WhichOneof("data")
        self._started = self._started or kind == "application_start"
        if not self._started:
            raise DataError("history has dropped the batch's first records, so what became of its tasks is not known")
        changes: dict[int, Task] = {}
        if kind == "container_start" and not record.container_start.master:
            changes = self._start(record.container_start)
        elif kind == "container_finish" and record.container_finish.id in self._places:
            changes = self._end(record.container_finish)
        elif kind == "task_skip":
            skip = record.task_skip
            changes = {skip.place: replace(self.task(skip.place), state=TaskState.SKIPPED, diagnostics=skip.cause)}
        elif kind == "application_finish":
            changes = self._finish(record.application_finish)
        self._changed.update(changes)
        self.cursor = record.cursor
        return list(changes.values())

    def _start(self, start: messages.ContainerStartData) -> dict[int, Task]:
        first, number = divmod(start.ask_id - 1, self.batch.retries + 1)
        place = self._places[start.id] = start.ask_index + (0 if self.batch.gang else first)
        self._members = []
        before = self.task(place)
        return {place: Task(before.index, before.args, TaskState.RUNNING, number + 1, start.node, start.id)}

    def _end(self, end: messages.ContainerFinishData) -> dict[int, Task]:
        place = self._places.pop(end.id)
        task, status, state = self._changed[place], end.exit_status, TaskState.WAITING
        if task.container_id != end.id:  # a later try has taken its place
            return {}
        if status in (_KILLED, _APP_ENDED):
            state = TaskState.UNFINISHED
        elif self.batch.gang:
            self._members.append(place)
        elif not end.replaced and (status in (0, _NODES_LOST) or task.tries > self.batch.retries):
            state = TaskState.FAILED if status else TaskState.SUCCEEDED
        return {place: replace(task, state=state, exit_status=status, diagnostics=end.diagnostics, end=end)}

    def _finish(self, finish: messages.ApplicationFinishData) -> dict[int, Task]:
        changes = {at: replace(task, state=TaskState.UNFINISHED) for at, task in self._changed.items() if not task.done}
        changes |= self._settle_gang()
        succeeded = sum(task.state is TaskState.SUCCEEDED for task in (self._changed | changes).values())
        if finish.final_status == messages.FinalStatus.SUCCEEDED and succeeded < self.batch.count:
            missing = self.batch.count - succeeded
            raise DataError(f"history dropped the records of {missing} tasks too soon; raise storage.history")
        self.ended = True
        return changes

    def _settle_gang(self) -> dict[int, Task]:
        """Only the master knows whether a gang starts again, so this waits for the end. It leaves one cut short."""
        members = {place: self._changed[place] for place in self._members}
        for place, task in members.items():
            stopped = task.exit_status in (_ABORTED, _PREEMPTED, _NODE_FAULT)
            state = TaskState.STOPPED if stopped else TaskState.FAILED if task.exit_status else TaskState.SUCCEEDED
            members[place] = replace(task, state=state)
        failed = any(
            task.state is TaskState.FAILED and (task.tries > self.batch.retries or task.exit_status == _NODES_LOST)
            for task in members.values()
        )
        succeeded = all(task.state is TaskState.SUCCEEDED for task in members.values())
        return members if len(members) == self.batch.count and (failed or succeeded) else {}
