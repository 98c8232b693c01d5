"""Fit the default encoder's model of regions and its presence classifier, and cross-validate the classifier.

    python benchmarks/fit_presence.py LABELS/tuning.jsonl WORK [--ablate]

make_presence_labels.py writes LABELS. WORK keeps the photos' patches between runs, at 0.3 MB each.
"""

import argparse
import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy
from measure_presence import f1, read_labels
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import Ridge

from discod.arrays import unit
from discod.encoders.embed import load_for
from discod.encoders.pretrained import open_encoder
from discod.encoders.regions import RegionModel, model_file, pooled
from discod.inputs.embedded import REGION_WIDTH
from discod.naming.calibration import calibration_for
from discod.naming.namer import Namer
from discod.naming.presence import REGION_SCALE, is_local
from discod.vocabulary.phrasebook import load_phrasebook

EVERYDAY = ("coco", "voc", "flickr8k")  # the sources that stand for any photo
# Most words of a detection set are rare in it, and users ask about what they expect to be there. It also moves the cut
# to where F1 is best, which is below a half (Lipton, Elkan and Naryanaswamy, 2014).
POSITIVE_WEIGHT = 1.6
PENALTY, WORD_FOLDS = 2e-4, 5


def embedded(paths: list[str], work: Path) -> tuple[np.ndarray, np.ndarray]:
    """Return the photos' embeddings and patches."""
    encoder, rows = open_encoder(), []
    work.mkdir(parents=True, exist_ok=True)
    for path in paths:
        file = work / f"{hashlib.sha256(path.encode()).hexdigest()[:20]}.npz"
        if not file.exists():
            whole, patches = encoder.embed_with_patches([load_for(encoder.input_size, Path(path))])
            np.savez(file, whole=whole[0], patches=patches[0].astype(np.float16))
        with np.load(file) as arrays:
            rows.append((arrays["whole"], arrays["patches"]))
    return np.stack([row[0] for row in rows]), np.stack([row[1] for row in rows])


def fit_space(patches: np.ndarray, directions: np.ndarray) -> RegionModel:
    """Return the model without its weights, from everyday photos and the directions of all phrases."""
    regions = pooled(patches)
    basis = np.linalg.eigh(directions.T @ directions)[1][:, : -REGION_WIDTH - 1 : -1].astype(np.float16, order="C")
    model = RegionModel(regions.mean((0, 1)), basis.astype(np.float32), np.ones(1), np.zeros(1), {})
    model = replace(model, steps=np.quantile(np.abs(model.centred(regions)), 0.9999, axis=(0, 1)).astype("f4") / 127)
    some = directions[::6]
    best = np.stack([model.cosines(photo[None], some)[0].max(0) for photo in model.compress(patches)])
    return replace(model, commonness=Ridge(0.1).fit(some, np.median(best, axis=0) * REGION_SCALE).coef_.astype("f4"))


@dataclass(frozen=True)
class Design:
    """A row for each label. A word has up to a few senses, and has the logit of the likeliest."""

    labels: pd.DataFrame
    features: np.ndarray  # [labels, senses, features]; 0 for a sense that is judged on the whole picture
    offsets: np.ndarray  # [labels, senses]: that sense's logit

    def __getitem__(self, rows: np.ndarray) -> "Design":
        return Design(self.labels[rows], self.features[rows], self.offsets[rows])

    def probabilities(self, weights: np.ndarray) -> np.ndarray:
        return expit(np.max(self.features @ weights + self.offsets, axis=1))

    def fit(self) -> np.ndarray:
        """Logistic regression, in which each kind of label of each source weighs the same."""
        truth, groups = self.labels.has.to_numpy(), self.labels.groupby(["source", "kind"])
        counts = np.where(truth, POSITIVE_WEIGHT, 1) / groups.has.transform("size").to_numpy() / groups.ngroups

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            senses = self.features @ weights + self.offsets
            logits, chosen = senses.max(1), self.features[np.arange(len(senses)), senses.argmax(1)]
            slopes = counts * (expit(logits) - truth) @ chosen
            value = counts @ np.logaddexp(0, np.where(truth, -logits, logits))
            return value + PENALTY * weights @ weights, slopes + 2 * PENALTY * weights

        return minimize(loss, np.zeros(self.features.shape[-1]), jac=True, method="L-BFGS-B").x

    def held_out(self, folds: np.ndarray) -> np.ndarray:
        found = np.zeros(len(folds))
        for fold in np.unique(folds):
            found[folds == fold] = self[folds == fold].probabilities(self[folds != fold].fit())
        return found

    def f1_by_source(self, probabilities: np.ndarray) -> pd.Series:
        table = self.labels.assign(shows=probabilities > 0.5)
        return table.groupby(["source", "kind"]).apply(lambda rows: f1(rows.has, rows.shows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--ablate", action="store_true", help="also cross-validate without each feature")
    arguments = parser.parse_args()
    labels, encoder = read_labels(arguments.labels), open_encoder()
    (photos, paths), (words, texts) = labels.image.factorize(), labels.word.factorize()
    wholes, patches = embedded(paths.tolist(), arguments.work)

    namer = Namer.of(load_phrasebook(encoder), calibration_for(encoder.record)[0])
    model = fit_space(patches[np.unique(photos[labels.source.isin(EVERYDAY)])], unit(namer.book.vocabulary.directions))
    presence, ideas = replace(namer.presence, region_model=model), namer.book.ideas(texts.tolist())
    senses = presence.senses(ideas)
    measures = presence.extractor.measures(wholes, senses)
    by_whole = presence.log_odds(measures, senses)
    features = presence.region_features(model.compress(patches), senses, measures, by_whole)

    sizes = np.array([len(idea.words) for idea in ideas])
    is_sense = (np.arange(sizes.max()) < sizes[:, None])[words]
    columns = np.where(is_sense, (np.cumsum(sizes) - sizes)[words, None] + np.arange(sizes.max()), 0)
    cells, is_fitted = (photos[:, None], columns), is_sense & is_local(senses)[columns]
    whole_logits = np.where(is_sense, by_whole[cells], -np.inf)
    values = np.stack([feature[cells] for feature in features.values()], axis=-1) * is_fitted[..., None]
    design = Design(labels, values, np.where(is_fitted, 0, whole_logits))

    sources, by_word = labels.source.to_numpy(), np.random.default_rng(0).permutation(len(texts))[words] % WORD_FOLDS
    found = {"whole vector": expit(whole_logits.max(1))}
    found |= {"other sources": design.held_out(sources), "other words": design.held_out(by_word)}
    for position, name in enumerate(features if arguments.ablate else ()):
        found[f"without {name}"] = replace(design, features=np.delete(values, position, axis=-1)).held_out(sources)
    table = pd.DataFrame({name: design.f1_by_source(probabilities) for name, probabilities in found.items()}).T
    table["all", "mean"] = table.mean(axis=1)
    print(table.round(2).to_string())
    labels.assign(probability=found["other sources"]).to_csv(arguments.work / "held-out.csv", index=False)

    weights = dict(zip(features, design.fit().round(4).tolist(), strict=True))
    space = {"mean": model.mean, "basis": model.basis.astype(np.float16), "steps": model.steps}
    about = {"weights": weights, "version": hashlib.sha256(safetensors.numpy.save(space)).hexdigest()[:12]}
    (path := model_file(encoder.fingerprint)).parent.mkdir(exist_ok=True)
    path.write_bytes(safetensors.numpy.save(space | {"commonness": model.commonness}, {"discod": json.dumps(about)}))
    print(about)


if __name__ == "__main__":
    main()
