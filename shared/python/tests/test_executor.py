"""Workers run in the test's folder, where files tell of their progress and hold them back."""

import concurrent.futures
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

import cloudpickle
import pytest
from conftest import Cluster, eventually

import weft
from weft import _pool, _rpc, _stream, executor

cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.fixture
def start(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(_pool, "_DRAIN_TIME", 30)  # so that a slow machine loses no last result, and repeats no call
    pools = []
    tmp_path.chmod(0o777)

    def start(max_workers=1, **options):
        pools.append(weft.Executor(max_workers, **{"memory": "256M", "vcores": 1, "cwd": tmp_path, **options}))
        return pools[-1]

    yield start
    (tmp_path / "go").touch()
    for pool in pools:
        pool.shutdown(cancel_futures=True)


def container(_=None):
    return os.environ["WEFT_CONTAINER_ID"]


def hold(name):
    Path(name).touch()
    while not Path("go").exists():
        time.sleep(0.01)
    return container()


def report(cluster, id):
    return json.loads(cluster.weft("app", "show", id, "--json"))


def test_functions_closures_and_classes_run_on_a_worker_that_is_reused(start, cluster):
    class Point:
        def __init__(self, x):
            self.x = x

    with start(idle_timeout=600, env={"COLOUR": "red", "THREADS": 2}) as pool:
        assert list(pool.map(lambda a, b: a * b, range(3000), range(3000))) == [n * n for n in range(3000)]
        assert [f.result() for f in [pool.submit(lambda: n) for n in range(3)]] == [0, 1, 2]  # noqa: B023
        point = pool.submit(Point, x=7).result()
        assert isinstance(point, Point) and point.x == 7
        assert list(pool.map(os.getenv, ["COLOUR", "THREADS"])) == ["red", "2"]
        assert pool.submit(lambda: sys.stdin.read()).result() == ""
        assert pool.submit(lambda: [name for name in os.environ if name.startswith("NATS")]).result() == []
        assert len(set(pool.map(container, range(20)))) == 1
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(container)
    assert report(cluster, pool.id)["final_status"] == "SUCCEEDED"


def test_failures_stay_with_their_calls(start, tmp_path, monkeypatch):
    class Awkward(Exception):
        def __init__(self, a, b):
            super().__init__(f"{a} and {b}")

    def divide(n):
        return 1 / n

    def fail():
        raise Awkward("this", "that")

    pool = start()
    error = pool.submit(divide, 0).exception()
    assert isinstance(error, ZeroDivisionError)
    assert "in divide" in "".join(traceback.format_exception(error))
    assert "Awkward: this and that" in str(pool.submit(fail).exception())
    assert pool.submit(sys.exit, 3).exception().code == 3
    assert "pickle" in str(pool.submit(threading.Lock).exception())
    assert "pickle" in str(pool.submit(id, threading.Lock()).exception())

    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "only_here.py").write_text("def answer(): return 42")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    answer = __import__("only_here").answer
    with pytest.raises(ModuleNotFoundError, match="'only_here' for .* on node .*files="):
        pool.submit(answer).result()
    monkeypatch.setattr(sys, "path", sys.path[1:])
    assert start(files=tmp_path / "lib" / "only_here.py").submit(answer).result() == 42
    assert pool.submit(divide, 2).result() == 0.5


def test_large_values_arrive_whole_though_frames_are_lost(start, monkeypatch):
    chance, publish, deliver = random.Random(1), _rpc.Connection.publish, _stream.Stream._deliver

    async def lossy_publish(*args):
        for _ in range(chance.choices([0, 1, 2], [1, 40, 1])[0]):
            await publish(*args)

    monkeypatch.setattr(_rpc.Connection, "publish", lossy_publish)
    monkeypatch.setattr(_stream.Stream, "_deliver", lambda *args: chance.random() < 0.03 or deliver(*args))
    monkeypatch.setattr(executor, "_MAX_HELD", 1 << 20)
    values = [chance.randbytes(size) for size in (5 << 20, 0, 64 << 10, 1 << 20)]
    assert list(start().map(lambda data: data[::-1], values)) == [data[::-1] for data in values]


