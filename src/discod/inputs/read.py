"""Read any data into an `ImageTable`: choose the reader, keep the wanted rows, and find each row's image."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import as_objects
from discod.errors import DiscodError
from discod.inputs.formats import (
    celeba,
    coco,
    embeddings,
    folders,
    in_memory,
    metadata,
    parquet,
    saved_dataset,
    segmentation,
    table_files,
    voc,
    webdataset,
    yolo,
)
from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import Source, find_images, frames_in, is_mask_name, name_of, walk
from discod.inputs.images.packed import is_file, photo_of
from discod.inputs.splits import is_split_name, name_splits, split_in
from discod.inputs.table import PATH_NAMES, ImageTable, LeftOut
from discod.inputs.text import canonical, is_missing, mapped
from discod.settings import DataOptions, conditions

# The first that recognises the source reads it.
_READERS = (
    embeddings,
    in_memory,
    celeba,
    saved_dataset,
    parquet,
    table_files,
    metadata,
    yolo,
    voc,
    coco,
    webdataset,
    segmentation,
)
_ANNOTATED = (metadata, yolo, voc, coco, segmentation)  # whose folder may hold images that they do not name
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # how our tables spell a byte of a name that is not UTF-8


def read_images(data: Any, options: DataOptions, name: str = "images", as_one_set: bool = False) -> ImageTable:
    """Return the data as a table with its sources and units.

    Args:
        name: For data in memory.
        as_one_set: A folder's subfolders mean nothing, and given embeddings need no images.
    """
    if isinstance(data, Mapping) and data and _are_splits(data):
        parts = [_read(given, options, str(key), as_one_set, split=str(key)) for key, given in data.items()]
        table = ImageTable.joined([_with_sources(part, options, as_one_set) for part in parts], Path("The tables"))
        table = _matching(_with_named_splits(table), options)
    else:
        table = _matching(_with_named_splits(_read(data, options, name, as_one_set)), options)
        table = _with_sources(table, options, as_one_set)
    return _with_frames(_with_units(table, options.unit or ("photo" if table.has_boxes else None)))


def table_of(images: Any, name: str) -> ImageTable:
    """Return a table with no columns, for a folder, a glob or a list of images."""
    is_path = isinstance(images, str | os.PathLike)
    origin, own_name = (Path(images), name_of(os.fspath(images))) if is_path else (Path(f"set {name}"), "")
    return ImageTable.of_images(origin, find_images(images, name), name=own_name or name)


def _are_splits(data: Mapping[Any, Any]) -> bool:
    return all(is_split_name(str(key)) for key in data) or all(map(in_memory.is_table, data.values()))


def _read(data: Any, options: DataOptions, name: str, as_one_set: bool, split: str | None = None) -> ImageTable:
    source = outer = DataSource(data, name, options)
    has_structure = not as_one_set or options.need_columns
    reader = _reader_of(source)
    while reader is None and has_structure and (inner := folders.wrapped_folder(source)):
        source = replace(source, given=inner)
        reader = _reader_of(source)
    if reader is None and has_structure and folders.recognises(source):
        reader = folders

    table = replace(reader.read(source), format=reader.__name__.rpartition(".")[2]) if reader else table_of(data, name)
    if options.need_columns and (reader is None or (reader is embeddings and not table.columns)):
        raise DiscodError(
            f"Options for classes and columns, such as --by and --where, are for tables, and {table.origin} is not one."
        )
    if reader in _ANNOTATED and source.is_folder and not table.given:
        table = _with_unnamed_files(table, source.path, options)
    if source is not outer:
        note = f"The data set is read from {os.path.relpath(source.path, outer.path.parent)}."
        table = replace(table, name=outer.path.name, notes=[*table.notes, note])
    if split is not None:
        table = table.with_column("split", [split] * len(table), is_made=True)
    return replace(table, inputs=[*table.inputs, outer.path]) if outer.text else table


def _reader_of(source: DataSource) -> Any:
    return next((reader for reader in _READERS if reader.recognises(source)), None)


def _with_named_splits(table: ImageTable) -> ImageTable:
    """Return the table with the usual names in a column of splits that its reader made."""
    if "split" not in table.made_columns:
        return table
    names = name_splits([*table.columns["split"], *(entry.split or "" for entry in table.left_out)])
    left_out = [replace(entry, split=entry.split and names[entry.split]) for entry in table.left_out]
    return replace(table.with_column("split", mapped(table.columns["split"], names.__getitem__)), left_out=left_out)


def _matching(table: ImageTable, options: DataOptions) -> ImageTable:
    """Return the rows that have, in each column of `where`, one of its values."""
    kept = np.ones(len(table), bool)
    for name, values in conditions(options.where).items():
        column = table.columns[table.require(name, (), "--where")]
        forms = mapped(column, canonical)
        for value in values:
            if canonical(value) not in forms:
                some = ", ".join(map(repr, list(dict.fromkeys(column))[:20]))
                raise DiscodError(f"No row of {table.origin} has the {name} {value!r}; its values include {some}.")
        kept &= mapped(forms, set(map(canonical, values)).__contains__).astype(bool)
    if not kept.any():
        raise DiscodError(f"No row of {table.origin} meets all the conditions of --where.")
    if kept.all():
        return table
    others = LeftOut("Rows that do not meet --where", int(np.sum(~kept)))
    return replace(table.select(kept), left_out=[*table.left_out, others])


def _with_sources(table: ImageTable, options: DataOptions, as_one_set: bool) -> ImageTable:
    """Return the table with the image of each row. Embeddings are used unless the user names a column of paths."""
    if options.path_column:
        table = replace(table, given=None)
    elif table.sources is not None or (
        table.given and (as_one_set or not (table.image_columns or table.has_column(PATH_NAMES)))
    ):
        return table
    column = table.require_path_column(options.path_column)
    root = options.root or table.image_root or table.origin.parent
    sources, is_there = zip(*(_source_of(cell, root) for cell in table.columns[column]), strict=True)
    return replace(
        table,
        sources=as_objects(sources),
        is_missing=~np.array(is_there),
        path_column=column,
        used_columns=table.used_columns | {column},
    )


def _source_of(cell: str | Source, root: Path) -> tuple[Source, bool]:
    """Return a cell's image, and whether it is there."""
    if not isinstance(cell, str):
        return cell, True
    if not cell:
        return b"", False
    unescaped = _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), cell)
    # A table written on Windows has backslashes.
    tried = [root / os.path.expanduser(form) for form in dict.fromkeys((cell, unescaped, cell.replace("\\", "/")))]
    found = next(filter(is_file, tried), None)
    return (found or tried[-1]).absolute(), found is not None


