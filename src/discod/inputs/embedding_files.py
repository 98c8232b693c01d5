"""Embeddings that the user already has: arrays, .npy files, and a table's column."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from discod.arrays import Array, Indices
from discod.errors import DiscodError
from discod.inputs.disk_array import DiskArray
from discod.inputs.images.find import MAX_IMAGES

CHUNK = 8192  # rows of embeddings in memory at a time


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


def split_column(chunks: Iterable[Any], members: Sequence[Indices], origin: object) -> list[Array]:
    """For each list of rows, in rising order, their embeddings. `chunks` are Arrow arrays of lists."""
    import pyarrow as pa
    import pyarrow.compute

    arrays, start, width = [DiskArray() for _ in members], 0, None
    try:
        for chunk in chunks:
            lengths = pyarrow.compute.list_value_length(chunk).fill_null(0).to_numpy()
            width = width or max(1, lengths.max())
            for row in np.flatnonzero(lengths != width):
                raise DiscodError(
                    f"{origin}, row {start + row + 1}: {lengths[row]} numbers, where others have {width}."
                )
            rows = chunk.flatten().to_numpy(zero_copy_only=False).astype(np.float32).reshape(-1, width)
            _require_directions(rows, start, origin)
            for array, wanted in zip(arrays, members, strict=True):
                here = wanted[slice(*np.searchsorted(wanted, [start, start + len(rows)]))]
                array.add(rows[here - start].tobytes(), len(here))
            start += len(rows)
    except (pa.ArrowException, OSError) as error:
        raise DiscodError(f"Cannot read the embeddings of {origin}: {error}") from error
    return [array.rows() for array in arrays]


def _require_directions(rows: Array, start: int, origin: object) -> None:
    lengths = np.einsum("ij,ij->i", *[rows.astype(np.float32, copy=False)] * 2)
    for row in np.flatnonzero(~np.isfinite(lengths) | (lengths == 0)):
        raise DiscodError(f"{origin}: the embedding in row {start + row}, counted from 0, is zero or not finite.")
