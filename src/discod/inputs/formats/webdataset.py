"""WebDataset's shards, in which the files of a sample share a key: KEY.jpg, KEY.seg.png, KEY.cls and KEY.json."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.find import find_images, folders_in, is_mask_name, name_of, shards
from discod.inputs.images.packed import is_file
from discod.inputs.splits import split_in, split_of
from discod.inputs.table import SPLIT_COLUMNS, ImageTable, LeftOut

_TARS = (".tar", ".tar.gz", ".tgz")
_PHOTO_SUFFIXES = ("jpg", "jpeg", "webp")

Samples = dict[Path, dict[str, Path]]  # the pictures of each key, by what follows it


def recognises(source: DataSource) -> bool:
    """A plain tar of cat.1.jpg and dog.1.jpg is none."""
    if not source.text or not _shards(source):
        return False
    samples = _samples(source)
    if any(is_file(Path(f"{key}.{suffix}")) for key in samples for suffix in ("cls", "json")):
        return True
    fields, count = Counter(tuple(pictures) for pictures in samples.values()).most_common(1)[0]
    return len(fields) > 1 and count > max(len(samples) / 2, 1) and not any(name[0].isdigit() for name in fields)


def read(source: DataSource) -> ImageTable:
    """KEY.cls gives the column `label`, KEY.json more, and each picture other than the photo a column of its own."""
    samples, rows, splits = _samples(source), [], []
    split_of_shard = {shard: split_of(shard.name) or split_in(shard, source.path) for shard in _shards(source)}
    for key, pictures in samples.items():
        row = {"label": read_text(file).strip()} if is_file(file := Path(f"{key}.cls")) else {}
        if is_file(file := Path(f"{key}.json")):
            try:
                fields = dict(json.loads(read_text(file)))
            except (ValueError, TypeError) as error:
                raise DiscodError(f"{file} is not a JSON object.") from error
            row |= {name: str(value) for name, value in fields.items() if isinstance(value, str | int | float)}
        photo, *others = sorted(pictures, key=_unlikeness)
        if not is_mask_name(photo):
            rows.append(row | {name: str(pictures[name]) for name in others} | {"path": str(pictures[photo])})
            splits.append(next(split_of_shard[parent] for parent in key.parents if parent in split_of_shard))
    if not rows:
        raise DiscodError(f"{source.path} holds masks and no photos.")
    table = ImageTable.of_rows(source.path, dict(enumerate(rows, 1)), name=name_of(source.text), image_columns=["path"])
    if any(splits) and not table.has_column(SPLIT_COLUMNS):
        table = table.with_column("split", splits, is_made=True)
    photos = {row["path"] for row in rows}
    unused = {
        str(file): name for pictures in samples.values() for name, file in pictures.items() if str(file) not in photos
    }
    if not unused or source.options.path_column:
        return table
    what = "The samples' other pictures"
    note = f"{what} were left out: {', '.join(sorted(set(unused.values()))[:20])}. --path-column chooses one."
    return replace(table, notes=[note], left_out=[LeftOut(what, len(unused), list(unused))])


def _shards(source: DataSource) -> list[Path]:
    """Return the shards that the source names, or those in its split folders."""
    folders = folders_in(source.path) if source.is_folder else []
    if found := shards(source.text, _TARS):
        return found
    in_folders = [shards(folder, _TARS) for folder in folders] if any(split_of(f.name) for f in folders) else []
    return [shard for found in in_folders for shard in found] if all(in_folders) else []


def _samples(source: DataSource) -> Samples:
    samples: Samples = {}
    for image in map(Path, map(str, find_images(_shards(source), ""))):
        key, _, field = image.name.partition(".")
        samples.setdefault(image.with_name(key), {})[field.lower()] = image
    return samples


def _unlikeness(field: str) -> tuple[bool, int, bool]:
    """To a sample's photo, which has the plainest name and is seldom a PNG."""
    return is_mask_name(field), field.count("."), not field.endswith(_PHOTO_SUFFIXES)
