"""What every command does with its result: save it, print it, and end by its gate."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from discod.cli.console import show, show_json, tell
from discod.cli.statuses import GATE_FAILED, MISTAKE
from discod.options import Flag
from discod.results.folder import REPORT, require_usable_folder
from discod.results.gate import Gate

if TYPE_CHECKING:
    from discod.results.result import Result

R = TypeVar("R", bound="Result")

Json = Annotated[bool, Flag("Print one JSON object and nothing else.")]
_ENDINGS = {"passed": ("Passed", 0), "failed": ("Failed", GATE_FAILED), "not_checked": ("Could not check", MISTAKE)}


@dataclass(frozen=True)
class Output:
    output: Annotated[Path | None, Flag("Save the result and a report here.", "FOLDER", ("--output", "-o"))] = None
    overwrite: Annotated[bool, Flag("Replace an earlier result in that folder.")] = False
    thumbnails: Annotated[bool, Flag("Put small copies of the images in the report.")] = True
    json: Json = False

    def deliver(self, kind: str, inputs: Iterable[object], work: Callable[[], R]) -> R:
        """Return the result of `work`, saved and printed. A folder that cannot take it is refused first."""
        folder = self.output and self.output.expanduser()
        if folder:
            require_usable_folder(folder, kind, self.overwrite, inputs)
        result = work()
        if folder:
            result.save(folder, overwrite=self.overwrite, thumbnails=self.thumbnails)
        if self.json:
            show_json(result._json(folder or Path()))
        else:
            show(result._lines(folder))
        if folder:
            tell(f"Report: {folder / REPORT}")
        return result


def end_by(gate: Gate) -> None:
    """Print a gate's line, and exit with its status."""
    word, status = _ENDINGS[gate.outcome]
    tell(f"{word}: {gate.reason}.")
    raise typer.Exit(status)
