"""`clean`: from a data set, or an inspection with its decisions, to a folder that a trainer reads."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from discod import options
from discod.api.inspect import backbone_on, inspect, read_data_set
from discod.api.load import load
from discod.api.pixel_inspection import PixelInspection
from discod.cleaning.plan import Plan, shares_of
from discod.cleaning.result import Cleaning
from discod.cleaning.write import require_usable_folder, write
from discod.curation.related import joined
from discod.errors import DiscodError
from discod.inputs.images.find import MAX_IMAGES
from discod.inputs.images.packed import photo_of
from discod.inputs.splits import in_split_order
from discod.inputs.table import ImageTable
from discod.options import Flag
from discod.progress import Progress, silent
from discod.results.folder import RECORDS
from discod.results.inspection import view
from discod.results.inspection.decisions import Decisions, warnings
from discod.results.inspection.result import Inspection
from discod.results.text import short_paths
from discod.settings import DataOptions, check_count, check_seed

_SAMPLE = 500


def clean(
    data: Any,
    output: options.Location,
    *,
    split: Annotated[
        str | Sequence[float] | None, Flag("Make new splits, such as 70,15,15 or 80,20.", "SHARES")
    ] = None,
    unit: options.Unit = None,
    where: options.Where = (),
    path_column: options.PathColumn = None,
    label_column: options.LabelColumn = None,
    split_column: options.SplitColumn = None,
    image_folder: options.ImageFolder = None,
    sample: Annotated[int, Flag("Compare new splits' content in N images; 0 uses no model at all.", "N")] = _SAMPLE,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    progress: Progress | None = None,
) -> Cleaning:
    """Write the data set without unreadable files, surplus copies and leaks, and return what was changed.

    Args:
        data: Anything that `inspect` reads, an inspection, or the folder of a saved one, whose decisions are followed.
        output: A new or empty folder. The set is written in the format that it came in.

    Raises:
        DiscodError: For input that cannot be used; the message names the cause.
    """
    check_seed(seed)
    if sample != 0:
        check_count("sampled images", sample, MAX_IMAGES)
    shares, output = {} if split is None else shares_of(split), Path(output).expanduser()
    reading = DataOptions(where, unit, path_column, image_folder, (), label_column, split_column)
    folder = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
    if folder and (folder / RECORDS["inspection"]).is_file():
        data = load(folder / RECORDS["inspection"], verify=False)
    if not isinstance(data, Inspection):
        return _cleaned(
            read_data_set(data, reading), reading, None, output, shares, sample, seed, device, progress or silent
        )
    if replace(reading, unit=None, where=where or ()) != DataOptions():
        raise DiscodError(
            "An inspection's data is read as it was then. Of the options for reading, only --unit applies."
        )
    return clean_inspected(data, folder, output, shares, unit, sample, seed, device, progress or silent)


def clean_inspected(
    found: Inspection,
    folder: Path | None,
    output: Path,
    shares: dict[str, float] | None = None,
    unit: str | None = None,
    sample: int = _SAMPLE,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Cleaning:
    """The data is read again, as it may have changed. `folder` holds the decisions."""
    if origin := found.origin:
        reading = DataOptions(**origin.options, image_folder=next(iter(origin.files), None))
        table = read_data_set(origin.path, reading := replace(reading, unit=unit or reading.unit))
    else:  # data in memory, or an earlier release's inspection
        rows = found.to_pandas()[["path", "label", "split"]].join(_own_columns(found))
        rows["path"] = [found._held.get(image.sha256, image.path) for image in found.images]
        table = read_data_set(rows.dropna(axis=1, how="all"), reading := DataOptions(unit=unit, path_column="path"))
        table = replace(table, name=found.name, has_boxes=found.has_boxes)
    return _cleaned(table, reading, folder, output, shares or {}, sample if found.model else 0, seed, device, progress)


def _own_columns(found: Inspection) -> Any:
    import pandas as pd

    cells = pd.DataFrame([image.columns for image in found.images])
    return cells.rename(columns={name: f"your {name}" for name in ("path", "label", "split")})


def _cleaned(
    table: ImageTable,
    reading: DataOptions,
    folder: Path | None,
    output: Path,
    shares: dict[str, float],
    sample: int,
    seed: int,
    device: str,
    progress: Progress,
) -> Cleaning:
    if table.sources is None or (table.given and table.missing.mean() > 0.5):
        raise DiscodError(f"{table.origin} has embeddings and no images to write. `inspect` gives clean.csv for it.")
    require_usable_folder(output, table)
    plan, name_of, notes = Plan.of(replace(table, given=None)), short_paths(table.names()), list(table.notes)
    backbone = backbone_on(device, "auto", None, progress) if sample else None
    # With some images gone, others become each other's neighbours, so we look until there is nothing more to do.
    pixels = PixelInspection.of(plan.result(), progress, backbone)
    while True:
        rows, found = plan.rows, pixels.of_files(seed, drops_leaks=not shares)
        if folder:
            decisions, folder = Decisions(found, folder), None
            own = decisions.made()
            for row, (decision, label) in decisions.of_rows().items():
                is_of_a_box = table.has_boxes and photo_of(pixels.names[row]) != pixels.names[row]
                plan.decide(row, decision, label, is_of_a_box and decisions.keeps_photo_of(row, own))
            notes += [] if shares else warnings(found, decisions.applied())
        plan.follow(found, rows, name_of)
        if len(plan.rows) == len(rows):
            break
        pixels = pixels.only(np.flatnonzero(plan.is_kept[rows]), plan.result(), progress)
    if shares:
        scenes = np.where(pixels.copies.scenes >= 0, pixels.copies.scenes, pixels.copies.groups)[pixels.photo_of]
        plan.split(shares, joined(pixels.units, scenes), [image.sha256 for image in found.images], seed)
    elif any(len(set(group.splits)) > 1 for group in found.look_alikes):
        notes.append(
            "Images that look nearly the same, and may be copies, stay in several splits. --split keeps them together."
        )

    changes, of_format = write(plan, output, reading, bool(shares), name_of, progress)
    after, splits = plan.result(), []
    names = map(photo_of, after.names()) if table.has_boxes else range(len(after))
    counts = Counter(split for _, split in set(zip(names, after.split_names, strict=True)))
    if shares and sample:
        columns: dict[str, Any] = {
            name: getattr(reading, name) for name in ("unit", "path_column", "label_column", "split_column")
        }
        written = inspect(output, sample=sample, seed=seed, device=device, progress=progress, **columns)
        differences = [card.sentence for card in view.cards(written) if card.id.startswith("splits")]
        splits, of_format = (
            written.splits,
            of_format + (differences or ["No difference in content was found between the splits."]),
        )
    order = in_split_order({*counts, *shares, *([] if shares else table.split_names)})
    return Cleaning(output, {split: counts[split] for split in order}, changes, shares, splits, notes + of_format)