def test_printed_output_comes_to_the_program(start, capsys):
    with start() as pool:
        pool.submit(print, "héllo", end="").result()
        assert capsys.readouterr().out == "héllo"
        pool.submit(os.system, "echo from a child").result()
    assert "from a child\n" in capsys.readouterr().err


def test_workers_come_and_go_with_the_work(start, cluster, tmp_path):
    pool = start(5, idle_timeout=0.2)
    list(pool.map(abs, range(500)))  # so that the next calls are sent ahead, and have to be taken back
    futures = [pool.submit(hold, f"began{n}") for n in range(6)]
    eventually(lambda: len(list(tmp_path.glob("began*"))) == 5, "five workers")
    eventually(lambda: report(cluster, pool.id)["running"] == 5, "the spare containers to go")
    (tmp_path / "go").touch()
    assert len({future.result() for future in futures}) >= 5
    eventually(lambda: report(cluster, pool.id)["running"] == 0, "the workers to go")
    assert pool.submit(abs, -1).result() == 1


def test_cancel_and_shutdown(start, tmp_path):
    pool = start()
    running = pool.submit(hold, "began")
    first, second = (pool.submit(Path.touch, Path("never")) for _ in range(2))
    eventually((tmp_path / "began").exists, "the call")
    assert running.running() and not running.cancel()
    assert first.cancel() and first.cancel()
    with pytest.raises(concurrent.futures.TimeoutError):
        next(pool.map(Path.touch, [Path("never")], timeout=0.01))
    pool.shutdown(wait=False, cancel_futures=True)
    assert concurrent.futures.wait([first, second]).done == {first, second} and second.cancelled()
    (tmp_path / "go").touch()
    pool.shutdown()
    assert running.result(0) and not (tmp_path / "never").exists()


def test_a_call_that_kills_its_workers_fails_alone(start, tmp_path):
    def work(n):
        with open(f"runs{n}", "a") as runs:
            runs.write("x")
        if n == 50 or (n == 60 and Path("runs60").read_text() == "x"):
            os.kill(os.getpid(), signal.SIGKILL)
        if n == 70:
            hoard = []
            while len(hoard) < 50:
                hoard.append(b"x" * (10 << 20))
            time.sleep(600)
        return n

    pool = start(memory="128M")
    futures = [pool.submit(work, n) for n in range(65)]
    with pytest.raises(weft.WorkerLost, match="3 workers died"):
        futures[50].result()
    concurrent.futures.wait(futures)
    assert [(tmp_path / f"runs{n}").read_text() for n in (49, 50, 51, 60)] == ["x", "xxx", "x", "xx"]
    futures += [pool.submit(work, n) for n in range(65, 100)]
    with pytest.raises(weft.MemoryKilled, match="memory"):
        futures[70].result()
    assert all(future.result() == n for n, future in enumerate(futures) if n not in (50, 70))


def test_a_python_that_is_missing_or_different_is_named(start, monkeypatch):
    with pytest.raises(weft.ExecutorBroken, match="cannot start on node .* no Python .*python0.1"):
        start(python="python0.1").submit(abs, 1).result()
    monkeypatch.setattr("platform.python_implementation", lambda: "Jython")
    pool = start()
    with pytest.raises(concurrent.futures.BrokenExecutor, match=r"is CPython 3\.\d+, but this program runs on Jython"):
        pool.submit(abs, 1).result()
    with pytest.raises(weft.ExecutorBroken):
        pool.submit(abs, 1)


def test_a_node_with_no_python_is_left_out(start, tmp_path, caplog):
    python = tmp_path / "python"
    python.write_text(f"""#!/bin/sh
        [ "$WEFT_NODE" = node0 ] && touch starting && exec "{sys.executable}" "$@"
        until [ -e starting ]; do sleep 0.01; done
        echo none here; exit 1""")
    python.chmod(0o755)
    pool = start(2, python="./python", memory="3G", idle_timeout=600)  # so that each takes a node
    futures = [pool.submit(hold, "began") for _ in range(2)]
    eventually(lambda: "node1: none here" in caplog.text or futures[0].done(), "the warning")
    (tmp_path / "go").touch()
    assert futures[0].result() == futures[1].result()


