"""Read labelled images, with the classes and groups that Waterbirds and CelebA were published with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from discod.errors import DiscodError
from discod.inputs.columns import dataset_from_tables, header_names
from discod.inputs.dataset import SPLIT_NAMES, Columns, Dataset, split_of
from discod.inputs.formats.choose import open_table
from discod.inputs.formats.in_memory import is_table
from discod.inputs.formats.source import DataSource
from discod.inputs.tables import Table, plain

_WATERBIRDS_CLASSES, _WATERBIRDS_GROUPS = ("landbird", "waterbird"), ("land", "water")
_CELEBA_CLASSES, _CELEBA_GROUPS = ("non-blond person", "blond person"), ("female", "male")


@dataclass(frozen=True)
class LayoutOptions:
    """What the user said about how to read the data."""

    classes: Sequence[str] = ()
    group_names: Sequence[str] = ()
    columns: Columns = field(default_factory=Columns)
    image_folder: Path | None = None
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    more_columns: tuple[str, ...] = ()  # that the caller reads


def read_dataset(data: Any, options: LayoutOptions) -> Dataset:
    if not (tables := read_tables(data, options)):
        if not DataSource(data, "").text:
            raise DiscodError(f"The data is a table, a folder, or a dict of classes, not a {type(data).__name__}.")
        raise DiscodError(f"{data} is not a table that can be read: save it as .csv, .tsv, .xlsx or .parquet.")
    options, published = as_published(tables[0], options)
    dataset = dataset_from_tables(tables, options.classes, options.group_names, options.columns, options.image_folder)
    return replace(dataset, published=published)


def read_tables(data: Any, options: LayoutOptions) -> list[Table]:
    """One, or one for each entry of a dict of splits such as a `DatasetDict`. None for images with no columns."""

    def table_of(given: Any, name: str) -> Table | None:
        known = [*header_names(options.columns), *options.where, *options.more_columns]
        folder = options.image_folder and options.image_folder.expanduser().absolute()
        return open_table(DataSource(given, name, known, folder, options.classes))

    is_dict = isinstance(data, Mapping) and bool(data)
    if not (is_dict and (all(plain(str(key)) in SPLIT_NAMES for key in data) or all(map(is_table, data.values())))):
        table = table_of(data, "The images" if is_dict else "The table")
        return [table.matching(options.where)] if table else []
    tables = []
    for name, given in data.items():
        table = table_of(given, str(name))
        if table is None:
            raise DiscodError(f"The split {name!r} is no table. A dict of splits holds a table for each.")
        cells = table.cells.assign(split=split_of(str(name)) or str(name))
        tables.append(replace(table, cells=cells, makes_splits=True).matching(options.where))
    return tables


def as_published(table: Table, options: LayoutOptions) -> tuple[LayoutOptions, str | None]:
    """The options with a known data set's defaults, and its name if the published experiment is what they ask for."""
    classes, columns = options.classes, options.columns
    if table.published == "celeba":
        columns = replace(columns, label=columns.label or "Blond_Hair", group=columns.group or "Male")
        is_blond, is_male = plain(str(columns.label)) == "blond hair", plain(str(columns.group)) == "male"
        if is_blond and len(classes) == 2 and plain(classes[1]).startswith(("non", "not")):
            classes = classes[::-1]
        classes, groups = classes or _CELEBA_CLASSES * is_blond, options.group_names or _CELEBA_GROUPS * is_male
        return replace(options, classes=classes, group_names=groups, columns=columns), "celeba" if is_blond else None
    if _is_waterbirds(table, classes, columns):
        has_place = bool(columns.group in (None, "place") and table.find(None, ["place"]))
        classes = [f"{y}={name}" for y, name in enumerate(_WATERBIRDS_CLASSES)]
        groups = options.group_names or _WATERBIRDS_GROUPS * has_place
        return replace(options, classes=classes, group_names=groups), "waterbirds"
    return options, None


def _is_waterbirds(table: Table, classes: Sequence[str], columns: Columns) -> bool:
    """Waterbirds' classes are matched by name, so their order cannot swap them."""
    has_layout = {"img filename", "y"} <= set(map(plain, table.cells.columns)) and columns.label in (None, "y")
    named = {plain(name).replace(" ", "") for name in classes}
    return has_layout and named in (set(), set(_WATERBIRDS_CLASSES))
