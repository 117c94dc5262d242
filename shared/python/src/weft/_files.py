"""Moving files to and from a cluster, in chunks."""

import asyncio
import hashlib
import io
import os
import stat
from collections import deque
from collections.abc import AsyncGenerator, Coroutine, Iterable
from contextlib import aclosing
from typing import IO, Any, TypeVar

from . import messages
from ._config import StrPath
from ._rpc import Connection
from .errors import DataError, Invalid, Unavailable

_CHUNK = 512 << 10
_WINDOW = 4  # chunks of one file that are under way at once
_STORE_TRIES = 60  # a second apart, on an S3 store that takes nothing

_Result = TypeVar("_Result")


async def in_order(work: Iterable[Coroutine[Any, Any, _Result]], window: int) -> AsyncGenerator[_Result, None]:
    """Yield the results of coroutines in order, with so many running at a time. Close it to stop those."""
    running: deque[asyncio.Task[_Result]] = deque()
    try:
        for coroutine in work:
            running.append(asyncio.create_task(coroutine))
            if len(running) == window:
                yield await running.popleft()
        while running:
            yield await running.popleft()
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)


async def gather(work: Iterable[Coroutine[Any, Any, _Result]], window: int = _WINDOW) -> list[_Result]:
    async with aclosing(in_order(work, window)) as results:
        return [result async for result in results]


async def upload_path(connection: Connection, path: StrPath) -> messages.File:
    """Upload a regular file. The result has its time, is executable if the file is, and has no name."""
    info = os.stat(path)  # before open, which would block on a pipe
    if not stat.S_ISREG(info.st_mode):
        raise Invalid(f"{os.fspath(path)!r} is not a regular file")
    with await asyncio.to_thread(open, path, "rb") as content:
        file = await _upload(connection, content, os.fspath(path))
    file.executable = bool(info.st_mode & 0o111)
    file.modified_at.FromNanoseconds(info.st_mtime_ns)
    return file


async def upload_bytes(connection: Connection, content: bytes) -> messages.File:
    return await _upload(connection, io.BytesIO(content), "")


def _describe(content: IO[bytes]) -> messages.File:
    digest = hashlib.sha256()
    while data := content.read(_CHUNK):
        digest.update(data)
    return messages.File(sha256=digest.hexdigest(), size=content.tell())


async def _upload(connection: Connection, content: IO[bytes], name: str) -> messages.File:
    file = await asyncio.to_thread(_describe, content)
    question = messages.HasFileRequest(sha256=file.sha256, size=file.size)
    if not file.size or (await connection.call("file-has", question, messages.HasFileReply)).stored:
        return file
    content.seek(0)
    digest = hashlib.sha256()

    def read(offset: int) -> messages.PutFileRequest:
        data = content.read(min(_CHUNK, file.size - offset))
        digest.update(data)
        return messages.PutFileRequest(sha256=file.sha256, offset=offset, data=data)

    offsets = range(0, file.size, _CHUNK)
    await gather(_put(connection, read(offset)) for offset in offsets[:-1])
    # The last chunk makes the content count as stored, so it is held back if that would be a lie.
    last = read(offsets[-1])
    if digest.hexdigest() != file.sha256:
        raise DataError(f"{name!r} changed while it was read; try again")
    await _put(connection, last)
    return file


async def _put(connection: Connection, request: messages.PutFileRequest) -> None:
    for tries_left in reversed(range(_STORE_TRIES)):
        try:
            await connection.call("file-put", request, messages.PutReply)
            return
        except Unavailable:
            if not tries_left or connection.ended:
                raise
        await asyncio.sleep(1)


async def download(connection: Connection, owner: str, file: messages.File, to: IO[bytes]) -> None:
    """Write a file that an application or a container keeps, and check it against its hash."""
    requests = (messages.ReadKeptRequest(id=owner, sha256=file.sha256, offset=at) for at in range(0, file.size, _CHUNK))
    reads = (connection.call("kept-read", request, messages.ReadKeptReply) for request in requests)
    digest = hashlib.sha256()
    async with aclosing(in_order(reads, _WINDOW)) as replies:
        async for reply in replies:
            digest.update(reply.data)
            to.write(reply.data)
    if digest.hexdigest() != file.sha256:
        raise DataError(f"what the cluster keeps for {owner} is damaged: it does not match its SHA-256")
