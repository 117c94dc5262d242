"""An application that has been submitted."""

from . import messages
from ._rpc import Connection, poll_waits
from .errors import Failed

_ENDED = (messages.AppState.FINISHED, messages.AppState.FAILED, messages.AppState.KILLED)


class AsyncApplication:
    """An application in a cluster. It goes on when this object, or its client, is gone."""

    def __init__(self, connection: Connection, id: str) -> None:
        self.id = id
        self._connection = connection

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    async def report(self) -> messages.Application:
        """Return how it stands now."""
        return await self._show(0)

    async def _show(self, wait_ms: int) -> messages.Application:
        request = messages.ShowAppRequest(application_id=self.id, wait_ms=wait_ms)
        return (await self._connection.call("app-show", request, messages.ShowAppReply)).application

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
        await self._connection.call("app-kill", messages.KillAppRequest(application_id=self.id), messages.Reply)
        await self.wait(check=False)
