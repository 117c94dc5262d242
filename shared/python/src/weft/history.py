"""Reading the records of applications, attempts and containers, in order and with a cursor."""

from collections.abc import AsyncGenerator, Sequence
from datetime import datetime

from ._batch import several
from ._rpc import Connection, poll_waits
from ._units import timestamp
from .application import Reference, resolve
from .messages import HistoryRecord, ReadHistoryReply, ReadHistoryRequest


class AsyncHistory:
    """A cluster's history. Each record has a `cursor`, and one of the fields that `WhichOneof("data")` names."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def follow(
        self,
        *,
        app: Reference | None = None,
        kinds: str | Sequence[str] = (),
        after: str | None = None,
        since: datetime | None = None,
        from_start: bool = False,
    ) -> AsyncGenerator[HistoryRecord, None]:
        """Yield each record once, in order and through outages, and then wait for more.

        It begins after the cursor `after`, or else at `since`, or else with `from_start` at the oldest record, or else
        when it is first read. A cursor that retention has passed raises `weft.Stale`. `kinds` are such as
        `container_finish`, or `container` for both of its records.
        """
        return self._records(app, kinds, after, since, from_start, follow=True)

    def read(
        self,
        *,
        app: Reference | None = None,
        kinds: str | Sequence[str] = (),
        after: str | None = None,
        since: datetime | None = None,
    ) -> AsyncGenerator[HistoryRecord, None]:
        """Yield what is stored, as `follow` does, by default from the oldest record, and then end."""
        return self._records(app, kinds, after, since, True, follow=False)

    async def _records(
        self,
        app: Reference | None,
        kinds: str | Sequence[str],
        after: str | None,
        since: datetime | None,
        from_start: bool,
        follow: bool,
    ) -> AsyncGenerator[HistoryRecord, None]:
        # The first request does not wait: until there is a cursor, "now" moves with every retry.
        request = ReadHistoryRequest(kinds=several(kinds), cursor=after, from_start=from_start and not (after or since))
        if since and not after:
            request.since.CopyFrom(timestamp(since))
        if app is not None:
            request.application_id = await resolve(self._connection, app)
        waits = poll_waits()
        while True:
            page = await self._connection.call("history-read", request, ReadHistoryReply)
            for record in page.records:
                yield record
            if not follow and not page.more:
                return
            if page.records:
                waits = poll_waits()
            request.wait_ms = next(waits) if follow else 0
            if page.cursor:
                request.cursor, request.from_start = page.cursor, False
                request.ClearField("since")
