"""Compare discod's boxes with another library's reading of real exports.

    python benchmarks/check_exports.py PYTHON EXPORT ...

PYTHON has supervision, which reads COCO, YOLO and VOC. Each EXPORT is a COCO file beside its images, a YOLO data.yaml,
or a VOC folder. discod finds the images for itself, and supervision is told where they are.
"""

import argparse
import json
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np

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


def check(python: str, export: Path) -> None:
    table, ours = read_images(export, DataOptions()).only_boxes(), defaultdict(list)
    for path, label in zip(table.names(), table.columns["label"], strict=True):
        photo, (left, top, width, height) = split_crop(Path(path))
        ours[photo, label].append([left, top, left + width, top + height])
    theirs = [
        (Path(path), label, np.clip(box, 0, None))
        for folder in {photo.parent for photo, _ in ours}
        for path, label, *box in json.loads(subprocess.check_output([python, "-c", READ, export, folder]))
    ]
    theirs = [entry for entry in theirs if min(entry[2][2:] - entry[2][:2]) >= MIN_SIDE - 0.5]
    same = sum(any(np.abs(box - own).max() <= TOLERANCE for own in ours[photo, label]) for photo, label, box in theirs)
    print(f"{export}: {same} of supervision's {len(theirs)} boxes are among our {len(table)}.", *table.notes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("exports", type=Path, nargs="+")
    arguments = parser.parse_args()
    for path in arguments.exports:
        check(arguments.python, path.absolute())
