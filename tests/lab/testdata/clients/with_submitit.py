"""Prints what submitit makes of an array, of a job that is requeued at its time limit, and of jobs that end badly."""

import os
import time
from typing import Any

import submitit


class Resumes:
    """Outlasts its time limit once."""

    def __call__(self, resumed: bool = False) -> str:
        if not resumed:
            time.sleep(600)
        return f"resumed in start {os.environ['SLURM_RESTART_COUNT']}"

    def checkpoint(self, *_: object) -> Any:
        return submitit.helpers.DelayedSubmission(self, True)


def overeat() -> int:
    data = b"x" * (1 << 30)
    time.sleep(600)
    return len(data)


def executor(**settings: object) -> Any:
    made = submitit.SlurmExecutor("logs")
    made.update_parameters(**{"time": 10, "mem": "300MB", **settings})
    return made


def state(job: Any) -> str:
    return str(job.get_info(mode="force").get("State", "UNKNOWN")).split()[0]


def report(name: str, job: Any) -> None:
    while state(job) in ("UNKNOWN", "PENDING", "RUNNING", "REQUEUED"):
        time.sleep(0.5)
    try:
        outcome = job.result()
    except (submitit.core.utils.FailedJobError, submitit.core.utils.UncompletedJobError) as error:
        outcome = type(error).__name__
    print(f"{name}: {state(job)} {outcome}", flush=True)


squares = executor(array_parallelism=2).map_array(pow, [1, 2, 3], [2, 2, 2])
jobs = {
    "requeue": executor(time=1, signal_delay_s=20).submit(Resumes()),
    "failure": executor().submit(int, "x"),
    # With no srun, the warning reaches no process, and so the job meets its limit.
    "timeout": executor(time=1, signal_delay_s=1, use_srun=False).submit(time.sleep, 600),
    "memory": executor().submit(overeat),
}
running, waiting, spared = executor(array_parallelism=1).map_array(time.sleep, [600, 600, 0])
while state(running) != "RUNNING":
    time.sleep(0.5)
waiting.cancel()
running.cancel()

print("array:", [job.result() for job in squares])
for name, job in {**jobs, "cancel running": running, "cancel waiting": waiting, "spared": spared}.items():
    report(name, job)
