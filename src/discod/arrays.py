"""Array types, and the vector operations that every package needs."""

from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

Array = NDArray[np.floating]
Texts = NDArray[np.object_]  # Python strings, since NumPy's and Arrow's own cannot hold every file name
Rows = TypeVar("Rows", bound=np.ndarray | list[Any])


def as_objects(values: Iterable[Any]) -> NDArray[np.object_]:
    """Return a flat array of the values, which NumPy would otherwise unpack if they are images or bytes."""
    return np.fromiter(values, object)


def unit(vectors: Array) -> Array:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def at_most(count: int, rows: Rows) -> Rows:
    """Evenly spread, so that the choice owes nothing to chance."""
    return rows[:: max(1, -(-len(rows) // count))]  # type: ignore[return-value]


def components(links: Indices, count: int) -> Indices:
    """Return, for each of `count` nodes, the first node that the [links, 2] join it to."""
    if not len(links):
        return np.arange(count)
    from scipy.sparse import csgraph, csr_array  # slow to import, and most small sets have no links

    graph = csr_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    numbers = csgraph.connected_components(graph, directed=False)[1]
    return np.unique(numbers, return_index=True)[1][numbers]


def principal_axes(rows: Array) -> Array:
    """[2, width]: the two directions in which the rows vary most."""
    centred = np.pad(rows - rows.mean(0), ((0, max(0, 2 - len(rows))), (0, 0)))
    if len(centred) < centred.shape[1]:
        return unit(np.linalg.eigh(centred @ centred.T)[1].T[:-3:-1] @ centred)
    return np.linalg.eigh(centred.T @ centred)[1].T[:-3:-1]


def correlations(masks: Mask, other: Mask) -> Array:
    """Return the phi coefficient of each of [..., rows] with `other`."""
    share, other_share, both = masks.mean(-1), other.mean(), masks[..., other].sum(-1) / len(other)
    return (both - share * other_share) / np.sqrt(share * (1 - share) * other_share * (1 - other_share) + 1e-18)
