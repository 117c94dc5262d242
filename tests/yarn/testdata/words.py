"""Reaches the executors through --py-files."""


def pairs(line: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in line.split()]
