"""Labelled images in a folder for each class. The folders' names are the user's labels."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from discod.errors import DiscodError
from discod.inputs.dataset import SPLIT_NAMES, TRAIN, Dataset, Naming, check_classes
from discod.inputs.find import Source, find_images, has_images, is_companion, name_of
from discod.inputs.packed import children, is_file, is_folder
from discod.inputs.tables import canonical, plain

_UNLABELLED = re.compile(r"_?(un ?(label+ed|sorted|classified|annotated)|no labels?|to label)( (data|images|set))?")


def read_class_folders(root: Path, classes: Sequence[str]) -> Dataset:
    """ROOT/CLASS/..., or ROOT/SPLIT/CLASS/..."""
    naming, tops = Naming.parse(classes, "class"), _subfolders(root)
    left_out: list[Path] = []

    def kept(folders: list[Path]) -> list[Path]:
        names = {folder: name_of(str(folder)) for folder in folders}
        unlabelled = [folder for folder, name in names.items() if _UNLABELLED.fullmatch(plain(name))]
        left_out.extend(folder for folder in unlabelled if naming.position(names[folder]) is None)
        return [folder for folder in folders if folder not in left_out]

    plain_tops, parts = [], list[tuple[str, str, Path]]()
    for top in kept(tops):
        if (split := _split_of(top)) and (inside := kept(_subfolders(_unnested(top)))):
            parts += [(name_of(str(folder)), split, folder) for folder in inside]
        else:
            plain_tops.append(top)
    if parts:  # beside split folders, only a class of theirs is a class; it is the training split, if none is
        known = set() if any(split == TRAIN for _, split, _ in parts) else {canonical(name) for name, *_ in parts}
        chosen = [top for top in plain_tops if canonical(name_of(str(top))) in known]
    else:  # a lone "train" among classes is a vehicle
        named = [top for top in plain_tops if plain(top.name) in SPLIT_NAMES and naming.position(top.name) is None]
        chosen = [top for top in plain_tops if top not in named or [plain(top.name) for top in named] == [TRAIN]]
    parts += [(name_of(str(top)), TRAIN if parts else "", top) for top in chosen]
    empty = [folder for *_, folder in parts if not has_images(folder)]
    if not (parts := [part for part in parts if part[2] not in empty]):
        raise DiscodError(f"{root} holds neither a metadata.csv nor a folder for each class.")

    dataset = from_classes(root, parts, classes)
    if left_out := left_out + empty + [top for top in plain_tops if top not in chosen]:
        names = ", ".join(folder.relative_to(root).as_posix() for folder in left_out[:20])
        dataset.notes.append(f"Folders that hold no labelled images were left out: {names}. --class names a class.")
    if loose := [file for file in children(root) if is_file(file) and file not in tops and not is_companion(file)]:
        dataset.notes.append(
            f"Files in no class's folder were left out ({len(loose)} in all, such as {loose[0].name})."
        )
    return dataset


def _split_of(folder: Path) -> str | None:
    """As in "train", "test_set" and "seg_train"."""
    meanings = {SPLIT_NAMES.get(term) for term in re.findall(r"[a-z]+", name_of(str(folder)).casefold())} - {None}
    return meanings.pop() if len(meanings) == 1 else None


def _unnested(folder: Path) -> Path:
    """Unpacking often leaves a folder inside another of its name."""
    inside = _subfolders(folder)
    return inside[0] if [child.name for child in inside] == [name_of(str(folder))] else folder


def from_classes(origin: Path | str, parts: Sequence[tuple[str, str, Any]], classes: Sequence[str]) -> Dataset:
    """Each part is a class's name, a split or nothing, and images."""
    found = sorted({canonical(name): name for name, _, _ in parts}.values(), key=canonical)
    naming = Naming.parse(classes, "class") if classes else Naming.of([(name, name) for name in found], "class")
    check_classes(naming.names, "--class" if classes else origin)
    for position, name in enumerate(naming.names):
        if position not in map(naming.position, found):
            raise DiscodError(f"{origin} has no folder for the class {name!r}; it has {', '.join(found[:20])}.")
    sources: list[Source] = []
    labels, splits = [], []
    for name, split, given in parts:
        if (label := naming.position(name)) is not None:
            images = find_images(given, name).sources
            sources += images
            labels += [label] * len(images)
            splits += [split] * len(images)
    others = [name for name in found if naming.position(name) is None]
    notes = [f"Folders of other classes were left out: {', '.join(others[:20])}."] if others else []
    dataset = Dataset(Path(origin).name, naming.names, sources, np.array(labels), splits if any(splits) else None)
    return replace(dataset, notes=notes, rows=np.arange(len(sources)))


def _subfolders(folder: Path) -> list[Path]:
    """An archive is a class only among other archives."""
    inside = [child for child in children(folder) if is_folder(child) and not is_companion(child)]
    return [child for child in inside if not is_file(child)] or inside
