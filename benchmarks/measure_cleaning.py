"""Measure what leaks hide, and how well a detector finds boxes that were removed.

    python benchmarks/measure_cleaning.py leaks DATA
    python benchmarks/measure_cleaning.py boxes TRUTH.json RESULTS.json IMAGES

DATA has class folders in a train and a test split. The two JSON files are in COCO's formats.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

import numpy as np

import discod
from discod.api.inspect import backbone_on, read_data_set
from discod.curation.box_faults import overlaps
from discod.inputs.images.packed import split_crop
from discod.progress import silent
from discod.settings import DataOptions

REMOVED, SEEDS = 0.05, range(5)


def accuracy(data: Path) -> str:
    """Of the nearest training image, on the backbone's embeddings."""
    table = read_data_set(data, DataOptions())
    images = backbone_on("cpu", "auto", None, silent)(table)
    labels, splits = table.labels[images.positions], table.splits[images.positions]
    train, test = splits == "train", splits == "test"
    nearest = (images.embeddings[test] @ images.embeddings[train].T).argmax(1)
    return f"{np.mean(labels[train][nearest] == labels[test]):.3f} on {test.sum()} images"


def leaks(work: Path, data: Path) -> None:
    print("as published:", accuracy(data))
    for name, split in (("without its leaks", None), ("split anew", "80,20")):
        print(discod.clean(data, work / name, split=split, sample=1))
        print(f"{name}:", accuracy(work / name), discod.inspect(work / name, sample=1).gate(fail_on="leaks,conflicts"))


def boxes(work: Path, truth: Path, results: Path, images: Path) -> None:
    """One box is removed from each of some photos. A find must overlap it by half."""
    content, counts = json.loads(truth.read_text()), np.zeros(3, int)
    names = {image["id"]: Path(image["file_name"]).name for image in content["images"]}
    for seed in SEEDS:
        shuffled = random.Random(seed).sample(content["annotations"], len(content["annotations"]))
        one_each = {entry["image_id"]: entry for entry in shuffled}
        removed = random.Random(seed).sample(sorted(one_each.values(), key=str), round(REMOVED * len(one_each)))
        left = [entry for entry in content["annotations"] if entry not in removed]
        (work / "truth.json").write_text(json.dumps(content | {"annotations": left}))
        found = discod.inspect(work / "truth.json", image_folder=images, detections=results, sample=0)
        edges = {
            names[entry["image_id"]]: np.reshape(entry["bbox"], (2, 2)).cumsum(0).reshape(1, 4) for entry in removed
        }
        hits = [
            photo.name in edges
            and overlaps(np.reshape(box, (2, 2)).cumsum(0).reshape(1, 4), edges[photo.name])[0][0, 0] >= 0.5
            for photo, box in (split_crop(Path(one.path)) for one in found.boxes if one.kind == "missing")
        ]
        counts += sum(hits[: len(removed)]), sum(hits), len(removed)
    print(
        "{} among the first as many, and {} listed at all, of {} removed boxes".format(*counts), f"({len(hits)} listed)"
    )


if __name__ == "__main__":
    parser, jobs = argparse.ArgumentParser(description=__doc__), {"leaks": leaks, "boxes": boxes}
    parser.add_argument("job", choices=jobs)
    parser.add_argument("paths", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        jobs[arguments.job](Path(folder), *arguments.paths)
