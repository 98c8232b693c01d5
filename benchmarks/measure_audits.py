"""Measure `discod audit`.

python benchmarks/measure_audits.py accuracy DATA...     what it names and how far it mitigates
python benchmarks/measure_audits.py chance FOLDER        what it claims of random mistakes, in a folder for each class
python benchmarks/measure_audits.py overlap CAPTIONED    whether people's captions bear out the cause `overlap`
python benchmarks/measure_audits.py labels FOLDER        how well it finds flipped labels, in a folder for each class
python benchmarks/measure_audits.py seeds FOLDER...      the leading bias under five seeds, with the split left to it
python benchmarks/measure_audits.py time FOLDER          its time against embedding the images alone
"""

import argparse
import os
import random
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
from make_labelled_pairs import caption_ideas, some
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import cross_val_predict

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.predictions import AuditColumns, read_for_audit
from discod.inputs.read import table_of
from discod.settings import DataOptions

TRIALS = 100
FLIPPED = 0.1
EMBED = """import sys
from discod.inputs.predictions import AuditColumns, read_for_audit
from discod.settings import DataOptions
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
embed_set(read_for_audit(sys.argv[1], DataOptions(), AuditColumns()), open_encoder())"""


def accuracy(folder: Path) -> None:
    audit = discod.audit(folder)
    print(
        folder.name,
        audit.verdict,
        *(f"| {bias.class_name}: {bias.label} {bias.confidence:.2f}" for bias in audit.biases),
    )
    print(" ", audit.mistakes, audit.fix, *audit.shortcuts)
    for name, score in audit.methods.items():
        print(f"  {name:14} {score.worst:.2f} {score.intervals['worst']} {score.average:.2f} {score.variant or ''}")


def chance(folder: Path) -> None:
    """300 photos with no test split. Every image is as likely to be wrong, so that is also the worst group's truth."""
    dataset = read_for_audit(folder, DataOptions(), AuditColumns())
    generator, claims, covered, classes = np.random.default_rng(0), 0, 0, len(dataset.classes)
    for trial in range(TRIALS):
        pair = generator.choice(classes, 3, replace=False)
        rows = generator.choice(np.flatnonzero(np.isin(dataset.labels, pair)), 300, replace=False)
        truth, rate = np.searchsorted(np.sort(pair), dataset.labels[rows]), generator.uniform(0.05, 0.4)
        answers = (truth + (generator.random(300) < rate) * generator.integers(1, 3, 300)) % 3
        table = pd.DataFrame({"path": [dataset.images[row] for row in rows], "label": truth, "prediction": answers})
        audit = discod.audit(table, classes=[dataset.classes[label] for label in np.sort(pair)], seed=trial, crop=False)
        low, high = audit.methods["model"].intervals["worst"]
        claims, covered = claims + bool(audit.biases), covered + (low <= 1 - rate <= high)
    print(f"Of {TRIALS} trials, {claims} claimed a bias, and in {covered} the worst group's interval held the truth.")


def overlap(folder: Path) -> None:
    """The answer is a second idea that the captions name, if any. A third of the other photos get an absent one."""
    ideas, generator, rows = [idea for idea in caption_ideas(folder) if idea.is_frozen], random.Random(0), {}
    names = {idea: idea.answer.partition(":")[0] for idea in ideas}
    for idea in ideas:
        for path in some(sorted(idea.has), 30, (idea.answer, 0)):
            also = [other for other in ideas if other is not idea and path in other.usual]
            absent = generator.choice([other for other in ideas if path in other.lacks])
            answer = also[0] if also else absent if generator.random() < 1 / 3 else idea
            rows.setdefault(path, (path, names[idea], names[answer], bool(also)))
    table = pd.DataFrame(rows.values(), columns=["path", "label", "prediction", "is_both"])
    claimed = np.array([image.cause == "overlap" for image in discod.audit(table, crop=False).images])
    mistakes, both = (table.label != table.prediction).sum(), table.is_both.sum()
    print(f"{both} of {mistakes} mistakes show both. Of {claimed.sum()} said to, {table.is_both[claimed].sum()} do.")


def labels(folder: Path) -> None:
    """On all the photos, and on every second one: the half that the method was not tuned on."""
    dataset = read_for_audit(folder, DataOptions(), AuditColumns())
    for name, rows in (("all", slice(None)), ("frozen", slice(1, None, 2))):
        paths, truth, classes = dataset.images[rows].tolist(), dataset.labels[rows], len(dataset.classes)
        embeddings = embed_set(table_of(paths, name), open_encoder()).embeddings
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
    measures = {
        "accuracy": accuracy,
        "chance": chance,
        "overlap": overlap,
        "labels": labels,
        "seeds": seeds,
        "time": timing,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        measures[arguments.measure](folder)


if __name__ == "__main__":
    main()
