"""The exit statuses, and how each way of ending becomes one. docs/exit-statuses.md describes them."""

import os
import platform
import sys
import traceback
from importlib.metadata import version
from typing import Any

import typer
from typer.core import TyperGroup

from discod.cli.console import tell
from discod.errors import DiscodError

GATE_FAILED = 1
MISTAKE = 2
CRASH = 70  # EX_SOFTWARE in sysexits.h
STOPPED = 130  # a shell's status for SIGINT
PIPE_CLOSED = 141  # a shell's status for SIGPIPE


class WithStatuses(TyperGroup):
    """Typer exits with 1 for an abort, an EOFError and a closed pipe, which a script would read as drift."""

    def invoke(self, ctx: Any) -> None:
        try:
            super().invoke(ctx)
            sys.stdout.flush()  # a closed pipe must be noticed here, not while Python shuts down
        except (KeyboardInterrupt, typer.Abort):
            sys.exit(STOPPED)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more at exit
            sys.exit(PIPE_CLOSED)
        except EOFError as error:
            sys.exit(explain(error))


def explain(error: Exception) -> int:
    """Say on standard error what went wrong, and return the status to exit with."""
    if isinstance(error, DiscodError):
        tell(f"Error: {error}")
        return MISTAKE
    traceback.print_exception(error)
    tell(
        f"This is a bug in discod {version('discod')} (Python {platform.python_version()}, {platform.platform()}). "
        "Please report it in the issue tracker of the repository that you installed from, with your command and "
        "this output."
    )
    return CRASH
