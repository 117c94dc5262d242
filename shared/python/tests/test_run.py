import asyncio
import datetime
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from conftest import eventually

import weft

SMALL = {"memory": "64M", "vcores": 0.1}
SHOW = ["sh", "-c", 'printf "%s|" "$@"', "sh"]
AWKWARD = ["{}", "{#}", "{1} {{x}}", "}{", "$HOME", " a\nb ", "", "é", os.fsdecode(b"\xff.txt")]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed(run):
    return [os.fsdecode(run.output(task.index)) for task in run.tasks()]


def states(run):
    return [task.state for task in run.tasks()]


def test_values_reach_tasks_as_they_are(client):
    added = client.run(SHOW, each=AWKWARD, **SMALL)
    placed = client.run([*SHOW, "<{}>", "{#}"], each=iter(AWKWARD), **SMALL)
    assert printed(added) == [f"{value}|" for value in AWKWARD]
    assert printed(placed) == [f"<{value}>|{index}|" for index, value in enumerate(AWKWARD)]
    assert [task.args for task in placed.tasks()] == [(value,) for value in AWKWARD]


@pytest.mark.parametrize(
    ("args", "each", "want"),
    [
        (["{}", "{1}", "{{#}}"], None, "{}|{1}|{#}|"),
        (["{#}"], [7], "0|7|"),
        (["{{}}", "a{2}", "{x}"], [Path("p")], "{}|a{2}|{x}|p|"),
        ([weft.Verbatim("{} {{}} {#}"), "{}"], ["v"], "{} {{}} {#}|v|"),
        (["{#}"], [("a", "{1}")], "0|a|{1}|"),
        (["{2}", "{}", "${1}", "{{2}}"], [("a", 0.5)], "0.5|a 0.5|${1}|{2}|"),
        (["{b c}", '{"k": {a}}', "{print $1}", "{a,b}"], [{"a": 1, "b c": "{a}"}], '{a}|{"k": 1}|{print $1}|{a,b}|'),
    ],
)
def test_placeholders(client, args, each, want):
    assert printed(client.run([*SHOW, *args], each=each, **SMALL)) == [want]


def test_only_task_env_and_cwd_are_looked_into(client, tmp_path):
    Path("{#}").mkdir()
    command = ["sh", "-c", 'echo "$A $B $# $(pwd -P)"']
    run = client.run(command, each=["{#}"], env={"A": "{} {#}\udcff"}, task_env={"B": "{#}={}"}, cwd="{}", **SMALL)
    assert printed(run) == [f"{{}} {{#}}\udcff 0={{#}} 0 {tmp_path.resolve()}/{{#}}\n"]


@pytest.mark.parametrize(
    ("command", "options", "message"),
    [
        ("echo hi", {}, "command: must be a list"),
        (["echo", None], {}, "None is not a string"),
        (["echo"], {"each": "abc"}, "each: must be a list"),
        (["echo"], {"each": ["a"], "n": 1}, "either n or each"),
        (["echo"], {"each": [("a", "b"), ("c",)]}, r"each\[1\]"),
        (["echo"], {"each": [{"a": 1}, {"b": 1}]}, r"each\[1\]"),
        (["echo"], {"each": ["a\0"]}, r"tasks\[0\].args"),
        (["echo", "{rate}"], {"each": [{"seed": 1}]}, "the columns are seed"),
        (["echo", "{3}"], {"each": [(1, 2)]}, "the columns are 1 to 2"),
        (["echo"], {"each": ["../x"], "files": "{}"}, "goes through"),
        (["echo"], {"files": ["."]}, "not a regular file"),
        (["echo"], {"memory": "lots"}, "not an amount of memory"),
        (["echo"], {"vcores": "2"}, "vcores: must be a number, such as 2 or 0.5, and not '2'"),
        (["echo"], {"resources": {"gpu": "1"}}, "gpu: must be a whole number"),
        (["echo"], {"retries": 1.5}, "retries: must be a whole number"),
        (["echo"], {"n": "3"}, "n: must be a whole number"),
        (["echo"], {"timeout": 0}, "timeout"),
        (["echo"], {"retries": -1}, "batch.retries"),
        (["echo"], {"after": [None]}, "not an application"),
    ],
)
def test_bad_input_is_refused(client, command, options, message):
    with pytest.raises(weft.Invalid, match=message):
        client.run(command, **options)


