"""The `zoo` command."""

import signal
import sys
from typing import Any

from zoo.cli import own_data  # noqa: F401  (adds its commands)
from zoo.cli.commands import app
from zoo.errors import Interrupted, ZooError


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake ends it with one message, unless --debug is given."""
    arguments = sys.argv[1:] if arguments is None else arguments
    debug = "--debug" in arguments
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        app([word for word in arguments if word != "--debug"], prog_name="zoo")
    except Interrupted as stop:
        print(
            f"Stopped. {stop} Run the same command to resume.".replace("  ", " "), file=sys.stderr
        )
        sys.exit(128 + stop.signal)
    except (ZooError, OSError, MemoryError) as error:
        if debug:
            raise
        sys.exit(f"Error: {str(error) or 'out of memory'}")


def _interrupt(number: int, _: Any) -> None:
    raise Interrupted(number)
