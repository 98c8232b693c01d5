"""Rows of embeddings, from .npy files and from the columns of tables."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array, Indices
from discod.errors import DiscodError
from discod.inputs.disk_array import DiskArray
from discod.inputs.embedded import EmbeddedSet
from discod.inputs.images.find import MAX_IMAGES
from discod.inputs.table import PATH_NAMES, ImageTable
from discod.inputs.text import plain

CHUNK = 8192  # rows of embeddings in memory at a time
EMBEDDING_NAMES = ("embedding", "embeddings", "vector", "features")
_NOT_NUMBERS = re.compile(r"np\.\w+|array|tensor|dtype=[\w.]+|[][(),;]")
_STARTS_A_LIST = re.compile(r"(array\(|tensor\()?[\[(]\s*(np\.\w+\()?-?[\d.]")
_NUMBERED = re.compile(r"((emb|embedding|dim|feature|f|x)_?)?\d+")
_MIN_WIDTH = 16


def read_npy(path: Path) -> np.ndarray:
    try:
        return np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise DiscodError(f"{path} is not a readable .npy file of numbers: {error}") from error


def checked(rows: np.ndarray, origin: object) -> Array:
    if rows.ndim != 2 or rows.dtype.kind not in "fi" or not 1 <= len(rows) <= MAX_IMAGES:
        raise DiscodError(
            f"{origin} holds {rows.dtype} of shape {rows.shape}; embeddings are 1 to {MAX_IMAGES:,} rows of numbers."
        )
    for start in range(0, len(rows), CHUNK):
        _require_directions(rows[start : start + CHUNK], start, origin)
    return rows


def joined_shards(files: Sequence[Path]) -> Array:
    joined, width = DiskArray(), None
    for file in files:
        rows = checked(read_npy(file), file)
        if len(files) == 1:
            return rows
        if rows.shape[1] != (width := width or rows.shape[1]):
            raise DiscodError(f"The embeddings of {file} are {rows.shape[1]} wide, and those before it are {width}.")
        if joined.count + len(rows) > MAX_IMAGES:
            raise DiscodError(f"{file.parent} holds more than {MAX_IMAGES:,} embeddings, the limit for one set.")
        for chunk in (rows[start : start + CHUNK] for start in range(0, len(rows), CHUNK)):
            joined.add(chunk.astype(np.float32).tobytes(), len(chunk))
    return joined.rows()


def of_lists(chunks: Iterable[Any], origin: object) -> Array:
    """Return [rows, width] from a column's chunks, which are Arrow arrays of lists."""
    import pyarrow as pa
    import pyarrow.compute

    joined, width = DiskArray(), None
    try:
        for chunk in chunks:
            lengths = pyarrow.compute.list_value_length(chunk).fill_null(0).to_numpy()
            width = width or max(1, lengths.max())
            for row in np.flatnonzero(lengths != width):
                raise DiscodError(
                    f"{origin}, row {joined.count + row + 1}: {lengths[row]} numbers, where others have {width}."
                )
            rows = chunk.flatten().to_numpy(zero_copy_only=False).astype(np.float32).reshape(-1, width)
            _require_directions(rows, joined.count, origin)
            joined.add(rows.tobytes(), len(rows))
    except (pa.ArrowException, OSError) as error:
        raise DiscodError(f"Cannot read the embeddings of {origin}: {error}") from error
    return joined.rows()


def with_text_embeddings(table: ImageTable) -> ImageTable:
    """Return the table with the embeddings that its text holds: lists in one column, or a column for each number."""
    columns = [name for name in table.columns if plain(name) in EMBEDDING_NAMES and name not in table.image_columns]
    columns = [name for name in columns if _STARTS_A_LIST.match(table.columns[name][0])][:1] or _numbered_columns(table)
    if table.given or not columns:
        return table
    numbers = zip(*(table.columns[name] for name in columns), strict=True)
    rows = _of_texts(map(" ".join, numbers), lambda position: table.place(position, columns[0]))
    others = {name: values for name, values in table.columns.items() if name not in columns}
    return replace(
        table,
        columns=others,
        given=EmbeddedSet.of_embeddings(table.name, rows),
        read_nested=lambda: {**table.read_nested(), **{name: table.columns[name].tolist() for name in columns}},
    )


def _numbered_columns(table: ImageTable) -> list[str]:
    """Return the columns 0, 1, ... or embedding_0, embedding_1, ... of a table with no images, if there are many."""
    numbered = [name for name in table.columns if _NUMBERED.fullmatch(name)]
    return numbered if len(numbered) >= _MIN_WIDTH and not table.has_column(PATH_NAMES) else []


def _of_texts(texts: Iterable[str], place: Callable[[int], str]) -> Array:
    """Return [rows, width] from lists or arrays as Python prints them: "[0.1, 0.2]" or "[0.1 0.2]"."""
    joined, width = DiskArray(), None
    for position, text in enumerate(texts):
        if "..." in text:
            raise DiscodError(f"{place(position)} was cut short with '...' when it was saved: save it as Parquet.")
        try:
            row = np.array(_NOT_NUMBERS.sub(" ", text).split(), np.float32)
        except ValueError as error:
            raise DiscodError(f"{place(position)} is not a list of numbers.") from error
        if not len(row) or len(row) != (width := width or len(row)):
            raise DiscodError(f"{place(position)}: {len(row)} numbers, where others have {width or 'more'}.")
        joined.add(row.tobytes(), 1)
    return checked(joined.rows(), place(0))


def rows_of(array: np.ndarray, chosen: Indices) -> np.ndarray:
    """Return the chosen rows. They are copied a chunk at a time, since both they and the rest may lie on disk."""
    if np.array_equal(chosen, np.arange(len(array))):
        return array
    kept = DiskArray()
    for start in range(0, len(chosen), CHUNK):
        rows = array[chosen[start : start + CHUNK]]
        kept.add(rows.tobytes(), len(rows))
    return kept.rows(np.dtype((array.dtype, array.shape[1:])))


def _require_directions(rows: Array, start: int, origin: object) -> None:
    lengths = np.einsum("ij,ij->i", *[rows.astype(np.float32, copy=False)] * 2)
    for row in np.flatnonzero(~np.isfinite(lengths) | (lengths == 0)):
        raise DiscodError(f"{origin}: the embedding in row {start + row}, counted from 0, is zero or not finite.")
