"""Standard output carries the result; progress and warnings go to standard error."""

import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console, RenderableType
from rich.segment import Segments

from discod.progress import Progress
from discod.results.text import printable

_errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_displays: list[bars.Progress] = []
_LOG_EVERY_SECONDS = 30


def tell(message: str) -> None:
    _errors.print(printable(message))


def show(result: RenderableType) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    # Whatever a report forgot, no text of the user's reaches the terminal as a control sequence.
    segments = [part._replace(text="\n".join(map(printable, part.text.split("\n")))) for part in console.render(result)]
    with console.capture() as capture:
        console.print(Segments(segments))
    # A character that the terminal cannot encode is printed as a question mark.
    console.file.write(capture.get().encode(console.encoding, "replace").decode(console.encoding))


def show_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, indent=1))


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"Warning: {record.getMessage()}")


@contextmanager
def bars_paused() -> Iterator[None]:
    """Hide the progress bars during a question, as they would draw over what the user types."""
    for display in _displays:
        display.stop()
    yield
    for display in _displays:
        display.start()


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show progress as bars on a terminal, and elsewhere as an occasional line for the log of a long run."""
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn())
    tasks: dict[str, bars.TaskID] = {}
    last_line = time.monotonic()
    with bars.Progress(
        *columns, bars.TimeRemainingColumn(), console=_errors, transient=True, disable=not _errors.is_terminal
    ) as display:

        def report(stage: str, done: int, total: int) -> None:
            nonlocal last_line
            if stage not in tasks:
                tasks[stage] = display.add_task(printable(stage))
            display.update(tasks[stage], completed=done, total=total, visible=done < total)
            if not _errors.is_terminal and time.monotonic() - last_line > _LOG_EVERY_SECONDS:
                last_line = time.monotonic()
                left = next(task.time_remaining for task in display.tasks if task.id == tasks[stage])
                tell(f"{stage}: {done}/{total}" + (f", about {math.ceil(left / 60)} min left" if left else ""))

        _displays[:] = [display]
        yield report