@pytest.mark.parametrize(("written", "mib"), [("1.5G", 1536), ("512mb", 512), ("0.1Gi", 103), ("1k", 1), (64, 64)])
def test_memory_is_read_as_the_command_reads_it(written, mib):
    assert weft.size(written).memory_mib == mib


def test_an_empty_list_succeeds(client):
    run = client.run(["false"], each=[])
    run.wait()
    assert run.tasks() == []


def test_tasks_are_reported_as_the_command_reports_them(client, cluster):
    script = "echo out; echo err >&2; case $0 in flaky) mkdir tried && exit 1;; bad) exit 3;; esac; true"
    run = client.run(["sh", "-c", script], each=["good", "flaky", "bad"], cwd=".", retries=1, **SMALL)
    assert [task.state for task in run.follow() if task.index == 1] == ["RUNNING", "WAITING", "RUNNING", "SUCCEEDED"]
    with pytest.raises(weft.Failed, match=run.id):
        run.wait()
    tasks = client.attach(int(run.id.split("_")[-1])).tasks()
    assert [(t.state, t.tries, t.exit_status) for t in tasks] == [
        ("SUCCEEDED", 1, 0),
        ("SUCCEEDED", 2, 0),
        ("FAILED", 2, 3),
    ]
    for task, listed in zip(tasks, json.loads(cluster.weft("app", "tasks", "--json", run.id)), strict=True):
        assert (task.state, task.node, task.container_id) == (listed["state"], listed["node"], listed["container_id"])
    assert (run.output(2), run.output(2, stderr=True)) == (b"out\n", b"err\n")
    with pytest.raises(weft.NotFound, match="no task 3"):
        run.output(3)


def test_a_gang_has_its_hosts_and_stops_together(client):
    good = client.run(["sh", "-c", "echo $WEFT_GANG_HOSTS"], n=2, gang=True, **SMALL)
    bad = client.run(["sh", "-c", "[ {#} = 0 ] && exec sleep 600"], n=2, gang=True, **SMALL)
    assert printed(good) == ["localhost,localhost\n"] * 2
    bad.wait(check=False)
    assert (states(good), states(bad)) == (["SUCCEEDED"] * 2, ["STOPPED", "FAILED"])


def test_kill_and_timeouts(client):
    timed = client.run(["sleep", "600"], timeout=datetime.timedelta(milliseconds=100), **SMALL)
    run = client.run(["sleep", "600"], n=2, max_running=1, **SMALL)
    eventually(lambda: states(run) == ["RUNNING", "WAITING"], "the first task")
    with pytest.raises(TimeoutError):
        run.wait(0.05)
    run.kill()
    assert states(run) == ["UNFINISHED"] * 2
    with pytest.raises(weft.Failed, match="was killed"):
        run.wait()
    timed.wait(check=False)
    assert timed.tasks()[0].exit_status == -110


def test_a_long_list_is_uploaded_and_read_back(client):
    items = [f"{n:040}" for n in range(30_000)]
    tomorrow = datetime.datetime.now().astimezone() + datetime.timedelta(days=1)
    waiting = client.run(["true"], each=items, begin=tomorrow, **SMALL)
    assert [task.args[0] for task in waiting.tasks()] == items
    waiting.kill()
    Path("own").write_text("mine")
    items = ["./" * 1500 + "own"] * 12
    assert printed(client.run(["cat"], each=items, files="{}", **SMALL)) == ["mine"] * 12


@pytest.mark.parametrize("size", [0, 1 << 20, (3 << 20) + 1])
def test_files_output_and_results_of_any_size_are_whole(client, size):
    data = random.Random(size).randbytes(size)
    Path("data").write_bytes(data)
    run = client.run(["sh", "-c", "tee copy <data"], files=["data"], outputs="copy", **SMALL)
    assert run.output() == data
    assert [path.read_bytes() for path in run.fetch("out")] == [data]


def test_programs_archives_and_urls(client, tmp_path):
    Path("lib").mkdir()
    Path("lib/word").write_text("hi ")
    Path("tool").write_text("#!/bin/sh\ncat words/word word made; cp -p tool same\n")
    Path("tool").chmod(0o755)
    files = [Path("tool"), (tmp_path / "lib/word").as_uri(), client.upload(b"there", "made")]
    run = client.run(
        ["./tool"], files=files, archives=shutil.make_archive("words", "gztar", "lib"), outputs="same", **SMALL
    )
    assert run.output() == b"hi hi there"
    [same] = run.fetch("out")
    assert os.access(same, os.X_OK)
    assert same.stat().st_mtime_ns == Path("tool").stat().st_mtime_ns


