"""ROOT/CLASS/..., ROOT/SPLIT/CLASS/... or ROOT/SPLIT/...; or a dict of classes. The names are the user's labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from discod.errors import DiscodError
from discod.inputs.dataset import SPLIT_NAMES, TRAIN, Naming, is_unlabelled, split_of
from discod.inputs.formats.source import DataSource
from discod.inputs.images.find import find_images, has_images, is_companion, name_of
from discod.inputs.images.packed import children, is_file, is_folder
from discod.inputs.tables import Table, canonical, plain


class _Part(NamedTuple):
    label: str  # empty for images of no class
    split: str
    images: Any


def recognises(source: DataSource) -> bool:
    return source.is_folder or isinstance(source.given, Mapping)


def read(source: DataSource) -> Table:
    naming = Naming.parse(source.classes, "class")
    if not source.is_folder:
        return _table(Path(source.name), [_Part(str(name), "", given) for name, given in source.given.items()], naming)
    root, tops = source.path, _subfolders(source.path)
    parts = _parts(tops, naming)
    empty = [part for part in parts if not has_images(part.images)]
    unlabelled = [part.images for part in parts if not part.label and part not in empty]
    gaps = []
    if names := [folder.relative_to(root).as_posix() for folder in (*unlabelled, *(part.images for part in empty))]:
        gaps.append(
            f"Folders that hold no labelled images were left out: {', '.join(names[:20])}. --class names a class."
        )
    parts = [part for part in parts if part not in empty]
    if loose := [
        file for file in children(root) if file not in tops and not is_companion(file) and not is_folder(file)
    ]:
        parts.append(_Part("", "", loose))
        gaps.append(f"Files in no class's folder were left out ({len(loose)} in all, such as {loose[0].name}).")
    return _table(root, parts or [_Part("", "", root)], naming, gaps)


def _parts(tops: Sequence[Path], naming: Naming) -> list[_Part]:
    def label_of(folder: Path) -> str:
        name = name_of(str(folder))
        return "" if is_unlabelled(name) and naming.position(name) is None else name

    parts, plain_tops = list[_Part](), list[Path]()
    for top in tops:
        split = split_of(name_of(str(top)))
        if split and any(map(label_of, inside := _subfolders(_unnested(top)))):
            is_one = len(inside) == 1 and inside[0].name.lower() == "images"
            parts += [_Part("" if is_one else label_of(folder), split, folder) for folder in inside]
        else:
            plain_tops.append(top)
    if parts:  # beside split folders, only a class of theirs is a class; it is the training split, if none is
        known = set() if any(part.split == TRAIN for part in parts) else {canonical(part.label) for part in parts}
        chosen = [top for top in plain_tops if label_of(top) and canonical(label_of(top)) in known]
    else:  # a lone "train" among classes is a vehicle
        named = [top for top in plain_tops if plain(top.name) in SPLIT_NAMES and naming.position(top.name) is None]
        chosen = [top for top in plain_tops if top not in named or [plain(top.name) for top in named] == [TRAIN]]
    labelled = [_Part(label_of(top), TRAIN if parts else "", top) for top in chosen]
    return parts + labelled + [_Part("", split_of(top.name), top) for top in plain_tops if top not in chosen]


def _table(origin: Path, parts: Sequence[_Part], naming: Naming, gaps: Sequence[str] = ()) -> Table:
    found = sorted({canonical(part.label): part.label for part in parts if part.label}.values(), key=canonical)
    for position, name in enumerate(naming.names):
        if position not in map(naming.position, found):
            raise DiscodError(f"{origin} has no folder for the class {name!r}; it has {', '.join(found[:20])}.")
    others = [name for name in found if naming.names and naming.position(name) is None]
    rows = [
        (image, part.label, part.split)
        for part in parts
        if part.label not in others
        for image in find_images(part.images, part.label).sources
    ]
    notes = [f"Folders of other classes were left out: {', '.join(others[:20])}."] if others else []
    return Table.of_images(
        origin, rows, ("label", "split"), notes=notes, class_names={"label": found}, gap_notes=list(gaps), first_row=0
    )


def _unnested(folder: Path) -> Path:
    """Unpacking often leaves a folder inside another of its name."""
    inside = _subfolders(folder)
    return inside[0] if [child.name for child in inside] == [name_of(str(folder))] else folder


def _subfolders(folder: Path) -> list[Path]:
    """An archive is a class only among other archives."""
    inside = [child for child in children(folder) if is_folder(child) and not is_companion(child)]
    return [child for child in inside if not is_file(child)] or inside
