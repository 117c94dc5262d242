"""What can go wrong. Each of the protocol's codes has a class, and all are a `weft.Error`."""

from . import messages


class Error(Exception):
    """A failure of Weft. For a refused request, `field` is the path of the field at fault, if there is one."""

    def __init__(self, message: str, field: str = "", retry: bool = False) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.field = field
        self.retry = retry


class ConfigError(Error):
    """No cluster was found, or its credentials or certificate cannot be used."""


class Invalid(Error, ValueError):
    """The request is malformed, or has a value that is not allowed."""


class NotFound(Error):
    """The request names something that does not exist."""


class Forbidden(Error):
    """The caller may not do this."""


class Stale(Error):
    """The attempt or the cursor has been superseded. A master should exit."""


class Conflict(Error):
    """The request contradicts the present state."""


class Limit(Error):
    """The request passes a stated limit."""


class Unavailable(Error):
    """No answer came. The request may have been applied."""


class Internal(Error):
    """A fault in Weft."""


class Failed(Error):
    """The application that was waited for did not succeed."""


class DataError(Error):
    """Output, results or history are missing or damaged."""


_BY_CODE: dict[int, type[Error]] = {
    messages.Error.INVALID: Invalid,
    messages.Error.NOT_FOUND: NotFound,
    messages.Error.FORBIDDEN: Forbidden,
    messages.Error.STALE: Stale,
    messages.Error.CONFLICT: Conflict,
    messages.Error.LIMIT: Limit,
    messages.Error.UNAVAILABLE: Unavailable,
}


def from_message(error: messages.Error) -> Error:
    """Return the exception for the error in a reply."""
    return _BY_CODE.get(error.code, Internal)(error.message, error.field, error.retry)