def test_fetch_overwrites_nothing_and_follows_no_link(client):
    names = ["a*", "{b}", "c", os.fsdecode(b"\xfe")]
    run = client.run(["sh", "-c", 'echo new >"$0"; touch ab'], each=names, outputs=["{}"], **SMALL)
    run.wait()
    for _ in range(2):
        assert run.fetch("out") == [Path("out", str(index), name) for index, name in enumerate(names)]
    Path("elsewhere").mkdir()
    Path("out/0/a*").write_text("old\n")
    shutil.rmtree("out/1")
    Path("out/1").symlink_to("../elsewhere")
    Path("out/2/c").unlink()
    Path("out/2/c").symlink_to("../../elsewhere/c")
    shutil.rmtree("out/3")
    with pytest.raises(weft.DataError, match=r"(?s)task 0: .*task 1: .*task 2: .* is left as it is"):
        run.fetch("out")
    assert (Path("out/0/a*").read_text(), os.listdir("elsewhere"), os.listdir("out/3")) == ("old\n", [], names[3:])


def test_missing_results_and_output_are_errors(client, cluster):
    none = client.run(["true"], outputs="result", **SMALL)
    none.wait(check=False)
    assert none.tasks()[0].exit_status == -111
    gone = client.run(["sh", "-c", "echo hi | tee result"], outputs="result", **SMALL)
    gone.wait()
    gone.tasks()
    cluster.weft("files", "rm", gone.id)
    with pytest.raises(weft.DataError, match="task 0: its results were not kept, or have expired"):
        gone.fetch("out")


def test_a_pipeline_passes_results_on_and_skips_what_failed(client):
    rows = [{"sample": "liver"}, {"sample": "bad"}, {"sample": "{#}"}]
    make = client.run(["sh", "-c", '[ "$0" != bad ] && echo "$0" >a'], each=rows, outputs="a", **SMALL)
    command = ["sh", "-c", 'echo "$(cat in/a)=$0" >b', "{sample}"]
    call = client.run(command, after_each=make, input_from=make, outputs="b", **SMALL)
    bare = client.run(SHOW, after_each=[make.id], **SMALL)
    merge = client.run(["sh", "-c", "cat in/*/b"], after_any=call, input_from=call, **SMALL)
    never = client.run(["true"], after=call, **SMALL)
    assert merge.output() == b"liver=liver\n{#}={#}\n"
    assert states(call) == ["SUCCEEDED", "SKIPPED", "SUCCEEDED"]
    assert make.id in call.tasks()[1].diagnostics
    assert printed(bare) == ["|", "", "|"]
    with pytest.raises(weft.Failed, match="can never run"):
        never.wait()


def test_an_unknown_application_is_not_found(client):
    for pick_up in (client.attach, client.application):
        with pytest.raises(weft.NotFound):
            pick_up(999_999)


def test_the_command_reruns_a_batch_from_python(client, cluster):
    command = ["sh", "-c", '[ -n "$FIXED" -o {#} = 0 ] && echo "$0"', "{word}"]
    run = client.run(command, each=[{"word": "a"}, {"word": "{b}"}], **SMALL)
    run.wait(check=False)
    rerun = client.attach(cluster.weft("run", "--rerun-failed", run.id, "--env", "FIXED=1", "--detach").strip())
    assert rerun.output(1) == b"{b}\n"
    assert [task.index for task in rerun.tasks()] == [1]


def test_a_submission_that_is_cancelled_is_taken_back(cluster):
    async def main():
        async with weft.AsyncClient() as client:
            await (await client.run(["true"], **SMALL)).wait()
            submitting = asyncio.create_task(client.run(["sleep", "600"], name="regretted", **SMALL))
            await asyncio.sleep(0)  # it runs until it waits for the reply
            submitting.cancel()
            async for record in client.history.follow(kinds="application_start", from_start=True):
                if record.application_start.name == "regretted":
                    with pytest.raises(weft.Failed, match="was killed"):
                        await (await client.application(record.application_start.id)).wait()
                    return

    asyncio.run(main())
