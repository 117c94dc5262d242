"""Prints what a SLURMCluster does as it grows and shrinks, and how the jobs of workers that it loses have ended."""

import os
import subprocess
import time
from collections.abc import Callable
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Client


def output(*command: str) -> list[str]:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()


def until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.5)


def new_cluster(name: str, walltime: str = "00:10:00") -> Any:
    # With no nanny and no limit of Dask's own, a worker ends only with its job.
    return SLURMCluster(
        job_name=name,
        cores=1,
        memory="8GB",
        job_mem="500M",
        walltime=walltime,
        nanny=False,
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
    )


def workers(client: Any) -> int:
    return len(client.nthreads())


def queued(name: str) -> list[str]:
    return output("squeue", "--me", "-h", "-n", name, "-o", "%i")


def overeat() -> int:
    data = b"x" * (1 << 30)
    time.sleep(600)
    return len(data)


def cancel() -> None:
    subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]], check=True)
    time.sleep(600)


def lose_worker(name: str, work: Callable[[], object], **settings: str) -> None:
    with new_cluster(name, **settings) as cluster, Client(cluster) as client:
        cluster.scale(jobs=1)
        client.wait_for_workers(1)
        future = client.submit(work)
        until(lambda: workers(client) == 0 and not queued(name))
        state = output("sacct", "-nXP", "--name", name, "-o", "state")[0]
        print(f"{name}: {state} {type(future.exception()).__name__}", flush=True)


with new_cluster("scale") as cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    jobs = client.run(lambda: os.environ["SLURM_JOB_ID"]).values()
    print("up:", sorted(jobs) == sorted(queued("scale")), sum(client.gather(client.map(lambda n: n * n, range(10)))))
    cluster.scale(jobs=1)
    until(lambda: workers(client) == 1 and len(queued("scale")) == 1)
    print("down:", client.submit(pow, 2, 5).result())
until(lambda: not queued("scale"))

lose_worker("failure", lambda: os._exit(3))
lose_worker("memory", overeat)
lose_worker("cancel", cancel)
lose_worker("timeout", lambda: time.sleep(600), walltime="00:01:00")
