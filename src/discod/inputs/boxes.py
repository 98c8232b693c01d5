"""Object boxes in the formats of COCO, YOLO and Pascal VOC, as a table with a row for each crop."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import pandas as pd
import yaml

from discod.errors import DiscodError
from discod.inputs.dataset import SPLIT_NAMES
from discod.inputs.decode import UnreadableImage, read_header
from discod.inputs.find import find_images
from discod.inputs.packed import children, crop_path, is_file, is_folder
from discod.inputs.table_files import read_text
from discod.inputs.tables import Table, require_few_rows

_LEAST_SIDE = 4  # pixels
_VOC_EDGES = ("xmin", "ymin", "xmax", "ymax")


class _Box(NamedTuple):
    image: Path
    label: str
    split: str
    edges: tuple[float, float, float, float]  # left, top, right, bottom


def box_table(path: Path, image_folder: Path | None) -> Table | None:
    """From COCO's JSON file, YOLO's YAML file or its folder, or a VOC folder. None if `path` is none of these."""
    if not is_folder(path):
        reader = {".json": _coco, ".yaml": _yolo, ".yml": _yolo}.get(path.suffix.lower())
        return _table(path, reader(path, image_folder)) if reader else None
    inside = {child.name.lower(): child for child in children(path)}
    settings = [child for name, child in inside.items() if name.endswith((".yaml", ".yml"))]
    if settings and any(is_folder(folder / "labels") for folder in (path, *inside.values())):
        return _table(path, _yolo(settings[0], image_folder))
    folder = inside.get("annotations", path)
    files = [child for child in children(folder) if child.suffix.lower() == ".xml"] if is_folder(folder) else []
    return _table(path, _voc(files, image_folder)) if files else None


def _table(origin: Path, boxes: Iterable[_Box]) -> Table:
    rows, small = [], 0
    for box in boxes:
        left, top, right, bottom = (max(round(edge), 0) for edge in box.edges)
        if min(right - left, bottom - top) < _LEAST_SIDE:
            small += 1
            continue
        crop = crop_path(box.image.absolute(), (left, top, right - left, bottom - top))
        rows.append((crop, box.label.strip(), box.split, str(box.image)))
        require_few_rows(len(rows), origin)
    if not rows:
        raise DiscodError(f"{origin} holds no boxes.")
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), ["path", "label", "split", "photo"], dtype=str)
    notes = [f"Boxes under {_LEAST_SIDE} pixels wide or high were left out ({small} in all)."] if small else []
    return Table(origin, cells if cells["split"].any() else cells.drop(columns="split"), unit="photo", notes=notes)


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError) as error:
        raise DiscodError(f"{path} is not in {what} format: it lacks {error}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, SyntaxError, yaml.YAMLError) as error:
        raise DiscodError(f"{path} is not in {what} format: {' '.join(str(error).split())}") from error


def _finite(*edges: Any) -> tuple[float, float, float, float]:
    left, top, right, bottom = (float(round(float(edge))) for edge in edges)  # `round` refuses NaN and infinity
    return left, top, right, bottom


def _image_in(folders: Iterable[Path], name: str, origin: Path) -> Path:
    for folder in folders:
        if is_file(image := Path(os.path.normpath(folder / name.replace("\\", "/")))):
            return image
    raise DiscodError(f"{origin}: no such image: {name}. If the images are elsewhere, give --image-folder.")


def coco_images(path: Path, image_folder: Path | None) -> Callable[[str], Path]:
    """The official layout has annotations/instances_val2017.json beside val2017/ or images/val2017/."""
    part, above = path.stem.rpartition("_")[2], path.parent.parent
    folders = [root / name for root in (path.parent, above) for name in ("", part, f"images/{part}", "images", "data")]
    return lambda name: _image_in([image_folder] if image_folder else folders, name, path)


def _coco(path: Path, image_folder: Path | None) -> Iterator[_Box]:
    image_named = coco_images(path, image_folder)
    with reading(path, "COCO"):
        content = json.loads(read_text(path))
        labels = {category["id"]: str(category["name"]) for category in content["categories"]}
        names = {image["id"]: image["file_name"] for image in content["images"]}
        images: dict[object, Path] = {}
        for entry in content["annotations"]:
            if not entry.get("iscrowd"):
                if (key := entry["image_id"]) not in images:
                    images[key] = image_named(names[key])
                left, top, width, height = map(float, entry["bbox"])
                yield _Box(
                    images[key], labels[entry["category_id"]], "", _finite(left, top, left + width, top + height)
                )


def _yolo(path: Path, image_folder: Path | None) -> Iterator[_Box]:
    with reading(path, "YOLO"):
        settings = yaml.safe_load(read_text(path))
        names = settings["names"] if isinstance(settings["names"], dict) else dict(enumerate(settings["names"]))
        roots = [image_folder] if image_folder else [path.parent / (settings.get("path") or ""), path.parent]
        listed = {split: settings[split] for split in SPLIT_NAMES if settings.get(split)}
        for split, entries in listed.items():
            for entry in [entries] if isinstance(entries, str) else entries:
                for image in _yolo_images(entry, roots, path):
                    yield from _yolo_boxes(image, split, names)


def _yolo_images(entry: str, roots: list[Path], origin: Path) -> list[Path]:
    """`entry` is a folder or a list of files. Roboflow writes ../train/images for a folder beside the YAML file."""
    places = [Path(os.path.normpath(root / form)) for form in (entry.removeprefix("../"), entry) for root in roots]
    if (place := next((place for place in places if is_folder(place) or is_file(place)), None)) is None:
        raise DiscodError(f"{origin}: no such folder: {places[0]}. If the images are elsewhere, give --image-folder.")
    if is_folder(place):
        return [source for source in find_images(place, entry).sources if isinstance(source, Path)]
    return [_image_in([place.parent], line.strip(), place) for line in read_text(place).splitlines() if line.strip()]


def photo_size(photo: Path) -> tuple[int, int]:
    try:
        header = read_header(photo)
    except UnreadableImage as error:
        raise DiscodError(f"Cannot read {photo}: {error}") from error
    return header.width, header.height


def _yolo_boxes(image: Path, split: str, names: dict[int, Any]) -> Iterator[_Box]:
    file = Path("/labels/".join(image.as_posix().rsplit("/images/", 1))).with_suffix(".txt")
    if not is_file(file):  # an image of background alone
        return
    size = photo_size(image)
    with reading(file, "YOLO"):
        for label, *fields in filter(None, map(str.split, read_text(file).splitlines())):
            numbers = list(map(float, fields))
            if len(numbers) >= 6 and len(numbers) % 2 == 0:  # an outline
                xs, ys = numbers[::2], numbers[1::2]
            else:
                x, y, width, height = numbers[:4]
                xs, ys = [x - width / 2, x + width / 2], [y - height / 2, y + height / 2]
            if max(*xs, *ys) > 2:
                raise ValueError("its coordinates must be shares of the image, from 0 to 1")
            edges = (end(values) * side for end in (min, max) for values, side in zip((xs, ys), size, strict=True))
            yield _Box(image, str(names[int(float(label))]), split, _finite(*edges))


def _voc(files: list[Path], image_folder: Path | None) -> Iterator[_Box]:
    folder = files[0].parent
    folders = [image_folder] if image_folder else [folder.parent / "JPEGImages", folder.parent / "images", folder]
    lists = {split: folder.parent / f"ImageSets/Main/{split}.txt" for split in SPLIT_NAMES}
    splits = {stem: split for split, file in lists.items() if is_file(file) for stem in read_text(file).split()}
    for file in files:
        with reading(file, "Pascal VOC"):
            root = ElementTree.fromstring(read_text(file))
            name = (root.findtext("filename") or file.stem).strip()
            named = [name, *(file.stem + suffix for suffix in (".jpg", ".png", ".jpeg", ".JPEG"))]
            name = next((name for name in named if any(is_file(folder / name) for folder in folders)), name)
            for thing in root.findall("object"):
                left, top, right, bottom = _finite(*(thing.findtext(f"bndbox/{edge}") for edge in _VOC_EDGES))
                edges = left - 1, top - 1, right, bottom  # VOC counts from 1, and includes both ends
                yield _Box(
                    _image_in(folders, name, file), thing.findtext("name") or "", splits.get(file.stem, ""), edges
                )
