"""Write a plan as a folder, in the format that the data came in."""

import os
import shutil
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path

from discod.cleaning.detection import WRITERS, Kept
from discod.cleaning.files import Files
from discod.cleaning.labelled import TABLE, write_folders, write_table
from discod.cleaning.plan import Change, Plan
from discod.errors import DiscodError
from discod.files import require_writable, writing_to
from discod.inputs.formats.boxes import crops_of
from discod.inputs.images.packed import photo_of, split_frame
from discod.inputs.splits import name_splits
from discod.inputs.table import ImageTable
from discod.progress import Progress
from discod.results.folder import CHANGES
from discod.results.tables import spreadsheet
from discod.settings import DataOptions


def require_usable_folder(output: Path, table: ImageTable) -> None:
    require_writable(output)
    if output.exists() and any(output.iterdir()):
        raise DiscodError(f"{output} is not empty, and a data set is never replaced: choose another output.")
    if not table.is_in_memory and table.origin.is_dir() and output.resolve().is_relative_to(table.origin.resolve()):
        raise DiscodError(f"{output} lies in the data set, which is never changed: choose a folder beside it.")


def write(
    plan: Plan,
    output: Path,
    reading: DataOptions,
    is_split_anew: bool,
    name_of: Callable[[str], str],
    progress: Progress,
) -> tuple[list[Change], list[str]]:
    """Return the changes, and notes on what could not be written as it came."""
    before, after, notes = plan.table, plan.result(), []
    is_plain = not before.is_in_memory and not any(map(split_frame, after.images))
    with _finished_as(output) as draft:
        files = Files(draft, len(set(zip(map(photo_of, after.names()), after.split_names, strict=True))), progress)
        if before.annotations:
            WRITERS[before.format](before.annotations, list(_kept_photos(plan)), files)
            if before.format == "yolo" and before.annotations.settings is None:
                notes.append("Darknet's layout is written as Ultralytics', with data.yaml.")
        elif before.format in ("folders", "") and is_plain and before.origin.exists() and not before.path_column:
            write_folders(before, plan.rows, after, files, is_split_anew)
        else:
            write_table(before, plan.rows, after, files, reading)
            if before.format != "metadata" and before.origin.suffix.lower() != ".csv":
                notes.append(f"The format of {before.name} cannot be written, so the set is a table, {TABLE}.")
        changes = list(plan.changes(name_of))
        changes += [
            Change(name_of(path), "", "renamed", new.as_posix(), "its name was taken")
            for path, new in files.renamed.items()
        ]
        for entry in before.left_out:
            reason = f"{entry.what[0].lower()}{entry.what[1:]}"
            changes += [
                Change(name_of(file), entry.split or "", "dropped", "", reason)
                for file in entry.files
                if photo_of(file) == file
            ]
        files.write(CHANGES, spreadsheet(map(asdict, changes), [column.name for column in fields(Change)]))
    return changes, notes


def _kept_photos(plan: Plan) -> Iterator[Kept]:
    table, rows = plan.table, defaultdict[tuple[str, str], list[int]](list)
    assert table.annotations
    for row, place in enumerate(zip(table.names(), table.split_names, strict=True)):
        rows[place].append(row)
    names = name_splits(
        [*(photo.split for photo in table.annotations.photos), *(e.split or "" for e in table.left_out)]
    )
    for photo, edges in zip(table.annotations.photos, table.annotations.upright, strict=True):
        seen, edits, own = Counter[str](), dict[int, str | None](), rows[str(photo.photo), names[photo.split]][:1]
        for box, (crop, _) in enumerate(crops_of(photo.photo, edges)):
            for row in rows[crop, names[photo.split]][seen[crop] : seen[crop] + 1]:
                own.append(row)
                if row in plan.dropped_boxes or plan.labels[row] != table.class_numbers[row]:
                    edits[box] = None if row in plan.dropped_boxes else table.classes[plan.labels[row]]
            seen[crop] += 1
        if kept := [row for row in own if plan.is_kept[row]]:
            yield Kept(photo, plan.splits[kept[0]], edits)


@contextmanager
def _finished_as(output: Path) -> Iterator[Path]:
    """Yield a hidden folder, which gets its name only once it is whole."""
    draft = output.absolute().with_name(f".{output.name}-unfinished-{uuid.uuid4().hex[:8]}")
    try:
        with writing_to(output):
            draft.mkdir(parents=True)
            yield draft
            if output.exists():
                output.rmdir()
            os.rename(draft, output)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
