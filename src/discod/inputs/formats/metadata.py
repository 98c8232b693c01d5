"""A folder with a metadata table, or with one in each split's folder, as in Waterbirds and Hugging Face's layout."""

import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats import folders
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import SUFFIXES, read_table
from discod.inputs.splits import split_of
from discod.inputs.table import LABEL_NAMES, PATH_NAMES, SPLIT_COLUMNS, ImageTable
from discod.inputs.text import canonical, is_missing


def recognises(source: DataSource) -> bool:
    return bool(_files(source))


def read(source: DataSource) -> ImageTable:
    files = _files(source)
    for first, second in pairwise(files):
        if first.parent == second.parent:
            raise DiscodError(f"{first.parent} holds {first.name} and {second.name}: give the one to read.")
    tables = [read_table(file, source.known_names) for file in files]
    if files[0].parent != source.path:
        tables = [ImageTable.joined(list(map(_from_root, tables)), source.path / files[0].name)]
    table = replace(tables[0], name=source.path.name)
    is_plain = table.has_column(PATH_NAMES) and not (source.options.image_folder or table.image_columns or table.given)
    return _with_folders(table, source) if is_plain and source.folders[1:] else table


def _files(source: DataSource) -> list[Path]:
    files = [file for file in source.files(*SUFFIXES) if file.stem.lower() == "metadata" and file.suffix != ".txt"]
    return [file for file in files if file.parent == source.path] or files


def _from_root(table: ImageTable) -> ImageTable:
    """Return a subfolder's table with paths that start one folder up, and with that folder's split."""
    column, home = table.require_path_column(None), table.origin.parent.name
    table = table.with_column(column, (name and os.path.join(home, name) for name in table.columns[column]))
    if table.has_column(SPLIT_COLUMNS) or not split_of(home):
        return table
    return table.with_column("split", [split_of(home)] * len(table), is_made=True)


def _with_folders(table: ImageTable, source: DataSource) -> ImageTable:
    """Class folders give what the table lacks. Where it labels in other terms, they are only where the files lie."""
    column, label = table.require_path_column(None), table.find(None, LABEL_NAMES, "--label-column")
    by_folder = folders.read(replace(source, options=replace(source.options, classes=())))
    classes = set(map(canonical, by_folder.class_names["label"]))
    agrees = not label or 2 * sum(canonical(value) in classes for value in table.columns[label]) > len(table)

    positions = {os.path.relpath(path, source.path): row for row, path in enumerate(by_folder.images)}
    listed = [os.path.relpath(source.path / name.replace("\\", "/"), source.path) for name in table.columns[column]]
    if (
        label and agrees and (others := sorted(positions.keys() - set(listed)))
    ):  # it corrects some labels, and the rest stand
        lines = range(table.lines[-1] + 1, table.lines[-1] + 1 + len(others))
        rest = ImageTable.of_columns(table.origin, {column: others}, lines)
        table, listed = replace(ImageTable.joined([table, rest], table.origin), name=table.name), listed + others

    for name, own in (("label", label), ("split", table.find(None, SPLIT_COLUMNS))):
        if (known := by_folder.columns.get(name)) is not None and (agrees or name == "split"):
            values = [known[positions[path]] if path in positions else "" for path in listed]
            if own:
                values = [new if is_missing(old) else old for old, new in zip(table.columns[own], values, strict=True)]
            table = table.with_column(own or name, values, is_made=own is None)
    return table
