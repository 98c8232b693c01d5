"""The faults of a detection set's boxes, by themselves, between copies of a photo, and against a detector."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from discod.arrays import Array, as_objects
from discod.curation.box_faults import against_a_detector, are_boxed, calibrated, faulty_boxes
from discod.inputs.annotations import Annotations
from discod.inputs.images.packed import crop_path, photo_of
from discod.results.inspection.record import BoxFault, InspectionRecord
from discod.settings import LIKELY

Detected = Sequence[tuple[list[str], Array, Array]]  # for each photo: classes, edges and scores
MIN_SCORE = 0.25  # of a detection that is read


def box_faults(truth: Annotations, found: InspectionRecord, detected: Detected | None) -> list[BoxFault]:
    """Return those that are certain, and then a detector's, the likeliest first."""
    sizes = {photo_of(image.path): (image.width, image.height) for image in found.images if image.sha256}
    faults, doubts, counts = [], [], {}
    detected = detected if any(names for names, _, _ in detected or ()) else None
    expected = _expected(truth, detected, sizes) if detected else []
    for position, (photo, edges) in enumerate(zip(truth.photos, truth.upright, strict=True)):
        if (size := sizes.get(str(photo.photo))) is None:
            continue
        counts[str(photo.photo)] = Counter(photo.labels)
        for box, kind in faulty_boxes(photo.labels, edges, size):
            faults.append(BoxFault(_path(photo.photo, edges[box], size), kind, photo.labels[box]))
        for where, seen, given, score in (
            against_a_detector(photo.labels, edges, photo.crowds, detected[position], expected[position])
            if detected
            else ()
        ):
            kind = "mislabelled" if given else "missing"
            doubts.append(
                BoxFault(
                    _path(photo.photo, where, size),
                    kind,
                    given or seen,
                    f"looks like {seen}" if given else "",
                    round(score, 3),
                )
            )
    doubts = sorted((one for one in doubts if one.score >= LIKELY), key=lambda one: -one.score)
    return list(dict.fromkeys([*faults, *_disagreeing(found, counts), *doubts]))


def _expected(truth: Annotations, detected: Detected, sizes: dict[str, tuple[int, int]]) -> list[Array]:
    """Return, for each photo, the probability that each detection would have a box."""
    sides, is_boxed = [], []
    for photo, edges, (names, boxes, _) in zip(truth.photos, truth.upright, detected, strict=True):
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
        sides.append(np.sqrt(areas / np.prod(sizes.get(str(photo.photo), np.inf))))
        is_boxed.append(are_boxed(photo.labels, edges, names, boxes).any(1))
    scores = calibrated(
        np.concatenate([scores for _, _, scores in detected]),
        np.concatenate(sides),
        as_objects(name for names, _, _ in detected for name in names),
        np.concatenate(is_boxed),
    )
    return np.split(scores, np.cumsum(list(map(len, sides)))[:-1])


def _disagreeing(found: InspectionRecord, counts: dict[str, Counter[str]]) -> Iterator[BoxFault]:
    """Yield the copies that lack boxes which another has. Only counts are compared, as a copy may be mirrored."""
    for group in found.duplicates:
        most = max(group.files, key=lambda file: counts.get(file, Counter()).total())
        for file in group.files:
            if lacking := counts.get(most, Counter()) - counts.get(file, Counter()):
                detail = f"{found._name_of(most)}, a copy, has {lacking.total()} more"
                yield BoxFault(file, "disagreeing", ", ".join(lacking), detail)


def _path(photo: Path, edges: Array, size: tuple[int, int]) -> str:
    """Return the crop, or the whole photo if nothing of the box is in it."""
    left, top, right, bottom = np.clip(edges, 0, np.tile(size, 2)).round().astype(int).tolist()
    return crop_path(photo, (left, top, right - left, bottom - top)) if right > left and bottom > top else str(photo)
