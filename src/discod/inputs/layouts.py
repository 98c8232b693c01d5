"""Read labelled images: a table, a folder for each class, or the layouts of Waterbirds and CelebA."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from discod.errors import DiscodError
from discod.inputs.columns import dataset_from_table, header_names
from discod.inputs.dataset import SPLIT_NAMES, Columns, Dataset, Naming, canonical, check_classes
from discod.inputs.find import find_images, is_companion
from discod.inputs.tables import SUFFIXES, Table, plain, read_table, read_text

_WATERBIRDS_CLASSES, _WATERBIRDS_GROUPS = ("landbird", "waterbird"), ("land", "water")
_CELEBA_CLASSES, _CELEBA_GROUPS = ("non-blond person", "blond person"), ("female", "male")


@dataclass(frozen=True)
class LayoutOptions:
    """What the user said about how to read the data."""

    classes: Sequence[str] = ()
    group_names: Sequence[str] = ()
    columns: Columns = field(default_factory=Columns)
    image_folder: Path | None = None


def read_dataset(data: str | os.PathLike[str], options: LayoutOptions) -> Dataset:
    classes, group_names, columns = options.classes, options.group_names, options.columns
    image_folder = options.image_folder
    if not isinstance(data, str | os.PathLike):
        raise DiscodError(f"The data is the path of a table or folder, not a {type(data).__name__}.")
    path = Path(os.path.abspath(os.path.expanduser(data)))
    if not os.fspath(data) or not path.exists():
        raise DiscodError(f"No such file or folder: {os.fspath(data)}")
    source = _table_in(path) if path.is_dir() else path
    if source is None:
        if columns != Columns() or group_names or image_folder:
            raise DiscodError(f"Columns, groups and an image folder belong to a table, and {path} has no metadata.csv.")
        return _read_class_folders(path, classes)
    if source.stem.lower() == "list_attr_celeba":
        return _read_celeba(source, classes, group_names, columns, image_folder)
    table = read_table(source, header_names(columns))
    if _is_waterbirds(table, classes, columns):
        has_place = columns.group in (None, "place") and table.find(None, ["place"])
        classes = [f"{y}={name}" for y, name in enumerate(_WATERBIRDS_CLASSES)]
        group_names = group_names or (_WATERBIRDS_GROUPS if has_place else ())
        dataset = dataset_from_table(table, classes, group_names, columns, image_folder)
        return replace(dataset, published="waterbirds")
    return dataset_from_table(table, classes, group_names, columns, image_folder)


def _table_in(folder: Path) -> Path | None:
    tables = [file for file in _children(folder) if file.suffix.lower() in SUFFIXES]
    for stem in ("list_attr_celeba", "metadata"):
        found = [file for file in tables if file.stem.lower() == stem]
        if len(found) > 1 and stem == "metadata":
            raise DiscodError(f"{folder} holds {found[0].name} and {found[1].name}: give the one to read.")
        if found:
            return found[0]
    return None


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
    children = _subfolders(root)
    has_splits = bool(children) and all(plain(child.name) in SPLIT_NAMES for child in children)
    folders = [folder for child in children for folder in _subfolders(child)] if has_splits else children
    if not folders:
        raise DiscodError(f"{root} holds neither a metadata.csv nor a folder for each class.")
    found = sorted({canonical(folder.name): folder.name for folder in folders}.values(), key=canonical)
    naming = Naming.parse(classes, "class") if classes else Naming.of([(name, name) for name in found], "class")
    check_classes(naming.names, "--class" if classes else root)
    for position, name in enumerate(naming.names):
        if position not in map(naming.position, found):
            raise DiscodError(f"{root} has no folder for the class {name!r}; it has {', '.join(found[:20])}.")

    paths: list[Path] = []
    labels, splits = [], []
    for folder in folders:
        if (label := naming.position(folder.name)) is not None:
            files = [source for source in find_images(folder, folder.name).sources if isinstance(source, Path)]
            paths += files
            labels += [label] * len(files)
            splits += [SPLIT_NAMES.get(plain(folder.parent.name), "")] * len(files)
    notes = []
    if others := [name for name in found if naming.position(name) is None]:
        notes.append(f"Folders of other classes were left out: {', '.join(others[:20])}.")
    if loose := [file for file in _children(root) if file.is_file() and not is_companion(file)]:
        notes.append(f"Files in no class's folder were left out ({len(loose)} in all, such as {loose[0].name}).")
    return Dataset(root.name, naming.names, paths, np.array(labels), splits if has_splits else None, notes=notes)


def _subfolders(folder: Path) -> list[Path]:
    return [child for child in _children(folder) if child.is_dir() and not is_companion(child)]


def _children(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise DiscodError(f"Cannot list {folder}: {error.strerror}") from error
