"""Records as JSON, with paths that are relative to their folder, so that the two can move together."""

import os
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_PATH_FIELDS = ("path", "twin", "files", "other_files", "like", "unlike")
_ROW = re.compile(r"row \d+")


def stored_as(**names: str) -> dict[str, Any]:
    """Return a `__pydantic_config__` that gives these fields other names in JSON, in a record and those within it."""
    return {"alias_generator": lambda name: names.get(name, name)}


def relative_path(path: str, root: Path) -> str:
    # ".." is followed from where a folder really is, so links among the folders are resolved first.
    real = Path(path).parent.resolve() / Path(path).name
    return Path(os.path.relpath(real, root)).as_posix() if real.drive == root.drive else real.as_posix()


def with_paths(record: T, change: Callable[[str], str]) -> T:
    """Return the record with `change` applied to every path in it."""
    moved = cache(change)  # a file is in many lists

    def changed(value: Any, is_path: bool) -> Any:
        if isinstance(value, list):
            return [changed(entry, is_path) for entry in value]
        if is_dataclass(value) and not isinstance(value, type):
            inner = {f.name: changed(getattr(value, f.name), f.name in _PATH_FIELDS) for f in fields(value)}
            return replace(value, **inner)
        return moved(value) if is_path and value else value

    return changed(record, False)


def relative_to(record: T, folder: Path) -> T:
    root = folder.resolve()
    return with_paths(record, lambda path: relative_path(path, root) if os.path.isabs(path) else path)


def absolute_from(record: T, folder: Path) -> T:
    """Return the record with absolute paths, but for "row 12", which names an image that has no file."""
    root = folder.resolve()
    return with_paths(record, lambda path: path if _ROW.fullmatch(path) else os.path.normpath(root / path))


def json_fields(value: Any, alias: Callable[[str], str] = str) -> Any:
    """Return a record as dicts and lists, without its private fields."""
    if is_dataclass(value):
        alias = getattr(value, "__pydantic_config__", {}).get("alias_generator", alias)
        names = (f.name for f in fields(value) if not f.name.startswith("_"))
        return {alias(name): json_fields(getattr(value, name), alias) for name in names}
    if isinstance(value, dict):
        return {key: json_fields(entry, alias) for key, entry in value.items()}
    return [json_fields(entry, alias) for entry in value] if isinstance(value, list) else value
