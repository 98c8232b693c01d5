"""Measure `discod audit`: its figures in docs/benchmarks.md.

python benchmarks/measure_audits.py accuracy FOLDER...   what it names and how far it mitigates
python benchmarks/measure_audits.py chance FOLDER        how often it claims a bias in random mistakes
python benchmarks/measure_audits.py time FOLDER          its time against embedding the images alone
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import discod
from discod.inputs.layouts import LayoutOptions, read_dataset

TRIALS = 100
EMBED = """import sys
from discod.inputs.layouts import LayoutOptions, read_dataset
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.find import find_images
embed_set(find_images(read_dataset(sys.argv[1], LayoutOptions()).paths, "images"), open_encoder())"""


def accuracy(folder: Path) -> None:
    audit = discod.audit(folder)
    print(folder.name, audit.verdict, *(f"| {bias.class_name}: {bias.label}" for bias in audit.biases))
    for name, score in audit.methods.items():
        print(f"  {name:14} {score.worst:.2f} {score.intervals['worst']} {score.average:.2f} {score.variant or ''}")


def chance(folder: Path) -> None:
    dataset = read_dataset(folder, LayoutOptions())
    generator, claims = np.random.default_rng(0), 0
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch) / "table.csv"
        for trial in range(TRIALS):
            flipped = generator.random(len(dataset.labels)) < generator.uniform(0.05, 0.4)
            columns = {"path": dataset.paths, "label": dataset.labels, "prediction": dataset.labels ^ flipped}
            pd.DataFrame(columns).to_csv(table, index=False)
            claims += bool(discod.audit(table, classes=dataset.classes, seed=trial).biases)
    print(f"{folder.name}: a bias was claimed in {claims} of {TRIALS} trials")


def timing(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def seconds(cache: str, *arguments: str) -> float:
            start, environment = time.perf_counter(), os.environ | {"DISCOD_CACHE": f"{scratch}/{cache}"}
            subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
            return time.perf_counter() - start

        audit = ("-m", "discod", "audit", str(folder), "-o", f"{scratch}/audit", "--overwrite")
        embedding, cold, again = (
            seconds("bare", "-c", EMBED, str(folder)),
            seconds("audit", *audit),
            seconds("audit", *audit),
        )
        forget_images = "DELETE FROM entries WHERE namespace LIKE 'images/%'"
        with closing(sqlite3.connect(next(Path(scratch).glob("audit/*.sqlite")))) as cache, cache:
            cache.execute(forget_images)
        prompts_cached = seconds("audit", *audit)
    for name, value in (("embedding", embedding), ("prompts cached", prompts_cached), ("cold", cold), ("again", again)):
        print(f"{name:15} {value:6.1f} s  {value / embedding:.2f}")


def main() -> None:
    measures = {"accuracy": accuracy, "chance": chance, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        measures[arguments.measure](folder)


if __name__ == "__main__":
    main()
