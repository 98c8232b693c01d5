"""`discod trend`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import discod
from discod.cli import options
from discod.cli.console import progress_bars, show, show_json, tell
from discod.cli.statuses import end_by
from discod.files import require_free


def trend(
    data: Annotated[str, Argument(help="A table with dates, a folder of dated folders, or photos with EXIF dates.")],
    by: Annotated[str | None, Option(metavar="COLUMN", help="The table's column of dates.")] = None,
    output: options.Output = None,
    json: options.Json = False,
    every: Annotated[str | None, Option(metavar="hour|day|week|month", help="The default suits the span.")] = None,
    reference: Annotated[
        str | None, Option(metavar="SET", help="What came before: a saved reference, or any set.")
    ] = None,
    check: Annotated[
        list[str] | None, Option(metavar="TEXT", help="Follow a word of your own; may be repeated.")
    ] = None,
    fail_above: Annotated[
        str | None, Option(metavar="SHARE", help="Exit with 1 if the latest period has moved more, such as 10%.")
    ] = None,
    day_first: Annotated[bool | None, Option("--day-first/--month-first", help="How to read 03/04/2026.")] = None,
    where: options.Where = None,
    unit: options.Unit = None,
    path_column: options.PathColumn = None,
    image_folder: options.ImageFolder = None,
    overwrite: options.Overwrite = False,
    thumbnails: options.Thumbnails = True,
    encoder: options.EncoderIfAny = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: options.Ray = None,
) -> None:
    """Say what changed over time, since when, and in which files."""
    from discod.report.gates import trend_gate
    from discod.report.trend import trend_lines
    from discod.store.trends import REPORT, TREND_FILES, to_json

    most = options.share_of(fail_above)
    if output:
        output = output.expanduser()
        require_free(output, TREND_FILES, overwrite)
    with progress_bars() as progress:
        result = discod.trend(
            data,
            by,
            every=every,
            reference=reference,
            check=check or (),
            day_first=day_first,
            where=where or (),
            unit=unit,
            path_column=path_column,
            image_folder=image_folder,
            encoder=encoder,
            seed=seed,
            device=device,
            precision=precision,
            ray=ray,
            progress=progress,
        )
    if output:
        result.save(output, overwrite=overwrite, thumbnails=thumbnails)
    show_json(to_json(result, output or Path())) if json else show(trend_lines(result))
    if output and (output / REPORT).exists():
        tell(f"Report: {output / REPORT}")
    if most is not None:
        end_by(*trend_gate(result, most))
