"""CelebA, as it is downloaded from its makers, from Kaggle, by torchvision, or as group_DRO lays it out."""

from dataclasses import replace
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import SUFFIXES, read_table, read_text
from discod.inputs.images.packed import children, is_file, is_folder
from discod.inputs.table import ImageTable

_ATTRIBUTES, _PARTITION, _IMAGES = "list_attr_celeba", "list_eval_partition", "img_align_celeba"
_SUBFOLDERS = ("anno", "eval", "img", "data", "celeba")


def recognises(source: DataSource) -> bool:
    return _attributes_file(source) is not None


def read(source: DataSource) -> ImageTable:
    file = _attributes_file(source) or source.path
    table = _table(file, header=True)
    root = file.parent.parent if file.parent.name.lower() == "anno" else file.parent
    beside = file.with_name(f"{_PARTITION}{file.suffix}")
    if partition := beside if is_file(beside) else _table_named(_PARTITION, root):
        table = _with_splits(table, _table(partition, header=False))
    return replace(table, name=root.name, image_root=_image_folder(root), published="celeba")


def _attributes_file(source: DataSource) -> Path | None:
    if source.suffix:
        return source.path if source.path.stem.lower() == _ATTRIBUTES else None
    return next((file for file in source.files(*SUFFIXES) if file.stem.lower() == _ATTRIBUTES), None)


def _named(stem: str, root: Path) -> list[Path]:
    folders = [root, *(child for child in children(root) if child.name.lower() in _SUBFOLDERS and is_folder(child))]
    return [child for folder in folders for child in children(folder) if child.stem.lower() == stem]


def _table_named(stem: str, root: Path) -> Path | None:
    return next((file for file in _named(stem, root) if file.suffix.lower() in SUFFIXES and is_file(file)), None)


def _image_folder(root: Path) -> Path:
    """The folder, or else the zip as it was downloaded. Either may hold a second folder of the same name."""
    found = min(filter(is_folder, _named(_IMAGES, root)), key=is_file, default=root / _IMAGES)
    return found / _IMAGES if is_folder(found / _IMAGES) else found


def _with_splits(attributes: ImageTable, partition: ImageTable) -> ImageTable:
    image, listed = (table.require(None, ["image_id"], "a header") for table in (attributes, partition))
    splits = dict(zip(partition.columns[listed], list(partition.columns.values())[-1], strict=True))
    for position, name in enumerate(attributes.columns[image]):
        if name not in splits:
            raise DiscodError(f"{attributes.place(position)}: {partition.origin.name} does not list {name}.")
    return attributes.with_column("split", (splits[name] for name in attributes.columns[image]))


def _table(path: Path, header: bool) -> ImageTable:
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
    columns = dict(zip(["image_id", *names], zip(*rows.values(), strict=True), strict=False))
    return ImageTable.of_columns(path, columns, list(rows))
