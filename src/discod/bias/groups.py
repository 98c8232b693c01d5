"""Divide images by the concepts found, with no group label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.bias.dataset import Indices, Mask
from discod.bias.diagnosis import Clue, Confusion
from discod.bias.sample import Sample
from discod.encoders.protocol import Array, unit

MAX_DIVIDES = 3
_SAME_DIVIDE = 0.5  # the correlation above which two concepts divide the images alike
_REFINEMENTS = 3
_CLEARLY_BETTER = 1.25
_SHRINKAGE = 10.0


@dataclass(frozen=True, eq=False)
class Divide:
    """An image has the concept if its cosine with `direction` is above `threshold`."""

    names: tuple[str, str]  # without it, with it
    direction: Array
    threshold: float

    def has(self, embeddings: Array) -> Mask:
        return embeddings @ self.direction > self.threshold


def divide_by(clue: Clue, confusion: Confusion, sample: Sample) -> Divide:
    """Start from the word's own direction, and keep each sharper one that marks the mistakes better."""
    pair = [confusion.truth, confusion.taken_for]
    images = sample[np.isin(sample.labels, pair)]
    candidates = [_along(clue, clue.direction, images)]
    for _ in range(_REFINEMENTS):
        direction = _discriminant(candidates[-1].has(images.embeddings), images)
        if direction is None:
            break
        candidates.append(_along(clue, direction, images))
    return max(candidates, key=lambda divide: _association(divide.has(images.embeddings)[None], images)[0])


def distinct_divides(divides: Sequence[Divide], embeddings: Array) -> list[Divide]:
    """Concepts that mirror each other, as water and forest may, become the two sides of one divide."""
    kept: list[Divide] = []
    for divide in divides:
        own, *others = (unit(has - has.mean()) for has in (each.has(embeddings) for each in (divide, *kept)))
        alike = [position for position, other in enumerate(others) if abs(own @ other) > _SAME_DIVIDE]
        if not alike and len(kept) < MAX_DIVIDES:
            kept.append(divide)
        elif alike and own @ others[alike[0]] < 0 and kept[alike[0]].names[0].startswith("without "):
            kept[alike[0]] = replace(kept[alike[0]], names=(divide.names[1], kept[alike[0]].names[1]))
    return kept


def sides_of(divides: Sequence[Divide], embeddings: Array) -> Array:
    """[images, divides]: 1 where the image has the concept."""
    return np.array([divide.has(embeddings) for divide in divides], np.float32).reshape(-1, len(embeddings)).T


def found_groups(divides: Sequence[Divide], embeddings: Array) -> list[str]:
    rows = sides_of(divides, embeddings).astype(int).tolist()
    return [", ".join(divide.names[side] for divide, side in zip(divides, row, strict=True)) for row in rows]


def cells_of(labels: Indices, sides: Array) -> Indices:
    """A number for each pairing of a class with a found group."""
    return np.unique(np.column_stack([labels, sides]), axis=0, return_inverse=True)[1]


def _along(clue: Clue, direction: Array, images: Sample) -> Divide:
    """Cut where the scores fall into two clusters (Otsu), unless another cut marks the mistakes clearly better."""
    scores = images.embeddings @ direction
    cuts = np.quantile(scores, np.linspace(0.02, 0.98, 97))
    above = scores > cuts[:, None]  # [cuts, images]
    between = (above @ (scores - scores.mean())) ** 2 / np.maximum(above.var(1), 1e-9)
    association = _association(above, images)
    natural, telling = np.argmax(between), np.argmax(association)
    cut = telling if association[telling] > _CLEARLY_BETTER * association[natural] else natural
    return Divide((f"without {clue.word}", clue.word), direction, float(cuts[cut]))


def _association(above: Mask, images: Sample) -> Array:
    """For each row of [cuts, images], the chi-squared between side and mistake, summed over the classes."""
    total = np.zeros(len(above))
    for label in np.unique(images.labels):
        sides, wrong = above[:, images.labels == label], images.wrong[images.labels == label]
        total += len(wrong) * (unit(sides - sides.mean(1, keepdims=True)) @ unit(wrong - wrong.mean())) ** 2
    return total


def _discriminant(has: Mask, images: Sample) -> Array | None:
    """Fisher's direction between the two sides, blind to the class, or None if no class is on both sides."""
    design = np.column_stack([images.labels[:, None] == np.unique(images.labels), has]).astype(np.float32)
    effects, _, rank, _ = np.linalg.lstsq(design, images.embeddings)
    if rank < design.shape[1]:
        return None
    within = images.embeddings - has[:, None] * effects[-1]
    covariance = np.cov(within, rowvar=False)
    ridge = _SHRINKAGE * np.trace(covariance) / len(covariance) + 1e-9
    return unit(np.linalg.solve(covariance + ridge * np.eye(len(covariance)), effects[-1])).astype(np.float32)
