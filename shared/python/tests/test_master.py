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


def test_a_container_is_launched_resized_and_released(cluster):
    async def main():
        async with unmanaged() as (_, master):
            await master.ask(weft.Ask(id=1, count=1, resources=SMALL))
            [granted] = await until(master, weft.Granted)
            await master.launch(granted.container.id, weft.Launch(command=["sleep", "600"]))
            await master.resize(granted.container, weft.size("128M"))
            [grown] = await until(master, weft.Changed)
            assert (grown.container.resources.memory_mib, grown.container.launched) == (128, True)
            await master.demote(granted.container)
            assert (await until(master, weft.Refused))[0].version == 1
            await master.demote(grown.container)
            [demoted] = await until(master, weft.Changed)
            await master.promote(demoted.container)
            [promoted] = await until(master, weft.Changed)
            assert (demoted.container.opportunistic, promoted.container.opportunistic) == (True, False)
            assert (await master.headroom()).memory_mib > 0
            await master.release(granted.container.id)
            assert (await until(master, weft.Completed))[0].exit_status == -100

    asyncio.run(main())


def test_a_master_that_registers_again_is_handed_what_was_left(cluster):
    async def main():
        async with unmanaged() as (app, first):
            await first.set_blacklist(hosts=["node0"])
            await first.ask(
                weft.Ask(id=1, count=1, resources=SMALL), weft.Ask(id=3, count=1, resources=weft.size("5G"))
            )
            await first.cancel(*range(10, 30_000, 2))
            [granted] = await until(first, weft.Granted)
            await first.commit(b"old")
            await first.commit(b"new")
            await first.release(granted.container.id)
            await until(first, weft.Completed)
            async with weft.Master(app) as second:
                assert (second.checkpoint, second.blacklist.hosts) == (b"new", ["node0"])
                assert [ask.id for ask in second.open_asks] == [3]
                assert [n for n in (1, 2, 3, 11, 29_998, 30_000) if second.seen(n)] == [1, 3, 29_998]
                assert (await until(second, weft.Completed))[0].container.node == "node1"

    asyncio.run(main())


def test_asks_too_large_for_one_request_all_arrive_and_a_cancelled_wait_loses_nothing(cluster):
    async def main():
        async with unmanaged() as (_, master):
            waiting = asyncio.create_task(master.updates())
            await master.headroom()
            waiting.cancel()
            launch = weft.Launch(command=["true"], env={"PADDING": "x" * 100_000})
            await master.ask(*(weft.Ask(id=n, count=1, resources=SMALL, launch=launch) for n in range(1, 13)))
            assert sorted(each.container.ask_id for each in await until(master, weft.Granted, 12)) == [*range(1, 13)]

    asyncio.run(main())


def test_a_master_can_leave_just_as_a_heartbeat_is_answered(cluster, monkeypatch):
    beat = weft.Master._beat
    monkeypatch.setattr(weft.Master, "_beat", lambda master, _: beat(master, 0.01))

    async def main():
        async with unmanaged() as (_, master):
            answered = asyncio.Event()

            async def answer(_):
                answered.set()

            master._send = answer
            await answered.wait()
        assert master._heartbeat.done()

    asyncio.run(main())


def test_a_master_that_is_started_by_hand_says_so(monkeypatch):
    monkeypatch.delenv("WEFT_ATTEMPT_ID", raising=False)
    with pytest.raises(weft.ConfigError, match="WEFT_ATTEMPT_ID is not set"):
        asyncio.run(weft.Master().__aenter__())
