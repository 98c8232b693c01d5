"""Pascal VOC: an XML file for each photo, in a folder of annotations or beside the photos."""

from pathlib import Path
from xml.etree import ElementTree

from discod.inputs.annotations import Annotated
from discod.inputs.formats.boxes import box_table, reading
from discod.inputs.formats.locating import locate, not_found
from discod.inputs.formats.source import DataSource
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.find import files_in, folders_in
from discod.inputs.images.packed import open_file
from discod.inputs.splits import TRAIN, VALIDATION, is_split_name, split_in, split_of
from discod.inputs.table import ImageTable, LeftOut

_EDGES = ("xmin", "ymin", "xmax", "ymax")
_TRIED = 20  # files, to recognise the format


def recognises(source: DataSource) -> bool:
    return any(b"bndbox" in _content(file) for file in _files(source)[:_TRIED])


def read(source: DataSource) -> ImageTable:
    files = _files(source)
    root = source.path.parent if source.path.name.lower() == "annotations" else source.path
    trees = {}
    for file in files:
        with reading(file, "Pascal VOC"):
            trees[file] = ElementTree.fromstring(_content(file))
    photos, lost = [], list[LeftOut]()
    for home in dict.fromkeys(file.parent for file in files):
        here = [file for file in files if file.parent == home]
        where, listed = source.options.root or root, _listed_splits(home.parent if home != root else root)
        folders = [where] if source.options.root else [home, home.parent / "JPEGImages", home.parent / "images"]
        stated = {file: (trees[file].findtext("filename") or "").strip() or file.stem for file in here}
        # A photo has its XML file's name. The name inside goes stale when both are renamed, so it comes second.
        own = {file: file.stem + (Path(name).suffix or ".jpg") for file, name in stated.items()}
        found = locate(own.values(), folders, where, home, split_in(home / "_", root))
        names = {file: own[file] if own[file] in found else stated[file] for file in here}
        found |= locate(set(names.values()) - set(found), folders, where, home)
        lost += not_found(list(names.values()), found, home, split_in(home / "_", root))
        for file in (file for file in here if names[file] in found):
            splits = listed.get(file.stem.casefold(), [""]) if listed else [split_in(file, root)]
            photos += [_annotated(file, trees[file], found[names[file]].absolute(), split) for split in splits]
    return box_table(source.path, photos, lost, {})


def _annotated(file: Path, tree: ElementTree.Element, image: Path, split: str) -> Annotated:
    with reading(file, "Pascal VOC"):
        width, height = (float((tree.findtext(f"size/{side}") or "").strip() or 0) for side in ("width", "height"))
        photo = Annotated(image, split, (width, height), file)
        for thing in (thing for thing in tree.findall("object") if thing.find("bndbox") is not None):
            left, top, right, bottom = (float(str(thing.findtext(f"bndbox/{edge}"))) for edge in _EDGES)
            photo.add(thing.findtext("name") or "", left - 1, top - 1, right, bottom)  # from 1, with both ends
    return photo


def _files(source: DataSource) -> list[Path]:
    deeper = [inner for folder in source.folders[1:] for inner in folders_in(folder) if _holds_annotations(inner)]
    return source.files(".xml") + [
        file for inner in deeper for file in files_in(inner) if file.suffix.lower() == ".xml"
    ]


def _holds_annotations(folder: Path) -> bool:
    return "annotations" in (folder.name.lower(), folder.parent.name.lower())


def _content(file: Path) -> bytes:
    with open_file(file) as opened:
        return opened.read()


def _listed_splits(root: Path) -> dict[str, list[str]]:
    """Return the splits that list each photo, by its stem."""
    sets = [folder for folder in folders_in(root) if folder.name.lower() == "imagesets"]
    mains = [inner for folder in sets for inner in folders_in(folder) if inner.name.lower() == "main"]
    lists = [file for folder in mains for file in files_in(folder) if is_split_name(file.stem)]
    splits: dict[str, list[str]] = {}
    for file in sorted(lists, key=lambda file: file.stem.lower() == "trainval"):
        split = split_of(file.stem)
        for line in read_text(file).splitlines():
            own = splits.setdefault(line.strip().casefold(), [])
            # "trainval" is the two others together, and adds only what neither lists.
            if split not in own and not (file.stem.lower() == "trainval" and {TRAIN, VALIDATION} & set(own)):
                own.append(split)
    return splits
