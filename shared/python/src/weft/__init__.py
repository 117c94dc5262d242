"""Run batches, functions and masters on a Weft cluster."""

from . import messages
from ._calls import ExecutorBroken, MemoryKilled, WorkerLost
from ._text import Verbatim
from ._units import size
from .application import AsyncApplication
from .blocking import Application, Client, Run
from .client import AsyncClient
from .errors import (
    ConfigError,
    Conflict,
    DataError,
    Error,
    Failed,
    Forbidden,
    Internal,
    Invalid,
    Limit,
    NotFound,
    Stale,
    Unavailable,
)
from .executor import Executor
from .master import Changed, Completed, Granted, Master, NodeChanged, Preempting, Refused, Spared, Unplaceable, Update
from .messages import Ask, Launch
from .run import AsyncRun
from .tasks import Task, TaskState

__all__ = [
    "Application",
    "Ask",
    "AsyncApplication",
    "AsyncClient",
    "AsyncRun",
    "Changed",
    "Client",
    "Completed",
    "ConfigError",
    "Conflict",
    "DataError",
    "Error",
    "Executor",
    "ExecutorBroken",
    "Failed",
    "Forbidden",
    "Granted",
    "Internal",
    "Invalid",
    "Launch",
    "Limit",
    "Master",
    "MemoryKilled",
    "NodeChanged",
    "NotFound",
    "Preempting",
    "Refused",
    "Run",
    "Spared",
    "Stale",
    "Task",
    "TaskState",
    "Unavailable",
    "Unplaceable",
    "Update",
    "Verbatim",
    "WorkerLost",
    "messages",
    "size",
]
