"""Runs the examples of docs/reference/python.md."""

import re
import subprocess
import sys

from conftest import ROOT, eventually

EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text())

UNMANAGED = """
import asyncio, weft
from master import work

async def main():
    async with weft.AsyncClient() as client:
        app = await client.submit(weft.messages.SubmitRequest(unmanaged=True))
        async with weft.Master(app) as master:
            await work(master)
        print(app.id)

asyncio.run(main())
"""


def example(phrase):
    [found] = [text for text in EXAMPLES if phrase in text]
    return found


def run(text, folder):
    done = subprocess.run([sys.executable, "-c", text], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_each_example_has_a_test_here():
    assert [example(phrase) for phrase in ("history.follow", "weft.Master", "node-list")] == EXAMPLES


def test_any_request_can_be_made(cluster, tmp_path):
    assert sorted(run(example("node-list"), tmp_path).split()) == ["node0", "node1"]


def test_the_subscriber_goes_on_where_it_was_killed(client, tmp_path):
    ledger = tmp_path / "ledger"
    ledger.touch()
    for _ in range(2):
        client.run(["true"], memory="64M").wait()
        ends = [record.container_finish.id for record in client.history.read(kinds="container_finish")]
        with subprocess.Popen([sys.executable, "-c", example("history.follow")], cwd=tmp_path) as subscriber:
            try:
                eventually(lambda last=ends[-1]: re.search(f"{last} .*\n", ledger.read_text()), "the last record")
            finally:
                subscriber.kill()
    assert [line.split()[0] for line in ledger.read_text().splitlines()][: len(ends)] == ends


def test_the_master_runs_in_the_cluster_and_here(cluster, client, tmp_path):
    (tmp_path / "master.py").write_text(example("weft.Master"))
    (tmp_path / "master.yaml").write_text(f"master: {{command: [{sys.executable}, master.py], files: [master.py]}}")
    managed = cluster.weft("submit", tmp_path / "master.yaml").strip()
    for app in (managed, run(UNMANAGED, tmp_path).strip()):
        client.application(app).wait()
        assert sorted(cluster.weft("logs", app).splitlines()) == [f"task {n}" for n in range(10)]
