import asyncio
import datetime

import pytest

import weft


def test_a_cursor_resumes_with_no_gap_and_no_repeat(client):
    run = client.run(["true"], n=3, memory="64M")

    async def one_after(cursor):
        async with weft.AsyncClient() as other:
            return await anext(other.history.follow(app=run, after=cursor, from_start=True))

    followed = [asyncio.run(one_after(None))]
    while not followed[-1].HasField("application_finish"):
        followed.append(asyncio.run(one_after(followed[-1].cursor)))
    assert followed == list(client.history.read(app=run))
    assert len(followed) == 2 * (1 + 1 + 3)
    assert len(list(client.history.read(app=run, kinds="container_finish"))) == 3


def test_a_subscriber_begins_at_a_time(client):
    earlier = client.run(["true"], memory="64M")
    earlier.wait()
    run = client.run(["true"], memory="64M")
    since = run.wait().submitted_at.ToDatetime(datetime.timezone.utc)
    assert any(r.application_finish.id == run.id for r in client.history.follow(since=since, kinds=["application"]))
    assert earlier.id not in [r.application_start.id for r in client.history.read(since=since)]
    with pytest.raises(weft.Invalid):
        next(client.history.follow(since=since + datetime.timedelta(days=1)))


def test_an_application_that_reports_have_dropped_is_known_from_history(client):
    run = client.run(["false"], memory="64M", name="old")
    report = run.wait(check=False)
    recalled = run._runner.wait(run._twin._report_from_history())
    for field in ("id", "name", "user", "queue", "state", "final_status", "diagnostics", "finished_at"):
        assert getattr(recalled, field) == getattr(report, field)
