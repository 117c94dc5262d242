"""A connection to a cluster, and the retries that make a request over it reliable.

It leans on one rule of the protocol: every request is safe to repeat.
"""

import asyncio
import contextlib
import itertools
import random
import ssl
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from typing import TypeVar

import nats.errors
from google.protobuf.message import DecodeError, Message
from nats.aio.client import Client as NATS
from nats.aio.msg import Msg
from nats.aio.subscription import Subscription

from . import errors, messages
from ._config import Config

MAX_BODY = 1 << 20

# A request that meets silence is sent again after a timeout that grows between these, in seconds. It also gets the
# time that its body takes on a slow link, or its copies would clog that link further.
_MIN_TIMEOUT, _MAX_TIMEOUT, _SLOW_LINK = 0.5, 8.0, 128 << 10

# Long enough for a standby to take over from a leader that has just died.
_FIRST_ANSWER = 6.0

# A server that has just started may refuse a client whose account it has only half loaded.
_ACCOUNT_LOAD_TIME = 0.25

Reply = TypeVar("Reply", bound=Message)


def poll_waits() -> Iterator[int]:
    """Yield the wait_ms of polls that find nothing. They start short, since a lost poll costs its whole wait."""
    return itertools.chain((250, 500, 1000, 2000), itertools.repeat(4000))


def _backoff(tries: int) -> float:
    return random.uniform(0.5, 1) * min(0.02 * (1 << min(tries, 10)), 1)


class _Call:
    """One request. Every copy has the same inbox, so a slow answer to an early one still counts."""

    def __init__(self) -> None:
        self.answers: list[Msg] = []
        self.resend = False
        self.failure: errors.Error | None = None
        self.woken = asyncio.Event()

    async def sleep(self, until: float) -> None:
        """Return when woken, or at a time. Before Python 3.12, asyncio.wait_for could lose a cancellation."""
        timer = asyncio.get_running_loop().call_later(until - time.monotonic(), self.woken.set)
        try:
            await self.woken.wait()
        finally:
            timer.cancel()
            self.woken.clear()


