"""The sets of a comparison, from the rows of a table."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from discod.arrays import Indices
from discod.errors import DiscodError
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.embedding_files import split_column
from discod.inputs.formats import metadata
from discod.inputs.formats.choose import open_table
from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import FoundSet, name_of, with_frames
from discod.inputs.tables import PATH_NAMES, Table, canonical, find_path_column, image_sources, is_missing, units_in
from discod.settings import MAX_SETS, TableOptions


def table_sets(given: Any, letter: str, options: TableOptions, notes: list[str]) -> list[FoundSet | EmbeddedSet]:
    """Empty if `given` has no columns. What is left out is added to `notes`."""
    named = filter(None, [options.by, options.unit, options.path_column, *options.where, *PATH_NAMES])
    source = DataSource(
        given, letter, list(named), options.image_folder and options.image_folder.expanduser().absolute()
    )
    has_options = options != TableOptions()
    try:
        table = open_table(source, by_folders=has_options)
        return _table_sets(table, source, options, notes) if table else []
    except DiscodError as error:
        if has_options or not metadata.recognises(source):
            raise
        notes.append(f"The table in {name_of(source.text)} was not used, and all its images were. {error}")
        return []


def _table_sets(
    table: Table, source: DataSource, options: TableOptions, notes: list[str]
) -> list[FoundSet | EmbeddedSet]:
    table = table.matching(options.where)
    notes += table.notes
    name = name_of(source.text) if source.is_folder or table.name else table.path.stem
    members = {name: np.arange(len(table.cells))}
    splits = sorted(set(table.cells["split"]) - {""}) if table.makes_splits and "split" in table.cells else []
    if splits[1:] and options.by is None:
        notes.append(f"The splits of {name} ({', '.join(splits)}) count as one set. --where split=NAME chooses one.")
    if options.by is not None:
        members = _split(table, table.require(options.by, (), "--by"), notes)
    units = units_in(table, options.unit, notes)
    set_units = [None if units is None else np.array(units, object)[rows] for rows in members.values()]
    return list(_sets(table, members, set_units, options))


def _sets(
    table: Table, members: dict[str, Indices], units: list[Any], options: TableOptions
) -> Iterator[FoundSet | EmbeddedSet]:
    positions = [table.cells.index.to_numpy()[rows] - table.first_row for rows in members.values()]
    if table.embeddings and not options.path_column:
        embeddings = split_column(table.embeddings(), positions, table.path)
        for name, vectors, set_units, rows in zip(members, embeddings, units, positions, strict=True):
            yield EmbeddedSet(name, [], vectors, [], set_units, rows)
        return
    column = find_path_column(table, options.path_column)
    for (name, rows), set_units, in_table in zip(members.items(), units, positions, strict=True):
        sources = image_sources(table.where_true(np.isin(range(len(table.cells)), rows)), column, options.image_folder)
        yield with_frames(
            FoundSet(name, f"{name!r} of {table.path}", sources, set_units, None if table.first_row else in_table)
        )


def _split(table: Table, column: str, notes: list[str]) -> dict[str, Indices]:
    """Each value's rows, under its first spelling."""
    texts = table.cells[column].tolist()
    forms = {text: canonical(text) for text in dict.fromkeys(texts) if not is_missing(text)}
    names = {form: text for text, form in reversed(forms.items())}
    rows: dict[str | None, list[int]] = {}
    for position, text in enumerate(texts):
        rows.setdefault(names[forms[text]] if text in forms else None, []).append(position)
    if missing := rows.pop(None, []):
        notes.append(f"Rows with no {column} were left out ({len(missing)} in all, first {table.where(missing[0])}).")
    alone = [name for name, positions in rows.items() if len(positions) == 1]
    if len(rows) - len(alone) >= max(2, len(alone)):
        for name in alone:
            notes.append(f"{table.where(rows.pop(name)[0])} was left out: no other row has the {column} {name!r}.")
    if not 2 <= len(rows) <= MAX_SETS:
        advice = f" Choose some with --where {column}=VALUE." if len(rows) > MAX_SETS else ""
        raise DiscodError(
            f"{table.path}: the column {column!r} must have 2 to {MAX_SETS} values, and has {len(rows)}.{advice}"
        )
    return {str(name): np.array(positions) for name, positions in rows.items()}
