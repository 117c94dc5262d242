"""Sizes and durations, as people write them."""

import math
import operator
import re
from datetime import datetime, timedelta, timezone
from fractions import Fraction
from typing import SupportsFloat, SupportsIndex

from google.protobuf.timestamp_pb2 import Timestamp

from . import messages
from .errors import Invalid

Duration = float | timedelta

_MEMORY = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])i?b?)?", re.IGNORECASE | re.ASCII)
_KIB = {"k": 1, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}
_MAX_AMOUNT = 1 << 40


def size(memory: str | int = 0, vcores: float = 0, **counted: int) -> messages.Resources:
    """Return a container's size, such as `size("1.5G", vcores=2, gpu=1)`.

    Units count in powers of 1024, and a bare number is MiB. Memory or vcores of 0 are the queue's default.
    """
    match = _MEMORY.fullmatch(str(memory).strip())
    if not match:
        raise Invalid(f"{memory!r} is not an amount of memory, such as '512M' or '1.5G'", "memory")
    mib = math.ceil(Fraction(match[1]) * _KIB[(match[2] or "m").lower()] / 1024)
    if mib > _MAX_AMOUNT:
        raise Invalid(f"{memory!r} is too much memory to count", "memory")
    if not isinstance(vcores, SupportsFloat):
        raise Invalid(f"must be a number, such as 2 or 0.5, and not {vcores!r}", "vcores")
    others = {name: whole(count, name) for name, count in counted.items()}
    return messages.Resources(memory_mib=mib, vcores=float(vcores), others=others)


def whole(number: object, name: str) -> int:
    """Return a count. Protobuf would refuse a string or a float without naming the argument."""
    if not isinstance(number, SupportsIndex):
        raise Invalid(f"must be a whole number, and not {number!r}", name)
    return operator.index(number)


def millis(duration: Duration | None, name: str) -> int:
    """Return a limit as it is sent: rounded up, since 0 is none."""
    if duration is None:
        return 0
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not isinstance(seconds, int | float) or not 0 < seconds < _MAX_AMOUNT:
        raise Invalid(f"must be a timedelta or a number of seconds, above 0, and not {duration!r}", name)
    return math.ceil(seconds * 1000)


def timestamp(time: datetime) -> Timestamp:
    """Return a time as it is sent. One with no zone is local, as everywhere in Python."""
    sent = Timestamp()
    sent.FromDatetime(time.astimezone(timezone.utc))
    return sent
