"""Counts words with a shuffle. It stops at gates, which are files in a folder that the test writes."""

import operator
import os
import sys
import time
from pathlib import Path

import words
from pyspark import SparkContext

folder = Path(sys.argv[1])


def gate(name: str) -> None:
    """Says who waits, and where, until the gate opens."""
    (folder / f"{name}.{os.environ.get('CONTAINER_ID', 'client')}").touch()
    while not (folder / name).exists():
        time.sleep(0.05)


def held(line: str) -> list[tuple[str, int]]:
    gate("tasks")
    if (folder / "fail").exists():
        raise ValueError("this task was told to fail")
    return words.pairs(line)


with SparkContext() as spark:
    lines = spark.parallelize(["a b a", "b a c"] * 2, 2)
    counts = lines.flatMap(held).reduceByKey(operator.add).collect()
    gate("driver")
    print("counts:", sorted(counts))
