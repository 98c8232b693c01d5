"""Score `discod inspect` on all of CIFAR-100 against people's lists of its copies and wrong labels.

    python benchmarks/measure_cifar.py IMAGES BATCHES CIFAIR LABEL_ERRORS [--peers PYTHON]

IMAGES has train/CLASS and test/CLASS, with the files' original names. BATCHES is the folder cifar-100-python, which
gives their order; it is scanned and never unpickled. The other two are clones of cvjena/cifair and
cleanlab/label-errors. The peers get the backbone's embeddings.
"""

import argparse
import contextlib
import json
import pickletools
import tempfile
import time
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
from measure_inspection import by_peers

import discod
from discod.api.inspect import backbone_on
from discod.inputs.read import table_of
from discod.progress import silent

VERY_SIMILAR = 2  # ciFAIR's judgement of a pair that is no copy
MAJORITY = 3  # of five workers


def names_in(batch: Path) -> list[str]:
    names = []
    with contextlib.suppress(ValueError):  # the names come first, so a file that was cut short will do
        for _, value, _ in pickletools.genops(batch.read_bytes()):
            if isinstance(value, str) and value.endswith(".png"):
                names.append(value)
    return names


def report_copies(name: str, found: Collection[str], copies: set[str], listed: set[str]) -> None:
    recall, precision = len(copies.intersection(found)) / len(copies), len(listed.intersection(found)) / len(found)
    print(f"{name}: {len(found)} leaks; recall {recall:.2f}; {precision:.2f} are on people's lists")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("images", "batches", "cifair", "label_errors"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--peers")
    arguments = parser.parse_args()
    names = np.array(names_in(arguments.batches / "test"))
    pairs = pd.read_csv(arguments.cifair / "meta/duplicates_cifar100.csv")
    listed, copies = set(names[pairs.TestID]), set(names[pairs.TestID[pairs.Judgment != VERY_SIMILAR]])
    verdicts = json.loads((arguments.label_errors / "mturk/cifar100_mturk.json").read_text())
    rejected = {names[verdict["id"]] for verdict in verdicts if verdict["mturk"]["given"] < MAJORITY}

    start, found = time.perf_counter(), discod.inspect(arguments.images)
    print(f"{time.perf_counter() - start:.0f} s", flush=True)
    report_copies("discod", {Path(leak.path).name for leak in found.leaks if leak.split == "test"}, copies, listed)
    suspects = [one for one in found.suspects if found.images[one.image].split == "test"]
    is_rejected = np.array([Path(one.path).name in rejected for one in suspects])
    print(f"discod: {is_rejected[: len(rejected)].sum()} of {len(rejected)} rejected labels among as many suspects")
    for count in (50, 200, len(suspects)):
        expected = sum(one.confidence for one in suspects[:count])
        print(f"  of the first {count}, it expects {expected:.0f}, and people rejected {is_rejected[:count].sum()}")

    files = np.array([Path(image.path).name for image in found.images])
    table = table_of([image.path for image in found.images], "CIFAR-100")
    with tempfile.TemporaryDirectory() as work:
        np.savez(
            file := Path(work, "set.npz"),
            embeddings=backbone_on("cpu", "auto", None, silent)(table).embeddings,
            labels=[found.classes.index(image.class_name) for image in found.images],
            is_test=[image.split == "test" for image in found.images],
        )
        peers = by_peers(arguments.peers, "verified", file)
    for name, rows in peers.get("labels", {}).items():
        print(f"{name}: {len(rejected.intersection(files[rows[: len(rejected)]]))} rejected labels")
    for name, rows in peers.get("copies", {}).items():
        report_copies(name, set(files[rows]), copies, listed)


if __name__ == "__main__":
    main()
