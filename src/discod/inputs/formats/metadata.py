"""A folder with a metadata table, or with one in each split's folder, as in Waterbirds and Hugging Face's layout."""

import os
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.dataset import split_of
from discod.inputs.formats import folders
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import SUFFIXES, read_table
from discod.inputs.labels import LABEL_NAMES
from discod.inputs.tables import PATH_NAMES, SPLIT_COLUMNS, Table, canonical, find_path_column, is_missing, plain


def recognises(source: DataSource) -> bool:
    return bool(_files(source))


def read(source: DataSource) -> Table:
    files = _files(source)
    for first, second in pairwise(files):
        if first.parent == second.parent:
            raise DiscodError(f"{first.parent} holds {first.name} and {second.name}: give the one to read.")
    tables = [read_table(file, source.known_names) for file in files]
    table = tables[0] if files[0].parent == source.path else _joined(tables, source.path)
    table = replace(table, name=source.path.name)
    has_paths = not set(map(plain, table.cells)).isdisjoint(map(plain, PATH_NAMES))
    is_plain = has_paths and not (source.image_folder or table.held or table.embeddings)
    return _with_folders(table, source) if is_plain and source.folders[1:] else table


def _files(source: DataSource) -> list[Path]:
    files = [file for file in source.files(*SUFFIXES) if file.stem.lower() == "metadata" and file.suffix != ".txt"]
    return [file for file in files if file.parent == source.path] or files


def _joined(tables: list[Table], root: Path) -> Table:
    import pandas as pd

    def from_root(table: Table) -> pd.DataFrame:
        column, home = find_path_column(table, None), table.path.parent.name
        cells = table.cells.assign(**{column: [os.path.join(home, name) for name in table.texts(column)]})
        return cells if table.find(None, SPLIT_COLUMNS) else cells.assign(split=split_of(home))

    cells = pd.concat(map(from_root, tables), ignore_index=True).fillna("")
    cells = cells.loc[:, (cells != "").any()].set_axis(cells.index + 1)
    return replace(tables[0], path=root / tables[0].path.name, cells=cells, makes_splits=True)


def _with_folders(table: Table, source: DataSource) -> Table:
    """Class folders give what the table lacks. Where it labels in other terms, they are only where the files lie."""
    import pandas as pd

    column, label = find_path_column(table, None), table.find(None, LABEL_NAMES, "--label-column")
    named = folders.read(replace(source, classes=()))
    if not (classes := set(map(canonical, named.class_names.get("label", [])))):
        return table
    if label and 2 * table.cells[label].map(canonical).isin(classes).sum() <= len(table.cells):
        return table
    by_path = named.cells.set_axis([os.path.relpath(path, source.path) for path in named.cells["path"]])
    listed = [os.path.relpath(source.path / name.replace("\\", "/"), source.path) for name in table.texts(column)]
    cells = table.cells.assign(**{column: listed})
    if label:  # it corrects some of the folders' labels, and the other files keep theirs
        others = pd.DataFrame({column: by_path.index.difference(listed)})
        cells = pd.concat([cells, others.set_axis(others.index + cells.index.max() + 1)]).fillna("")
    targets = {"label": label or "label", "split": table.find(None, SPLIT_COLUMNS) or "split"}
    for name in set(targets).intersection(by_path):
        of_folders = cells[column].map(by_path[name]).fillna("")
        own = cells.get(targets[name], of_folders)
        cells[targets[name]] = own.mask(own.map(is_missing), of_folders)
    return replace(table, cells=cells, class_names={}, makes_splits=table.makes_splits or "split" in by_path)
