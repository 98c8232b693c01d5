"""Read labelled images: a table, a folder for each class, or the layouts of Waterbirds and CelebA."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discod.errors import DiscodError
from discod.inputs.any_table import open_table, table_in, unwrapped
from discod.inputs.columns import dataset_from_table, header_names
from discod.inputs.dataset import SPLIT_NAMES, Columns, Dataset, Naming, check_classes
from discod.inputs.find import Source, find_images, is_companion, name_of
from discod.inputs.packed import children, is_file, is_folder
from discod.inputs.table_files import read_table, read_text
from discod.inputs.tables import Table, canonical, plain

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


def read_dataset(data: Any, options: LayoutOptions) -> Dataset:
    if isinstance(data, Mapping):
        return _read_mapping(data, options)
    if isinstance(data, str | os.PathLike) and os.fspath(data):
        data = Path(os.path.abspath(os.path.expanduser(data)))
        source = table_in(unwrapped(data)) if is_folder(data) else data
        if source and source.stem.lower() == "list_attr_celeba":
            return _read_celeba(source, options.classes, options.group_names, options.columns, options.image_folder)
    if table := _table(data, "The table", options):
        return _read_rows(table, options)
    if not isinstance(data, Path):
        raise DiscodError(f"The data is a table, a folder, or a dict of classes, not a {type(data).__name__}.")
    if not is_folder(data):
        raise DiscodError(f"{data} is not a table that can be read: save it as .csv, .tsv, .xlsx or .parquet.")
    _require_no_columns(options, f"{data} has no metadata.csv")
    return _read_class_folders(unwrapped(data), options.classes)


def _table(data: Any, name: str, options: LayoutOptions) -> Table | None:
    return open_table(data, name, [*header_names(options.columns), *options.where], options.image_folder)


def _require_no_columns(options: LayoutOptions, cause: str) -> None:
    if options.columns != Columns() or options.group_names or options.image_folder or options.where:
        raise DiscodError(f"Columns, groups and an image folder belong to a table, and {cause}.")


def _read_mapping(data: Mapping[Any, Any], options: LayoutOptions) -> Dataset:
    """Images by class, or tables by split, as in a Hugging Face `DatasetDict`."""
    if not data or not all(plain(str(key)) in SPLIT_NAMES for key in data):
        _require_no_columns(options, "this dict holds classes")
        return _from_classes("The images", [(str(name), "", images) for name, images in data.items()], options.classes)
    parts = []
    for split, given in data.items():
        if (table := _table(given, str(split), options)) is None:
            raise DiscodError(f"The split {split!r} is no table. A dict of splits holds a table for each.")
        parts.append(_read_rows(replace(table, cells=table.cells.assign(split=str(split))), options))
    return Dataset.joined(parts)


def _read_rows(table: Table, options: LayoutOptions) -> Dataset:
    classes, group_names, columns = options.classes, options.group_names, options.columns
    table, image_folder = table.matching(options.where), options.image_folder
    if _is_waterbirds(table, classes, columns):
        has_place = columns.group in (None, "place") and table.find(None, ["place"])
        classes = [f"{y}={name}" for y, name in enumerate(_WATERBIRDS_CLASSES)]
        group_names = group_names or (_WATERBIRDS_GROUPS if has_place else ())
        dataset = dataset_from_table(table, classes, group_names, columns, image_folder)
        return replace(dataset, published="waterbirds")
    return dataset_from_table(table, classes, group_names, columns, image_folder)


def _is_waterbirds(table: Table, classes: Sequence[str], columns: Columns) -> bool:
    """Waterbirds' classes are matched by name, so their order cannot swap them."""
    has_layout = {"img filename", "y"} <= set(map(plain, table.cells.columns)) and columns.label in (None, "y")
    named = {plain(name).replace(" ", "") for name in classes}
    return has_layout and named in (set(), set(_WATERBIRDS_CLASSES))


