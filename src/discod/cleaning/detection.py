"""Writers for YOLO, COCO and VOC. They pass on the original annotations, with their outlines, poses and attributes."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from discod.cleaning.files import Files
from discod.inputs.annotations import Annotated, Annotations
from discod.inputs.formats.coco import CocoFile
from discod.inputs.formats.table_files import read_text
from discod.inputs.images.packed import open_file
from discod.inputs.splits import TRAIN, VALIDATION, is_split_name


@dataclass(frozen=True)
class Kept:
    photo: Annotated
    split: str
    edits: Mapping[int, str | None]  # by a box's position: its new class, or None to drop it

    @property
    def folder(self) -> str:
        return "val" if self.split == VALIDATION else self.split


def write_yolo(truth: Annotations, kept: Sequence[Kept], files: Files) -> None:
    import yaml

    numbers = {name.strip(): number for number, name in truth.categories.items()}
    for one in kept:
        home = one.folder or TRAIN
        image = files.add(one.photo.photo, Path(home, "images"), home)
        lines = (
            [line.split() for line in read_text(one.photo.file).splitlines() if line.split()] if one.photo.file else []
        )
        for box, label in one.edits.items():
            lines[box] = [] if label is None else [str(numbers[label]), *lines[box][1:]]
        files.write(
            Path(home, "labels", f"{image.stem}.txt"), "".join(" ".join(line) + "\n" for line in lines if line).encode()
        )
    own = yaml.safe_load(read_text(truth.settings)) if truth.settings else {}
    # Ultralytics runs `download` as a script, and it would fetch the set as it was.
    own = {key: value for key, value in own.items() if key not in ("path", "download") and not is_split_name(str(key))}
    homes = {home: f"{home}/images" for home in dict.fromkeys(one.folder or TRAIN for one in kept)}
    settings = homes | {"names": dict(truth.categories)} | own
    files.write("data.yaml", yaml.safe_dump(settings, sort_keys=False, allow_unicode=True).encode())


def write_voc(_: Annotations, kept: Sequence[Kept], files: Files) -> None:
    lists = defaultdict[str, str](str)
    for one in kept:
        assert one.photo.file
        image = files.add(one.photo.photo, Path("JPEGImages"), "")
        with open_file(one.photo.file) as opened:
            tree = ElementTree.fromstring(opened.read())
        for name in tree.findall("filename"):
            name.text = image.name
        things = [thing for thing in tree.findall("object") if thing.find("bndbox") is not None]
        for box, label in one.edits.items():
            for name in things[box].findall("name"):
                name.text = label
            if label is None:
                tree.remove(things[box])
        files.write(f"Annotations/{image.stem}.xml", ElementTree.tostring(tree, "utf-8"))
        lists[one.folder] += f"{image.stem}\n"
    for split in filter(None, lists):
        files.write(f"ImageSets/Main/{split}.txt", lists[split].encode(errors="surrogateescape"))


def write_coco(_: Annotations, kept: Sequence[Kept], files: Files) -> None:
    """Ids stay, unless several files come in: theirs may clash, so images and annotations are then numbered anew."""
    sources = {path: json.loads(read_text(path)) for path in dict.fromkeys(one.photo.file for one in kept) if path}
    categories: dict[str, dict[str, Any]] = {}
    images, entries, boxes = dict[Any, dict[str, Any]](), defaultdict(list), defaultdict(list)
    for path, content in sources.items():
        for category in content["categories"]:
            ids = {known["id"] for known in categories.values()}
            free = category["id"] if category["id"] not in ids else next(n for n in count(1) if n not in ids)
            categories.setdefault(str(category["name"]).strip(), category | {"id": free})
        names = {category["id"]: str(category["name"]).strip() for category in content["categories"]}
        images |= {(path, image["id"]): image for image in content["images"]}
        for entry in content["annotations"]:
            entries[path, entry["image_id"]].append(entry)
            if not entry.get("iscrowd") and entry["category_id"] in names and CocoFile.box_of(entry):
                boxes[path, entry["image_id"]].append(entry)
            if entry["category_id"] in names:
                entry["category_id"] = categories[names[entry["category_id"]]]["id"]

    empty = next(iter(sources.values())) | {"categories": list(categories.values())}
    splits, numbers = defaultdict[str, dict[str, Any]](lambda: empty | {"images": [], "annotations": []}), count(1)
    for number, one in enumerate(kept, 1):
        assert one.photo.file
        key, content = (one.photo.file, one.photo.key), splits[one.folder]
        image = images[key] | {"file_name": files.add(one.photo.photo, Path(one.folder or "images")).name}
        content["images"].append(image := image | ({"id": number} if len(sources) > 1 else {}))
        edits = {id(boxes[key][box]): label for box, label in one.edits.items()}
        for entry in entries[key]:
            if (label := edits.get(id(entry), "")) is not None:
                changes = {"image_id": image["id"]} | ({"id": next(numbers)} if len(sources) > 1 else {})
                content["annotations"].append(
                    entry | changes | ({"category_id": categories[label]["id"]} if label else {})
                )
    for split, content in splits.items():
        files.write(f"annotations/instances{split and '_'}{split}.json", json.dumps(content).encode())


WRITERS = {"yolo": write_yolo, "coco": write_coco, "voc": write_voc}
