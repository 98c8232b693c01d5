"""What a detector's missed boxes have in common, and its false ones."""

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.bias.diagnosis import MIN_MARKED, Finding
from discod.curation.marks import Mark, Marker
from discod.inputs.detections import Boxes
from discod.stats.enrichment import strongest_group
from discod.stats.permutation import ALPHA

_SMALL, _LARGE = (0.003, 0.01, 0.03), 0.25  # shares of the photo's area
_AT_THE_EDGE = 0.01  # of the photo's side
_COVERED = 0.5  # of a box's area, by another box
_MAX_CAUSES = 3


def plain_marks(boxes: Boxes, photos: Indices) -> tuple[list[Mark], Mask]:
    """What needs no model, with [boxes, marks]: size, position and class."""
    low, high = boxes.edges[:, :2] / boxes.sizes, boxes.edges[:, 2:] / boxes.sizes
    area, middle = (high - low).prod(1), (low + high) / 2
    marks = [("small", "size", area < most, f"under {most * 100:g}% of the photo") for most in _SMALL] + [
        ("large", "size", area > _LARGE, f"over {_LARGE:.0%} of the photo"),
        ("at the edge", "position", np.minimum(low, 1 - high).min(1) < _AT_THE_EDGE, "touching the photo's border"),
        ("high up", "position", middle[:, 1] < 1 / 3, "in the top third"),
        ("low down", "position", middle[:, 1] > 2 / 3, "in the bottom third"),
        ("on the left", "position", middle[:, 0] < 1 / 3, "in the left third"),
        ("on the right", "position", middle[:, 0] > 2 / 3, "in the right third"),
        ("overlapping", "position", _are_covered(boxes, photos), "half inside a found box of their class"),
    ]
    categories = np.array(boxes.categories)
    marks += [(str(name), "class", categories == name, "") for name in np.unique(categories)]
    listed = [Mark(label, kind, confidence=1.0, also=(meaning,) * bool(meaning)) for label, kind, _, meaning in marks]
    return listed, np.column_stack([has for _, _, has, _ in marks])


def _are_covered(boxes: Boxes, photos: Indices) -> Mask:
    covered, categories = np.zeros(len(photos), bool), np.unique(boxes.categories, return_inverse=True)[1]
    keys = photos * (categories.max() + 1) + categories
    order, is_found = np.argsort(keys, kind="stable"), boxes.is_true & boxes.is_detected
    for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
        for row in rows:
            own, others = boxes.edges[row], boxes.edges[rows[(rows != row) & is_found[rows]]]
            shared = (np.minimum(own[2:], others[:, 2:]) - np.maximum(own[:2], others[:, :2])).clip(0).prod(1)
            covered[row] = np.any(shared > _COVERED * (own[2:] - own[:2]).prod())
    return covered


def find_causes(
    rows: Indices,
    wrong: Mask,
    units: Indices,
    plain: tuple[list[Mark], Mask],
    crops: Array,
    marker: Marker,
    generator: np.random.Generator,
) -> list[Finding]:
    """One at a time, each among the boxes that the last left. Size goes first, or small boxes would be "blurry"."""
    (marks, has), found = plain, list[Finding]()
    while len(found) < _MAX_CAUSES and wrong[rows].sum() >= MIN_MARKED:
        column, absent, p_value = strongest_group(has[rows].T, wrong[rows], units[rows], generator)
        if p_value <= ALPHA / 2:
            mark, chances = marks[column].reversed() if absent else marks[column], (has[:, column] != absent) * 1.0
        else:
            of_words = marker.word_chances(crops[rows]) * marker.words.is_allowed
            word, absent, p_value = marker.marking_word(of_words, wrong[rows], units[rows], generator)
            if p_value > ALPHA / 2:
                break
            mark = marker.named(word, absent, crops[rows])
            chances = marker.chances([mark], crops)[:, 0]
        finding = Finding(0, mark, chances, p_value)
        if not finding.matters(rows, wrong):
            break
        found.append(finding)
        rows = rows[~finding.has[rows]]
    return found
