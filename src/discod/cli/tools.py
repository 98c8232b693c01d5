"""The smaller commands: `reference`, `locate`, `classify` and `example`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import discod
from discod.cli.commands import Call
from discod.cli.console import show, show_json, tell
from discod.cli.output import Json, Output
from discod.files import require_free_file, write_atomically, writing_to
from discod.options import Flag, OverwriteFile
from discod.settings import LIKELY


def reference(
    images: Annotated[str, Argument(help="One set, in any form that compare takes.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .parquet file.")],
    call: Annotated[Call, "save_reference"],
    json: Json = False,
) -> None:
    """Save a set as one file, to compare later batches with."""
    call(images, output)
    if json:
        show_json({"file": str(output)})
    else:
        show(f"Saved the reference: {output}")


def locate(
    photo: Annotated[Path, Argument(help="An image file.")],
    text: Annotated[str, Argument(help="What to look for, such as bird.")],
    call: Annotated[Call, "locate"],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The heat map.")] = Path("heat.png"),
    json: Json = False,
) -> None:
    """Show where in a photo a concept is."""
    heat = call(photo, text, output=output)
    y, x = divmod(int(heat.argmax()), heat.shape[1])
    peak = {"x": x, "y": y, "probability": round(float(heat.max()), 4)}
    if json:
        show_json({"file": str(output), "width": heat.shape[1], "height": heat.shape[0], "peak": peak})
    elif heat.max() > LIKELY:
        show(f"{text} is strongest at x = {x}, y = {y} ({heat.max():.0%}): {output}")
    else:
        show(f"{text} is not likely to be in the photo ({heat.max():.0%}): {output}")


def classify(
    audit_folder: Annotated[Path, Argument(metavar="AUDIT", help="An audit's folder, or its classifier.safetensors.")],
    images: Annotated[list[str], Argument(help="Folders, image files, globs in quotes, or one table.")],
    call: Annotated[Call, "classify"],
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the answers as CSV.")] = None,
    overwrite: OverwriteFile = False,
    json: Json = False,
) -> None:
    """Classify new images with the classifier that an audit saved."""
    from discod.results.audit.view import predictions_table
    from discod.results.tables import spreadsheet

    if output:
        output = output.expanduser()
        require_free_file(output, overwrite, [audit_folder, *images])
    predictions = call(audit_folder, images[0] if len(images) == 1 else images)
    rows = [asdict(prediction) for prediction in predictions]
    if output:
        require_free_file(output, overwrite, [prediction.path for prediction in predictions])
        with writing_to(output):
            write_atomically(output, spreadsheet(rows, ("path", "label", "found_group")))
        tell(f"Answers: {output}")
    if json:
        show_json({"format": 1, "kind": "predictions", "predictions": rows})
    elif not output:
        show(predictions_table(predictions))


def example(
    folder: Annotated[Path, Argument(help="Where to draw the pictures and save the run.")] = Path("example"),
    overwrite: Annotated[bool, Flag("Replace the run of an earlier example.")] = False,
    photos: Annotated[bool, Flag("Take black-and-white photos of pets and of landscapes instead.")] = False,
) -> None:
    """Draw yellow stars and yellow triangles, and compare them."""
    from discod.app.examples import photo_example
    from discod.evaluation.examples import write_example

    folder = folder.expanduser()
    sets = write_example(folder, photo_example() if photos else None)
    tell(f"discod compare {sets[0]} {sets[1]} -o {folder / 'run'}")
    Output(folder / "run", overwrite).deliver("comparison", sets, partial(Call(discod.compare, {}), *sets))
