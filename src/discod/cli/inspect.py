"""`discod inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show, show_json, tell
from discod.cli.statuses import end_by
from discod.files import require_free
from discod.records.inspection import FINDINGS, NEED_A_MODEL, Inspection


def inspect(
    data: Annotated[str, Argument(help="One data set, in any form that audit or compare reads.")],
    output: options.Output = None,
    json: options.Json = False,
    fail_on: Annotated[
        list[str] | None, Option(metavar="FINDING", help=f"Exit with 1 on any of: {', '.join(FINDINGS)}, any.")
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Show the model only N images; 0 looks at the pixels alone.")
    ] = None,
    classes: options.Classes = None,
    where: options.Where = None,
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    unit: options.Unit = None,
    image_folder: options.ImageFolder = None,
    overwrite: options.Overwrite = False,
    thumbnails: options.Thumbnails = True,
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
) -> None:
    """Find the leaks, copies, shortcuts, outliers, faults and wrong labels of one data set."""
    from discod.report.gates import inspection_gate
    from discod.report.inspection import inspection_lines
    from discod.store.inspections import INSPECTION_FILES, REPORT, to_json

    gates = _gates(fail_on or [], has_model=sample != 0)
    if output:
        output = output.expanduser()
        require_free(output, INSPECTION_FILES, overwrite)
    with progress_bars() as progress:
        found = discod.inspect(
            data,
            classes=classes or (),
            where=where or (),
            path_column=path_column,
            label_column=label_column,
            split_column=split_column,
            unit=unit,
            image_folder=image_folder,
            sample=sample,
            encoder=encoder,
            seed=seed,
            device=device,
            precision=precision,
            ray=ray,
            progress=progress,
            on_pixels=_tell_pixels,
        )
    if output:
        found.save(output, overwrite=overwrite, thumbnails=thumbnails)
    show_json(to_json(found, output or Path())) if json else show(inspection_lines(found))
    if output and (output / REPORT).exists():
        tell(f"Report: {output / REPORT}")
    if gates:
        end_by(*inspection_gate(found, gates))


def _gates(given: list[str], has_model: bool) -> list[str]:
    names = [name.strip().lower() for text in given for name in text.split(",")]
    names = [f"{name}s" if f"{name}s" in FINDINGS else name for name in names]
    for name in names:
        if name not in (*FINDINGS, "any"):
            raise discod.DiscodError(f"--fail-on takes {', '.join(FINDINGS)} or any, not {name!r}.")
        if name in NEED_A_MODEL and not has_model:
            raise discod.DiscodError(f"Only a model finds {name}, and --sample 0 shows it no image.")
    return [name for name in FINDINGS if name in names or ("any" in names and (has_model or name not in NEED_A_MODEL))]


def _tell_pixels(found: Inspection) -> None:
    from discod.report.inspection import findings_of

    for finding in findings_of(found):
        tell(f"From the pixels: {finding.sentence}")
    tell("The model is now looking at the images. --sample N makes that shorter, and --sample 0 leaves it out.")
