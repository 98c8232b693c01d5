"""`discod calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from discod import options
from discod.cli.console import progress_bars, show, show_json
from discod.cli.output import Json
from discod.results.text import printable
from discod.settings import DEFAULT_MODEL


def calibrate(
    files: Annotated[list[Path], Argument(metavar="FILE ...", help="pairs.jsonl files, as `bench pairs` reads them.")],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="Write it here, and not where compare looks.")
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Do not start from the default encoder's weights. Needs hundreds of pairs.")
    ] = False,
    json: Json = False,
    encoder: options.Encoder = DEFAULT_MODEL,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Fit an encoder's presence classifier, its ranking and its confidence on pairs of sets with known answers."""
    from discod.encoders.pretrained import open_encoder
    from discod.evaluation.answers import read_pairs
    from discod.evaluation.calibrate import calibrate as fit
    from discod.naming.calibration import users_folder, write_calibration

    pairs = [pair for file in files for pair in read_pairs(file.expanduser())]
    with progress_bars() as progress:
        calibration = fit(pairs, open_encoder(encoder, device, precision), progress, from_scratch)
    path = write_calibration(calibration, output.expanduser() if output else users_folder())
    if json:
        show_json({"file": str(path), "encoder": encoder, "pairs": calibration.pairs})
    else:
        show(printable(f"Calibrated {encoder} on {calibration.pairs} pairs: {path}"))
