"""Every image's scores and judgements, and the records of them that a comparison keeps."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import compress

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.embedding_files import CHUNK
from discod.inputs.images.decode import path_of
from discod.records.comparison import ImageRecord, shows_column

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

    def table(self) -> bytes | None:
        """Parquet, where the records leave images out."""
        if len(self.listed) == self.count:
            return None
        import pyarrow as pa
        import pyarrow.parquet

        columns, file = {"row": self.rows}, io.BytesIO()
        if pictures := self.images.pictures:
            paths = self._paths
            columns["path"] = pa.array([path and path.encode(errors="backslashreplace") for path in paths], pa.string())
            columns["sha256"] = pa.array([picture.sha256 for picture in pictures])
        shown = {shows_column(key): mask for key, mask in self.shown.items()}
        table = pa.table(columns | dict(self.scores) | shown, metadata={"format": "1"})
        pyarrow.parquet.write_table(table, file, use_dictionary=False)
        return file.getvalue()

    def _record(self, position: int) -> ImageRecord:
        scores = {key: round(float(values[position]), 4) for key, values in self.scores.items()}
        row, shows = int(self.rows[position]), [key for key, mask in self.shown.items() if mask[position]]
        if not self.images.pictures:
            return ImageRecord(None, "", 0, 0, "embedding", scores, row=row, shows=shows)
        picture = self.images.pictures[position]
        path = self._paths[position]
        return ImageRecord(path, picture.sha256, **asdict(picture.header), scores=scores, row=row, shows=shows)


def _highest(values: Array) -> np.ndarray:
    bar = np.partition(values, -min(_EXAMPLES, len(values)))[-min(_EXAMPLES, len(values))]
    tops = np.flatnonzero(values >= bar)
    return tops[np.argsort(-values[tops], kind="stable")[:_EXAMPLES]]
