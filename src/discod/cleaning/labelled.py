"""Writers for sets with a label to an image: class folders, and tables with or without Hugging Face's folders."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic_core import to_json

from discod.arrays import Indices, Texts
from discod.cleaning.files import Files
from discod.inputs.images.packed import photo_of
from discod.inputs.splits import KNOWN_SPLITS
from discod.inputs.table import LABEL_NAMES, SPLIT_COLUMNS, ImageTable
from discod.results.tables import spreadsheet
from discod.settings import DataOptions

TABLE = "metadata.csv"  # the name by which every command, and Hugging Face's loader, finds a folder's table


def write_folders(before: ImageTable, rows: Indices, after: ImageTable, files: Files, is_split_anew: bool) -> None:
    """`after` has those `rows` of `before`. A file stays where it lay, unless its split or class has changed."""
    homes = [Path(os.path.relpath(source, before.origin)).parent for source in before.images]
    groups = list(zip(before.split_names, before.class_numbers.tolist(), strict=True))
    usual = {} if is_split_anew else dict(zip(groups, homes, strict=True))
    names = _spellings(before.class_numbers.tolist(), before.columns.get("label", [""] * len(before)))
    for row, source, split, label in zip(
        rows, after.images, after.split_names, after.class_numbers.tolist(), strict=True
    ):
        stays = not is_split_anew and groups[row] == (split, label)
        files.add(source, homes[row] if stays else usual.get((split, label), Path(split, names[label])))


def write_table(before: ImageTable, rows: Indices, after: ImageTable, files: Files, reading: DataOptions) -> None:
    """Each cell is the user's own, but for the path, and for a split or a class that has changed."""
    columns = {name: values.copy() for name, values in after.columns.items() if name not in before.image_columns}
    for name, nested in after.nested_columns().items():
        texts = columns.get(name, [""] * len(after))  # in JSON Lines, a column may mix texts and lists
        columns[name] = np.array([_as_json(cell) or text for cell, text in zip(nested, texts, strict=True)], object)
    if before.labels is not None:
        label = before.find(reading.label_column, LABEL_NAMES) or "Blond_Hair"
        spelt, is_new = _spellings(before.labels.tolist(), before.columns[label]), before.labels[rows] != after.labels
        columns[label][is_new] = [spelt.get(number, before.classes[number]) for number in after.class_numbers[is_new]]
    split = before.find(reading.split_column, SPLIT_COLUMNS) or "split"
    has_folders = before.format == "metadata" and split not in set(before.columns) - before.made_columns
    has_folders &= set(after.split_names) <= set(KNOWN_SPLITS)
    if after.splits is not None:
        names = _spellings(before.split_names, before.columns[split]) if split in before.columns else {}
        columns[split] = np.array([names.get(name, name) for name in after.splits], object)

    path, added, cells = before.path_column or "file_name", dict[tuple[str, str], Path](), []
    for name, source, own in zip(after.names(), after.images, after.split_names, strict=True):
        photo, home = photo_of(name), Path(own if has_folders else "")
        if (photo, own) not in added:
            added[photo, own] = files.add(
                Path(photo) if photo != name else source, home if has_folders else Path("images")
            )
        file = added[photo, own].relative_to(home).as_posix()
        prefix = "" if file[0].isalnum() else "./"  # or it may pass for a formula
        cells.append(prefix + file + name.removeprefix(photo))
    columns = (
        columns | {path: np.array(cells, object)} if path in columns else {path: np.array(cells, object)} | columns
    )
    headings = [name for name in columns if not (has_folders and name == split)]
    for part in set(after.split_names) if has_folders else [""]:
        chosen = np.flatnonzero(after.split_names == part) if has_folders else np.arange(len(after))
        files.write(
            Path(part, TABLE), spreadsheet(({name: columns[name][n] for name in headings} for n in chosen), headings)
        )


def _as_json(cell: object) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    return to_json(cell, bytes_mode="base64", fallback=lambda array: array.tolist()).decode()


def _spellings(meanings: Sequence[object] | Texts, cells: Sequence[str] | Texts) -> dict[object, str]:
    """Return how the user's data spells each class or split."""
    return dict(zip(meanings[::-1], cells[::-1], strict=True))
