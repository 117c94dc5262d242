"""Times tasks of /bin/true on a one-node HyperQueue, and prints the milliseconds.

Usage: peer-hyperqueue.py TASKS SLOTS

The time runs from the submission, to a server and a worker that are warm, until a further task that depends on all the
others has run. That leaves out the client's start and its polling. Output is thrown away.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from hyperqueue import Client, Job, LocalCluster
from hyperqueue.cluster import WorkerConfig


def run(client: Client, folder: Path, count: int) -> float:
    mark = folder / "ended"
    job = Job(default_workdir=str(folder))
    tasks = [job.program(["/bin/true"], stdout=None, stderr=None) for _ in range(count)]
    job.program(["date", "+%s%N"], stdout=str(mark), stderr=None, deps=tasks)
    began = time.time_ns()
    client.wait_for_jobs([client.submit(job)])  # which raises if any has failed
    return (int(mark.read_text()) - began) / 1e6


def main() -> None:
    count, slots = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with LocalCluster(f"{folder}/server", WorkerConfig(cores=slots)) as cluster:
            client = cluster.client()
            run(client, Path(folder), slots)
            print(run(client, Path(folder), count))


if __name__ == "__main__":
    main()
