"""What the formats of object boxes share: the frame that a box is in, and the table with a row for each crop."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array
from discod.errors import DiscodError
from discod.inputs.annotations import Annotated, Annotations
from discod.inputs.images.decode import UnreadableImage, orientation_of, read_header
from discod.inputs.images.packed import crop_path
from discod.inputs.table import ImageTable, LeftOut, require_few_rows

_MIN_SIDE = 4  # pixels
_UNREADABLE_SIZE = 1000, 1000  # such a photo keeps its rows, which are then named as skipped
_SAME_SHAPE = 0.02
# For each EXIF orientation: whether the stored axes swap, and whether the upright x and y then run backwards.
_TURNS = {2: (0, 1, 0), 3: (0, 1, 1), 4: (0, 0, 1), 5: (1, 0, 0), 6: (1, 1, 0), 7: (1, 1, 1), 8: (1, 0, 1)}


def box_table(
    origin: Path,
    photos: Sequence[Annotated],
    lost: Sequence[LeftOut],
    categories: Mapping[Any, str],
    settings: Path | None = None,
) -> ImageTable:
    """Return a row for each box, and one for each photo that has none. `lost` is what was named and not found."""
    require_few_rows(sum(len(photo.labels) or 1 for photo in photos), origin)
    upright, frame_notes = upright_edges(photos)
    rows, small = list[tuple[Path, str, str, str]](), []
    for photo, edges in zip(photos, upright, strict=True):
        count = len(rows)
        for label, (crop, side) in zip(photo.labels, crops_of(photo.photo, edges), strict=True):
            if side >= _MIN_SIDE:
                rows.append((Path(crop), label, photo.split, str(photo.photo)))
            else:
                small.append(crop)
        if len(rows) == count:
            rows.append((photo.photo, "", photo.split, str(photo.photo)))
    if all(str(source) == whole for source, _, _, whole in rows):
        raise DiscodError(f"{origin} holds no boxes.")

    left_out = list(lost)
    notes = [
        f"{entry.what} were not found ({entry.count:,} in all, such as {entry.files[0]})."
        if entry.count
        else f"{entry.what} was not found."
        for entry in lost
    ]
    if small:
        left_out.append(LeftOut(f"Boxes under {_MIN_SIDE} pixels wide or high", len(small), small))
        notes.append(f"{left_out[-1].what} were left out ({len(small)} in all).")
    sources, labels, splits, wholes = zip(*rows, strict=True)
    columns = {"label": labels, "split": splits, "photo": wholes}
    annotations = Annotations(photos, upright, categories, settings)
    return ImageTable.of_images(
        origin, sources, columns, has_boxes=True, annotations=annotations, left_out=left_out, notes=notes + frame_notes
    )


def crops_of(photo: Path, edges: Array) -> Iterator[tuple[str, int]]:
    """Yield each box's path, and its shorter side."""
    for left, top, right, bottom in edges.round().clip(0, 1e9).astype(int).tolist():
        yield crop_path(photo, (left, top, right - left, bottom - top)), min(right - left, bottom - top)


def upright_edges(photos: Sequence[Annotated]) -> tuple[list[Array], list[str]]:
    """Each photo's [boxes, 4], in the pixels of the photo as it is seen, and notes.

    Some tools draw on a turned photo's stored pixels, and some on the upright ones. The stated size tells which for
    a quarter turn, and the other turns follow those.
    """
    sizes = [
        np.array(photo_size(photo.photo) if photo.labels and any(photo.stated_size) else (0, 0), float)
        for photo in photos
    ]
    turns = [_TURNS.get(orientation_of(p.photo)) if size.all() else None for p, size in zip(photos, sizes, strict=True)]
    votes = [  # 1 for the stored pixels, -1 for the upright ones
        -np.sign(np.subtract(*photo.stated_size) * np.subtract(*size)) if turn and turn[0] else 0
        for photo, size, turn in zip(photos, sizes, turns, strict=True)
    ]
    uprights, resized, on_stored = [], 0, sum(votes) > 0
    for photo, size, turn, vote in zip(photos, sizes, turns, votes, strict=True):
        swaps, *flips = turn if turn and (vote > 0 if vote else on_stored) else (0, 0, 0)
        order = slice(None, None, -1 if swaps else 1)
        corners, stated = np.reshape(photo.edges, (-1, 2, 2))[..., order], np.array(photo.stated_size)[order]
        if stated.all() and (size != stated).any() and (corners <= stated + 1).all():
            scale = size / stated
            if np.ptp(scale) <= _SAME_SHAPE * scale.max():
                corners, resized = corners * scale, resized + 1
        uprights.append(np.sort(np.where(flips, size - corners, corners), axis=1).reshape(-1, 4))
    notes = [f"Boxes were scaled to photos that are not of their stated size ({resized:,} in all)."] if resized else []
    if not any(votes) and (unsure := sum(map(bool, turns))):
        notes.append(
            f"Boxes on photos that are turned by their EXIF tag ({unsure:,} in all) are taken as drawn upright."
        )
    return uprights, notes


def photo_size(photo: Path) -> tuple[int, int]:
    try:
        header = read_header(photo)
    except UnreadableImage:
        return _UNREADABLE_SIZE
    return header.width, header.height


@contextmanager
def reading(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError) as error:
        raise DiscodError(f"{path} is not in {what} format: it lacks {error}.") from error
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError, SyntaxError) as error:
        raise DiscodError(f"{path} is not in {what} format: {' '.join(str(error).split())}") from error
