"""A detector's results, matched to the true boxes as COCO's own evaluation matches them."""

import io
import json
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array, Mask
from discod.errors import DiscodError
from discod.inputs.annotations import Annotated, Annotations
from discod.inputs.formats.boxes import photo_size, reading, upright_edges
from discod.inputs.formats.coco import CocoFile, Entry
from discod.inputs.formats.locating import no_such_image
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.packed import crop_path
from discod.inputs.table import require_few_rows
from discod.inputs.text import plain

MIN_OVERLAP = 0.5  # intersection over union, for a match
_MIN_SIDE = 8  # pixels of a crop
_TRIED_PHOTOS, _TIMES_AS_MANY = 200, 2  # to tell that the results number their classes in another way


@dataclass(frozen=True)
class Boxes:
    """The true boxes, then the false detections. A right detection is its true box. Each has an entry for each box."""

    photos: list[Path]
    categories: list[str]
    edges: Array  # [boxes, 4]: left, top, right and bottom, in pixels
    sizes: Array  # [boxes, 2]: the photo's width and height
    is_true: Mask
    is_detected: Mask
    notes: list[str]

    @property
    def crops(self) -> list[Path]:
        corners = np.clip(self.edges[:, :2], 0, np.maximum(self.sizes - _MIN_SIDE, 0))
        sides = np.maximum(self.edges[:, 2:] - corners, _MIN_SIDE)
        boxes = np.hstack([corners, sides]).round().astype(int).tolist()
        return [Path(crop_path(photo.absolute(), tuple(box))) for photo, box in zip(self.photos, boxes, strict=True)]


def read_detections(truth: Path, results: Path, image_folder: Path | None, min_score: float) -> Boxes:
    file = CocoFile.read(truth)
    names, files = file.categories, file.file_names
    with reading(truth, "COCO"):
        true = list(map(_box, file.annotations))
    if not true:
        raise DiscodError(f"{truth} holds no boxes.")
    with reading(results, "COCO's results"):
        content = json.loads(read_text(results))
        _require_same_class_ids(content, true, names, results, min_score)
        found, notes = _results(content, results, names, files)
    best = max(entry["score"] for entry in found)
    if not (found := [entry for entry in found if entry["score"] >= min_score]):
        raise DiscodError(f"No detection in {results} reaches --min-score {min_score:g}; the best has {best:g}.")
    require_few_rows(len(true) + len(found), results)

    hits, false = _matched(true, found)
    rows = [*(box for box in true if not box["iscrowd"]), *false]
    photos, _ = file.photos(list(dict.fromkeys(row["image_id"] for row in rows)), image_folder)
    for row in rows:
        if row["image_id"] not in photos:
            raise no_such_image(files[row["image_id"]], truth)
        left, top, width, height = row["bbox"]
        photos[row["image_id"]].add("", left, top, left + width, top + height)
    uprights, frame_notes = upright_edges(list(photos.values()))
    edges = dict(zip(photos, map(iter, uprights), strict=True))
    sizes = {key: photo_size(photo.photo) for key, photo in photos.items()}
    is_true = np.arange(len(rows)) < len(rows) - len(false)
    return Boxes(
        [photos[row["image_id"]].photo for row in rows],
        [names[row["category_id"]] for row in rows],
        np.array([next(edges[row["image_id"]]) for row in rows]),
        np.array([sizes[row["image_id"]] for row in rows]),
        is_true,
        ~is_true | [id(row) in hits for row in rows],
        notes + frame_notes,
    )


