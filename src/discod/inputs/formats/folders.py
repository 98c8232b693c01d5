"""Folders named after classes and splits, such as SPLIT/CLASS or CLASS/SPLIT; or a dict of classes."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from discod.errors import DiscodError
from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import find_images, has_images, is_companion, name_of
from discod.inputs.images.packed import children, is_file, is_folder
from discod.inputs.labels import Naming, is_unlabelled
from discod.inputs.splits import TRAIN, is_split_name, other_words, split_of
from discod.inputs.table import ImageTable, LeftOut
from discod.inputs.text import canonical

_MAX_DEPTH = 4  # of the split folders below the root


class _Part(NamedTuple):
    label: str  # empty for images of no class
    split: str
    images: Any


def recognises(source: DataSource) -> bool:
    return source.is_folder or isinstance(source.given, Mapping)


def wrapped_folder(source: DataSource) -> Path | None:
    """Return the one subfolder that holds all the images, if it is neither a class nor a split."""
    if not source.is_folder or _loose_files(source.path):
        return None
    inside = _with_images(source.path)
    if len(inside) != 1 or is_split_name(_name(inside[0])) or not _with_images(inside[0]):
        return None
    return inside[0] if Naming.parse(source.options.classes, "class").position(_name(inside[0])) is None else None


def read(source: DataSource) -> ImageTable:
    naming = Naming.parse(source.options.classes, "class")
    if not source.is_folder:
        return _table(Path(source.name), [_Part(str(name), "", given) for name, given in source.given.items()], naming)
    root = source.path
    tops = _with_images(root)
    parts = _split_parts(root, naming, _MAX_DEPTH) or [*_class_parts(tops, "", naming), *_loose_part(root, "")]
    # A split with no images is one that a gate cannot vouch for.
    empty = [_name(folder) for folder in _subfolders(root) if folder not in tops]
    left_out = [LeftOut(f"The empty folder {name}", 0, [], split_of(name)) for name in empty if is_split_name(name)]
    notes = [f"Folders with no images were left out: {', '.join(empty[:20])}."] if empty else []
    return _table(root, parts or [_Part("", "", root)], naming, left_out, notes)


def _split_parts(folder: Path, naming: Naming, depth: int) -> list[_Part]:
    """Return the parts of a folder that has split folders, in it or further down. Otherwise return none."""
    tops = _with_images(folder)
    if splits := _splits_among(tops, naming, is_root=depth == _MAX_DEPTH):
        parts = [part for top, split in splits.items() for part in _parts_of_split(top, split, naming)]
        classes = {canonical(part.label) for part in parts if part.label}
        for top in (top for top in tops if top not in splits):
            label = _label(top, naming)
            if not classes:  # the splits are unlabelled, so these are the classes
                parts.append(_Part(label, "", top))
            elif canonical(label) in classes and TRAIN not in splits.values():
                parts.append(_Part(label, TRAIN, top))
            elif any(canonical(_name(inner)) in classes for inner in _with_images(top)):
                parts += _parts_of_split(top, _name(top), naming)  # a split with a name of its own
            else:
                parts.append(_Part("", "", top))
        return parts + _loose_part(folder, "")

    below = {top: _split_parts(top, naming, depth - 1) for top in tops} if depth else {}
    holders = [top for top, parts in below.items() if parts]
    if not holders:
        return []
    if len(holders) == 1 and any(part.label for part in below[holders[0]]):  # a wrapper beside other things
        parts = [part for top in tops for part in below[top] or [_Part("", "", top)]]
    else:  # CLASS/SPLIT
        parts = [
            part._replace(label=_label(top, naming)) for top in tops for part in below[top] or [_Part("", "", top)]
        ]
    return parts + _loose_part(folder, "")


def _splits_among(folders: Sequence[Path], naming: Naming, is_root: bool) -> dict[Path, str]:
    """Return the folders that are splits. Among classes, "train" is a vehicle and "test tube" a thing."""
    named = {folder: split_of(_name(folder)) for folder in folders if naming.position(_name(folder)) is None}
    named = {folder: split for folder, split in named.items() if split}
    # "chest_train" is a split beside "chest_test".
    splits_by_rest = Counter(rest for rest, _ in {(other_words(_name(f)), split) for f, split in named.items()})

    def is_split(folder: Path) -> bool:
        if splits_by_rest[other_words(_name(folder))] > 1:
            return True
        if is_split_name(_name(folder)) and (named[folder] != TRAIN or len(folders) == 1):
            return True
        return is_root and any(_label(inner, naming) for inner in _with_images(_unnested(folder)))

    return {folder: split for folder, split in named.items() if is_split(folder)}


def _parts_of_split(folder: Path, split: str, naming: Naming) -> list[_Part]:
    inner = _unnested(folder)
    inside = _with_images(inner)
    if [child.name.lower() for child in inside] == ["images"]:
        return [_Part("", split, folder)]
    outside = _loose_part(folder, split) if inner != folder else []
    return [*_class_parts(inside, split, naming), *_loose_part(inner, split), *outside]


def _class_parts(folders: Sequence[Path], split: str, naming: Naming) -> list[_Part]:
    return [_Part(_label(folder, naming), split, folder) for folder in folders]


def _loose_part(folder: Path, split: str) -> list[_Part]:
    return [_Part("", split, files)] if (files := _loose_files(folder)) else []


def _table(
    origin: Path, parts: Sequence[_Part], naming: Naming, left_out: Sequence[LeftOut] = (), notes: Sequence[str] = ()
) -> ImageTable:
    found = sorted({canonical(part.label): part.label for part in parts if part.label}.values(), key=canonical)
    for position, name in enumerate(naming.names):
        if position not in map(naming.position, found):
            raise DiscodError(f"{origin} has no folder for the class {name!r}; it has {', '.join(found[:20])}.")
    others = [name for name in found if naming.names and naming.position(name) is None]
    rows = [(image, part.label, part.split) for part in parts for image in find_images(part.images, part.label)]
    kept = [row for row in rows if not naming.names or not row[1] or naming.position(row[1]) is not None]
    if others:
        left_out = [*left_out, LeftOut("Images of other classes", len(rows) - len(kept))]
        notes = [f"Folders of other classes were left out: {', '.join(others[:20])}.", *notes]
    sources, labels, splits = zip(*kept, strict=True)
    return ImageTable.of_images(
        origin,
        sources,
        {"label": labels, "split": splits},
        class_names={"label": [name for name in found if name not in others]},
        left_out=list(left_out),
        notes=list(notes),
    )


def _name(folder: Path) -> str:
    """Return a folder's or an archive's name, with any bytes that are not UTF-8 spelt out."""
    return os.fsencode(name_of(str(folder))).decode(errors="backslashreplace")


def _label(folder: Path, naming: Naming) -> str:
    """Return the class that a folder stands for. A numbered archive is a shard, and no class."""
    name = _name(folder)
    is_shard = is_file(folder) and name.rpartition("-")[2].isdigit() and len(name) >= 3
    return "" if (is_unlabelled(name) or is_shard) and naming.position(name) is None else name


def _unnested(folder: Path) -> Path:
    """Unpacking often leaves a folder inside another of its name."""
    inside = _with_images(folder)
    return inside[0] if [child.name for child in inside] == [name_of(str(folder))] else folder


def _subfolders(folder: Path) -> list[Path]:
    """An archive is a class only among other archives. A link back to a folder above is not followed."""
    real = Path(os.path.realpath(folder))
    inside = [child for child in children(folder) if is_folder(child) and not is_companion(child)]
    inside = [child for child in inside if not real.is_relative_to(os.path.realpath(child))]
    return [child for child in inside if not is_file(child)] or inside


def _with_images(folder: Path) -> list[Path]:
    return list(filter(has_images, _subfolders(folder)))


def _loose_files(folder: Path) -> list[Path]:
    return [child for child in children(folder) if not is_companion(child) and not is_folder(child)]
