"""Every image's scores and predictions, and the records of them that a comparison keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.formats.vectors import CHUNK
from discod.inputs.images.decode import path_of
from discod.inputs.table import ImageTable
from discod.results.comparison.record import ImageRecord
from discod.results.comparison.scores import shows_column, to_parquet

MAX_LISTED = 10_000  # a larger set lists its examples and an even sample, and puts all its scores in a table
_EXAMPLES, _ON_THE_MAP = 6, 300


def project(images: EmbeddedSet, directions: Sequence[Array]) -> Array:
    """[directions, images], in one pass over embeddings that may lie on disk."""
    basis, rows = np.array(directions, np.float32).reshape(-1, images.embeddings.shape[1]), images.embeddings
    chunks = (rows[start : start + CHUNK].astype(np.float32, copy=False) for start in range(0, len(rows), CHUNK))
    return np.concatenate([basis @ unit(chunk).T for chunk in chunks], axis=1)


class Listing:
    """One set's scores, by id."""

    def __init__(
        self,
        table: ImageTable,
        images: EmbeddedSet,
        directions: Mapping[str, Array],
        shown: Mapping[str, Mask],
        members: Mapping[str, Mask],
        apart: Array,
    ) -> None:
        """`shown` is for concepts and checks, and `members` for changes. `apart` points away from the other sets."""
        *projected, unlikeness = project(images, [*directions.values(), apart])
        scores = dict(zip(directions, projected, strict=True))
        self.images, self.scores, self.shown, self.count = images, scores, shown, len(images.embeddings)
        self._own = {name: values[images.positions] for name, values in table.own_columns().items()}
        self.rows = np.arange(self.count) if images.rows is None else images.rows
        masks = {**shown, **members}  # the images that have it go first, whatever else scores high
        best = {key: _highest(values + 2 * masks.get(key, 0)) for key, values in scores.items()}
        best |= {key: best[key][mask[best[key]]] for key, mask in members.items()}
        most_distinctive = _highest(unlikeness)
        spread = np.linspace(0, self.count - 1, _ON_THE_MAP).astype(int)
        is_whole = self.count <= MAX_LISTED
        self.listed = (
            np.arange(self.count) if is_whole else np.unique(np.concatenate([spread, most_distinctive, *best.values()]))
        )
        self.examples = {key: np.searchsorted(self.listed, positions).tolist() for key, positions in best.items()}
        self.most_distinctive = np.searchsorted(self.listed, most_distinctive).tolist()

    def records(self) -> list[ImageRecord]:
        return [self._record(position) for position in self.listed.tolist()]

    def files(self, chosen: Mask) -> list[str]:
        return [path for path in compress(self._paths, chosen) if path]

    @cached_property
    def _paths(self) -> list[str | None]:
        return [path_of(picture.source) for picture in self.images.pictures]

    def file(self) -> bytes | None:
        """Return the scores file, where the records leave images out."""
        if len(self.listed) == self.count:
            return None
        shown = {shows_column(key): mask for key, mask in self.shown.items()}
        return to_parquet(self.rows, self._paths, self.images.hashes, self.scores | shown, self._own)

    def _record(self, position: int) -> ImageRecord:
        scores = {key: round(float(values[position]), 4) for key, values in self.scores.items()}
        row, shows = int(self.rows[position]), [key for key, mask in self.shown.items() if mask[position]]
        file: dict[str, Any] = {"path": None, "sha256": "", "width": 0, "height": 0, "file_type": "embedding"}
        if pictures := self.images.pictures:
            file = {
                "path": self._paths[position],
                "sha256": pictures[position].sha256,
                **asdict(pictures[position].header),
            }
        cells = {name: values[position] for name, values in self._own.items()}
        return ImageRecord(**file, columns=cells, scores=scores, row=row, shows=shows)


def _highest(values: Array) -> np.ndarray:
    bar = np.partition(values, -min(_EXAMPLES, len(values)))[-min(_EXAMPLES, len(values))]
    tops = np.flatnonzero(values >= bar)
    return tops[np.argsort(-values[tops], kind="stable")[:_EXAMPLES]]
