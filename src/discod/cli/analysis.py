"""The commands that give a result: `compare`, `inspect`, `clean`, `find`, `trend` and `audit`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.text import Text
from typer import Argument

from discod.cli.commands import Call
from discod.cli.console import show, tell
from discod.cli.output import Output, end_by
from discod.options import Flag
from discod.results.gate import share_of

if TYPE_CHECKING:
    from discod.results.inspection.result import Inspection

FailAbove = Annotated[str | None, Flag("Exit with 1 if a share moves by more than this, such as 10%.", "SHARE")]
FailOn = Annotated[
    list[str] | None,
    Flag(
        "Exit with 1 on leaks, conflicts, shortcuts, suspects, boxes, faults, outliers, duplicates or any.",
        "FINDING",
        repeats=True,
    ),
]


def compare(
    sets: Annotated[
        list[str],
        Argument(metavar="A B ...", help="Folders, globs in quotes, archives, tables, embeddings, or references."),
    ],
    output: Output,
    call: Annotated[Call, "compare"],
    fail_if_different: Annotated[bool, Flag("Exit with 1 if the sets differ.")] = False,
    fail_above: FailAbove = None,
) -> None:
    """Say what sets of images share and what sets each apart."""
    limit = None if fail_above is None else share_of(fail_above)
    result = output.deliver("comparison", sets, partial(call, *sets))
    if fail_if_different or limit is not None:
        end_by(result.gate(fail_if_different=fail_if_different, fail_above=limit))


def inspect(
    data: Annotated[str, Argument(help="One data set, in any form that audit or compare reads.")],
    output: Output,
    call: Annotated[Call, "inspect"],
    fail_on: FailOn = None,
) -> None:
    """Find the leaks, copies, shortcuts, outliers, faults and wrong labels of one data set."""
    from discod.results.inspection.result import findings_named

    findings = findings_named(fail_on or [], has_model=call.keywords["sample"] != 0)
    result = output.deliver("inspection", [data], partial(call, data, on_pixels=_tell_pixels))
    if findings:
        end_by(result.gate(fail_on=findings))


def _tell_pixels(found: "Inspection") -> None:
    from discod.results.inspection.view import cards

    for card in cards(found):
        tell(f"From the pixels: {card.sentence}")
    tell("The larger model is now looking at the images. --sample N sets at how many, and --sample 0 uses no model.")


def clean(
    data: Annotated[str, Argument(help="One data set, or the folder of an inspection with your decisions.")],
    output: Annotated[Path, Flag("A new folder for the cleaned set.", "FOLDER", ("--output", "-o"))],
    call: Annotated[Call, "clean"],
) -> None:
    """Write a data set without its leaks and copies, in its own format."""
    show(Text(str(call(data, output))))


def find(
    data: Annotated[str, Argument(help="One data set, in any form that inspect reads.")],
    output: Output,
    call: Annotated[Call, "find"],
    text: Annotated[str | None, Argument(help='What to look for, such as "hard hat".')] = None,
) -> None:
    """List the images that show something, by a phrase or by examples."""
    output.deliver("matches", [data], partial(call, data, text))


def trend(
    data: Annotated[str, Argument(help="A table with dates, a folder of dated folders, or photos with EXIF dates.")],
    output: Output,
    call: Annotated[Call, "trend"],
    fail_above: FailAbove = None,
) -> None:
    """Say what changed over time, since when, and in which files."""
    limit = None if fail_above is None else share_of(fail_above)
    result = output.deliver("trend", [data], partial(call, data))
    if limit is not None:
        end_by(result.gate(fail_above=limit))


def audit(
    data: Annotated[str, Argument(help="A table, a folder for each class, or the folder of Waterbirds or CelebA.")],
    output: Output,
    call: Annotated[Call, "audit"],
) -> None:
    """Find the wrong labels and the biases behind a classifier's mistakes, and the best fix."""
    output.deliver("audit", [data], partial(call, data))
