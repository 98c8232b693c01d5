"""Array types, and the vector operations that every room needs."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

Array = NDArray[np.floating]
Rows = TypeVar("Rows", bound=np.ndarray | list[Any])


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def softmax(logits: Array) -> Array:
    """Over the last axis. SciPy's is slower to import than a whole search is to run."""
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def logistic(log_odds: Array) -> Array:
    return (1 + np.tanh(log_odds / 2)) / 2


def at_most(count: int, rows: Rows) -> Rows:
    """Evenly spread, so that the choice owes nothing to chance."""
    return rows[:: max(1, -(-len(rows) // count))]  # type: ignore[return-value]


def components(links: Indices, count: int) -> Indices:
    """For each node, the first that [links, 2] join it to. SciPy's graphs take longer to import than a cached run."""
    firsts = np.arange(count)
    while len(ends := np.sort(firsts[links[firsts[links[:, 0]] != firsts[links[:, 1]]]], axis=1)):
        np.minimum.at(firsts, ends[:, 1], ends[:, 0])
        while (firsts != firsts[firsts]).any():
            firsts = firsts[firsts]
    return firsts


def principal_axes(rows: Array) -> Array:
    """[2, width]: the two directions in which the rows vary most."""
    centred = np.pad(rows - rows.mean(0), ((0, max(0, 2 - len(rows))), (0, 0)))
    if len(centred) < centred.shape[1]:
        return unit(np.linalg.eigh(centred @ centred.T)[1].T[:-3:-1] @ centred)
    return np.linalg.eigh(centred.T @ centred)[1].T[:-3:-1]
