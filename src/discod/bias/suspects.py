"""Which labels are likely to be wrong, judged by predictions that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from discod.arrays import Array, Indices, Mask, softmax
from discod.records.comparison import LIKELY
from discod.stats.folds import balanced_folds

_FOLDS = 10
_RIDGE = 1.0
_PENALTY = 0.05  # on the weights of the sources
_NOISE = 0.005, 0.3  # bounds on the share of labels that were given at random
_STARTS = (2.0, 0.02), (8.0, 0.2)
_LEAST_OTHERS = 4  # unrelated images of a class, without which nothing can be said against its label
_MOST_FITTED = 2_000_000  # images times classes


@dataclass(frozen=True)
class Doubts:
    """Each is [images]."""

    suggested: Indices  # the class that the image shows most, which may be its label
    support: Array  # the probability that the image shows its label's class
    chance: Array  # that the label is wrong

    @property
    def is_wrong(self) -> Mask:
        return self.chance >= LIKELY


def label_doubts(
    embeddings: Array, labels: Indices, units: Indices, opinions: Sequence[Array], generator: np.random.Generator
) -> Doubts:
    """`opinions` are scores [images, classes] from models that never saw these labels; NaN where one has none.

    They are pooled with a cross-validated linear classifier. A label is taken to be either drawn from the pooled
    probabilities or given at random, and the weights and the share of random labels are fitted together.
    """
    classes = opinions[0].shape[1] if opinions else int(labels.max()) + 1
    unseen = _out_of_sample(embeddings, labels, units, classes, generator)
    sources = np.array([_standardised(scores) for scores in (unseen, *opinions)])  # [sources, images, classes]
    weights, noise = _fit(sources, labels)
    probabilities = softmax(np.tensordot(weights.astype(np.float32), sources, 1))
    support, at_random = probabilities[np.arange(len(labels)), labels], noise / classes
    chance = at_random * (1 - support) / (at_random + (1 - noise) * support)
    is_known = np.bincount(np.unique([labels, units], axis=1)[0])[labels] > _LEAST_OTHERS
    return Doubts(np.where(is_known, probabilities.argmax(1), labels), support, chance * is_known)


def _out_of_sample(
    embeddings: Array, labels: Indices, units: Indices, classes: int, generator: np.random.Generator
) -> Array:
    """Ridge regression on the labels. Each class weighs alike, or every image of a rare one would be suspect."""
    folds = balanced_folds(labels, units, _FOLDS, generator)
    weights = len(labels) / classes / np.bincount(labels)[labels]
    centre = (weights @ embeddings / weights.sum()).astype(np.float32)

    def moments(rows: Mask) -> Array:
        """[width, width + classes]"""
        centred = embeddings[rows] - centre
        targets = (labels[rows, None] == np.arange(classes)) - np.float32(1 / classes)
        return (centred.T * weights[rows].astype(np.float32)) @ np.hstack([centred, targets])

    parts = {fold: moments(folds == fold) for fold in np.unique(folds)}
    total, width = np.sum(list(parts.values()), axis=0), embeddings.shape[1]
    scores = np.zeros((len(labels), classes), np.float32)
    for fold, part in parts.items():
        gram, towards = np.hsplit(total - part, [width])
        solved = np.linalg.solve(gram + _RIDGE * np.eye(width, dtype=np.float32), towards)
        scores[folds == fold] = (embeddings[folds == fold] - centre) @ solved
    return scores


def _standardised(scores: Array) -> Array:
    is_given = ~np.isnan(scores).any(1)
    centred = np.zeros(scores.shape, np.float32)
    if is_given.any():
        given = scores[is_given] - scores[is_given].mean(1, keepdims=True)
        centred[is_given] = given / (given.std() + 1e-9)
    return centred


def _fit(sources: Array, labels: Indices) -> tuple[Array, float]:
    count, images, classes = sources.shape
    step = -(-images * classes // _MOST_FITTED)
    sources, labels = sources[:, ::step].astype(float), labels[::step]

    def loss(values: Array) -> float:
        weights, noise = values[:-1], values[-1]
        support = softmax(np.tensordot(weights, sources, 1))[np.arange(len(labels)), labels]
        return _PENALTY * weights @ weights - np.log((1 - noise) * support + noise / classes).sum()

    # Vague probabilities with no noise explain the labels nearly as well as sharp ones with some, so both are tried.
    starts, bounds = ([weight / count] * count + [noise] for weight, noise in _STARTS), [(0, 50)] * count + [_NOISE]
    best = min((minimize(loss, start, bounds=bounds) for start in starts), key=lambda fit: fit.fun).x
    return best[:-1], float(best[-1])
