"""What is wrong with a photo's boxes. Edges are [boxes, 4]: left, top, right and bottom, in pixels."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.special import expit, logit

from discod.arrays import Array, Mask, Texts, as_objects, at_most
from discod.inputs.detections import MIN_OVERLAP
from discod.stats.logit import Outcome, fit_outcomes

_SLACK = 0.02  # of the photo's side, as tools round and count from 0 or from 1
_SAME_BOX = 0.95  # intersection over union
_MAX_FITTED, _PENALTY = 5000, 1.0  # detections; and the pull towards the detector's own scores
_USUAL_SIDE = 0.25  # of the photo's


def overlaps(first: Array, second: Array) -> tuple[Array, Array]:
    """Each [first, second]: the intersection over the union, and over the first box."""
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    common = sides.clip(0).prod(2)
    own, other = ((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (first, second))
    return common / np.maximum(own[:, None] + other - common, 1e-9), common / np.maximum(own[:, None], 1e-9)


def faulty_boxes(labels: Sequence[str], edges: Array, size: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Yield a box's position, and whether it is empty, outside or doubled."""
    shares = edges / np.tile(size, 2)
    is_same = (overlaps(edges, edges)[0] >= _SAME_BOX) & np.equal.outer(as_objects(labels), as_objects(labels))
    kinds = {
        "empty": (edges[:, 2:] - edges[:, :2]).min(1) < 1,
        "outside": ((shares < -_SLACK) | (shares > 1 + _SLACK)).any(1),
        "doubled": np.tril(is_same, -1).any(1),
    }
    for box in np.flatnonzero(np.any(list(kinds.values()), axis=0)).tolist():
        yield box, next(kind for kind, has in kinds.items() if has[box])


def are_boxed(labels: Sequence[str], edges: Array, names: Sequence[str], boxes: Array) -> Mask:
    """Return [detections, boxes]: whether a box is that detection's, in its place and its class."""
    return np.equal.outer(as_objects(names), as_objects(labels)) & (overlaps(boxes, edges)[0] >= MIN_OVERLAP)


def calibrated(scores: Array, sides: Array, names: Texts, is_boxed: Mask) -> Array:
    """Return the probability that this set has a box for each detection: Platt's scaling, by size and class too.

    A detector is often sure of the small things in the background, which a set's labellers left out on purpose.
    """
    logits, sizes = logit(scores.clip(1e-4, 1 - 1e-4)), np.log(np.maximum(sides, 1e-3) / _USUAL_SIDE)
    some = at_most(_MAX_FITTED, np.arange(len(scores)))
    classes = {f"class {name}": 0.0 for name in names[some]}
    outcomes = [
        Outcome({"bias": 1, "logit": logits[n], "size": sizes[n]} | classes | {f"class {names[n]}": 1}, is_boxed[n])
        for n in some
    ]
    weights = fit_outcomes(outcomes, _PENALTY, {"logit": 1})
    by_class = np.array([weights.get(f"class {name}", 0) for name in names])
    return expit(weights["bias"] + weights["logit"] * logits + weights["size"] * sizes + by_class)


def against_a_detector(
    labels: Sequence[str],
    edges: Array,
    crowds: Collection[str],
    found: tuple[Sequence[str], Array, Array],
    expected: Array,
) -> Iterator[tuple[Array, str, str | None, float]]:
    """Yield edges, the detected class, the given one or None if the box is missing, and a score up to 1.

    This is ObjectLab's test (Tkachenko et al., 2023). `found` has the detections' classes, edges and scores, and
    `expected` the `calibrated` probability that each would have a box.
    """
    names, boxes, scores = found
    union, inside = overlaps(boxes, edges)
    agrees = np.equal.outer(as_objects(names), as_objects(labels))  # [detections, boxes]
    is_own = are_boxed(labels, edges, names, boxes)
    support = np.max(scores[:, None] * is_own, axis=0, initial=0)
    among, taken = overlaps(boxes, boxes)[0], list[int]()
    for one in np.argsort(-scores, kind="stable").tolist():
        is_repeated = np.any(among[one, taken] >= MIN_OVERLAP)
        taken.append(one)
        if is_repeated or names[one] in crowds or is_own[one].any():
            continue
        if np.any(union[one] >= MIN_OVERLAP):
            box = int(union[one].argmax())
            yield edges[box], names[one], labels[box], float(scores[one] - support[box])
        else:  # a part of a box of its own class is more likely a loose detection
            yield (
                boxes[one],
                names[one],
                None,
                float(expected[one] * (1 - np.max(inside[one] * agrees[one], initial=0))),
            )
