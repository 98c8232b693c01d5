"""Writing files so that nothing is lost and a reader never sees half of one."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import SoftFileLease

from discod.errors import DiscodError

_STAGING_PREFIX = ".discod-saving-"
_STAGING = re.compile(re.escape(_STAGING_PREFIX) + "[0-9a-f]{32}")
_LOCK = ".discod-saving.lock"
_LOCK_SECONDS = 15  # a lock that has not been renewed for this long is a killed process's


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write, which then takes the place of `path`."""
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
    folder itself is not swapped, since it may be a mount point, or hold the user's own files. Where links do not work,
    the files are replaced in turn, and the next save finishes what a killed one began.
    """
    _finish_saves(folder)
    staging = folder / f"{_STAGING_PREFIX}{uuid.uuid4().hex}"
    try:
        for side in ("old", "new"):
            (staging / side).mkdir(parents=True)
        for name, content in contents.items():
            if content is not None:
                (staging / "new" / name).write_bytes(content)
        if not _links_work(staging):
            write_atomically(staging / "plan", json.dumps({name: c is None for name, c in contents.items()}).encode())
            return
        for name in contents:
            if (folder / name).is_file():
                shutil.copyfile(folder / name, staging / "old" / name)
        for name in contents:
            _link(folder / name, Path(staging.name, "now", name), staging)
        _link(staging / "now", Path("new"), staging)
    finally:
        _finish_saves(folder)


def _link(path: Path, target: Path, staging: Path) -> None:
    (staging / "link").symlink_to(target, target_is_directory=len(target.parts) == 1)
    (staging / "link").replace(path)


def _links_work(staging: Path) -> bool:
    """Point `now` at the old files, and return whether it can be turned. Windows makes links but cannot turn them."""
    try:
        for side in ("new", "old"):
            _link(staging / "now", Path(side), staging)
    except OSError:
        return False
    return (staging / "now").is_dir()


def _finish_saves(folder: Path) -> None:
    """Put the staged files in their place, after this save or one that was killed."""
    for staging in folder.glob(f"{_STAGING_PREFIX}*"):
        if not _STAGING.fullmatch(staging.name):
            continue
        plan = json.loads((staging / "plan").read_bytes()) if (staging / "plan").exists() else {}
        for name in {*plan} & {entry.name for entry in (*folder.iterdir(), *staging.glob("new/*"))}:
            if plan[name]:
                (folder / name).unlink()
            elif (staging / "new" / name).exists():
                (staging / "new" / name).replace(folder / name)
        for link in folder.iterdir():
            if link.is_symlink() and link.readlink() == Path(staging.name, "now", link.name):
                if link.exists():
                    link.resolve().replace(link)
                else:
                    link.unlink()
        (staging / "plan").unlink(missing_ok=True)
        with suppress(OSError):
            shutil.rmtree(staging)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiscodError(f"Cannot write to {folder}: {error.strerror}.") from error


@contextmanager
def only_writer(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other saves out of it. The lock is a plain file, since some mounts have no `flock`."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with SoftFileLease(folder / _LOCK, lease_duration=_LOCK_SECONDS):
            _finish_saves(folder)
            yield


def require_writable(folder: Path) -> None:
    with writing_to(folder):
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise DiscodError(f"Cannot write to {folder}: {existing} is a file.")
    if not os.access(existing, os.W_OK):
        raise DiscodError(f"Cannot write to {folder}: permission denied.")


def require_replaceable(
    folder: Path, names: Iterable[str], ours: Collection[str], overwrite: bool, inputs: Iterable[object] = ()
) -> None:
    """Refuse a write that would lose a file. Every command that replaces or deletes a file asks here first.

    Args:
        names: The files that will be written.
        ours: The files that an earlier record says discod wrote. Only these are replaced or deleted, and only with
            `overwrite`.
        inputs: What the job read. Those that are paths are never replaced.
    """
    require_writable(folder)
    existing = [name for name in dict.fromkeys([*ours, *names]) if (folder / name).exists()]
    read = {_identity(given) for given in inputs if isinstance(given, str | os.PathLike)} if existing else set()
    for name in existing:
        if _identity(folder / name) in read:
            raise DiscodError(f"{folder / name} is an input, and is never replaced: choose another output.")
        if name not in ours:
            raise DiscodError(
                f"{folder / name} already exists, and nothing shows that discod wrote it: "
                "move it, or choose another output."
            )
    if existing and not overwrite:
        raise DiscodError(
            f"{folder / existing[0]} already exists: choose another output, or overwrite it (--overwrite)."
        )


def own_record(path: Path, kind: str) -> dict[str, Any] | None:
    """Return a JSON file's fields if it is discod's record of this kind, and otherwise None."""
    try:
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) and fields.get("kind") == kind and "format" in fields else None


def require_free_file(path: Path, overwrite: bool, inputs: Iterable[object] = ()) -> None:
    """The same for one file that the user named as the output."""
    require_replaceable(path.parent, [path.name], [path.name], overwrite, inputs)


def _identity(path: str | os.PathLike[str]) -> str:
    """Return a text that is the same for every spelling of a file's path, and for every link to it."""
    try:
        state = os.stat(os.path.expanduser(path))
    except (OSError, ValueError):
        return ""
    return f"{state.st_dev} {state.st_ino}" if state.st_ino else os.path.realpath(path)  # some mounts have no inodes


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
