"""Acting as an application's master: asking for containers, starting them, and hearing what becomes of them."""

import asyncio
import bisect
import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from . import _config, messages
from ._rpc import MAX_BODY, Connection, poll_waits
from .application import AsyncApplication
from .errors import ConfigError, Error, Invalid
from .messages import AllocateRequest, Ask, Container, Resources

_MAX_ITEMS = 10_000  # asks, cancels or releases in one request
_MAX_ASK_BYTES = MAX_BODY - 8 * _MAX_ITEMS  # the rest is for flags, and for the tag and length of every ask


@dataclass(frozen=True)
class Granted:
    """An ask got a container."""

    container: Container


@dataclass(frozen=True)
class Changed:
    """A container was resized, promoted or demoted."""

    container: Container


@dataclass(frozen=True)
class Spared:
    """A container will not be preempted after all."""

    container: Container


Completed = messages.Completion
Unplaceable = messages.Unplaceable
Refused = messages.ResizeRefusal
Preempting = messages.Preemption
NodeChanged = messages.NodeChange

Update = Granted | Completed | Unplaceable | Changed | Refused | Preempting | Spared | NodeChanged

_WRAPPERS: dict[str, Callable[[Container], Update]] = {"granted": Granted, "changed": Changed, "spared": Spared}

_Item = TypeVar("_Item")