def detections_in(truth: Annotations, results: Path, min_score: float) -> list[tuple[list[str], Array, Array]]:
    """Return, for each photo of a detection set in any format, its detections' classes, upright edges and scores.

    A plain list of results names a photo by its id in COCO, and elsewhere by its file's stem, as Ultralytics does.
    """
    keys = [_id_of(photo) for photo in truth.photos]
    with reading(results, "COCO's results"):
        content = json.loads(read_text(results))
        if isinstance(content, dict) and content.get("images"):
            keys = [str(photo.photo) for photo in truth.photos]
        files = {key: str(photo.photo) for key, photo in zip(keys, truth.photos, strict=True)}
        if len(files) < len({photo.photo for photo in truth.photos}):
            raise DiscodError(f"Several photos have one id. Add `images`, with their `file_name`, to {results}.")
        labels = sorted({label for photo in truth.photos for label in photo.labels})
        if not truth.categories and not (isinstance(content, dict) and content.get("categories")):
            raise DiscodError(f"This data does not number its classes. Add `categories` with their names to {results}.")
        names = dict(truth.categories or enumerate(labels))
        numbers = {name.strip(): number for number, name in names.items()}
        true = [
            _box({"image_id": key, "category_id": numbers[label], "bbox": [*box[:2], *np.abs(box[2:] - box[:2])]})
            for key, photo in zip(keys, truth.photos, strict=True)
            for label, box in zip(photo.labels, np.array(photo.edges), strict=True)
            if label in numbers
        ]
        _require_same_class_ids(content, true, names, results, min_score)
        found = _results(content, results, names, files)[0]
    seen = {key: Annotated(p.photo, stated_size=p.stated_size) for key, p in zip(keys, truth.photos, strict=True)}
    scores: dict[Any, list[float]] = {key: [] for key in keys}
    for entry in (entry for entry in found if entry["score"] >= min_score):
        left, top, width, height = entry["bbox"]
        seen[entry["image_id"]].add(names[entry["category_id"]], left, top, left + width, top + height)
        scores[entry["image_id"]].append(entry["score"])
    edges = dict(zip(seen, upright_edges(list(seen.values()))[0], strict=True))
    return [(seen[key].labels, edges[key], np.array(scores[key])) for key in keys]


def _id_of(photo: Annotated) -> Any:
    stem = photo.photo.stem
    return photo.key if photo.key is not None else int(stem) if stem.isdecimal() else stem


def _box(entry: Entry) -> Entry:
    left, top, width, height = box = list(map(float, entry["bbox"]))
    if not np.isfinite(box).all() or min(width, height) < 0:
        raise ValueError(f"the box {box} is not a left, a top, a width and a height")
    keys = {key: entry[key] for key in ("image_id", "category_id")}
    return keys | {
        "bbox": [left, top, width, height],
        "area": width * height,
        "iscrowd": int(entry.get("iscrowd") or 0),
    }


def _results(content: Any, path: Path, names: dict[Any, str], files: dict[Any, str]) -> tuple[list[Entry], list[str]]:
    """A plain list has the truth's ids. A whole COCO file may number its images and classes in its own way."""
    own = content if isinstance(content, dict) else {"annotations": content}

    def translated(key: str, field: str, known: dict[Any, str], match: Callable[[str], Any]) -> dict[str, Any]:
        if not own.get(key):
            return {str(number): number for number in known}
        return {str(entry["id"]): match(str(entry[field])) for entry in own[key]}

    images = translated("images", "file_name", files, _file_matcher(files, path))
    by_name = {plain(name): number for number, name in names.items()}
    categories, found, others = translated("categories", "name", names, lambda name: by_name.get(plain(name))), [], 0
    for entry in own["annotations"]:
        if (image := images.get(str(entry["image_id"]))) is None:
            raise DiscodError(f"{path} has a detection in the image {entry['image_id']!r}, which the truth lacks.")
        if (category := categories.get(str(entry["category_id"]))) is None:
            others += 1
        else:
            found.append(_box(entry) | {"image_id": image, "category_id": category, "score": float(entry["score"])})
    if not found:
        raise DiscodError(f"{path} has no detection of the true boxes' classes.")
    notes = [f"Detections of classes that the truth lacks were left out ({others:,} in all)."] if others else []
    if unseen := len(files) - len({str(entry["image_id"]) for entry in own["annotations"]}):
        notes.append(
            f"The results say nothing of {unseen:,} of the {len(files):,} photos; their boxes count as missed."
        )
    return found, notes


