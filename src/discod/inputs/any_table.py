"""Recognise whatever the user gave that has columns, and read it as a `Table`."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from discod.errors import DiscodError
from discod.inputs.archives import PARQUET_SUFFIXES
from discod.inputs.boxes import box_table
from discod.inputs.find import find_images, name_of, shards
from discod.inputs.frames import dataset_table, frame_table, parquet_table
from discod.inputs.packed import children, is_archive, is_file, is_folder
from discod.inputs.table_files import SUFFIXES, read_table, read_text
from discod.inputs.tables import Table


def open_table(given: Any, name: str, known_names: Sequence[str], image_folder: Path | None) -> Table | None:
    """None for images with no columns. `name` stands for a table in memory."""
    if isinstance(given, pd.DataFrame):
        return frame_table(given, Path(name))
    if (datasets := sys.modules.get("datasets")) and isinstance(given, getattr(datasets, "Dataset", ())):
        return dataset_table(given, Path(name))
    if not isinstance(given, str | os.PathLike):
        return None
    path = Path(os.path.expanduser(given))
    if files := shards(given, PARQUET_SUFFIXES):
        return parquet_table(path if path.exists() else path.with_name(name_of(os.fspath(given))), files)
    if is_folder(path):
        path = unwrapped(path)
        if file := table_in(path):
            return read_table(file, known_names)
    elif path.suffix.lower() in SUFFIXES:
        return read_table(path, known_names)
    return box_table(path, image_folder and image_folder.expanduser()) or _webdataset_table(given, path)


def unwrapped(folder: Path) -> Path:
    """An archive of one folder stands for that folder."""
    inside = [child for child in children(folder) if child.name != "__MACOSX"] if is_archive(folder) else []
    return inside[0] if len(inside) == 1 and is_folder(inside[0]) else folder


def table_in(folder: Path) -> Path | None:
    tables = [file for file in children(folder) if file.suffix.lower() in SUFFIXES]
    for stem in ("list_attr_celeba", "metadata"):
        found = [file for file in tables if file.stem.lower() == stem]
        if len(found) > 1 and stem == "metadata":
            raise DiscodError(f"{folder} holds {found[0].name} and {found[1].name}: give the one to read.")
        if found:
            return found[0]
    return None


def _webdataset_table(given: Any, origin: Path) -> Table | None:
    """A sample's KEY.cls gives its column `label`, and its KEY.json the other columns."""
    if not shards(given, (".tar", ".tar.gz", ".tgz")):
        return None
    rows = []
    for image in find_images(given, "").sources:
        key = Path(str(image)).with_name(Path(str(image)).name.partition(".")[0])
        row = {"label": read_text(file).strip()} if is_file(file := key.with_suffix(".cls")) else {}
        if is_file(file := key.with_suffix(".json")):
            try:
                fields = dict(json.loads(read_text(file)))
            except (ValueError, TypeError) as error:
                raise DiscodError(f"{file} is not a JSON object.") from error
            row |= {name: str(value) for name, value in fields.items() if isinstance(value, str | int | float)}
        rows.append(row | {"path": str(image)})
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=str).fillna("")
    return Table(origin, cells, ["path"]) if cells.shape[1] > 1 else None
