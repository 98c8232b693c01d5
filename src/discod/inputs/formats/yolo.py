"""YOLO: a text file of boxes, outlines or poses for each photo, with Ultralytics' YAML file or Darknet's names."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.inputs.annotations import Annotated
from discod.inputs.formats.boxes import box_table, photo_size, reading
from discod.inputs.formats.locating import locate, not_found
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.find import walk
from discod.inputs.images.packed import is_file, is_folder, open_file
from discod.inputs.splits import in_split_order, is_split_name, split_in, split_of
from discod.inputs.table import ImageTable, LeftOut

_YAML, _NAME_FILES = (".yaml", ".yml"), ("classes.txt", ".names", "_darknet.labels")
_TRIED = 50  # photos, to recognise Darknet's layout


def recognises(source: DataSource) -> bool:
    if source.suffix in _YAML or _settings_file(source):
        return True
    return bool(source.files(*_NAME_FILES)) and any(labels for _, labels in islice(_darknet_files(source), _TRIED))


def _darknet_files(source: DataSource) -> Iterator[tuple[Path, Path | None]]:
    """Each photo with its labels. CVAT exports the labels alone, unless it is asked for the photos too."""
    by_stem = {file.stem: file for file in source.files(".txt")} if source.options.root else {}
    photos = walk([source.options.root or source.path], set())
    return ((photo, by_stem.get(photo.stem) or _label_file(photo)) for photo in photos)


def read(source: DataSource) -> ImageTable:
    file = _settings_file(source) if source.is_folder else source.path
    if file is None:
        names = dict(enumerate(read_text(source.files(*_NAME_FILES)[0]).strip().splitlines()))
        found = [
            _annotated(photo, labels, split_in(labels or photo, source.path), names, False)
            for photo, labels in _darknet_files(source)
            if labels or not source.options.root  # a folder of images may hold those of other exports too
        ]
        return box_table(source.path, found, [], names)
    with reading(file, "YOLO"):
        settings = _parsed(file)
        listed = settings.get("names") or range(int(settings["nc"]))
        names = {
            int(key): str(name) for key, name in (listed.items() if isinstance(listed, dict) else enumerate(listed))
        }
        photos, lost = _photos(settings, file, source.options.root)
    found = [_annotated(photo, _label_file(photo), split, names, "kpt_shape" in settings) for photo, split in photos]
    return box_table(source.path, found, lost, names, file)


def _settings_file(source: DataSource) -> Path | None:
    for file in (file for file in source.files(*_YAML) if file.parent == source.path):
        with open_file(file) as opened:
            content = opened.read()
        if all(re.search(rb"(?im)^\W*(%b)\W*:" % keys, content) for keys in (b"names|nc", rb"(train|val|test)\w*")):
            return file
    return None


def _parsed(file: Path) -> dict[str, Any]:
    import yaml

    try:
        return dict(yaml.safe_load(read_text(file)))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _photos(
    settings: Mapping[str, Any], file: Path, image_folder: Path | None
) -> tuple[list[tuple[Path, str]], list[LeftOut]]:
    """Return each photo with its split, once for each split that lists it; and what was not found."""
    roots = [image_folder] if image_folder else [file.parent / (settings.get("path") or ""), file.parent]
    photos, lost, missing = list[tuple[Path, str]](), list[LeftOut](), []
    keys = [key for key in settings if is_split_name(str(key))]
    for key in sorted(keys, key=lambda key: in_split_order(map(split_of, keys)).index(split_of(key))):
        split, entries = split_of(key), settings[key] or []
        for entry in [entries] if isinstance(entries, str) else entries:
            if (place := _place(entry, roots)) is None:
                missing.append(entry)
                lost.append(LeftOut(f"{entry}, which {file.name} names,", 0, [], split))
            elif is_folder(place):
                photos += [(photo, split) for photo in walk([place], set())]
            else:
                lines = list(filter(None, map(str.strip, read_text(place).splitlines())))
                found = locate(lines, [place.parent, *roots, *roots[-1].parents[:1]], roots[-1], place, split)
                photos += [(found[line], split) for line in lines if line in found]
                lost += not_found(lines, found, place, split)
    if missing and not photos:
        raise DiscodError(f"{file}: no such folder: {missing[0]}. If the images are elsewhere, give --image-folder.")
    return list(dict.fromkeys(photos)), lost


def _place(entry: str, roots: list[Path]) -> Path | None:
    """Exports write ../train/images, coast-1/train/images or /content/train/images for a folder beside their file."""
    parts = Path(entry.replace("\\", "/")).parts
    endings = [Path(*parts[start:]) for start in range(len(parts))] or [Path()]
    if len(parts) > 1 and parts[-1].lower() == "images":  # which alone may be another split's
        endings.pop()
    endings.sort(key=lambda ending: ending.parts[:1] == ("..",))
    places = (Path(os.path.abspath(root / ending)) for ending in endings for root in roots)
    return next((place for place in places if is_folder(place) or is_file(place)), None)


def _label_file(photo: Path) -> Path | None:
    mirrored = (re.sub(r"(?i)(.*)/(jpeg)?images/", rf"\1/{name}/", photo.as_posix()) for name in ("labels", "Labels"))
    return next(
        (file for file in (Path(path).with_suffix(".txt") for path in (*mirrored, str(photo))) if is_file(file)), None
    )


def _annotated(image: Path, file: Path | None, split: str, names: Mapping[int, Any], has_poses: bool) -> Annotated:
    photo = Annotated(image.absolute(), split, file=file)
    if file is None:  # it shows background alone
        return photo
    size = np.array(photo_size(image))
    with reading(file, "YOLO"):
        for label, *fields in filter(None, map(str.split, read_text(file).splitlines())):
            numbers = np.array(fields, float)
            visibilities = numbers[6::3] if len(numbers) % 3 == 1 else numbers[:0]
            if has_poses or len(numbers) < 6 or (np.isin(visibilities, (0, 1, 2)).all() and visibilities.any()):
                centre, sides = numbers[:4].reshape(2, 2)
                points = np.array([centre - sides / 2, centre + sides / 2])
            else:  # an outline, perhaps with a score after it
                points = numbers[: len(numbers) // 2 * 2].reshape(-1, 2)
            if points.max() > 2:
                raise ValueError("its coordinates must be shares of the image, from 0 to 1")
            photo.add(str(names[int(float(label))]), *points.min(0) * size, *points.max(0) * size)
    return photo
