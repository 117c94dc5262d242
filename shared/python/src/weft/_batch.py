"""Making the parts of a batch from what a user gives, and reading a batch back."""

import itertools
import os
import posixpath
import re
import socket
import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from . import _files, _text, messages
from ._config import StrPath
from ._rpc import Connection
from .errors import Invalid, NotFound

Value = StrPath | int | float
Item = Value | Sequence[Value] | Mapping[str, Value]
Source = StrPath | messages.File

# A longer list is uploaded. Every service holds one that is in the submission, for as long as the batch lives.
_INLINE_BYTES = 32 << 10
_OFFSET = struct.Struct(">Q")
_MAX_OWN_FILES = 10_000
_UPLOADS_AT_ONCE = 3  # with their chunks, under the 8 MiB that a caller may have in progress
_ARCHIVE_SUFFIX = re.compile(r"(?<=.)\.(tar\.gz|tgz|tar|zip)$", re.IGNORECASE)

_One = TypeVar("_One")


def several(given: _One | Sequence[_One]) -> Sequence[_One]:
    """Take one thing for a list of it, so that a string is never read as its letters."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def text_of(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, int | float):
        return str(value)
    raise Invalid(f"{value!r:.200} is not a string, a path or a number", name)


@dataclass
class TaskList:
    """The tasks of a batch. With no `tasks`, they differ only by their index."""

    count: int
    tasks: Sequence[messages.Task] = field(default_factory=list)
    placeholders: _text.Placeholders = field(default_factory=_text.Placeholders)
    inherited: bool = False

    @staticmethod
    def of(items: Iterable[Item]) -> "TaskList":
        if isinstance(items, str | bytes | os.PathLike | Mapping):
            raise Invalid("must be a list of items, such as the lines of a file", "each")
        tasks = messages.Batch().tasks  # a message on its own takes about 1 KiB
        shape = _text.Placeholders(listed=True)
        for place, item in enumerate(items):
            if not place:
                shape = _shape_of(item)
            _text.add(tasks.add(), "args", _columns(item, shape, f"each[{place}]"))
        return TaskList(len(tasks), tasks, shape)

    @staticmethod
    def inherit(batch: messages.Batch) -> "TaskList":
        """The list of an earlier stage, without its files."""
        tasks = batch.tasks
        for task in tasks:
            task.ClearField("files")
        width = len(tasks[0].args) if tasks else 0
        columns = width if width > 1 or batch.arg_names or (tasks and tasks[0].line) else 0
        shape = _text.Placeholders(width > 0, columns, [_text.decode(name) for name in batch.arg_names])
        return TaskList(batch.count, tasks, shape, inherited=True)


def _is_row(item: object) -> bool:
    return isinstance(item, Sequence | Mapping) and not isinstance(item, str | bytes)


def _shape_of(item: Item) -> _text.Placeholders:
    names = list(item) if isinstance(item, Mapping) else []
    if not all(isinstance(name, str) for name in names):
        raise Invalid(f"has the keys {names!r:.200}, which are not all strings", "each[0]")
    return _text.Placeholders(True, len(item) if _is_row(item) else 0, names)  # type: ignore[arg-type]


def _columns(item: Item, shape: _text.Placeholders, name: str) -> list[str]:
    if isinstance(item, Mapping):
        if shape.names and item.keys() == set(shape.names):
            return [text_of(item[key], name) for key in shape.names]
    elif isinstance(item, Sequence) and not isinstance(item, str | bytes):
        if not shape.names and len(item) == shape.columns > 0:
            return [text_of(value, name) for value in item]
    elif not shape.columns:
        return [text_of(item, name)]
    raise Invalid(f"{item!r:.200} is empty, or has other columns than the first item", name)


def set_texts(
    batch: messages.Batch,
    tasks: TaskList,
    command: Sequence[Value],
    task_env: Mapping[str, Value],
    cwd: StrPath | None,
    outputs: Sequence[str],
) -> None:
    """Put what is the same for all tasks in the batch's launch, and the rest in its template."""
    read = tasks.placeholders.read
    written = [text_of(arg, "command") for arg in command]
    args, patterns = [read(arg) for arg in written], [read(text_of(pattern, "outputs")) for pattern in outputs]
    variables = {name: read(text_of(value, "task_env")) for name, value in task_env.items()}
    folder = read("" if cwd is None else text_of(cwd, "cwd"))

    placed = tasks.inherited or any(text.has_item for text in (*args, *variables.values(), folder))
    if placed or any(arg.varies for arg in args):
        added = 0 if placed else tasks.placeholders.columns or tasks.placeholders.listed
        _text.add(batch.template, "command", [arg.template for arg in args] + [f"{{{n + 1}}}" for n in range(added)])
        _text.add(batch.launch, "command", written)  # for reports
    else:
        _text.add(batch.launch, "command", [arg.plain for arg in args])
    _text.add_pairs(batch.template, "env", {name: value.template for name, value in variables.items()})
    if any(pattern.varies for pattern in patterns):
        _text.add(batch.template, "outputs", [pattern.template for pattern in patterns])
    else:
        _text.add(batch.launch, "outputs", [pattern.plain for pattern in patterns])
    if folder.varies:
        _text.add(batch.template, "cwd", [folder.template])
    if cwd is not None:
        _text.add(batch.launch, "cwd", [os.getcwd() if folder.varies else os.path.abspath(folder.plain)])
    _text.add(batch, "arg_names", tasks.placeholders.names)


