"""Score `discod.find` and the printed counts against people's labels.

    python benchmarks/measure_presence.py LABELS/frozen.jsonl [--whole]

make_presence_labels.py writes LABELS. With --whole, the images are given as embeddings, which have no regions.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import discod
from discod.encoders.embed import embed_set
from discod.encoders.pretrained import open_encoder
from discod.inputs.read import table_of
from discod.naming.presence import can_count
from discod.settings import DEFAULT_MODEL

SET_SIZE, SHARES, DRAWS, TOLERANCE = 20, (0, 0.1, 0.25, 0.5, 0.75, 1), 5, 0.15
FIRST = 20


def read_labels(path: Path) -> pd.DataFrame:
    """Return a row for each photo and word that people decided."""
    rows = [
        (entry["source"], entry["kind"], entry["image"], word, key == "has")
        for entry in map(json.loads, path.read_text().splitlines())
        for key in ("has", "lacks")
        for word in entry[key]
    ]
    return pd.DataFrame(rows, columns=["source", "kind", "image", "word", "has"])


def f1(truth: pd.Series, shows: pd.Series) -> float:
    return 2 * (truth & shows).sum() / (truth.sum() + shows.sum())


def searched(labels: pd.DataFrame, is_whole: bool) -> pd.DataFrame:
    """Return the labels of one word with `find`'s probability for each."""
    paths, word = labels.image.tolist(), labels.word.iloc[0]
    if not is_whole:
        return labels.assign(probability=discod.find(paths, word).to_pandas().set_index("path").score[paths].values)
    matches = discod.find(embed_set(table_of(paths, ""), open_encoder()).embeddings, word, encoder=DEFAULT_MODEL)
    names = [f"row {row}" for row in range(len(paths))]
    return labels.assign(probability=matches.to_pandas().set_index("path").score[names].values)


def counts(labels: pd.DataFrame) -> pd.DataFrame:
    """Return, for sets of photos with a known share of one word, whether the count is printed, and is right."""
    generator, rows = np.random.default_rng(0), []
    for (kind, *_), own in labels.groupby(["kind", "source", "word"]):
        sides = [own.probability[own.has == side].to_numpy() for side in (True, False)]
        for share in np.repeat(SHARES, DRAWS):
            sizes = round(share * SET_SIZE), SET_SIZE - round(share * SET_SIZE)
            if all(size <= len(side) for size, side in zip(sizes, sides, strict=True)):
                drawn = np.concatenate([generator.permutation(side)[:n] for n, side in zip(sizes, sides, strict=True)])
                rows.append((kind, can_count(drawn), abs(np.mean(drawn > 0.5) - share) <= TOLERANCE + 1e-9))
    return pd.DataFrame(rows, columns=["kind", "is_printed", "is_right"])


def figures(labels: pd.DataFrame) -> pd.Series:
    shows, trials = labels.probability > 0.5, counts(labels)
    ranked = (own.nlargest(FIRST, "probability") for _, own in labels.groupby("word") if own.has.sum() >= FIRST)
    return pd.Series(
        {
            "F1": f1(labels.has, shows),
            "precision": labels.has[shows].mean(),
            "recall": shows[labels.has].mean(),
            "counted where absent": shows[~labels.has].mean(),
            "first 20": pd.Series([first.has.mean() for first in ranked]).mean(),
            "counts printed": trials.is_printed.mean(),
            "right, of those": trials.is_right[trials.is_printed].mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--whole", action="store_true")
    arguments = parser.parse_args()
    labels = read_labels(arguments.labels)
    labels = pd.concat(searched(own, arguments.whole) for _, own in labels.groupby(["source", "kind", "word"]))
    fitted = arguments.labels.with_name("tuning.jsonl")
    parts = {f"{kind}: {source}": own for (kind, source), own in labels.groupby(["kind", "source"])}
    parts["things: all"] = things = labels[labels.kind == "things"]
    if fitted != arguments.labels and fitted.exists():
        parts["things: unfitted words"] = things[~things.word.isin(read_labels(fitted).word)]
    print(pd.DataFrame({name: figures(own) for name, own in parts.items()}).T.round(2).to_string())


if __name__ == "__main__":
    main()
