"""Compare discod's boxes with another library's reading of real exports, before and after `clean`.

    python benchmarks/check_exports.py PYTHON EXPORT ...

PYTHON has supervision, which reads COCO, YOLO and VOC. Each EXPORT is a COCO file beside its images, a YOLO data.yaml,
or a VOC folder. discod finds the images for itself, and supervision is told where they are.
"""

import argparse
import json
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

import discod
from discod.inputs.images.packed import split_crop
from discod.inputs.read import read_images
from discod.settings import DataOptions

READ = """import json, sys, supervision as sv
from pathlib import Path
export, images = map(Path, sys.argv[1:])
if export.suffix == ".json":
    data = sv.DetectionDataset.from_coco(str(images), str(export))
elif export.suffix:
    data = sv.DetectionDataset.from_yolo(str(images), str(images).replace("/images", "/labels"), str(export))
else:
    data = sv.DetectionDataset.from_pascal_voc(str(images), str(export / "Annotations"))
print(json.dumps([[path, data.classes[label], *box.tolist()] for path, found in data.annotations.items()
                  for box, label in zip(found.xyxy, found.class_id)]))"""
TOLERANCE, MIN_SIDE = 1.5, 4  # pixels: rounding, and whether VOC's right edge is inside


def by_supervision(python: str, export: Path) -> list[tuple[Path, str, np.ndarray]]:
    folders = {split_crop(Path(path))[0].parent for path in read_images(export, DataOptions()).only_boxes().names()}
    return [
        (Path(path), label, np.clip(box, 0, None))
        for folder in folders
        for path, label, *box in json.loads(subprocess.check_output([python, "-c", READ, export, folder]))
    ]


def check_reading(python: str, export: Path) -> None:
    table, ours = read_images(export, DataOptions()).only_boxes(), defaultdict(list)
    for path, label in zip(table.names(), table.columns["label"], strict=True):
        photo, (left, top, width, height) = split_crop(Path(path))
        ours[photo, label].append([left, top, left + width, top + height])
    theirs = [entry for entry in by_supervision(python, export) if min(entry[2][2:] - entry[2][:2]) >= MIN_SIDE - 0.5]
    same = sum(any(np.abs(box - own).max() <= TOLERANCE for own in ours[photo, label]) for photo, label, box in theirs)
    print(f"{export}: {same} of supervision's {len(theirs)} boxes are among our {len(table)}.", *table.notes)


def check_cleaning(python: str, export: Path) -> None:
    """Supervision must read the same boxes of each kept photo before and after."""

    def boxes(export: Path) -> Counter:
        return Counter((photo.name, label, *box.round(2)) for photo, label, box in by_supervision(python, export))

    with tempfile.TemporaryDirectory() as work:
        discod.clean(export, output := Path(work, "cleaned"), sample=0)
        after = boxes(next(output.rglob(f"*{export.suffix}")) if export.suffix else output)
        kept = {file.name for file in output.rglob("*")}
    before = Counter({box: count for box, count in boxes(export).items() if box[0] in kept})
    same, new = (before & after).total(), (after - before).total()
    print(f"  after clean: {same} of {before.total()} are the same, and {new} are new")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("exports", type=Path, nargs="+")
    arguments = parser.parse_args()
    for path in arguments.exports:
        check_reading(arguments.python, path.absolute())
        check_cleaning(arguments.python, path.absolute())
