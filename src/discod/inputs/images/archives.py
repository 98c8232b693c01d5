"""Files that hold other files: zip, tar, and Parquet with images. Nothing is unpacked under its stored name."""

import bz2
import gzip
import lzma
import tarfile
import tempfile
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

from discod.errors import DiscodError

MAX_MEMBER_BYTES = 1_000_000_000
MAX_EXPANSION, ALWAYS_ALLOWED_BYTES = 100, 2_000_000_000  # an archive may unpack to the larger of the two
_COMPRESSED_TAR: dict[str, Callable[[Path], Any]] = {
    **dict.fromkeys((".tar.gz", ".tgz"), gzip.open),
    ".tar.bz2": bz2.open,
    ".tar.xz": lzma.open,
}
ARCHIVE_SUFFIXES = (".zip", ".tar", *_COMPRESSED_TAR)
PARQUET_SUFFIXES = (".parquet", ".pq")
# RuntimeError is zipfile's for a password, and its subclass NotImplementedError for a rare kind of compression.
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_PARQUET_BATCH = 16
_UTF8_FLAG = 0x800

Parts = tuple[str, ...]  # of a path inside the container


class Archive:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            members = list(_zip_members(path) if path.suffix.lower() == ".zip" else _tar_members(path))
        except (OSError, *_DAMAGE) as error:
            raise DiscodError(f"{path} is not a readable archive: {error}") from error
        _require_modest(sum(size for _, size, _ in members), path)
        self._members = {_parts(name): (size, opener) for name, size, opener in members}
        self.folders: dict[Parts, set[str]] = {(): set()}
        for parts in self._members:
            for depth, name in enumerate(parts):
                self.folders.setdefault(parts[:depth], set()).add(name)
        # Saved runs may know a file by its name as CP437 reads it.
        for name, size, opener in members:
            self._members.setdefault(_parts(name.encode(errors="replace").decode("cp437")), (size, opener))

    def holds(self, parts: Parts) -> bool:
        return parts in self._members

    def read(self, parts: Parts) -> bytes:
        size, opener = self._members[parts]
        if size > MAX_MEMBER_BYTES:
            raise OSError(f"it unpacks to more than the limit of {MAX_MEMBER_BYTES // 10**9} GB")
        try:
            with self._lock, opener() as file:
                return file.read(size + 1)
        except _DAMAGE as error:
            raise OSError("its archive needs a password" if "is encrypted" in str(error) else str(error)) from error


def _parts(name: str) -> Parts:
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _zip_members(path: Path) -> Iterable[tuple[str, int, Callable[[], Any]]]:
    file = zipfile.ZipFile(path)
    return (
        (_zip_name(info), info.file_size, partial(file.open, info)) for info in file.infolist() if not info.is_dir()
    )


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without the flag for it, so that zipfile reads CP437."""
    with suppress(UnicodeError):
        return info.filename if info.flag_bits & _UTF8_FLAG else info.filename.encode("cp437").decode()
    return info.filename


def _tar_members(path: Path) -> Iterable[tuple[str, int, Callable[[], Any]]]:
    opener = next((opener for end, opener in _COMPRESSED_TAR.items() if path.name.lower().endswith(end)), None)
    file = tarfile.open(path, "r:", _decompressed(path, opener) if opener else None)  # noqa: SIM115 - read on demand
    return ((info.name, info.size, partial(file.extractfile, info)) for info in file if info.isfile())


def _decompressed(path: Path, opener: Callable[[Path], Any]) -> IO[bytes]:
    """A compressed stream can only be read from its start, so it is copied to a temporary file once."""
    plain = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the archive
    with opener(path) as stream:
        while chunk := stream.read(2**22):
            plain.write(chunk)
            _require_modest(plain.tell(), path)
    plain.seek(0)
    return plain


def _require_modest(unpacked: int, path: Path, size: int = 0) -> None:
    if unpacked > max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * (size or path.stat().st_size)):
        raise DiscodError(f"{path} unpacks to more than {MAX_EXPANSION} times its size, the limit for an archive.")


class ParquetImages:
    """Its files are named COLUMN/ROW or COLUMN/ROW_NAME, with rows counted from 0."""

    def __init__(self, path: Path, opener: Callable[[Path], Any], size: int) -> None:
        """`size` is that of the file on disk, which may be an archive around this one."""
        self._path, self._opener, self._size, self._lock = path, opener, size, threading.Lock()
        self._columns: dict[str, tuple[IO[bytes], list[int]]] = {}
        self.folders: dict[Parts, set[str]] = {}

    @cached_property
    def _file(self) -> Any:
        return self._opener(self._path)

    def holds(self, parts: Parts) -> bool:
        row = parts[-1].partition("_")[0] if len(parts) == 2 else ""
        return row.isdecimal() and int(row) < self._file.metadata.num_rows and parts[0] in self._file.schema_arrow.names

    def read(self, parts: Parts) -> bytes:
        with self._lock:
            if parts[0] not in self._columns:
                self._columns[parts[0]] = self._copy(parts[0])
            (copy, ends), row = self._columns[parts[0]], int(parts[1].partition("_")[0])
            copy.seek(ends[row])
            return copy.read(ends[row + 1] - ends[row])

    def _copy(self, column: str) -> tuple[IO[bytes], list[int]]:
        """One row cannot be read without its whole row group, so the column is streamed to a temporary file once."""
        import pyarrow as pa

        copy, ends = tempfile.TemporaryFile(), [0]  # noqa: SIM115 - lives as long as this object
        try:
            for batch in self._file.iter_batches(_PARQUET_BATCH, columns=[column], use_threads=False):
                for cell in batch[column].to_pylist():
                    copy.write((cell["bytes"] if isinstance(cell, dict) else cell) or b"")
                    ends.append(copy.tell())
                _require_modest(ends[-1], self._path, self._size)
            copy.flush()
        except (pa.ArrowException, OSError) as error:
            raise DiscodError(f"Cannot read the images of {self._path}: {error}") from error
        return copy, ends
