"""Rows kept in a temporary file, so that memory does not grow with their number."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

import numpy as np

from discod.errors import DiscodError


class DiskArray:
    def __init__(self) -> None:
        self.count = 0

    @cached_property
    def _file(self) -> IO[bytes]:
        return tempfile.TemporaryFile()  # closed by `rows`

    def add(self, values: bytes, count: int) -> None:
        """`count` rows."""
        if values:
            with _on_disk():
                self._file.write(values)
        self.count += count

    def rows(self, kind: np.dtype | None = None) -> Any:
        """[rows, width] of float32, or a record of this kind for each row."""
        with _on_disk(), self._file:
            self._file.flush()
            rows = np.asarray(np.memmap(self._file, kind or np.float32, "c"))
            return rows if kind else rows.reshape(self.count, -1)


@contextmanager
def _on_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiscodError(f"Cannot keep embeddings in a temporary file: {error.strerror}. Set TMPDIR.") from error
