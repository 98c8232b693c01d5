"""Writing files so that nothing is lost and a reader never sees half of one."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from discod.errors import DiscodError

_STAGING = ".staging"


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


def write_together(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    """Replace these files, and remove those that are None. Whenever the process dies, all are old or all are new.

    For a moment each name is a link through one other link, which then turns from the old files to the new. The
    folder itself is not swapped, since it may be a mount point, or hold the user's own files.
    """
    _settle(folder)
    staging = folder / _STAGING
    try:
        for side in ("old", "new"):
            (staging / side).mkdir(parents=True)
        for name, content in contents.items():
            if content is not None:
                (staging / "new" / name).write_bytes(content)
            if (folder / name).is_file():
                shutil.copy2(folder / name, staging / "old" / name)
        try:
            (staging / "now").symlink_to("old")
        except OSError:  # a file system with no links can only replace them in turn
            for name, content in contents.items():
                (folder / name).unlink(missing_ok=True) if content is None else (staging / "new" / name).replace(
                    folder / name
                )
            return
        for link, target in (
            *((folder / name, f"{_STAGING}/now/{name}") for name in contents),
            (staging / "now", "new"),
        ):
            (staging / "link").symlink_to(target)
            (staging / "link").replace(link)
    finally:
        _settle(folder)


def _settle(folder: Path) -> None:
    """Put the files that the links lead to in their place, after this save or one that was killed."""
    if not (folder / _STAGING).exists():
        return
    for link in folder.iterdir():
        if link.is_symlink() and os.readlink(link) == f"{_STAGING}/now/{link.name}":
            link.resolve().replace(link) if link.exists() else link.unlink()
    with suppress(OSError):
        shutil.rmtree(folder / _STAGING)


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
