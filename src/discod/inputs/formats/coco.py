"""COCO's JSON file, or a folder with one for each split. LVIS has the same form."""

import json
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.inputs.annotations import Annotated
from discod.inputs.formats.boxes import box_table, reading
from discod.inputs.formats.locating import locate, not_found
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.packed import open_file
from discod.inputs.splits import split_of
from discod.inputs.table import ImageTable, LeftOut

_MAX_FILES = 20  # in one folder; more are notes beside each photo

Entry = dict[str, Any]


@dataclass(frozen=True)
class CocoFile:
    path: Path
    categories: dict[Any, str]  # these three by id
    file_names: dict[Any, str]
    sizes: dict[Any, tuple[float, float]]
    annotations: list[Entry]  # each with a `bbox`

    @classmethod
    def read(cls, path: Path) -> "CocoFile":
        with reading(path, "COCO"):
            content = json.loads(read_text(path))
            if isinstance(content, list) and content and "score" in content[0]:
                raise DiscodError(f"{path} holds a detector's results: give the true boxes, and it with --detections.")
            if not isinstance(content, dict):
                raise ValueError("it is no object with images, annotations and categories")
            images = {image["id"]: image for image in content["images"]}
            categories = {category["id"]: str(category["name"]) for category in content["categories"]}
            boxed = (entry | {"bbox": cls.box_of(entry)} for entry in content["annotations"])
            return cls(
                path,
                categories,
                {key: str(i.get("file_name") or i.get("coco_url") or i["file_name"]) for key, i in images.items()},
                {key: (float(i.get("width") or 0), float(i.get("height") or 0)) for key, i in images.items()},
                [e for e in boxed if e["bbox"] and e["image_id"] in images and e["category_id"] in categories],
            )

    @staticmethod
    def box_of(entry: Entry) -> list[float]:
        return entry.get("bbox") or _bounds(entry)

    @property
    def split(self) -> str:
        return split_of(self.path.stem) or split_of(self.path.parent.name)

    def photos(self, keys: list[Any], image_folder: Path | None) -> tuple[dict[Any, Annotated], list[LeftOut]]:
        """Those that are found, with no boxes yet. The official tree has annotations/*_val2017.json and val2017/."""
        home, part = self.path.absolute().parent, self.path.stem.rpartition("_")[2]
        root = image_folder or (home.parent if "annotation" in home.name.lower() else home)
        roots = [root] if image_folder else [home, home.parent]
        folders = [start / name for start in roots for name in (part, f"images/{part}", "", "images", "data")]
        names = [self.file_names[key] for key in keys]
        found = locate(names, folders, root, self.path, self.split)
        photos = {
            key: Annotated(Path(os.path.abspath(found[name])), self.split, self.sizes[key], self.path, key)
            for key, name in zip(keys, names, strict=True)
            if name in found
        }
        return photos, not_found(names, found, self.path, self.split)


def recognises(source: DataSource) -> bool:
    return source.suffix == ".json" or bool(_files(source))


def read(source: DataSource) -> ImageTable:
    photos, lost, categories = list[Annotated](), list[LeftOut](), dict[Any, str]()
    files = _files(source) if source.is_folder else [source.path]
    splits = Counter(split_of(file.stem) or split_of(file.parent.name) for file in files)
    if max(splits.values()) > 1:
        raise DiscodError(f"{source.path} holds {', '.join(file.name for file in files)}: give the one to read.")
    for file in map(CocoFile.read, files):
        entries = [entry for entry in file.annotations if not entry.get("iscrowd")]
        boxed = (entry["image_id"] for entry in entries)
        found, of_file = file.photos(list(dict.fromkeys([*boxed, *file.file_names])), source.options.root)
        with reading(file.path, "COCO"):
            for entry in (entry for entry in entries if entry["image_id"] in found):
                left, top, width, height = map(float, entry["bbox"])
                found[entry["image_id"]].add(
                    file.categories[entry["category_id"]], left, top, left + width, top + height
                )
        for entry in (entry for entry in file.annotations if entry.get("iscrowd") and entry["image_id"] in found):
            found[entry["image_id"]].crowds.add(file.categories[entry["category_id"]])
        photos, lost, categories = photos + list(found.values()), lost + of_file, file.categories | categories
    return box_table(source.path, photos, lost, categories)


def _files(source: DataSource) -> list[Path]:
    """The official download also has captions and keypoints, beside its instances."""
    files = source.files(".json")
    counts = Counter(file.parent for file in files)
    files = [file for file in files if counts[file.parent] <= _MAX_FILES]
    return list(filter(_has_boxes, [file for file in files if file.name.lower().startswith("instances")] or files))


def _has_boxes(file: Path) -> bool:
    with open_file(file) as opened:
        content = opened.read()
    return all(key in content for key in (b'"categories"', b'"images"', b'"annotations"', b'"category_id"'))


def _bounds(entry: Entry) -> list[float]:
    """Of an outline or a run-length mask; none if there is neither."""
    shape = entry.get("segmentation")
    if isinstance(shape, dict):
        from pycocotools import mask

        return mask.toBbox(
            mask.frPyObjects(shape, *shape["size"]) if isinstance(shape["counts"], list) else shape
        ).tolist()
    if not len(points := np.hstack(shape or [[]]).astype(float).reshape(-1, 2)):
        return []
    return [*points.min(0).tolist(), *np.ptp(points, axis=0).tolist()]