def test_bad_options_are_refused(start):
    with pytest.raises(ValueError, match="max_workers"):
        start(0)
    with pytest.raises(weft.Error, match="nowhere"):
        start(queue="nowhere")
    with pytest.raises(FileNotFoundError):
        start(files=["missing.py"])


def test_killing_the_application_breaks_the_executor(start, cluster, tmp_path):
    pool = start()
    futures = [pool.submit(hold, "began") for _ in range(2)]
    eventually((tmp_path / "began").exists, "the call")
    cluster.weft("app", "kill", pool.id)
    for future in futures:
        with pytest.raises(weft.ExecutorBroken, match=f"{pool.id} has ended"):
            future.result()


def test_an_executor_that_is_killed_as_it_starts_says_so(start, monkeypatch):
    enter = weft.Master.__aenter__

    async def too_late(master):
        await master._application.kill()
        return await enter(master)

    monkeypatch.setattr(weft.Master, "__aenter__", too_late)
    with pytest.raises(weft.ExecutorBroken, match="has ended"):
        start()


def test_a_call_outlasts_preemption_and_a_restart_and_a_drain_waits_for_it(start, tmp_path, monkeypatch):
    def began():
        eventually((tmp_path / "began").exists, "the call")
        (tmp_path / "began").unlink()

    queues = tmp_path / "queues.yaml"
    queues.write_text("preemption_grace: 1s\nqueues: [{name: default}, {name: urgent, min: 100%}]")
    with Cluster(tmp_path) as own:
        own.weft("queue", "apply", queues)
        pool = start(config=own.config, queue="default", idle_timeout=600)
        future = pool.submit(hold, "began")
        began()
        with monkeypatch.context() as patch:
            patch.setattr(_pool, "_MAX_DEATHS", 1)  # of which preemption is not one
            patch.setattr(_pool, "_END_TIME", 60)
            own.weft("run", "--queue", "urgent", "--gang", "-n", "2", "--memory", "4G", "--", "true")
            began()
        own.stop()
        (tmp_path / "go").touch()
        own.start()
        assert future.result()
        own.weft("node", "drain", "--all", "--wait")
        pool.shutdown()


PROGRAM = """
import os, time, weft, weft._pool
weft._pool.PATIENCE = 4
pool = weft.Executor(memory="128M", vcores=1)
print(pool.id, flush=True)
pool.submit(lambda: (print("began"), time.sleep({seconds}), print("ended")))
"""


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_workers_end_with_their_program(cluster, number):
    code = (
        "import signal; signal.signal(2, signal.default_int_handler)" + PROGRAM.format(seconds=600) + "time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as program:
        id = program.stdout.readline().strip()
        assert program.stdout.readline() == "began\n"
        program.send_signal(number)
    eventually(lambda: report(cluster, id)["running"] == 0, "the worker to end")


def test_ctrl_c_while_a_program_waits_to_end_stops_every_executor(cluster):
    code = """
import signal, time, weft
signal.signal(signal.SIGINT, signal.default_int_handler)
pools = [weft.Executor(memory="128M", vcores=1) for _ in range(2)]
calls = [pool.submit(time.sleep, 600) for pool in pools]
print(*(pool.id for pool in pools))
join = weft._calls.Deliveries.join
def interrupted(_):
    weft._calls.Deliveries.join = join
    signal.raise_signal(signal.SIGINT)
weft._calls.Deliveries.join = interrupted
weft.executor._FINISH_TIME = 60
"""
    ids = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [report(cluster, id)["final_status"] for id in ids] == ["KILLED"] * 2


def test_a_program_ends_only_when_its_calls_have(cluster):
    code = PROGRAM.format(seconds=0).replace("weft._pool.PATIENCE = 4", "")
    id, *printed = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert printed == ["began", "ended"]
    assert report(cluster, id)["final_status"] == "SUCCEEDED"
