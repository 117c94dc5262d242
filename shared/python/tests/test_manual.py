"""Runs the examples of docs/reference/python.md."""

import gzip
import re
import subprocess
import sys

import pytest
from conftest import ROOT, eventually

EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/reference/python.md").read_text())


def example(phrase):
    [found] = [text for text in EXAMPLES if phrase in text]
    return found


def run(text, folder):
    done = subprocess.run([sys.executable, "-c", text], cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


SPECIAL = ["gzip", "after_each", "history.follow", "# master.py", "unmanaged=True"]


@pytest.mark.parametrize("text", [text for text in EXAMPLES if not any(phrase in text for phrase in SPECIAL)])
def test_an_example_runs(cluster, tmp_path, text):
    run(text, tmp_path)


def test_the_batch(cluster, tmp_path):
    for name in ("a.txt", "b c.txt"):
        (tmp_path / name).write_text(name)
    assert run(example("gzip"), tmp_path) == "0 ('a.txt',) SUCCEEDED\n1 ('b c.txt',) SUCCEEDED\n"
    assert gzip.decompress((tmp_path / "out/1/b c.txt.gz").read_bytes()) == b"b c.txt"


def test_the_pipeline(cluster, tmp_path):
    assert run(example("after_each"), tmp_path) == "LIVER\nLUNG\n\n"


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
    (tmp_path / "master.py").write_text(example("# master.py"))
    [file] = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/reference/python.md").read_text())
    (tmp_path / "master.yaml").write_text(file.replace("python3", sys.executable))
    managed = cluster.weft("submit", tmp_path / "master.yaml").strip()
    for app in (managed, run(example("unmanaged=True"), tmp_path).strip()):
        client.application(app).wait()
        assert sorted(cluster.weft("logs", app).splitlines()) == [f"task {n}" for n in range(10)]
