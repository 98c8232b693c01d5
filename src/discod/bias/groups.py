"""The found groups: images with and without each slice, told apart with no group label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask

_INVERSE_PENALTY = 1e4  # so weak that the probe follows the slice wherever it can


@dataclass(frozen=True, eq=False)
class ConceptSplit:
    """An image has the concept if its cosine with `direction` is above `threshold`."""

    names: tuple[str, str]  # without it, with it
    direction: Array
    threshold: float

    def has(self, embeddings: Array) -> Mask:
        return embeddings @ self.direction > self.threshold


def split_like(names: tuple[str, str], embeddings: Array, has: Mask) -> ConceptSplit:
    """Return the slice distilled into a linear probe, so that a saved classifier needs no vocabulary."""
    from sklearn.linear_model import LogisticRegression  # slow to import, and `classify` does without

    if has.all() or not has.any():
        return ConceptSplit(names, np.zeros(embeddings.shape[1]), -1.0 if has.any() else 1.0)
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(embeddings, has)
    length = float(np.linalg.norm(model.coef_))
    return ConceptSplit(names, model.coef_[0] / length, -float(model.intercept_[0]) / length)


def sides_of(splits: Sequence[ConceptSplit], embeddings: Array) -> Array:
    """[images, splits]: 1 where the image has the concept."""
    return np.array([split.has(embeddings) for split in splits], np.float32).reshape(len(splits), len(embeddings)).T


def found_groups(splits: Sequence[ConceptSplit], sides: Array | Mask) -> list[str]:
    """Return each image's group by name. `sides` is [images, splits]."""
    rows = sides.astype(int).tolist()
    return [", ".join(split.names[side] for split, side in zip(splits, row, strict=True)) for row in rows]


def cells_of(labels: Indices, sides: Array) -> Indices:
    """A number for each pairing of a class with a found group."""
    return np.unique(np.column_stack([labels, sides]), axis=0, return_inverse=True)[1]
