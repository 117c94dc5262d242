"""An application that has been submitted."""

import contextlib
from typing import Protocol

from . import messages
from ._rpc import Connection, poll_waits
from .errors import Failed, Invalid, NotFound, Stale

_ENDED = (messages.AppState.FINISHED, messages.AppState.FAILED, messages.AppState.KILLED)


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


Reference = _Identified | str | int
"""An application, its id, or its number alone."""


async def resolve(connection: Connection, app: Reference) -> str:
    """Return an application's id. One from before a restore keeps the id that it had."""
    text = str(app) if isinstance(app, str | int) else getattr(app, "id", None)
    if not isinstance(text, str) or not text:
        raise Invalid(f"{app!r} is not an application, its id or its number")
    if not text.isdecimal():
        return text
    cluster = await connection.call("cluster-show", messages.ShowClusterRequest(), messages.ShowClusterReply)
    epoch = next((past.id for past in cluster.past_epochs if int(text) <= past.last_application), cluster.id)
    return f"application_{epoch}_{int(text):04d}"


async def read_records(connection: Connection, id: str, cursor: str, wait_ms: int) -> messages.ReadHistoryReply:
    """Return an application's next records. Where history has dropped some, read the copy beside its files."""
    request = messages.ReadHistoryRequest(application_id=id, cursor=cursor, from_start=not cursor, wait_ms=wait_ms)
    try:
        page = await connection.call("history-read", request, messages.ReadHistoryReply)
    except Stale:
        with contextlib.suppress(NotFound):
            return await connection.call("kept-history", request, messages.ReadHistoryReply)
        raise
    if not cursor and not (page.records and page.records[0].HasField("application_start")):
        with contextlib.suppress(NotFound, Stale):
            return await connection.call("kept-history", request, messages.ReadHistoryReply)
    return page


class AsyncApplication:
    """An application in a cluster. It goes on when this object, or its client, is gone."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._connection = connection

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def report(self) -> messages.Application:
        """Return how it stands now. Once 1,000 later ones have ended, that is only what history says of it."""
        return await self._show(0)

    async def _show(self, wait_ms: int) -> messages.Application:
        request = messages.ShowAppRequest(application_id=self.id, wait_ms=wait_ms)
        try:
            return (await self._connection.call("app-show", request, messages.ShowAppReply)).application
        except NotFound:
            if report := await self._report_from_history():
                return report
            raise

    async def _report_from_history(self) -> messages.Application | None:
        page = await read_records(self._connection, self.id, "", 0)
        start = page.records[0].application_start if page.records else messages.ApplicationStartData()
        while page.more and not (page.records and page.records[-1].HasField("application_finish")):
            page = await read_records(self._connection, self.id, page.cursor, 0)
        if not (page.records and page.records[-1].HasField("application_finish")):
            return None
        end = page.records[-1].application_finish
        return messages.Application(
            id=self.id,
            name=start.name,
            user=start.user,
            queue=end.final_queue,
            state=end.state,
            final_status=end.final_status,
            diagnostics=end.diagnostics,
            submitted_at=start.started_at,
            finished_at=end.finished_at,
        )

    async def wait(self, *, check: bool = True) -> messages.Application:
        """Wait for its end, and return its report. With `check`, raise `weft.Failed` unless it succeeded."""
        waits = poll_waits()
        while (report := await self._show(next(waits))).state not in _ENDED:
            pass
        if check and report.final_status != messages.FinalStatus.SUCCEEDED:
            verdict = messages.FinalStatus.Value.Name(report.final_status).lower()
            raise Failed(f"{self.id} {'was killed' if verdict == 'killed' else verdict}: {report.diagnostics}")
        return report

    async def kill(self) -> None:
        """Kill it, and wait until its containers are gone. One that has ended is left as it is."""
        with contextlib.suppress(NotFound):  # it may have ended long ago, and wait says if it never was
            await self._connection.call("app-kill", messages.KillAppRequest(application_id=self.id), messages.Reply)
        await self.wait(check=False)
