import asyncio
import contextlib

import pytest

import weft
from weft import messages

SMALL = weft.size("64M", 0.1)


@contextlib.asynccontextmanager
async def unmanaged():
    async with weft.AsyncClient() as client:
        app = await client.submit(messages.SubmitRequest(name="test", unmanaged=True))
        try:
            async with weft.Master(app) as master:
                yield app, master
        finally:
            await app.kill()


async def until(master, kind, count=1):
    found = []
    while len(found) < count:
        found += [update for update in await master.updates() if isinstance(update, kind)]
    return found


def test_an_ask_that_is_repeated_runs_once(cluster):
    async def main():
        async with unmanaged() as (app, master):
            launch = weft.Launch(command=["sh", "-c", "exit $WEFT_ASK_INDEX"])
            for _ in range(2):
                await master.ask(weft.Ask(id=1, count=3, resources=SMALL, launch=launch))
            ends = await until(master, weft.Completed, 3)
            assert sorted(end.exit_status for end in ends) == [0, 1, 2]
            report = await app.report()
            assert (report.running, report.pending) == (0, 0)
            await master.finish("FAILED", "two failed")
            with pytest.raises(weft.Failed, match="failed: two failed"):
                await app.wait()

    asyncio.run(main())


def test_refusals_have_types(cluster):
    async def main():
        async with unmanaged() as (app, master):
            with pytest.raises(weft.Invalid) as refusal:
                await master.ask(weft.Ask(id=1, count=-3))
            assert refusal.value.field == "asks[0].count"
            with pytest.raises(weft.Invalid, match="verdict"):
                await master.finish("fine")
            await app.kill()
            with pytest.raises(weft.Stale):
                await master.updates()

    asyncio.run(main())
