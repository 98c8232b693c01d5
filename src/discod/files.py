"""Writing files so that nothing is lost and a reader never sees half of one."""

import hashlib
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from discod.errors import DiscodError


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiscodError(f"Cannot write to {folder}: {error.strerror}.") from error


def require_free(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse an output folder that cannot be written, or whose files would be replaced unasked."""
    with writing_to(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise DiscodError(f"Cannot write to {folder}: {existing} is a file.")
    if not os.access(existing, os.W_OK):
        raise DiscodError(f"Cannot write to {folder}: permission denied.")
    for name in names:
        if (folder / name).exists() and not overwrite:
            raise DiscodError(f"{folder / name} already exists: choose another folder, or overwrite it (--overwrite).")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def claiming(folder: Path, names: Sequence[str], overwrite: bool) -> Iterator[None]:
    """Write `names` as the only writer: of two programs that found the folder free, the second is refused."""
    require_free(folder, names, overwrite)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".saving"):
            require_free(folder, names, overwrite)
            yield
