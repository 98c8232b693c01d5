"""Which labels are likely to be wrong, judged by predictions that did not see them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from discod.arrays import Array, Indices, Mask
from discod.settings import LIKELY
from discod.stats.folds import balanced_folds

_FOLDS = 10
_RIDGE = 1.0
# Sharp probabilities with some noise can explain the labels as well as vague ones with none. A weak prior prefers them.
_USUAL_WEIGHT, _PENALTY = 5.0, 0.05
_MAX_NOISE = 0.3  # the share of a class's labels that can be wrong
_MIN_SHARE = 0.03  # of the disagreements, that are wrong labels
# The share of the disagreements in which the models are sure and wrong, as when a picture shows both classes. No fit to
# the labels can tell those from wrong labels, so it is set by people's verdicts on CIFAR-100: docs/benchmarks.md.
_SURE_AND_WRONG = 0.1
_MIN_OTHERS = 4  # unrelated images of a class, without which nothing can be said against its label
_MIN_SIGNAL = 3.0  # standard errors
_MIN_SKILL, _MIN_JUDGED = 0.25, 20  # the share of the way from guessing to being always right; and images
_MAX_FITTED = 2_000_000  # images times classes


@dataclass(frozen=True)
class LabelNoise:
    """Each is [images]."""

    suggested: Indices  # the class that the image shows most, which may be its label
    support: Array  # the probability that the image shows its label's class
    probability: Array  # that the label is wrong
    learnt: Indices  # the answer of a linear classifier that has not seen the image

    def __getitem__(self, rows: Indices) -> "LabelNoise":
        return LabelNoise(self.suggested[rows], self.support[rows], self.probability[rows], self.learnt[rows])

    @property
    def is_wrong(self) -> Mask:
        return self.probability >= LIKELY


def estimate_label_noise(
    embeddings: Array, labels: Indices, units: Indices, opinions: Sequence[Array], generator: np.random.Generator
) -> LabelNoise:
    """`opinions` are scores [images, classes] from models that never saw these labels; NaN where one has none.
    The first is the audited model's, whose word alone is not enough against a label.

    They are pooled with a cross-validated linear classifier. An image's true class is taken to follow the pooled
    probabilities, and its label to be a noisy copy. The weights and the amount of noise are fitted together.
    """
    classes = opinions[0].shape[1] if opinions else int(labels.max()) + 1
    unseen = _out_of_sample(embeddings, labels, units, classes, generator)
    sources = np.array([_standardised(scores, labels) for scores in (unseen, *opinions)])  # [sources, images, classes]
    if not any(_tells_classes_apart(scores, labels) for scores in (sources[0], *sources[2:])):
        return LabelNoise(labels, np.ones(len(labels)), np.zeros(len(labels)), unseen.argmax(1))
    errors = (1 - np.eye(classes)) * _MAX_NOISE / (classes - 1)
    probabilities, _ = _fit(sources, labels, errors)
    errors = _usual_errors(probabilities.argmax(1), labels, classes)
    probabilities, share = _fit(sources, labels, errors)
    support = probabilities[np.arange(len(labels)), labels]
    probability = (
        share
        * _likelihood(probabilities, labels, errors)
        / _likelihood(probabilities, labels, _noise(share, errors) + _SURE_AND_WRONG * errors)
    )
    is_known = np.bincount(np.unique([labels, units], axis=1)[0])[labels] > _MIN_OTHERS
    return LabelNoise(
        np.where(is_known, probabilities.argmax(1), labels), support, probability * is_known, unseen.argmax(1)
    )


def mean_accuracy(right: Mask, labels: Indices) -> float:
    """Each class weighs the same."""
    return float(np.mean([right[labels == label].mean() for label in np.unique(labels)]))


def is_blind(right: Mask, labels: Indices, classes: int) -> bool:
    """Whether these answers show that a model hardly tells the classes apart."""
    return len(labels) >= _MIN_JUDGED and mean_accuracy(right, labels) < (1 + _MIN_SKILL * (classes - 1)) / classes


def _tells_classes_apart(scores: Array, labels: Indices) -> bool:
    own = (scores - scores.mean(0))[np.arange(len(labels)), labels]
    return bool(own.mean() > _MIN_SIGNAL * own.std() / np.sqrt(len(own)))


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


def _standardised(scores: Array, labels: Indices) -> Array:
    """Without a source's lean towards a class, which would pass for labels that are wrong in one direction."""
    is_given = ~np.isnan(scores).any(1)
    centred = np.zeros(scores.shape, np.float32)
    if is_given.any():
        given = scores[is_given] - scores[is_given].mean(1, keepdims=True)
        given -= np.average(given, 0, 1 / np.bincount(labels[is_given])[labels[is_given]])
        centred[is_given] = given / (given.std() + 1e-9)
    return centred


def _usual_errors(shown: Indices, labels: Indices, classes: int) -> Array:
    """[true class, label]: how often they would differ if every disagreement were a wrong label."""
    counts = np.zeros((classes, classes))
    np.add.at(counts, (shown, labels), shown != labels)
    evenly = (1 - np.eye(classes)) * (counts.sum() + 1) / len(labels) / (classes - 1)
    errors = (counts / (np.bincount(shown, minlength=classes)[:, None] + 1) + evenly) / 2
    return errors * np.minimum(1, _MAX_NOISE / errors.sum(1, keepdims=True))


def _likelihood(probabilities: Array, labels: Indices, noise: Array) -> Array:
    return np.sum(probabilities * noise.T[labels], axis=1)


def _noise(share: float, errors: Array) -> Array:
    """Return [true class, label]: the probability of each label, if this share of `errors` are wrong labels."""
    return share * errors + np.diag(1 - share * errors.sum(1))


def _fit(sources: Array, labels: Indices, errors: Array) -> tuple[Array, float]:
    """Return the pooled probabilities, and the share of `errors` that are wrong labels."""
    count, images, classes = sources.shape
    step, usual = -(-images * classes // _MAX_FITTED), np.full(count, _USUAL_WEIGHT / count)
    some, prior = sources[:, ::step].astype(float), np.log(np.bincount(labels, minlength=classes) + 1)

    def loss(values: Array) -> float:
        probabilities = softmax(np.tensordot(values[:-1], some, 1) + prior, axis=-1)
        likelihood = _likelihood(probabilities, labels[::step], _noise(values[-1], errors))
        return _PENALTY * np.sum((values[:-1] - usual) ** 2) - np.log(likelihood).sum()

    best = minimize(loss, [*usual, 0.5], bounds=[*[(0, None)] * count, (_MIN_SHARE, 1)]).x
    return softmax(np.tensordot(best[:-1].astype(np.float32), sources, 1) + prior, axis=-1), float(best[-1])
