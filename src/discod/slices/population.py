"""The images that slices are made of: one or more sets, end to end."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from discod.arrays import Array, Indices, Texts, unit
from discod.curation.pixel_statistics import levels_of
from discod.inputs.embedded import EmbeddedSet, Regions
from discod.inputs.table import ImageTable

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Population:
    sets: Sequence[EmbeddedSet]
    columns: Mapping[str, Texts] = field(default_factory=dict)  # the user's own

    @classmethod
    def of(cls, sets: Sequence[EmbeddedSet], tables: Sequence[ImageTable]) -> "Population":
        """Only the columns that every table has are kept."""
        own = [table.own_columns() for table in tables]
        columns = {
            name: np.concatenate([of_set[name][images.positions] for of_set, images in zip(own, sets, strict=True)])
            for name in own[0]
            if all(name in of_set for of_set in own)
        }
        return cls(sets, columns)

    def __len__(self) -> int:
        return len(self.owners)

    @cached_property
    def owners(self) -> Indices:
        """[rows]: each one's set."""
        return np.repeat(np.arange(len(self.sets)), [len(images.embeddings) for images in self.sets])

    @cached_property
    def levels(self) -> Array:
        """[rows, statistics]"""
        return np.concatenate(levels_of(self.sets))

    @cached_property
    def keys(self) -> Indices:
        """[rows]: a pseudo-random number from each image's content."""
        keys = list[int]()
        for images in self.sets:
            contents = [key.encode() for key in images.hashes] or map(np.ndarray.tobytes, images.embeddings[:, :16])
            keys += map(zlib.crc32, contents)
        return np.array(keys)

    def sample(self, count: int, rows: Indices | None = None) -> Indices:
        """Return at most so many of the rows. The choice and its order owe nothing to a seed, a name or a position."""
        rows = np.arange(len(self)) if rows is None else rows
        return rows[np.argsort(self.keys[rows], kind="stable")[:count]]

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Return [rows] by set."""
        return np.split(values, self._starts[1:])

    def chunks(self, rows: Indices | None = None) -> Iterator[Indices]:
        """Yield the rows a few at a time, since features may lie on disk."""
        rows = np.arange(len(self)) if rows is None else rows
        return (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))

    def embeddings(self, rows: Indices) -> Array:
        return unit(self._gathered([images.embeddings for images in self.sets], rows).astype(np.float32))

    def regions(self, rows: Indices) -> Regions | None:
        regions = [images.regions for images in self.sets if images.regions is not None]
        return self._gathered(regions, rows) if len(regions) == len(self.sets) else None

    @cached_property
    def _starts(self) -> Indices:
        return np.searchsorted(self.owners, range(len(self.sets)))

    def _gathered(self, arrays: Sequence[np.ndarray], rows: Indices) -> np.ndarray:
        found = np.zeros((len(rows), *arrays[0].shape[1:]), np.result_type(*arrays))
        for position, (values, start) in enumerate(zip(arrays, self._starts, strict=True)):
            is_own = self.owners[rows] == position
            found[is_own] = values[rows[is_own] - start]
        return found
