"""Records as JSON files, with paths that are relative to their folder, so that the two can move together."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import pydantic
from PIL import Image

from discod.errors import DiscodError
from discod.files import write_atomically
from discod.inputs.images.decode import decode, read_header
from discod.inputs.images.memory import Held

T = TypeVar("T")

_PATH_FIELDS = ("path", "twin", "files", "other_files")


def relative_path(path: str, root: Path) -> str:
    # ".." is followed from where a folder really is, so links among the folders are resolved first.
    real = Path(path).parent.resolve() / Path(path).name
    return Path(os.path.relpath(real, root)).as_posix() if real.drive == root.drive else real.as_posix()


def with_paths(record: T, change: Callable[[str], str]) -> T:
    moved = cache(change)  # a file is in many lists

    def changed(value: Any, is_path: bool) -> Any:
        if isinstance(value, list):
            return [changed(entry, is_path) for entry in value]
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: changed(getattr(value, f.name), f.name in _PATH_FIELDS) for f in fields(value)}
            )
        return moved(value) if is_path and value else value

    return changed(record, False)


def relative_to(record: T, folder: Path) -> T:
    root = folder.resolve()
    return with_paths(record, lambda path: relative_path(path, root) if os.path.isabs(path) else path)


def json_fields(record: Any, kind: str, version: int) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {f.name: plain(getattr(value, f.name)) for f in fields(value) if not f.name.startswith("_")}
        return list(map(plain, value)) if isinstance(value, list) else value

    return {"format": version, "kind": kind, **plain(record)}


def read_record(path: Path, shape: type[T], kind: str, version: int) -> T:
    """With absolute paths, but for "row 12", which names an image that has no file."""
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise DiscodError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DiscodError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(stored, dict) or stored.get("kind") != kind:
        raise DiscodError(f"{path} is not a saved {kind}.")
    if stored.get("format") != version:
        raise DiscodError(f"{path} is in format {stored.get('format')!r}; this discod reads format {version}.")
    try:
        record = pydantic.TypeAdapter(shape).validate_python(stored | {"_in_memory": {}})
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise DiscodError(f"{path} is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}.") from error
    root = path.parent.resolve()
    return with_paths(
        record,
        lambda name: name if name.removeprefix("row ").isdigit() and " " in name else os.path.normpath(root / name),
    )


def keep_image(image: Held, folder: Path, prefix: str = "") -> tuple[str, str]:
    """Save an image that was given in memory. Gives its path, and the hash of that file."""
    if isinstance(image, Image.Image):
        decode(image).save(file := io.BytesIO(), "PNG")
        image = file.getvalue()
    digest = hashlib.sha256(image).hexdigest()
    path = folder.absolute() / "images" / f"{prefix}{digest}.{read_header(image).file_type.lower()}"
    write_atomically(path, bytes(image))
    return str(path), digest


def with_kept_images(record: Any, folder: Path) -> Any:
    """For a record that names its images in memory by their rows: they are saved, and get paths."""
    held = (image.path for image in record.images if image.sha256 and image.path in record._in_memory)
    kept = {name: keep_image(record._in_memory[name], folder, f"{name.replace(' ', '-')}-") for name in held}
    images = [replace(image, sha256=kept[image.path][1]) if image.path in kept else image for image in record.images]
    return with_paths(replace(record, images=images), lambda path: kept.get(path, [path])[0]) if kept else record
