"""The sets of a comparison, from wherever the user holds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.embedding_files import checked, joined_shards
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.decode import require_readable
from discod.inputs.images.find import FoundSet, find_images, name_of, shards
from discod.inputs.images.memory import as_numpy, is_array
from discod.inputs.images.packed import is_file
from discod.inputs.references import read_reference
from discod.inputs.table_sets import table_sets
from discod.records.comparison import set_letter
from discod.settings import MAX_SETS, TableOptions

_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".json", ".yaml", ".yml")

Given = FoundSet | EmbeddedSet


def open_sets(sets: Sequence[Any], options: TableOptions) -> tuple[list[Given], list[str]]:
    """The sets, and notes on what was left out."""
    names: list[str] = []
    if len(sets) == 1 and isinstance(sets[0], Mapping):
        names, sets = list(map(str, sets[0])), list(sets[0].values())
    if options.by is not None and len(sets) != 1:
        raise DiscodError(f"--by takes the sets from one table, and {len(sets)} sets were given.")
    if len(sets) > MAX_SETS or (len(sets) < 2 and options.by is None):
        advice = "For a table, name the column that splits it (--by)." if sets and _is_table(sets[0]) else ""
        raise DiscodError(f"Give 2 to {MAX_SETS} sets, not {len(sets)}. {advice or 'In a shell, put globs in quotes.'}")
    notes: list[str] = []
    opened = [images for n, given in enumerate(sets) for images in open_set(given, _letter(n), options, notes)]
    if options.by is None and names:
        opened = [replace(images, name=name) for images, name in zip(opened, names, strict=True)]
    if options.by is None and len({images.name for images in opened}) < len(opened):  # train/dogs against test/dogs
        places = [Path(given).absolute().parent.name if isinstance(given, str | os.PathLike) else "" for given in sets]
        opened = [replace(images, name=f"{place}/{images.name}") for images, place in zip(opened, places, strict=True)]
    if len({images.name for images in opened}) < len(opened):
        opened = [replace(images, name=f"{images.name} ({_letter(n)})") for n, images in enumerate(opened)]
    return opened, notes


def open_set(given: Any, letter: str, options: TableOptions, notes: list[str]) -> list[Given]:
    """One set, or with `options.by` several."""
    opened = _open(given, letter, options, notes)
    for images in opened:
        if isinstance(images, FoundSet):
            require_readable(images)
    return opened


def _letter(position: int) -> str:
    return set_letter(position).upper()


def _is_table(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return hasattr(given, "columns") or hasattr(given, "column_names")
    path = Path(os.path.expanduser(given))
    return (path.suffix.lower() in _TABLES and is_file(path)) or bool(shards(given, PARQUET_SUFFIXES))


def _open(given: Any, letter: str, options: TableOptions, notes: list[str]) -> list[Given]:
    is_path = isinstance(given, str | os.PathLike)
    if is_path and (reference := read_reference(Path(given).expanduser())):
        return [reference]
    if options == TableOptions() and (embedded := read_embeddings(given, letter)):
        return [embedded]
    if found := table_sets(given, letter, options, notes):
        return found
    if options != TableOptions():
        what = given if is_path else f"set {letter}"
        raise DiscodError(
            f"--by, --where, --unit, --path-column and --image-folder are for tables, and {what} is not one."
        )
    return [find_images(given, letter)]


def read_embeddings(given: Any, name: str) -> EmbeddedSet | None:
    """From .npy files, an array or a list of rows; None for anything else."""
    if isinstance(given, str | os.PathLike) and (files := shards(given, (".npy",))):
        return EmbeddedSet(name_of(os.fspath(given)), [], joined_shards(files), [])
    if isinstance(given, list | tuple) and given and all(is_array(row) and row.ndim == 1 for row in given):
        if len({len(row) for row in given}) > 1:
            raise DiscodError(f"The embeddings of set {name} differ in length.")
        given = np.stack(list(map(as_numpy, given)))
    if is_array(given) and given.ndim <= 2 and as_numpy(given).dtype.kind not in "OU":
        return EmbeddedSet(name, [], checked(as_numpy(given), f"Set {name}"), [])
    return None
