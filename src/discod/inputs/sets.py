"""The sets of a comparison, from wherever the user holds them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array
from discod.errors import DiscodError
from discod.inputs.images.archives import PARQUET_SUFFIXES
from discod.inputs.images.find import name_of, shards
from discod.inputs.images.packed import is_file
from discod.inputs.numbers import numbers_in
from discod.inputs.read import read_images
from discod.inputs.table import ImageTable
from discod.inputs.text import canonical, is_missing, mapped
from discod.settings import MAX_SETS, DataOptions, set_letter

_MAX_CHECKED = 20_000  # cells, for a message
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx", ".json", ".yaml", ".yml")


def read_sets(sets: Sequence[Any], by: str | None, options: DataOptions) -> list[ImageTable]:
    """Return a table for each set, each with a name of its own. What `by` leaves out is accounted for in the first."""
    names: list[str] = []
    if len(sets) == 1 and isinstance(sets[0], Mapping):
        names, sets = list(map(str, sets[0])), list(sets[0].values())
    if by is not None:
        if len(sets) != 1:
            raise DiscodError(f"--by takes the sets from one table, and {len(sets)} sets were given.")
        table = read_images(sets[0], replace(options, other_columns=[by]), "A", as_one_set=True).only_boxes()
        return list(map(_checked, _split_by(table, table.require(by, (), "--by"))))
    if not 2 <= len(sets) <= MAX_SETS:
        advice = "For a table, name the column that splits it (--by)." if sets and _is_table(sets[0]) else ""
        raise DiscodError(f"Give 2 to {MAX_SETS} sets, not {len(sets)}. {advice or 'In a shell, put globs in quotes.'}")

    letters = [set_letter(position).upper() for position in range(len(sets))]
    tables = [read_set(given, letter, options) for given, letter in zip(sets, letters, strict=True)]
    names = names or [table.name for table in tables]
    if len(set(names)) < len(names):  # train/dogs against test/dogs
        places = [Path(given).absolute().parent.name if isinstance(given, str | os.PathLike) else "" for given in sets]
        names = [f"{place}/{name}" for place, name in zip(places, names, strict=True)]
    if len(set(names)) < len(names):
        names = [f"{name} ({letter})" for name, letter in zip(names, letters, strict=True)]
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def read_set(given: Any, letter: str, options: DataOptions) -> ImageTable:
    """Return one set, whatever its classes and splits."""
    table = read_images(given, options, letter, as_one_set=True).only_boxes()
    if isinstance(given, str | os.PathLike):
        is_table_file = table.name == table.origin.name and table.columns and os.path.isfile(table.origin)
        table = replace(table, name=table.origin.stem if is_table_file else name_of(os.fspath(given)) or letter)
    splits = sorted(set(table.columns["split"]) - {""}) if "split" in table.made_columns else []
    if len(splits) > 1:
        note = f"The splits of {table.name} ({', '.join(splits)}) count as one set. --where split=NAME chooses one."
        table = replace(table, notes=[*table.notes, note])
    return _checked(table)


def _checked(table: ImageTable) -> ImageTable:
    if not table.given:
        table.require_files()
        table.require_readable()
    return table


def _is_table(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return hasattr(given, "columns") or hasattr(given, "column_names")
    path = Path(os.path.expanduser(given))
    return (path.suffix.lower() in _TABLE_SUFFIXES and is_file(path)) or bool(shards(given, PARQUET_SUFFIXES))


def _split_by(table: ImageTable, column: str) -> list[ImageTable]:
    """Return each value's rows, named by its first spelling."""
    table = table.without(mapped(table.columns[column], is_missing).astype(bool), f"Rows with no {column}")
    forms = mapped(table.columns[column], canonical)
    _, numbers, counts = np.unique(forms, return_inverse=True, return_counts=True)
    has_many_values = len(counts) > MAX_SETS or 2 < len(counts) > len(table) / 2
    if has_many_values and (values_of_rows := numbers_in(table.columns[column])) is not None:
        return _low_and_high(table, column, values_of_rows)
    if has_many_values and (cause := _not_a_number(table, column)):
        raise DiscodError(f"{table.origin}: the column {column!r} has {len(counts)} values.{cause}")
    # A value that one row has is a typing mistake, if most values are not like that.
    if np.sum(counts > 1) >= max(2, np.sum(counts == 1)):
        is_alone = counts[numbers] == 1
        table, forms = table.without(is_alone, f"Rows whose {column} no other row has"), forms[~is_alone]

    values = list(dict.fromkeys(forms))
    if not 2 <= len(values) <= MAX_SETS:
        advice = f" Choose some with --where {column}=VALUE." if len(values) > MAX_SETS else ""
        raise DiscodError(
            f"{table.origin}: the column {column!r} must have 2 to {MAX_SETS} values, and has {len(values)}.{advice}"
        )
    first, *others = (table.select(forms == value) for value in values)
    others = [replace(part, left_out=[], notes=[]) for part in others]
    return [replace(part, name=part.columns[column][0]) for part in (first, *others)]


def _low_and_high(table: ImageTable, column: str, numbers: Array) -> list[ImageTable]:
    """Return the two halves that are nearest in size, with equal values kept together."""
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) < 2:
        raise DiscodError(f"{table.origin}: the column {column!r} spells one number in many ways.")
    is_low = numbers <= values[np.abs(np.cumsum(counts)[:-1] - len(numbers) / 2).argmin()]
    table = replace(table, numeric_column=column)
    high = replace(table.select(~is_low), name=f"high {column}", left_out=[], notes=[])
    highest_low = table.columns[column][is_low][numbers[is_low].argmax()]
    note = f"Low {column} is {highest_low} or less, and high {column} is the rest."
    return [replace(table.select(is_low), name=f"low {column}", notes=[*table.notes, note]), high]


def _not_a_number(table: ImageTable, column: str) -> str:
    """Return a sentence on the first cell that spoils a column of numbers, if it is nearly one."""
    values = table.columns[column][:_MAX_CHECKED]
    others = [row for row in range(len(values)) if numbers_in(values[row : row + 1]) is None]
    if not 0 < len(others) < len(values) / 2:
        return ""
    cell = f"{values[others[0]]!r} in row {table.lines[others[0]]}"
    return f" It would be compared low against high, but {cell} is no number."
