"""The user's end of a stream to a container's first process. docs/reference/protocol.md has the rules."""

import asyncio
import contextlib
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass

from . import errors, messages
from ._rpc import Connection
from .messages import StreamFrame, StreamItem

_WINDOW = 32  # items that may be sent beyond those that the other end has used
_MAX_DATA = 64 << 10

# In seconds. An end that has sent nothing for this long pings: while it waits for something, and at any time.
_PING_BUSY, _PING_IDLE = 0.2, 2.0
_ACK_DELAY = 0.02  # how long an acknowledgement waits for an item to travel with
_OVERTAKE_TIME = 0.1  # how long a frame that was overtaken may still come
_NEVER = float("inf")


@dataclass
class _Outgoing:
    item: StreamItem
    serial: int = 0  # of the last frame that had it
    at: float = 0


class Stream:
    """Items arrive in order, each once, over frames that may be lost, repeated or overtaken.

    Either end gives up when it has heard nothing for `patience` seconds.
    """

    def __init__(self, connection: Connection, container_id: str, patience: float) -> None:
        self._connection, self._container_id, self._patience = connection, container_id, patience
        self._id = secrets.randbits(64) | 1
        self._key = 0  # until the node has answered
        self._error: errors.Error | None = None
        self._due, self._arrived = asyncio.Event(), asyncio.Event()
        self._unsent: deque[memoryview | None] = deque()  # None is the end of the input
        self._unreceived: deque[_Outgoing] = deque()
        self._inbox: dict[int, StreamItem] = {}
        self._serial = self._echo = self._peer_echo = 0
        self._sent = self._peer_consumed = self._received = self._consumed = self._said_consumed = 0
        self._heard_at, self._sent_at, self._ack_at = time.monotonic(), -_NEVER, _NEVER

    @contextlib.asynccontextmanager
    async def attached(self) -> AsyncIterator[None]:
        """Start the process. If it still runs at the end of the block, it is hung up on."""
        async with self._connection.listen(f"stream.{self._id}", self._deliver):
            await self._open()
            sender = asyncio.create_task(self._send_frames())
            try:
                yield
            finally:
                self.abort(errors.Stale("the stream is closed"))
                await sender

    def write(self, data: bytes) -> None:
        """Queue some input. The caller bounds how much."""
        self._unsent.append(memoryview(data))
        self._due.set()

    def close_input(self) -> None:
        self._unsent.append(None)
        self._due.set()

    def abort(self, error: errors.Error) -> None:
        self._error = self._error or error
        self._due.set()
        self._arrived.set()

    async def receive(self) -> StreamItem:
        """Return the next item. Those that had arrived when the stream failed come before its error."""
        while self._consumed == self._received:
            if self._error:
                raise self._error
            self._arrived.clear()
            await self._arrived.wait()
        self._consumed += 1
        self._acknowledge(now=self._consumed - self._said_consumed >= _WINDOW // 4)
        return self._inbox.pop(self._consumed)

    async def _open(self) -> None:
        request = messages.OpenStreamRequest(
            container_id=self._container_id,
            stream=self._id,
            attach=messages.StreamProcess(),
            patience_ms=round(self._patience * 1000),
        )
        pause = 0.01
        while not self._key:
            self._check_patience()
            if self._error:
                raise self._error
            await self._connection.call("stream-open", request, messages.Reply)
            await wait(self._due, pause)
            pause = min(2 * pause, 0.5)

    def _check_patience(self) -> None:
        if time.monotonic() - self._heard_at > self._patience:
            self.abort(errors.Unavailable(f"nothing was heard of its node for {self._patience:g} s"))

    def _deliver(self, body: bytes) -> None:
        frame = StreamFrame.FromString(body)
        if self._error or frame.container_id != self._container_id or self._key not in (0, frame.key):
            return
        self._heard_at = time.monotonic()
        if not self._key and frame.error.retry:
            return
        self._key = frame.key
        self._echo, self._peer_echo = max(self._echo, frame.serial), max(self._peer_echo, frame.echo)
        self._peer_consumed = max(self._peer_consumed, frame.consumed)
        while self._unreceived and self._unreceived[0].item.number <= frame.received:
            self._unreceived.popleft()
        if frame.HasField("item"):
            self._accept(frame.item)
        if frame.HasField("error"):
            self.abort(errors.from_message(frame.error))
        elif frame.ping or not self._serial:
            self._acknowledge(now=True)
        elif self._unsent or self._unreceived:
            self._due.set()

    def _accept(self, item: StreamItem) -> None:
        if self._received < item.number <= self._consumed + _WINDOW:
            self._inbox[item.number] = item
        while self._received + 1 in self._inbox:
            self._received += 1
            self._arrived.set()
        self._acknowledge(now=False)

    def _acknowledge(self, *, now: bool) -> None:
        if now or self._ack_at == _NEVER:
            self._ack_at = time.monotonic() + (0 if now else _ACK_DELAY)
            self._due.set()

    async def _send_frames(self) -> None:
        while not self._error:
            await wait(self._due, await self._send_due() - time.monotonic())
            self._check_patience()
        await self._send(error=messages.Error(code=messages.Error.STALE, message=str(self._error)))

    async def _send_due(self) -> float:
        """Send what is due, and return when to look again."""
        now = time.monotonic()
        while self._unsent and self._sent - self._peer_consumed < _WINDOW:
            self._unreceived.append(_Outgoing(self._next_item()))
        for out in list(self._unreceived):
            if not out.serial or (out.serial <= self._peer_echo and now - out.at >= _OVERTAKE_TIME):
                out.serial, out.at = self._serial + 1, now
                await self._send(item=out.item)
        waits = bool(self._unreceived or self._unsent)
        pause = _PING_BUSY if waits else min(_PING_IDLE, self._patience / 5)
        ping = now - self._sent_at >= pause
        if ping or now >= self._ack_at:
            await self._send(ping=ping and waits)
        return min(self._ack_at, self._sent_at + pause)

    def _next_item(self) -> StreamItem:
        self._sent += 1
        if self._unsent[0] is None:
            self._unsent.popleft()
            return StreamItem(number=self._sent, eof=True)
        pieces, room = [], _MAX_DATA
        while room and self._unsent and (data := self._unsent[0]) is not None:
            if len(data) > room:
                data, self._unsent[0] = data[:room], data[room:]
            else:
                self._unsent.popleft()
            pieces.append(data)
            room -= len(data)
        return StreamItem(number=self._sent, data=b"".join(pieces))

    async def _send(
        self, item: StreamItem | None = None, *, ping: bool = False, error: messages.Error | None = None
    ) -> None:
        self._serial += 1
        self._sent_at, self._ack_at, self._said_consumed = time.monotonic(), _NEVER, self._consumed
        frame = StreamFrame(
            container_id=self._container_id,
            stream=self._id,
            key=self._key,
            serial=self._serial,
            echo=self._echo,
            received=self._received,
            consumed=self._consumed,
            ping=ping,
            item=item,
            error=error,
        )
        await self._connection.publish("stream-send", frame)


async def wait(event: asyncio.Event, seconds: float) -> None:
    """Wait for an event, or for some time, and clear it. Before Python 3.12, wait_for could lose a cancellation."""
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
        event.clear()
