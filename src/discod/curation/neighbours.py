"""Nearest neighbours by cosine, in time that does not grow with the square of their number."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from discod.arrays import Array, Indices, at_most, unit

_MAX_EXACT = 20_000  # rows; up to here, comparing with all is faster than a graph
_BLOCK = 4_000_000  # cosines in memory at a time
_AXES, _IN_A_GRAPH = 96, 20
_EFFORT_TO_ADD, _EFFORT_TO_SEARCH = 64, 32


class Neighbours:
    def __init__(self, rows: Array) -> None:
        """`rows` are of unit length."""
        self.rows = rows

    @classmethod
    def of(cls, embeddings: Array, count: int) -> tuple[Indices, Array]:
        """Each [images, count]: the nearest images, among which is the image itself, and their cosines.

        A large set is searched along its main axes, and the cosines are then taken in full.
        """
        if len(embeddings) <= _MAX_EXACT // 4:
            rows = unit(embeddings.astype(np.float32))
            return cls(rows).nearest(rows, count + 1)
        some = unit(at_most(_MAX_EXACT // 4, embeddings).astype(np.float32))
        axes = np.linalg.eigh(np.cov(some.T))[1][:, -_AXES:].astype(np.float32)
        chunks = np.array_split(np.arange(len(embeddings)), len(embeddings) // 500)

        def full(rows: Indices) -> Array:
            return unit(embeddings[rows].astype(np.float32))

        short = np.concatenate([unit((full(rows) - some.mean(0)) @ axes) for rows in chunks])
        index = cls(short)
        found = np.concatenate([index.nearest(short[rows], count + 1)[0] for rows in chunks])
        return found, np.concatenate([np.einsum("qw,qkw->qk", full(rows), full(found[rows])) for rows in chunks])

    def nearest(self, queries: Array, count: int) -> tuple[Indices, Array]:
        """Each [queries, count]: the rows, nearest first, and their cosines."""
        count = min(count, len(self.rows))
        if len(self.rows) > _MAX_EXACT:
            keys = self._graph.search(queries, count).keys.reshape(len(queries), -1)
            found = np.minimum(keys, len(self.rows) - 1).astype(np.intp)  # where it finds too few, the rest is unset
            return found, np.einsum("qw,qkw->qk", queries, self.rows[found])
        found, cosines = np.zeros((len(queries), count), np.intp), np.zeros((len(queries), count), np.float32)
        step = max(1, _BLOCK // len(self.rows))
        for rows in (slice(start, start + step) for start in range(0, len(queries), step)):
            block = queries[rows] @ self.rows.T
            for rank in range(count):  # for a few neighbours, this is faster than a partial sort
                found[rows, rank] = best = block.argmax(1)
                cosines[rows, rank] = block[np.arange(len(block)), best]
                block[np.arange(len(block)), best] = -np.inf
        return found, cosines

    @cached_property
    def _graph(self) -> Any:
        from usearch.index import Index

        effort = _EFFORT_TO_ADD, _EFFORT_TO_SEARCH
        graph = Index(
            ndim=self.rows.shape[1], metric="ip", dtype="f32", expansion_add=effort[0], expansion_search=effort[1]
        )
        graph.add(np.arange(len(self.rows)), self.rows, threads=1)  # more threads would build another graph each time
        return graph


@dataclass(frozen=True)
class Graph:
    """Each image's nearest others, from which copies, outliers and related images are all read."""

    neighbours: Indices  # [images, neighbours], the nearest first
    distances: Array  # 1 - the cosine

    @classmethod
    def of(cls, embeddings: Array, order: Indices | None = None) -> "Graph":
        """A large set's graph depends on the `order` in which the images are added."""
        if order is not None:
            graph, places = cls.of(embeddings[order]), np.argsort(order)
            return cls(order[graph.neighbours[places]], graph.distances[places])
        found, cosines = Neighbours.of(embeddings, _IN_A_GRAPH)
        distances = np.where(found == np.arange(len(found))[:, None], np.inf, np.maximum(1 - cosines, 0))
        order = np.argsort(distances, axis=1, kind="stable")[:, :-1]
        return cls(np.take_along_axis(found, order, 1), np.take_along_axis(distances, order, 1))

    @property
    def radii(self) -> Array:
        """[images]: how far one must go to gather the neighbours. A set of one image has no such distance."""
        return self.distances[:, -1] if self.distances.size else np.zeros(len(self.distances))

    def pairs(self, count: int) -> tuple[Indices, Array]:
        """Return [pairs, 2] for each image's nearest few, and each pair's distance as a share of its smaller radius."""
        others, distances = self.neighbours[:, :count], self.distances[:, :count]
        pairs = np.column_stack([np.arange(len(others)).repeat(others.shape[1]), others.ravel()])
        pairs, firsts = np.unique(np.sort(pairs, axis=1), axis=0, return_index=True)
        return pairs, distances.ravel()[firsts] / np.maximum(self.radii[pairs].min(1), 1e-6)
