"""Read labelled images: a table, a folder for each class, or the layouts of Waterbirds and CelebA."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.inputs.any_table import open_table, unwrapped
from discod.inputs.celeba import celeba_attributes, read_celeba
from discod.inputs.class_folders import from_classes, read_class_folders
from discod.inputs.columns import dataset_from_tables, header_names
from discod.inputs.dataset import SPLIT_NAMES, Columns, Dataset
from discod.inputs.packed import is_folder
from discod.inputs.tables import Table, plain

_WATERBIRDS_CLASSES, _WATERBIRDS_GROUPS = ("landbird", "waterbird"), ("land", "water")


@dataclass(frozen=True)
class LayoutOptions:
    """What the user said about how to read the data."""

    classes: Sequence[str] = ()
    group_names: Sequence[str] = ()
    columns: Columns = field(default_factory=Columns)
    image_folder: Path | None = None
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)


def read_dataset(data: Any, options: LayoutOptions) -> Dataset:
    if isinstance(data, Mapping):
        return _read_mapping(data, options)
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        data = Path(os.path.abspath(os.path.expanduser(data)))
        if source := celeba_attributes(unwrapped(data)):
            return read_celeba(source, options.classes, options.group_names, options.columns, options.image_folder)
    if table := _table(data, "The table", options):
        return _read_rows([table], options)
    if not isinstance(data, Path):
        raise DiscodError(f"The data is a table, a folder, or a dict of classes, not a {type(data).__name__}.")
    if not is_folder(data):
        raise DiscodError(f"{data} is not a table that can be read: save it as .csv, .tsv, .xlsx or .parquet.")
    _require_no_columns(options, f"{data} has no metadata.csv")
    return read_class_folders(unwrapped(data), options.classes)


def _table(data: Any, name: str, options: LayoutOptions) -> Table | None:
    return open_table(data, name, [*header_names(options.columns), *options.where], options.image_folder)


def _require_no_columns(options: LayoutOptions, cause: str) -> None:
    if options.columns != Columns() or options.group_names or options.image_folder or options.where:
        raise DiscodError(f"Columns, groups and an image folder belong to a table, and {cause}.")


def _read_mapping(data: Mapping[Any, Any], options: LayoutOptions) -> Dataset:
    """Images by class, or tables by split, as in a Hugging Face `DatasetDict`."""
    if not data or not all(plain(str(key)) in SPLIT_NAMES for key in data):
        _require_no_columns(options, "this dict holds classes")
        return from_classes("The images", [(str(name), "", images) for name, images in data.items()], options.classes)
    tables = []
    for split, given in data.items():
        if (table := _table(given, str(split), options)) is None:
            raise DiscodError(f"The split {split!r} is no table. A dict of splits holds a table for each.")
        tables.append(replace(table, cells=table.cells.assign(split=str(split))))
    return _read_rows(tables, options)


def _read_rows(tables: Sequence[Table], options: LayoutOptions) -> Dataset:
    classes, group_names, columns = options.classes, options.group_names, options.columns
    tables, image_folder = [table.matching(options.where) for table in tables], options.image_folder
    if _is_waterbirds(tables[0], classes, columns):
        has_place = columns.group in (None, "place") and tables[0].find(None, ["place"])
        classes = [f"{y}={name}" for y, name in enumerate(_WATERBIRDS_CLASSES)]
        group_names = group_names or (_WATERBIRDS_GROUPS if has_place else ())
        dataset = dataset_from_tables(tables, classes, group_names, columns, image_folder)
        return replace(dataset, published="waterbirds")
    return dataset_from_tables(tables, classes, group_names, columns, image_folder)


def _is_waterbirds(table: Table, classes: Sequence[str], columns: Columns) -> bool:
    """Waterbirds' classes are matched by name, so their order cannot swap them."""
    has_layout = {"img filename", "y"} <= set(map(plain, table.cells.columns)) and columns.label in (None, "y")
    named = {plain(name).replace(" ", "") for name in classes}
    return has_layout and named in (set(), set(_WATERBIRDS_CLASSES))