def _read_celeba(
    source: Path, classes: Sequence[str], group_names: Sequence[str], columns: Columns, image_folder: Path | None
) -> Dataset:
    attributes = _celeba_table(source, header=True)
    partition = _celeba_table(source.with_name(f"list_eval_partition{source.suffix}"), header=False)
    image, listed = (table.require(None, ["image_id"], "a header") for table in (attributes, partition))
    splits = dict(zip(partition.texts(listed), partition.cells.iloc[:, -1], strict=True))
    for position, name in enumerate(attributes.texts(image)):
        if name not in splits:
            raise DiscodError(f"{attributes.where(position)}: {partition.path.name} does not list {name}.")
    table = Table(source, attributes.cells.assign(split=attributes.cells[image].map(splits)))

    columns = replace(columns, label=columns.label or "Blond_Hair", group=columns.group or "Male")
    is_blond, is_male = plain(str(columns.label)) == "blond hair", plain(str(columns.group)) == "male"
    if is_blond and len(classes) == 2 and plain(classes[1]).startswith(("non", "not")):
        classes = classes[::-1]
    nested = source.parent / "img_align_celeba" / "img_align_celeba"  # as on Kaggle
    dataset = dataset_from_table(
        table,
        classes or (_CELEBA_CLASSES if is_blond else ()),
        group_names or (_CELEBA_GROUPS if is_male else ()),
        columns,
        image_folder or (nested if nested.is_dir() else nested.parent),
    )
    return replace(dataset, published="celeba" if is_blond else None)


def _celeba_table(path: Path, header: bool) -> Table:
    if path.suffix.lower() != ".txt":
        return read_table(path, ["image_id"])
    rows = {number: line.split() for number, line in enumerate(read_text(path).splitlines(), 1) if line.strip()}
    if header and len(rows) > 2:  # a count, then the attributes' names
        _, names = (rows.pop(number) for number in list(rows)[:2])
    else:
        names = ["partition"]
    for number, row in rows.items():
        if len(row) != 1 + len(names):
            raise DiscodError(f"{path}, row {number} has {len(row)} values, not {1 + len(names)}.")
    if not rows:
        raise DiscodError(f"{path} has no rows.")
    return Table(path, pd.DataFrame(list(rows.values()), list(rows), ["image_id", *names], dtype=str))


def _read_class_folders(root: Path, classes: Sequence[str]) -> Dataset:
    """ROOT/CLASS/..., or ROOT/SPLIT/CLASS/... The folders' names are the user's labels."""
    tops = _subfolders(root)
    has_splits = bool(tops) and all(plain(top.name) in SPLIT_NAMES for top in tops)
    folders = [folder for top in tops for folder in _subfolders(top)] if has_splits else tops
    if not folders:
        raise DiscodError(f"{root} holds neither a metadata.csv nor a folder for each class.")
    parts = [
        (name_of(str(folder)), SPLIT_NAMES[plain(folder.parent.name)] if has_splits else "", folder)
        for folder in folders
    ]
    dataset = _from_classes(root, parts, classes)
    if loose := [file for file in children(root) if is_file(file) and file not in tops and not is_companion(file)]:
        dataset.notes.append(
            f"Files in no class's folder were left out ({len(loose)} in all, such as {loose[0].name})."
        )
    return dataset


def _from_classes(origin: Path | str, parts: Sequence[tuple[str, str, Any]], classes: Sequence[str]) -> Dataset:
    """Each part is a class's name, a split or nothing, and images."""
    found = sorted({canonical(name): name for name, _, _ in parts}.values(), key=canonical)
    naming = Naming.parse(classes, "class") if classes else Naming.of([(name, name) for name in found], "class")
    check_classes(naming.names, "--class" if classes else origin)
    for position, name in enumerate(naming.names):
        if position not in map(naming.position, found):
            raise DiscodError(f"{origin} has no folder for the class {name!r}; it has {', '.join(found[:20])}.")
    sources: list[Source] = []
    labels, splits = [], []
    for name, split, given in parts:
        if (label := naming.position(name)) is not None:
            images = find_images(given, name).sources
            sources += images
            labels += [label] * len(images)
            splits += [split] * len(images)
    others = [name for name in found if naming.position(name) is None]
    notes = [f"Folders of other classes were left out: {', '.join(others[:20])}."] if others else []
    dataset = Dataset(Path(origin).name, naming.names, sources, np.array(labels), splits if any(splits) else None)
    return replace(dataset, notes=notes, rows=np.arange(len(sources)))


def _subfolders(folder: Path) -> list[Path]:
    """An archive is a class only among other archives."""
    inside = [child for child in children(folder) if is_folder(child) and not is_companion(child)]
    return [child for child in inside if not is_file(child)] or inside