def _file_matcher(files: dict[Any, str], path: Path) -> Callable[[str], Any]:
    """Return a function from a file's name to the id of the true image whose path ends most like it, or None."""

    def endings(name: str) -> list[tuple[str, ...]]:
        parts = tuple(name.replace("\\", "/").split("/"))
        return [parts[start:] for start in range(len(parts))]

    by_ending: dict[tuple[str, ...], list[Any]] = {}
    for number, name in files.items():
        for ending in endings(name):
            by_ending.setdefault(ending, []).append(number)
    by_name = {endings(name)[0]: number for number, name in files.items()}

    def match(name: str) -> Any:
        ending = next((ending for ending in endings(name) if ending in by_ending), ())
        first, *others = [by_name[ending]] if ending in by_name else by_ending.get(ending, [None])
        if others:
            raise DiscodError(f"{path}: {name} may be {files[first]} or {files[others[0]]}. Give its folder too.")
        return first

    return match


def _require_same_class_ids(
    content: Any, true: list[Entry], names: dict[Any, str], path: Path, min_score: float
) -> None:
    """Raise if results that do not name their classes fit the truth far better when these are counted another way."""
    entries = content.get("annotations", []) if isinstance(content, dict) and not content.get("categories") else content
    if not isinstance(entries, list) or not all(isinstance(number, int) for number in names):
        return
    images = list({box["image_id"]: None for box in true})[:_TRIED_PHOTOS]
    some_true = [box for box in true if box["image_id"] in images]
    some = [entry for entry in entries if entry["image_id"] in images and float(entry["score"]) >= min_score]

    def hits(ids: dict[int, int]) -> int:
        known = [entry for entry in some if entry["category_id"] in ids]
        found = [_box(one) | {"category_id": ids[one["category_id"]], "score": float(one["score"])} for one in known]
        return len(_matched(some_true, found)[0]) if found else 0

    numberings = {
        "are 1 lower than the truth's": {number - 1: number for number in names},
        "are 1 higher than the truth's": {number + 1: number for number in names},
        "count the truth's classes from 0": dict(enumerate(sorted(names))),
        "count the truth's classes from 1": dict(enumerate(sorted(names), 1)),
    }
    as_given = hits({number: number for number in names})
    best, how = max(((hits(ids), how) for how, ids in numberings.items()), key=lambda pair: pair[0])
    if best > _TIMES_AS_MANY * max(as_given, 1):
        raise DiscodError(
            f"The class ids of {path} seem to be numbered differently: {best} of {len(some_true)} true boxes are found "
            f"if they {how}, and {as_given} as they stand. Renumber them, or add `categories` with their names."
        )


def _matched(true: list[Entry], found: list[Entry]) -> tuple[set[int], list[Entry]]:
    """The `id` of each true box that was found, and the false detections. One on a crowd is neither right nor false."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    # The library needs whole numbers, and takes an id of 0 for no match.
    numbers = {key: dict.fromkeys(entry[key] for entry in true + found) for key in ("image_id", "category_id")}
    numbers = {key: {value: number for number, value in enumerate(values, 1)} for key, values in numbers.items()}

    def indexed(entries: list[Entry]) -> COCO:
        index = COCO()
        images, categories = ([{"id": number} for number in values.values()] for values in numbers.values())
        annotations = [
            entry | {"id": number} | {key: values[entry[key]] for key, values in numbers.items()}
            for number, entry in enumerate(entries, 1)
        ]
        index.dataset = {"images": images, "categories": categories, "annotations": annotations}
        index.createIndex()
        return index

    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(indexed(true), indexed(found), "bbox")
        settings = evaluation.params
        settings.iouThrs, settings.areaRng, settings.maxDets = np.array([MIN_OVERLAP]), [[0, np.inf]], [len(found)]
        evaluation.evaluate()
    hits, false = set(), []
    for result in filter(None, evaluation.evalImgs):
        hits |= {id(true[n - 1]) for n, match in zip(result["gtIds"], result["gtMatches"][0], strict=True) if match}
        false += [found[n - 1] for n, match in zip(result["dtIds"], result["dtMatches"][0], strict=True) if not match]
    return hits, false
