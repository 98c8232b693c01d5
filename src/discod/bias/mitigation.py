"""Mend a classifier with the found groups and the validation split's class labels. docs/audit.md has the method."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from scipy.stats import hmean
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from discod.arrays import Array, Indices, unit
from discod.bias.groups import Divide, cells_of, sides_of
from discod.bias.sample import Sample
from discod.stats.folds import deal

ORIGINAL, KINDS, LINEAR = "original", "kinds", "linear"
# Which judges vote, in order of preference. A later variant must do clearly better on validation to be chosen.
VARIANTS: Sequence[tuple[str, ...]] = (
    (KINDS, LINEAR),
    (ORIGINAL, KINDS, LINEAR),
    (ORIGINAL, LINEAR),
    (ORIGINAL,),
    (LINEAR,),
)
_KIND_TEMPERATURE = 0.35  # in standard deviations of an image's scores over the kinds
_MEMBERSHIP_SHARPNESS = 2.0
_PROBE_C, _LINEAR_C = 100.0, 10.0  # unit embeddings are short, so the usual 1 would underfit
_EQUAL_VOICE_AT, _LOUDEST = 10, 2.0  # images in a typical cell; the linear judge's voice against another's
_FOLDS = 5
_CLUSTERS_A_CLASS, _MOST_CLUSTERS = 10, 100
_MOST_IMAGES = 10_000
_ADDITIVE = ("original", "linear", "offsets", "membership")  # the fields that scores are linear in


@dataclass(frozen=True, eq=False)
class Kinds:
    embeddings: Array  # [kinds, width]
    membership: Array  # [kinds, classes]


@dataclass(frozen=True, eq=False)
class Mended:
    """Judges of an image from which its found group has been taken away. Unused judges have zero weights."""

    divides: Sequence[Divide]
    shifts: Array  # [1 + divides, width]: the embedding of any image, then what each concept adds
    original: Array  # []: the weight of the original scores
    kinds: Array  # [kinds, width]
    membership: Array  # [kinds, classes]
    linear: Array  # [classes, width]
    offsets: Array  # [1 + divides, classes]

    def scores(self, embeddings: Array, original: Array) -> Array:
        """[images, classes]"""
        design = _with_intercept(sides_of(self.divides, embeddings))
        neutral = unit(embeddings - design @ self.shifts)
        by_kind = softmax(neutral @ self.kinds.T, axis=1) @ self.membership
        return self.original * original + by_kind + neutral @ self.linear.T + design @ self.offsets


def kinds_of(kind_embeddings: Array, class_embeddings: Array) -> Kinds:
    """Share the kinds out among the classes by their names alone: a gull is nearer to "waterbird"."""
    affinity = kind_embeddings @ class_embeddings.T
    affinity = affinity - affinity.mean(0) - affinity.mean(1, keepdims=True) + affinity.mean()
    return Kinds(kind_embeddings, softmax(_MEMBERSHIP_SHARPNESS * affinity / (affinity.std() + 1e-9), axis=1))


def mend(
    sample: Sample, divides: Sequence[Divide], kinds: Kinds | None, generator: np.random.Generator
) -> tuple[Mended, tuple[str, ...]]:
    """The mended classifier, and the judges that vote in it."""
    cells = cells_of(sample.labels, sides_of(divides, sample.embeddings))
    if len(cells) > _MOST_IMAGES:  # taken evenly from the cells, so that the rare ones stay whole
        order = generator.permutation(len(cells))
        order = order[np.argsort(cells[order], kind="stable")]
        place_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        kept = order[np.argsort(place_in_cell, kind="stable")[:_MOST_IMAGES]]
        sample, cells = sample[kept], cells[kept]
    judges = _fit_judges(sample, divides, kinds)
    variants = [variant for variant in VARIANTS if set(variant) <= set(judges)]
    variant = _choose(variants, sample, cells, judges[ORIGINAL], kinds, generator)
    return _vote([judges[name] for name in variant]), variant


def probe(sample: Sample, embeddings: Array) -> Indices:
    """A plain linear classifier's predictions."""
    if len(np.unique(sample.labels)) < 2:
        return np.full(len(embeddings), sample.labels[0])
    return _logistic(sample.embeddings, sample.labels, _PROBE_C).predict(embeddings)