async def add_files(
    connection: Connection,
    launch: messages.Launch,
    tasks: TaskList,
    files: Sequence[Source],
    archives: Sequence[Source],
) -> None:
    """Upload the files of a launch. One that is written `{}` is each task's own."""
    shared = [file for file in files if file != "{}" or isinstance(file, _text.Verbatim)]
    if len(shared) < len(files):
        await _add_own_files(connection, tasks)
    sources = [(file, False) for file in shared] + [(archive, True) for archive in archives]
    launch.files.extend(await _files.gather((_file(connection, *source) for source in sources), _UPLOADS_AT_ONCE))


async def _file(connection: Connection, source: Source, archive: bool) -> messages.File:
    if isinstance(source, messages.File):
        file = messages.File()
        file.CopyFrom(source)
    else:
        path = text_of(source, "files")
        if re.match("[a-z][a-z0-9+]*://", path):
            file, path = messages.File(source=path), unquote(urlsplit(path).path).rstrip("/")
        else:
            file = await _files.upload_path(connection, path)
        name = os.path.basename(path)
        _text.add(file, "name", [_ARCHIVE_SUFFIX.sub("", name) if archive else name])
    if archive:
        file.archive = True
    return file


async def _add_own_files(connection: Connection, tasks: TaskList) -> None:
    if not tasks.placeholders.listed or tasks.placeholders.columns or tasks.count > _MAX_OWN_FILES:
        raise Invalid(f"has '{{}}', so each must be a list of up to {_MAX_OWN_FILES} paths", "files")
    paths = [_text.decode(task.args[0]) for task in tasks.tasks]
    for place, path in enumerate(paths):
        if os.path.isabs(path) or ".." in path.split("/"):
            raise Invalid(
                f"{path!r} is absolute or goes through '..', so no task's folder can have it", f"each[{place}]"
            )
    uploads = await _files.gather((_files.upload_path(connection, path) for path in paths), _UPLOADS_AT_ONCE)
    for task, path, file in zip(tasks.tasks, paths, uploads, strict=True):
        _text.add(file, "name", [posixpath.normpath(path)])
        task.files.append(file)


async def add_tasks(connection: Connection, request: messages.SubmitRequest, tasks: TaskList) -> None:
    """Put a short list in a submission, and upload a long one."""
    request.batch.count = tasks.count
    encoded = [task.SerializeToString() for task in tasks.tasks]
    table = _OFFSET.size * (len(encoded) + 1)
    if table + sum(map(len, encoded)) <= _INLINE_BYTES:
        request.batch.tasks.extend(tasks.tasks)
        return
    offsets = map(_OFFSET.pack, itertools.accumulate(map(len, encoded), initial=table))
    request.batch.task_file.CopyFrom(await _files.upload_bytes(connection, b"".join([*offsets, *encoded])))
    request.batch.task_file.name = "tasks"
    sizes = {file.sha256: file.size for task in tasks.tasks for file in task.files}
    request.keep.extend(messages.File(sha256=sha256, size=size) for sha256, size in sizes.items())


async def nodes_on_this_machine(connection: Connection) -> list[str]:
    """Return the names of the nodes, if all are on this machine. Others could not reach `localhost`."""
    names, host, request = [], socket.gethostname(), messages.ListNodesRequest()
    while True:
        reply = await connection.call("node-list", request, messages.ListNodesReply)
        if any(node.host != host for node in reply.nodes):
            return []
        names += [node.name for node in reply.nodes]
        if not reply.more:
            return names
        request.page = reply.next_page


async def read_back(connection: Connection, application_id: str) -> messages.Batch:
    """Return the batch that an application is, with all its tasks, for as long as the cluster keeps its files."""
    request = messages.ListKeptRequest(id=application_id)
    first = page = await connection.call("kept-list", request, messages.ListKeptReply)
    if not first.HasField("batch"):
        raise NotFound(f"{application_id} is not a batch")
    while page.batch.tasks and len(first.batch.tasks) < first.batch.count:
        request.first_task = len(first.batch.tasks)
        page = await connection.call("kept-list", request, messages.ListKeptReply)
        first.batch.tasks.extend(page.batch.tasks)
    return first.batch
