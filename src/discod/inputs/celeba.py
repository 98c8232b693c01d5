"""CelebA, as it is downloaded from its makers, from Kaggle, by torchvision, or as group_DRO lays it out."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from discod.errors import DiscodError
from discod.inputs.columns import dataset_from_tables
from discod.inputs.dataset import Columns, Dataset
from discod.inputs.packed import children, is_file, is_folder
from discod.inputs.table_files import SUFFIXES, read_table, read_text
from discod.inputs.tables import Table, plain

_CELEBA_CLASSES, _CELEBA_GROUPS = ("non-blond person", "blond person"), ("female", "male")
_ATTRIBUTES, _PARTITION, _IMAGES = "list_attr_celeba", "list_eval_partition", "img_align_celeba"
_ROOMS = ("anno", "eval", "img", "data", "celeba")


def celeba_attributes(given: Path) -> Path | None:
    """The file of attributes, if that or a folder of CelebA is given."""
    if is_folder(given):
        return _table_named(_ATTRIBUTES, given)
    return given if given.stem.lower() == _ATTRIBUTES else None


def _named(stem: str, root: Path) -> list[Path]:
    rooms = [root, *(child for child in children(root) if child.name.lower() in _ROOMS and is_folder(child))]
    return [child for room in rooms for child in children(room) if child.stem.lower() == stem]


def _table_named(stem: str, root: Path) -> Path | None:
    return next((file for file in _named(stem, root) if file.suffix.lower() in SUFFIXES and is_file(file)), None)


def _image_folder(root: Path) -> Path:
    """The folder, or else the zip as it was downloaded. Either may hold a second folder of the same name."""
    found = min(filter(is_folder, _named(_IMAGES, root)), key=is_file, default=root / _IMAGES)
    return found / _IMAGES if is_folder(found / _IMAGES) else found


def read_celeba(
    source: Path, classes: Sequence[str], group_names: Sequence[str], columns: Columns, image_folder: Path | None
) -> Dataset:
    attributes = _celeba_table(source, header=True)
    root = source.parent.parent if source.parent.name.lower() == "anno" else source.parent
    beside = source.with_name(f"{_PARTITION}{source.suffix}")
    partition = beside if is_file(beside) else _table_named(_PARTITION, root)
    table = _with_splits(attributes, _celeba_table(partition, header=False)) if partition else attributes

    columns = replace(columns, label=columns.label or "Blond_Hair", group=columns.group or "Male")
    is_blond, is_male = plain(str(columns.label)) == "blond hair", plain(str(columns.group)) == "male"
    if is_blond and len(classes) == 2 and plain(classes[1]).startswith(("non", "not")):
        classes = classes[::-1]
    dataset = dataset_from_tables(
        [table],
        classes or (_CELEBA_CLASSES if is_blond else ()),
        group_names or (_CELEBA_GROUPS if is_male else ()),
        columns,
        image_folder or _image_folder(root),
    )
    return replace(dataset, name=root.name, published="celeba" if is_blond else None)


def _with_splits(attributes: Table, partition: Table) -> Table:
    image, listed = (table.require(None, ["image_id"], "a header") for table in (attributes, partition))
    splits = dict(zip(partition.texts(listed), partition.cells.iloc[:, -1], strict=True))
    for position, name in enumerate(attributes.texts(image)):
        if name not in splits:
            raise DiscodError(f"{attributes.where(position)}: {partition.path.name} does not list {name}.")
    return Table(attributes.path, attributes.cells.assign(split=attributes.cells[image].map(splits)))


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
