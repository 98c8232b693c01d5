"""Every image's scores, and the records of them that a comparison keeps."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from discod.arrays import Array, unit
from discod.inputs.decode import path_of
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.embedding_files import CHUNK
from discod.records.comparison import ImageRecord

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
        members: Mapping[str, np.ndarray],
        apart: Array,
    ) -> None:
        """`apart` points from the other sets to this one."""
        *projected, unlikeness = project(images, [*directions.values(), apart])
        scores = dict(zip(directions, projected, strict=True))
        self.images, self.scores, self.count = images, scores, len(images.embeddings)
        self.rows = np.arange(self.count) if images.rows is None else images.rows
        # A subgroup's examples are its members, whatever else scores high on its word.
        best = {key: _highest(values + 2 * members.get(key, 0)) for key, values in scores.items()}
        best |= {key: best[key][mask[best[key]]] for key, mask in members.items()}
        telling = _highest(unlikeness)
        spread = np.linspace(0, self.count - 1, _ON_THE_MAP).astype(int)
        is_whole = self.count <= MAX_LISTED
        self.listed = (
            np.arange(self.count) if is_whole else np.unique(np.concatenate([spread, telling, *best.values()]))
        )
        self.examples = {key: np.searchsorted(self.listed, positions).tolist() for key, positions in best.items()}
        self.telling = np.searchsorted(self.listed, telling).tolist()

    def records(self) -> list[ImageRecord]:
        return [self._record(position) for position in self.listed.tolist()]

    def table(self) -> bytes | None:
        """Parquet, where the records leave images out."""
        if len(self.listed) == self.count:
            return None
        import pyarrow as pa
        import pyarrow.parquet

        columns, file = {"row": self.rows}, io.BytesIO()
        if pictures := self.images.pictures:
            paths = [path_of(picture.source) for picture in pictures]
            columns["path"] = pa.array([path and path.encode(errors="backslashreplace") for path in paths], pa.string())
            columns["sha256"] = pa.array([picture.sha256 for picture in pictures])
        table = pa.table(columns | dict(self.scores), metadata={"format": "1"})
        pyarrow.parquet.write_table(table, file, use_dictionary=False)
        return file.getvalue()

    def _record(self, position: int) -> ImageRecord:
        scores = {key: round(float(values[position]), 4) for key, values in self.scores.items()}
        row = int(self.rows[position])
        if not self.images.pictures:
            return ImageRecord(None, "", 0, 0, "embedding", scores, row=row)
        picture = self.images.pictures[position]
        path = path_of(picture.source)
        return ImageRecord(path, picture.sha256, **asdict(picture.header), scores=scores, row=row)


def _highest(values: Array) -> np.ndarray:
    bar = np.partition(values, -min(_EXAMPLES, len(values)))[-min(_EXAMPLES, len(values))]
    tops = np.flatnonzero(values >= bar)
    return tops[np.argsort(-values[tops], kind="stable")[:_EXAMPLES]]
