"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class ZooError(ValueError):
    """A mistake in what the user gave. Commands print the message and no traceback."""


class UnknownNameError(ZooError):
    """A name that is not among the choices."""


def unknown(what: str, name: object, known: Iterable[str]) -> UnknownNameError:
    names = sorted(known)
    if nearest := get_close_matches(str(name), names, n=1):
        return UnknownNameError(f"Unknown {what} {name!r}. Did you mean {nearest[0]!r}?")
    return UnknownNameError(
        f"Unknown {what} {name!r}. Choose from: {', '.join(names) or 'nothing'}."
    )


class Interrupted(BaseException):
    """SIGINT or SIGTERM stopped the work. Like KeyboardInterrupt, it passes `except Exception`."""

    def __init__(self, signal: int, message: str = "") -> None:
        super().__init__(message)
        self.signal = signal
