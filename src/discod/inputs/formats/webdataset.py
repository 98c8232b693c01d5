"""WebDataset's shards, in which the files of a sample share a key: KEY.jpg, KEY.seg.png, KEY.cls and KEY.json."""

import json
from collections import Counter
from pathlib import Path

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.find import find_images, is_mask_name, name_of, shards
from discod.inputs.images.packed import is_file
from discod.inputs.tables import Table

_TARS = (".tar", ".tar.gz", ".tgz")
_PHOTO_SUFFIXES = ("jpg", "jpeg", "webp")

Samples = dict[Path, dict[str, Path]]  # the pictures of each key, by what follows it


def recognises(source: DataSource) -> bool:
    """A plain tar of cat.1.jpg and dog.1.jpg is none."""
    if not source.text or not shards(source.text, _TARS):
        return False
    samples = _samples(source)
    if any(is_file(Path(f"{key}.{suffix}")) for key in samples for suffix in ("cls", "json")):
        return True
    fields, count = Counter(tuple(pictures) for pictures in samples.values()).most_common(1)[0]
    return len(fields) > 1 and count > max(len(samples) / 2, 1) and not any(name[0].isdigit() for name in fields)


def read(source: DataSource) -> Table:
    """KEY.cls gives the column `label`, KEY.json more, and each picture other than the photo a column of its own."""
    import pandas as pd

    samples, rows = _samples(source), []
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
    if not rows:
        raise DiscodError(f"{source.path} holds masks and no photos.")
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=str).fillna("")
    others = sorted({name for pictures in samples.values() for name in pictures}.intersection(cells))
    notes = [f"The samples' other pictures were left out: {', '.join(others)}. --path-column chooses one."]
    return Table(source.path, cells, ["path"], notes=notes * bool(others), name=name_of(source.text))


def _samples(source: DataSource) -> Samples:
    samples: Samples = {}
    for image in map(Path, map(str, find_images(source.text, "").sources)):
        key, _, field = image.name.partition(".")
        samples.setdefault(image.with_name(key), {})[field.lower()] = image
    return samples


def _unlikeness(field: str) -> tuple[bool, int, bool]:
    """To a sample's photo, which has the plainest name and is seldom a PNG."""
    return is_mask_name(field), field.count("."), not field.endswith(_PHOTO_SUFFIXES)
