"""Measure `discod audit`: its figures in docs/benchmarks.md.

python benchmarks/measure_audits.py accuracy FOLDER...   what it names and how far it mitigates
python benchmarks/measure_audits.py chance FOLDER        how often it claims a bias in random mistakes
python benchmarks/measure_audits.py labels FOLDER        how well it finds flipped labels, in a folder for each class
python benchmarks/measure_audits.py seeds FOLDER...      the leading bias under five seeds, with the split left to it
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
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_predict

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.find import find_images
from discod.inputs.layouts import LayoutOptions, read_dataset

TRIALS = 100
FLIPPED = 0.1
EMBED = """import sys
from discod.inputs.layouts import LayoutOptions, read_dataset
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.find import find_images
embed_set(find_images(read_dataset(sys.argv[1], LayoutOptions()).paths, "images"), open_encoder())"""


def accuracy(folder: Path) -> None:
    audit = discod.audit(folder)
    print(
        folder.name,
        audit.verdict,
        *(f"| {bias.class_name}: {bias.label} {bias.confidence:.2f}" for bias in audit.biases),
    )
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


def labels(folder: Path) -> None:
    """On all the photos, and on every second one: the half that the method was not tuned on."""
    dataset = read_dataset(folder, LayoutOptions())
    for name, rows in (("all", slice(None)), ("frozen", slice(1, None, 2))):
        paths, truth, classes = dataset.paths[rows], dataset.labels[rows], len(dataset.classes)
        embeddings = embed_set(find_images(paths, name), open_encoder()).embeddings
        for seed in range(100, 105):
            generator, given = np.random.default_rng(seed), truth.copy()
            flipped = generator.choice(len(truth), round(FLIPPED * len(truth)), replace=False)
            given[flipped] = (truth[flipped] + generator.integers(1, classes, len(flipped))) % classes
            audit = discod.audit(pd.DataFrame({"path": paths, "label": given}), classes=dataset.classes)
            rankings = {"discod": [suspect.image for suspect in audit.suspects]} | by_cleanlab(embeddings, given)
            shares = {
                key: round(np.isin(flipped, ranked[: len(flipped)]).mean(), 3) for key, ranked in rankings.items()
            }
            print(name, *(f"{key} {share}" for key, share in shares.items()), audit.mistakes, audit.biases)


def by_cleanlab(embeddings: np.ndarray, given: np.ndarray) -> dict[str, np.ndarray]:
    """If it is installed."""
    if find_spec("cleanlab") is None:
        return {}
    from cleanlab.rank import get_label_quality_scores

    model = LogisticRegressionCV(Cs=[1, 10, 100], scoring="neg_log_loss", max_iter=300)
    probabilities = cross_val_predict(model, embeddings, given, method="predict_proba")
    return {"cleanlab": np.argsort(get_label_quality_scores(given, probabilities))}


def seeds(folder: Path) -> None:
    table = pd.read_csv(folder / "metadata.csv").drop(columns="split")
    audits = (discod.audit(table, image_folder=folder, seed=seed) for seed in range(5))
    print(folder.name, [[(bias.class_name, bias.label) for bias in audit.biases[:1]] for audit in audits])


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
    measures = {"accuracy": accuracy, "chance": chance, "labels": labels, "seeds": seeds, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        measures[arguments.measure](folder)


if __name__ == "__main__":
    main()
