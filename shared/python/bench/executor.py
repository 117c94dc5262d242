"""Times weft.Executor beside Dask's distributed and ProcessPoolExecutor, on calls that do nothing.

Usage: python executor.py PATH_OF_WEFT. It starts a cluster of its own. Each pool has two warm workers of one
thread, the pools take turns, and the figures are medians.
"""

import contextlib
import logging
import multiprocessing
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import distributed

import weft

WORKERS, CALLS, SINGLES, ROUNDS = 2, 10_000, 200, 3


def nothing(_):
    pass


@contextlib.contextmanager
def weft_dev(binary):
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "cluster", "client.yaml")
        command = [binary, "dev", "--dir", config.parent, "--http", "off", "--memory", "4G", "--vcores", str(WORKERS)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as dev:
            try:
                while not config.exists():
                    if dev.poll() is not None:
                        sys.exit(f"weft dev exited with status {dev.returncode}")
                    time.sleep(0.02)
                yield config
            finally:
                dev.terminate()


def seconds(work, *args):
    began = time.perf_counter()
    work(*args)
    return time.perf_counter() - began


def main():
    with (
        weft_dev(sys.argv[1]) as config,
        weft.Executor(WORKERS, memory="512M", vcores=1, idle_timeout=3600, config=config) as pool,
        ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as local,
        distributed.Client(
            n_workers=WORKERS, threads_per_worker=1, dashboard_address=None, silence_logs=logging.ERROR
        ) as dask,
    ):
        # Dask's own map and gather are its fastest way, and so it gets those in place of its Executor.
        pools = {
            "weft.Executor": (
                lambda count: list(pool.map(nothing, range(count))),
                lambda: pool.submit(nothing, 0).result(),
            ),
            f"Dask {distributed.__version__}": (
                lambda count: dask.gather(dask.map(nothing, range(count), pure=False)),
                lambda: dask.submit(nothing, 0, pure=False).result(),
            ),
            "ProcessPoolExecutor": (
                lambda count: list(local.map(nothing, range(count))),
                lambda: local.submit(nothing, 0).result(),
            ),
        }
        list(pool.map(time.sleep, [1] * WORKERS))
        many, single = {name: [] for name in pools}, {name: [] for name in pools}
        for _ in range(ROUNDS):
            for name, (run_many, run_one) in pools.items():
                run_many(100)
                single[name] += [seconds(run_one) for _ in range(SINGLES)]
                many[name].append(seconds(run_many, CALLS))
                run_one()  # which waits for whatever the pool has left to clear away
                print(f"{name}: {many[name][-1]:.2f} s", file=sys.stderr)
    print(f"{'':22}{f'{CALLS:,} calls':>14}{'one call':>12}")
    for name in pools:
        print(f"{name:22}{statistics.median(many[name]):12.2f} s{statistics.median(single[name]) * 1000:9.2f} ms")


if __name__ == "__main__":
    main()
