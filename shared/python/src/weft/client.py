"""Using a cluster as a user."""

import asyncio
import contextlib
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from urllib.parse import unquote

from google.protobuf.message import Message

from . import _batch, _config, _files, _text, messages
from ._batch import Item, Source, TaskList, Value, several
from ._config import StrPath
from ._rpc import Connection, Reply
from ._units import Duration, millis, size, timestamp, whole
from .application import AsyncApplication, Reference, resolve
from .errors import Error, Invalid
from .history import AsyncHistory
from .run import AsyncRun

_WITHDRAW_PATIENCE = 3.0  # seconds
_MAX_NAME = 256  # bytes

References = Reference | Sequence[Reference]


class AsyncClient:
    """A user's connection to a cluster, for asyncio. It connects when it is first used.

    Calls ride out restarts and outages: they retry until they are answered or cancelled. The exception is a cluster
    that has never answered this client, which is given up after a few seconds.
    """

    def __init__(self, config: StrPath | None = None) -> None:
        """Use the cluster of a client.yaml: by default the one that WEFT_CONFIG names, or else that of `weft dev`."""
        found = _config.find(config)
        token = found.credentials().name
        self.user = unquote(token.replace("=", "%"))
        self._connection = Connection(found, f"client.{token}")
        self.history = AsyncHistory(self._connection)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """End the connection, and every call in progress. Applications go on."""
        await self._connection.close()

    async def call(self, operation: str, request: Message, reply_type: type[Reply]) -> Reply:
        """Make any request of the protocol, such as `node-list`, with the types in `weft.messages`."""
        return await self._connection.call(operation, request, reply_type)

    async def upload(self, content: StrPath | bytes, name: str = "") -> messages.File:
        """Store a file, or some bytes, for use in launches. In a container it has `name`, or else its base name."""
        if isinstance(content, bytes):
            file = await _files.upload_bytes(self._connection, content)
        else:
            file, name = await _files.upload_path(self._connection, content), name or os.path.basename(content)
        _text.add(file, "name", [name])
        return file

    async def submit(self, request: messages.SubmitRequest) -> AsyncApplication:
        """Create an application of any kind. However often the request has to be sent, it creates one.

        If this is cancelled, it takes the submission back.
        """
        sent = messages.SubmitRequest(attended=True)
        sent.MergeFrom(request)
        identity = sent.submission_id or sent.begin.submission_id or str(uuid.uuid4())
        if sent.HasField("begin"):
            sent.submission_id, sent.begin.submission_id = "", identity
        else:
            sent.submission_id = identity
        try:
            reply = await self.call("submit", sent, messages.SubmitReply)
        except asyncio.CancelledError:
            sent.attended, sent.withdraw = False, True
            with contextlib.suppress(Error, asyncio.TimeoutError):
                await asyncio.wait_for(self.call("submit", sent, messages.SubmitReply), _WITHDRAW_PATIENCE)
            raise
        return AsyncApplication(self._connection, reply.application_id)

    async def application(self, app: Reference) -> AsyncApplication:
        """Pick up an application of any kind, by its id or its number."""
        found = AsyncApplication(self._connection, await resolve(self._connection, app))
        await found.report()
        return found

    async def attach(self, app: Reference) -> AsyncRun:
        """Pick up a batch by its id or its number, for as long as the cluster keeps its files."""
        found = AsyncRun(self._connection, await resolve(self._connection, app))
        await found._tracked()
        return found

    async def run(
        self,
        command: Sequence[Value],
        *,
        n: int | None = None,
        each: Iterable[Item] | None = None,
        env: Mapping[str, Value] | None = None,
        task_env: Mapping[str, Value] | None = None,
        cwd: StrPath | None = None,
        files: Source | Sequence[Source] = (),
        archives: Source | Sequence[Source] = (),
        outputs: str | Sequence[str] = (),
        memory: str | int = 0,
        vcores: float = 0,
        resources: Mapping[str, int] | None = None,
        timeout: Duration | None = None,
        retries: int = 0,
        max_running: int = 0,
        fail_fast: bool = False,
        gang: bool = False,
        mpi: bool = False,
        port: bool = False,
        image: str | None = None,
        partition: str = "",
        constraints: Mapping[str, str] | None = None,
        wait_for_nodes: bool = False,
        name: str = "",
        queue: str = "",
        priority: int = 0,
        tags: str | Sequence[str] = (),
        begin: datetime | None = None,
        after: References = (),
        after_any: References = (),
        after_each: References = (),
        input_from: References = (),
    ) -> AsyncRun:
        """Submit a command as `n` tasks, or as one for `each` item, as `weft run` does. It does not wait for them.

        An item is a value, a tuple of columns, or a dict of named ones. In the command, `task_env`, `cwd` and
        `outputs`, `{#}` is a task's index, `{}` its item, and `{1}` or `{name}` a column. With no place for it, the
        item is added to the command. Items, `env` and any `weft.Verbatim` are never looked into.
        """
        if isinstance(command, str | bytes) or not command:
            raise Invalid('must be a list, such as ["sh", "-c", "echo hi"]', "command")
        if n is not None and each is not None:
            raise Invalid("give either n or each")
        batch = messages.Batch(
            launch=messages.Launch(timeout_ms=millis(timeout, "timeout"), image=image, port=port),
            resources=size(memory, vcores, **(resources or {})),
            retries=whole(retries, "retries"),
            max_running=whole(max_running, "max_running"),
            fail_fast=fail_fast,
            gang=gang or mpi,
            mpi=mpi,
            partition=partition,
            attributes=constraints,
            wait=wait_for_nodes,
        )
        program = os.path.basename(_batch.text_of(command[0], "command"))
        name = name or program.encode(errors="replace")[:_MAX_NAME].decode(errors="ignore")
        priority = whole(priority, "priority")
        request = messages.SubmitRequest(name=name, queue=queue, priority=priority, tags=several(tags), batch=batch)
        if begin:
            request.begin.at.CopyFrom(timestamp(begin))
        upstream = await self._add_dependencies(request, after, after_any, after_each, input_from)

        if each is not None:
            tasks = TaskList.of(each)
        elif n is None and upstream:
            tasks = TaskList.inherit(await _batch.read_back(self._connection, upstream))
        else:
            tasks = TaskList(1 if n is None else whole(n, "n"))
        batch = request.batch
        _batch.set_texts(batch, tasks, command, task_env or {}, cwd, several(outputs))
        _text.add_pairs(batch.launch, "env", {key: _batch.text_of(value, "env") for key, value in (env or {}).items()})
        await _batch.add_files(self._connection, batch.launch, tasks, several(files), several(archives))
        await _batch.add_tasks(self._connection, request, tasks)
        if batch.gang:
            batch.local_nodes.extend(await _batch.nodes_on_this_machine(self._connection))
        return AsyncRun(self._connection, (await self.submit(request)).id)

    async def _add_dependencies(self, request: messages.SubmitRequest, *given: References) -> str | None:
        """Add after, after_any, after_each and input_from. Return the first batch that is waited for task by task."""
        lists: list[Sequence[Reference]] = [several(apps) for apps in given]
        ids = []
        for named in lists:
            ids.append([await resolve(self._connection, app) for app in named])
        after, after_any, after_each, inputs = (list(dict.fromkeys(apps)) for apps in ids)
        implied = [app for app in inputs if app not in after + after_any + after_each]
        (after_each or after).extend(implied)
        kinds = messages.Dependency
        for kind, apps in ((kinds.SUCCEEDED, after), (kinds.ENDED, after_any), (kinds.EACH, after_each)):
            for app in apps:
                request.begin.after.add(application_id=app, kind=kind)
        request.batch.inputs_from.extend(inputs)
        return after_each[0] if after_each else None
