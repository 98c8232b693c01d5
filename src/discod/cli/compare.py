"""`discod compare`, `discod reference`, `discod locate` and `discod example`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show, show_json, tell
from discod.cli.statuses import end_by
from discod.files import require_free
from discod.report.text import printable
from discod.settings import DEFAULT_MODEL


def compare(
    sets: Annotated[
        list[str],
        Argument(metavar="A B ...", help="Folders, globs in quotes, archives, tables, embeddings, or references."),
    ],
    output: options.Output = None,
    json: options.Json = False,
    by: Annotated[str | None, Option(metavar="COLUMN", help="Take the sets from this column of one table.")] = None,
    where: options.Where = None,
    unit: options.Unit = None,
    related: Annotated[
        str, Option(metavar="auto|folders|off", help="Know related images by their look, by subfolder, or not.")
    ] = "auto",
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    about: Annotated[
        list[str] | None, Option(metavar="KIND", help="Count one kind of difference, such as lighting or colour.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="WORD", help="Set this difference aside; may be repeated.")
    ] = None,
    fail_if_different: Annotated[bool, Option("--fail-if-different", help="Exit with 1 if the sets differ.")] = False,
    fail_above: Annotated[
        str | None, Option(metavar="SHARE", help="Exit with 1 if a change moves more than this share, such as 10%.")
    ] = None,
    check: Annotated[list[str] | None, Option(metavar="TEXT", help="Test a word of your own; may be repeated.")] = None,
    words: options.Words = None,
    only_words: options.OnlyWords = False,
    describe: options.Describe = None,
    overwrite: options.Overwrite = False,
    thumbnails: options.Thumbnails = True,
    encoder: options.EncoderIfAny = None,
    preset: options.Preset = "default",
    method: options.Method = "search",
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
    steps: options.Steps = None,
    learning_rate: options.LearningRate = None,
    tokens: options.Tokens = None,
    regulariser: options.Regulariser = None,
    templates: options.Templates = None,
) -> None:
    """Say what sets of images share and what sets each apart."""
    from discod.report.comparison import comparison_table
    from discod.report.gates import comparison_gate
    from discod.store.runs import REPORT, RUN_FILES, to_json

    most = options.share_of(fail_above)
    if output:
        output = output.expanduser()
        require_free(output, RUN_FILES, overwrite)
    with progress_bars() as progress:
        result = discod.compare(
            *sets,
            by=by,
            where=where or (),
            unit=unit,
            related=related,
            path_column=path_column,
            image_folder=image_folder,
            about=about or (),
            ignore=ignore or (),
            ray=ray,
            check=check or (),
            words=words,
            only_words=only_words,
            describe=describe,
            encoder=encoder,
            preset=preset,
            method=method,
            pez=options.pez_settings(steps, learning_rate, tokens, regulariser, templates, preset=preset),
            seed=seed,
            device=device,
            precision=precision,
            progress=progress,
        )
    if output:
        result.save(output, overwrite=overwrite, thumbnails=thumbnails)
    if json:
        show_json(to_json(result, output or Path()))
    else:
        show(comparison_table(result))
    if output and (output / REPORT).exists():
        tell(f"Report: {output / REPORT}")
    if fail_if_different or most is not None:
        gate = comparison_gate(result, fail_if_different, most)
        if result.verdict == "too_few_images" and not gate.fails:
            tell(
                f"Warning: {'--fail-if-different' if most is None else '--fail-above'} cannot fail with so few images."
            )
        end_by(*gate)


def reference(
    images: Annotated[str, Argument(help="One set, in any form that compare takes.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="A .parquet file.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that file.")] = False,
    json: options.Json = False,
    where: options.Where = None,
    unit: options.Unit = None,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    encoder: options.EncoderIfAny = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Save a set as one file, to compare later batches with."""
    table: dict[str, Any] = {
        "where": where or (),
        "unit": unit,
        "path_column": path_column,
        "image_folder": image_folder,
    }
    model: dict[str, Any] = {"encoder": encoder, "device": device, "precision": precision}
    with progress_bars() as progress:
        discod.save_reference(images, output, overwrite=overwrite, progress=progress, **table, **model)
    show_json({"file": str(output)}) if json else show(printable(f"Saved the reference: {output}"))


def locate(
    photo: Annotated[Path, Argument(help="An image file.")],
    text: Annotated[str, Argument(help="What to look for, such as bird.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The heat map.")] = Path("heat.png"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace that file.")] = False,
    json: options.Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Show where in a photo a concept is."""
    heat = discod.locate(
        photo, text, output=output, overwrite=overwrite, encoder=encoder, device=device, precision=precision
    )
    y, x = divmod(int(heat.argmax()), heat.shape[1])
    if json:
        show_json({"file": str(output), "width": heat.shape[1], "height": heat.shape[0], "peak": {"x": x, "y": y}})
    else:
        show(printable(f"{text} is strongest at x = {x}, y = {y}: {output}"))


def example(
    folder: Annotated[Path, Argument(help="Where to draw the pictures and save the run.")] = Path("example"),
    overwrite: options.Overwrite = False,
    photos: Annotated[bool, Option("--photos", help="Take photos of animals and of landscapes instead.")] = False,
) -> None:
    """Draw yellow stars and yellow triangles, and compare them."""
    from discod.app.examples import photo_example
    from discod.evaluation.examples import write_example

    folder = folder.expanduser()
    first, second = write_example(folder, overwrite, photo_example() if photos else None)
    tell(f"discod compare {first} {second} -o {folder / 'run'}")
    compare([str(first), str(second)], output=folder / "run", overwrite=overwrite)