def _fit_judges(sample: Sample, divides: Sequence[Divide], kinds: Kinds | None) -> dict[str, Mended]:
    (_, width), classes = sample.embeddings.shape, sample.scores.shape[1]
    sides = sides_of(divides, sample.embeddings)
    cells = cells_of(sample.labels, sides)
    weights = 1 / np.bincount(cells)[cells]  # each class in each found group counts alike
    weights *= len(weights) / weights.sum()

    def group_effects(values: Array) -> Array:
        """[1 + divides, columns]: what the found groups add to each column, apart from what the classes add."""
        is_class = (sample.labels[:, None] == np.unique(sample.labels)) * 1.0
        design = np.hstack([_with_intercept(sides), is_class - is_class.mean(1, keepdims=True)])
        root = np.sqrt(weights)[:, None]
        return np.linalg.lstsq(design * root, values * root)[0][: 1 + len(divides)]

    nothing = Mended(
        divides,
        group_effects(sample.embeddings),
        np.zeros(()),
        np.zeros((1, width)),
        np.zeros((1, classes)),
        np.zeros((classes, width)),
        np.zeros((1 + len(divides), classes)),
    )
    neutral = unit(sample.embeddings - _with_intercept(sides) @ nothing.shifts)
    judges = {ORIGINAL: replace(nothing, original=np.ones(()))}
    if kinds:
        spread = (neutral @ kinds.embeddings.T).std(1).mean() + 1e-9
        judges[KINDS] = replace(
            nothing, kinds=kinds.embeddings / spread / _KIND_TEMPERATURE, membership=kinds.membership
        )
    if len(present := np.unique(sample.labels)) > 1:
        linear, fitted = np.zeros((classes, width)), _logistic(neutral, sample.labels, _LINEAR_C, weights).coef_
        linear[present] = fitted if len(present) > 2 else np.vstack([-fitted, fitted])
        judges[LINEAR] = replace(nothing, linear=linear)

    def calibrated(judge: Mended, voice: float) -> Mended:
        """Neutral in every found group, with scores that spread as far as its voice."""
        judge = replace(judge, offsets=-group_effects(judge.scores(sample.embeddings, sample.scores)))
        loudness = np.sqrt(np.average(judge.scores(sample.embeddings, sample.scores).var(1), weights=weights))
        return replace(judge, **{name: getattr(judge, name) * voice / (loudness + 1e-12) for name in _ADDITIVE})

    # The linear judge is only as good as the rarest cells that it learns from; the others need no labels.
    voices = {LINEAR: min(_LOUDEST, np.sqrt(hmean(np.bincount(cells)) / _EQUAL_VOICE_AT))}
    return {name: calibrated(judge, voices.get(name, 1.0)) for name, judge in judges.items()}


def _vote(judges: Sequence[Mended]) -> Mended:
    # Only one judge has kinds; the others' single row of zeros is added to each of its rows.
    widest = max(judges, key=lambda judge: len(judge.kinds))
    sums: dict[str, Any] = {name: sum(getattr(judge, name) for judge in judges) for name in _ADDITIVE}
    return replace(widest, **sums)


def _choose(
    variants: list[tuple[str, ...]],
    sample: Sample,
    cells: Indices,
    original: Mended,
    kinds: Kinds | None,
    generator: np.random.Generator,
) -> tuple[str, ...]:
    """Cross-validate by found groups, and take the first variant within two standard errors of the best.

    Look-alikes stay in one fold. Otherwise the linear judge wins by remembering birds that it will not meet again.
    """
    design = _with_intercept(sides_of(original.divides, sample.embeddings))
    bundles = sample.units
    if len(np.unique(bundles)) == len(bundles):
        clusters = KMeans(
            min(len(bundles), _CLUSTERS_A_CLASS * sample.scores.shape[1], _MOST_CLUSTERS),
            n_init=1,
            random_state=int(generator.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            bundles = clusters.fit_predict(unit(sample.embeddings - design @ original.shifts))
    folds = deal(cells, bundles, _FOLDS, generator)
    right = np.zeros((len(variants), len(cells)))
    for fold in np.unique(folds) if len(np.unique(folds)) > 1 else ():
        judges, unseen = _fit_judges(sample[folds != fold], original.divides, kinds), sample[folds == fold]
        votes = {name: judge.scores(unseen.embeddings, unseen.scores) for name, judge in judges.items()}
        for row, variant in enumerate(variants):
            if set(variant) <= set(votes):
                right[row, folds == fold] = np.sum([votes[name] for name in variant], 0).argmax(1) == unseen.labels
    weights = 1 / np.bincount(cells)[cells] / (cells.max() + 1)
    accuracies = right @ weights
    # Offsets alone learn next to nothing, so a lead of theirs is no luck of the fit, given enough images to show it.
    if accuracies[variants.index((ORIGINAL,))] >= accuracies.max() and np.bincount(cells).min() >= _FOLDS:
        return (ORIGINAL,)
    lags = right[np.argmax(accuracies)] - right  # [variants, images]
    return variants[int(np.argmax(lags @ weights <= 2 * np.sqrt(lags**2 @ weights**2)))]


def _logistic(features: Array, labels: Indices, c: float, weights: Array | None = None) -> LogisticRegression:
    with warnings.catch_warnings(action="ignore"):  # of slow convergence, and of classes with one image
        return LogisticRegression(C=c, max_iter=300).fit(features, labels, sample_weight=weights)


def _with_intercept(sides: Array) -> Array:
    return np.pad(sides, ((0, 0), (1, 0)), constant_values=1)