class Master:
    """One attempt of an application. `async with` registers it, and keeps it alive in the background.

    It can be killed at any instant without losing or repeating work, if it keeps three rules:

    - Choose ask ids from the work itself, so that asking again changes nothing.
    - Keep all state in the checkpoint, and change it only in answer to `updates`.
    - First act on the updates, then `commit` the checkpoint.

    Every call retries until it is answered, and may be made while another task waits in `updates`. `weft.Stale` means
    that the attempt is over: exit. The attributes say how things stood when it registered, and do not change.
    """

    attempt_id: str
    checkpoint: bytes
    """What an earlier attempt last committed. Empty if none did."""
    files: list[messages.File]
    """Those that the master was submitted with, for use in its own launches."""
    open_asks: list[messages.OpenAsk]
    containers: list[Container]
    """The live ones. `updates` may yet return the grant of one."""
    blacklist: messages.Blacklist

    def __init__(
        self, application: AsyncApplication | None = None, *, tracking_url: str = "", rpc_port: int = 0
    ) -> None:
        """Be the master that the cluster has started or, given one, that of an unmanaged application."""
        self._application = application
        self._registration = messages.RegisterRequest(tracking_url=tracking_url, rpc_port=rpc_port)
        self._reading = asyncio.Lock()
        self._commits = 0
        self._seen: list[messages.AskRange] = []

    async def __aenter__(self) -> "Master":
        if self._application:
            self.attempt_id, self._connection = await _connect_unmanaged(self._application)
        else:
            self.attempt_id, self._connection = _connect_from(os.environ)
        try:
            max_silence = await self._register()
        except BaseException:
            await self._connection.close()
            raise
        self._heartbeat = asyncio.create_task(self._beat(max_silence / 4))
        return self

    async def __aexit__(self, *_: object) -> None:
        """End the connection. If the master has not finished, its attempt will fail."""
        self._heartbeat.cancel()
        await self._connection.close()
        await asyncio.wait([self._heartbeat])

    async def _register(self) -> float:
        reply = first = await self._connection.call("register", self._registration, messages.RegisterReply)
        self.checkpoint, self.files, self.blacklist = first.checkpoint, list(first.files), first.blacklist
        self._cursor, self._blacklists = first.cursor, first.blacklist.serial
        self.open_asks, self.containers = [], []
        while True:
            self._seen += reply.seen_asks
            self.open_asks += reply.open_asks
            self.containers += reply.containers
            if not reply.more:
                return first.max_silence_ms / 1000
            self._registration.page = reply.next_page
            reply = await self._connection.call("register", self._registration, messages.RegisterReply)

    async def _beat(self, interval: float) -> None:
        while not self._connection.ended:  # before Python 3.12, wait_for could lose a cancellation
            await asyncio.sleep(interval)
            # Each beat has one interval, so that the back-off of its retries never nears the limit of silence.
            # A refusal needs no handling here: the master's next call meets it too.
            with contextlib.suppress(Error, asyncio.TimeoutError):
                await asyncio.wait_for(self._send(AllocateRequest()), interval)

    async def _send(self, request: AllocateRequest) -> messages.AllocateReply:
        """Make a change, and leave updates and their cursor to `updates` and `commit`."""
        request.manual_commit = request.skip_updates = True
        return await self._connection.call("allocate", request, messages.AllocateReply)

    def seen(self, ask_id: int) -> bool:
        """Whether an ask id had been used up when this attempt registered."""
        at = bisect.bisect_left(self._seen, ask_id, key=lambda run: run.last)
        return at < len(self._seen) and self._seen[at].first <= ask_id

    async def ask(self, *asks: Ask) -> None:
        """Ask for containers. An ask whose id has been seen changes nothing. After an error, the first may stand."""
        batch: list[Ask] = []
        room = _MAX_ASK_BYTES
        for ask in asks:
            if batch and (len(batch) == _MAX_ITEMS or ask.ByteSize() > room):
                await self._send(AllocateRequest(asks=batch))
                batch, room = [], _MAX_ASK_BYTES
            batch.append(ask)
            room -= ask.ByteSize()
        if batch:
            await self._send(AllocateRequest(asks=batch))

    async def cancel(self, *ask_ids: int) -> None:
        """Stop further grants to asks. What they were granted stays granted."""
        for batch in _batches(ask_ids):
            await self._send(AllocateRequest(cancels=batch))

    async def launch(self, container_id: str, launch: messages.Launch) -> None:
        """Start a container whose ask had no launch. One that was launched already, or has ended, is left as it is."""
        await self._send(AllocateRequest(launches=[messages.ContainerLaunch(container_id=container_id, launch=launch)]))

    async def release(self, *container_ids: str) -> None:
        """Stop containers and give them back. Each is `Completed` when its processes are gone."""
        for batch in _batches(container_ids):
            await self._send(AllocateRequest(releases=batch))

    async def resize(self, container: Container, size: Resources) -> None:
        """Ask for a new size, in which 0 leaves an amount as it is. The answer is `Changed` or `Refused`."""
        await self._change(container, messages.Resize(resources=size))

    async def promote(self, container: Container) -> None:
        """Make an opportunistic container a guaranteed one, when there is room. It is answered as `resize` is."""
        await self._change(container, messages.Resize(opportunistic=False))

    async def demote(self, container: Container) -> None:
        """Make a guaranteed container an opportunistic one. It is answered as `resize` is."""
        await self._change(container, messages.Resize(opportunistic=True))

    async def _change(self, container: Container, change: messages.Resize) -> None:
        change.container_id, change.version = container.id, container.version
        await self._send(AllocateRequest(resizes=[change]))

    async def set_blacklist(self, *, hosts: Sequence[str] = (), racks: Sequence[str] = ()) -> None:
        """Replace the nodes and racks that the application avoids. Live containers stay where they are."""
        self._blacklists += 1
        await self._send(
            AllocateRequest(blacklist=messages.Blacklist(hosts=hosts, racks=racks, serial=self._blacklists))
        )

    async def headroom(self, partition: str = "") -> Resources:
        """Return what the application could be granted now. That room may be spread over many nodes."""
        reply = await self._send(AllocateRequest())
        return reply.partition_headroom[partition] if partition else reply.headroom

    async def updates(self) -> list[Update]:
        """Wait for one or more updates, oldest first. Each is returned once, and none is lost if this is cancelled."""
        async with self._reading:
            cursor, waits = self._cursor, poll_waits()
            updates: list[Update] = []
            while not updates:
                request = AllocateRequest(cursor=cursor, wait_ms=next(waits), manual_commit=True)
                reply = await self._connection.call("allocate", request, messages.AllocateReply)
                cursor = reply.cursor
                for update in reply.updates:
                    if kind := update.WhichOneof("kind"):  # a kind from a later version has none
                        value = getattr(update, kind)
                        updates.append(_WRAPPERS[kind](value) if kind in _WRAPPERS else value)
            self._cursor = cursor
            return updates

    async def commit(self, checkpoint: bytes = b"") -> None:
        """Say that all that `updates` has returned is dealt with, and store with that up to 64 KiB of state.

        Call it from the task that calls `updates`, and often: grants pause at 100,000 uncommitted updates.
        """
        self._commits += 1  # or a late copy of one commit could undo the next, if both are at one cursor
        commit = messages.Commit(cursor=self._cursor, checkpoint=checkpoint, serial=self._commits)
        await self._send(AllocateRequest(commit=commit))

    async def finish(
        self, verdict: Literal["SUCCEEDED", "FAILED", "KILLED", "ENDED"] = "SUCCEEDED", diagnostics: str = ""
    ) -> None:
        """End the application. Its other containers are stopped, and the master should exit."""
        if verdict not in messages.FinalStatus.Value.keys():  # noqa: SIM118 (it is no dict)
            raise Invalid(f"{verdict!r} is not a verdict, such as 'SUCCEEDED'", "final_status")
        request = messages.FinishRequest(
            final_status=messages.FinalStatus.Value.Value(verdict),
            diagnostics=diagnostics.encode(errors="replace").decode(),
        )
        await self._connection.call("finish", request, messages.Reply)


def _batches(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    return (items[at : at + _MAX_ITEMS] for at in range(0, len(items), _MAX_ITEMS))


def _connect_from(env: Mapping[str, str]) -> tuple[str, Connection]:
    for name in ("WEFT_ATTEMPT_ID", "NATS_URL", "NATS_CREDS"):
        if not env.get(name):
            raise ConfigError(f"{name} is not set: a master is started by `weft submit`, not by hand")
    config = _config.Config(env["NATS_URL"], creds=env["NATS_CREDS"], ca=env.get("NATS_CA", ""))
    attempt = env["WEFT_ATTEMPT_ID"]
    return attempt, Connection(config, f"am.{attempt}", renewed="WEFT_CONTAINER_ID" in env)


async def _connect_unmanaged(application: AsyncApplication) -> tuple[str, Connection]:
    """The key is made here, so that its private half never crosses the network."""
    attempt = application.id.replace("application_", "appattempt_") + "_000001"
    public, seed = _config.new_key()
    request = messages.CredentialsRequest(attempt_id=attempt, public_key=public)
    jwt = (await application._connection.call("credentials", request, messages.CredentialsReply)).jwt
    return attempt, Connection(application._connection.config.acting_as(jwt, seed), f"am.{attempt}")