class Connection:
    """A caller's link to a cluster, which outlives outages.

    The caller is `client.<user>` or `am.<attempt id>`. A user gives up on a cluster that has never answered, and a
    master waits for it. With `renewed`, somebody replaces the credentials, so a refusal of them is not final.
    """

    def __init__(self, config: Config, caller: str, *, renewed: bool = False) -> None:
        self.config = config
        self._caller = caller
        self._is_master = caller.startswith("am.")
        self._renewed = renewed
        self._inbox = f"_INBOX.{caller}.{uuid.uuid4().hex}"
        self._numbers = itertools.count()
        self._calls: dict[str, _Call] = {}
        self._listeners: dict[str, Callable[[bytes], None]] = {}
        self._subscriptions: dict[str, Subscription] = {}
        self._nats: NATS | None = None
        self._keeper: asyncio.Task[None] | None = None
        self.ended = False
        self._connected_once = self._answered = False

    async def close(self) -> None:
        """End the connection, and every call in progress."""
        self.ended = True
        self._resend_all()
        while self._keeper and not self._keeper.done():  # the NATS library can swallow a cancellation
            self._keeper.cancel()
            await asyncio.wait([self._keeper], timeout=0.1)

    async def call(self, operation: str, request: Message, reply_type: type[Reply]) -> Reply:
        """Send a request until it is answered. A refusal is raised."""
        body = request.SerializeToString(deterministic=True)
        if len(body) > MAX_BODY:
            raise errors.Limit(f"the request is too large: {len(body)} bytes, and the limit is {MAX_BODY}")
        if not self.ended and (not self._keeper or self._keeper.done()):
            self._keeper = asyncio.create_task(self._stay_connected())
        if not self.ended and self._keeper and self._keeper.get_loop() is not asyncio.get_running_loop():
            raise RuntimeError("a client or a master belongs to the event loop in which it was first used")
        inbox = f"{self._inbox}.{next(self._numbers)}"
        self._calls[inbox] = _Call()
        try:
            allowance = len(body) / _SLOW_LINK + getattr(request, "wait_ms", 0) / 1000
            return await self._repeat(f"weft.v1.{self._caller}.{operation}", body, inbox, allowance, reply_type)
        finally:
            del self._calls[inbox]

    async def publish(self, operation: str, message: Message) -> None:
        """Send a message that gets no reply, and may be lost."""
        await self._send(f"weft.v1.{self._caller}.{operation}", message.SerializeToString(), "")

    @contextlib.asynccontextmanager
    async def listen(self, name: str, listener: Callable[[bytes], None]) -> AsyncIterator[None]:
        """Hear what comes to a subject under the caller's inbox prefix, whenever the link is up."""
        subject = f"_INBOX.{self._caller}.{name}"
        self._listeners[subject] = listener
        try:
            await self._subscribe(subject)
            yield
        finally:
            del self._listeners[subject]
            if subscription := self._subscriptions.pop(subject, None):
                with contextlib.suppress(nats.errors.Error):
                    await subscription.unsubscribe()

    async def _subscribe(self, subject: str) -> None:
        if self._nats and subject in self._listeners:
            with contextlib.suppress(nats.errors.Error):  # the next link subscribes again
                self._subscriptions[subject] = await self._nats.subscribe(subject, cb=self._on_message)

    async def _on_message(self, message: Msg) -> None:
        if listener := self._listeners.get(message.subject):
            listener(message.data)

    async def _repeat(self, subject: str, body: bytes, inbox: str, allowance: float, reply_type: type[Reply]) -> Reply:
        call, began, timeout, tries = self._calls[inbox], time.monotonic(), _MIN_TIMEOUT, 0
        while True:
            call.resend, refusal = False, None
            await self._send(subject, body, inbox)
            due = time.monotonic() + allowance + timeout
            while True:
                for answer in call.answers:
                    try:
                        return self._read(answer, reply_type)
                    except errors.Error as error:
                        if not error.retry:
                            raise
                        if not refusal:  # refusals of earlier copies get no pause of their own
                            due = time.monotonic() + _backoff(tries)
                        refusal = error
                call.answers.clear()
                if self.ended:
                    raise errors.Unavailable("the connection is closed")
                if call.failure:
                    raise call.failure
                if call.resend or time.monotonic() >= due:
                    break
                await call.sleep(due)
            if not self._is_master and not self._answered and time.monotonic() - began > _FIRST_ANSWER + allowance:
                raise errors.Unavailable(
                    f"{refusal or 'no answer came'}; check that the services of the cluster at {self.config.url} run"
                )
            if not refusal and not call.resend:
                timeout = min(timeout * 1.5, _MAX_TIMEOUT)
            tries += 1

    async def _send(self, subject: str, body: bytes, inbox: str) -> None:
        """Send a copy if the link is up. If it is not, its return wakes the call."""
        if self._nats:
            try:
                await self._nats.publish(subject, body, reply=inbox)
            except nats.errors.MaxPayloadError:
                raise errors.Limit(f"the request's {len(body)} bytes pass the NATS server's max_payload") from None
            except nats.errors.Error:
                pass

    def _read(self, answer: Msg, reply_type: type[Reply]) -> Reply:
        if answer.headers and answer.headers.get("Status") == "503":
            raise errors.Unavailable("no service is there to take the request", retry=True)
        self._answered = True
        try:
            reply = reply_type.FromString(answer.data)
        except DecodeError as cause:
            raise errors.Internal(f"the cluster's reply cannot be read: {cause}") from None
        if reply.HasField("error"):
            error: messages.Error = reply.error  # type: ignore[attr-defined]
            raise errors.from_message(error)
        return reply

    async def _on_answer(self, answer: Msg) -> None:
        if call := self._calls.get(answer.subject):
            call.answers.append(answer)
            call.woken.set()

    async def _on_leader(self, _: Msg) -> None:
        """The last leader may have died with a request, whose caller would otherwise wait out its whole poll."""
        self._resend_all()

    def _resend_all(self) -> None:
        for call in self._calls.values():
            call.resend = True
            call.woken.set()

    def _give_up(self, error: errors.Error) -> None:
        """Fail the calls in progress. The next one tries to connect again."""
        for call in self._calls.values():
            call.failure = error
            call.woken.set()

    async def _stay_connected(self) -> None:
        """Connect again and again. The NATS library could, but would neither read a new CA nor outlast a refusal."""
        urls = [url.strip() for url in self.config.url.split(",")]
        tries = refusals = 0
        while not self.ended:
            causes: list[Exception] = []
            for url in random.sample(urls, len(urls)):
                if cause := await self._serve(url):
                    causes.append(cause)
                else:
                    tries, refusals, causes = 0, 0, []
                    break
            refusal = next(filter(_is_refusal, causes), None)
            refusals = refusals + 1 if refusal else 0
            if refusals > 1 and not (self._renewed and self._connected_once):
                advice = "check that its keys are the cluster's own, and are not revoked or replaced"
                return self._give_up(errors.ConfigError(f"cannot connect to {self.config.url}: {refusal}; {advice}"))
            if causes and not refusal and not self._connected_once and not self._is_master:
                advice = "check that the cluster is running (`weft dev` starts one here)"
                return self._give_up(
                    errors.Unavailable(f"cannot connect to {self.config.url}: {causes[0]!r}; {advice}")
                )
            await asyncio.sleep(max(_backoff(tries), _ACCOUNT_LOAD_TIME if refusal else 0))
            tries += 1

    async def _serve(self, url: str) -> Exception | None:
        """Use one server until the link to it breaks. Return why, if there never was a link."""
        link, broken = NATS(), asyncio.Event()
        noted: list[Exception] = []

        async def on_closed() -> None:
            broken.set()

        async def on_error(error: Exception) -> None:
            noted[:] = [error]

        try:
            credentials = self.config.credentials()
            await link.connect(
                url,
                name=f"weft.v1.{self._caller}",
                tls=self.config.tls(),
                user_jwt_cb=credentials.jwt.encode,
                signature_cb=credentials.sign,
                inbox_prefix=f"_INBOX.{self._caller}",
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                connect_timeout=5,
                ping_interval=2 if self._is_master else 10,
                pending_size=0,  # or a publish may wait, and swallow a cancellation; the calls bound what is pending
                closed_cb=on_closed,
                error_cb=on_error,
            )
            await link.subscribe(f"{self._inbox}.*", cb=self._on_answer)
            await link.subscribe(f"_INBOX.{self._caller}.leader", cb=self._on_leader)
            self._nats, self._connected_once = link, True
            for subject in list(self._listeners):
                await self._subscribe(subject)
            self._resend_all()
            await broken.wait()
        except Exception as cause:  # noqa: BLE001 (the NATS library raises many kinds)
            return noted[0] if noted and isinstance(cause, nats.errors.NoServersError) else cause
        finally:
            self._nats = None
            with contextlib.suppress(Exception):
                await link.close()
        return None


def _is_refusal(cause: Exception) -> bool:
    """Tell credentials or certificates that will not do from a server that is down."""
    hopeless = errors.ConfigError | ssl.SSLCertVerificationError | nats.errors.SecureConnWantedError
    return isinstance(cause, hopeless) or "authorization violation" in str(cause).lower()
