"""Using a cluster as a user."""

import asyncio
import contextlib
import os
import uuid
from urllib.parse import unquote

from google.protobuf.message import Message

from . import _config, _files, messages
from ._config import StrPath
from ._rpc import Connection, Reply
from .application import AsyncApplication
from .errors import Error

_WITHDRAW_PATIENCE = 3.0  # seconds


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
        file.name = name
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
