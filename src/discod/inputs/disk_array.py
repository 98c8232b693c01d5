"""Rows kept in a temporary file, so that memory does not grow with their number."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from discod.arrays import Array
from discod.errors import DiscodError


class DiskArray:
    def __init__(self) -> None:
        self.count = 0
        with _on_disk():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `rows`

    def add(self, values: bytes, count: int) -> None:
        """`count` rows of float32."""
        with _on_disk():
            self._file.write(values)
        self.count += count

    def rows(self) -> Array:
        with _on_disk(), self._file:
            self._file.flush()
            return np.asarray(np.memmap(self._file, np.float32, "c")).reshape(self.count, -1)


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiscodError(f"Cannot keep embeddings in a temporary file: {error.strerror}. Set TMPDIR.") from error