def _with_unnamed_files(table: ImageTable, folder: Path, options: DataOptions) -> ImageTable:
    """Return the table with the folder's other images in `left_out`: masks, and those that nothing names."""
    named = {os.path.realpath(photo_of(name)) for name in _with_sources(table, options, False).names()}
    named.update(os.path.realpath(file) for entry in table.left_out for file in entry.files)
    groups: dict[tuple[bool, str], list[Path]] = {}
    for file in walk([folder], named):
        is_mask = any(map(is_mask_name, file.relative_to(folder).parts[:-1]))
        groups.setdefault((is_mask, "" if is_mask else split_in(file, folder)), []).append(file)
    left_out, notes = list(table.left_out), list(table.notes)
    for (is_mask, split), files in groups.items():
        what = "Masks" if is_mask else "Files that the annotations do not name"
        left_out.append(LeftOut(what, len(files), list(map(str, files)), split or None))
        notes.append(
            f"{what} were left out ({len(files):,} in all, such as {files[0].relative_to(folder).as_posix()})."
        )
    return replace(table, left_out=left_out, notes=notes)


def _with_units(table: ImageTable, wanted: str | None) -> ImageTable:
    """Return the table with each row's unit. A row with none is a unit by itself."""
    if wanted is None:
        return table
    values = table.columns[column := table.require(wanted, (), "--unit")]
    units, lacking = mapped(values, canonical), np.flatnonzero(mapped(values, is_missing).astype(bool))
    if not len(lacking):
        return replace(table, units=units)
    units[lacking] = [f"{table.origin}, row {row}" for row in table.rows[lacking]]
    first = table.place(lacking[0])
    note = f"Rows with no {column} count as unrelated to all others ({len(lacking)} in all, first {first})."
    return replace(table, units=units, notes=[*table.notes, note])


def _with_frames(table: ImageTable) -> ImageTable:
    """Return a table of videos with a row for each frame."""
    if table.path_column is None or table.given or table.missing.all():
        return table
    frames, owners = frames_in(table.images.tolist(), str(table.origin))
    return replace(table.select(owners), sources=as_objects(frames))
