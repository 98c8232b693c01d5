"""Mitigate a bias with the found groups and the validation split's class labels. docs/audit.md has the method."""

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
from discod.bias.classified import Classified
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.stats.folds import balanced_folds

ORIGINAL, KINDS, LINEAR = "original", "kinds", "linear"
# The ensembles to try, in order of preference. A later variant must do clearly better on validation to be chosen.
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
_EQUAL_WEIGHT_AT = 10  # with this many images in a typical cell, the linear member weighs as much as another
_MOST_LINEAR_WEIGHT = 2.0
_FOLDS = 5
_CLUSTERS_A_CLASS, _MOST_CLUSTERS = 10, 100
_MOST_IMAGES = 10_000
_ADDITIVE = ("original", "linear", "offsets", "membership")  # the fields that scores are linear in


@dataclass(frozen=True, eq=False)
class Kinds:
    embeddings: Array  # [kinds, width]
    membership: Array  # [kinds, classes]


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Up to three classifiers, summed, with the effect of an image's found group removed. Unused ones are zero."""

    splits: Sequence[ConceptSplit]
    shifts: Array  # [1 + splits, width]: the embedding of any image, then what each concept adds
    original: Array  # []: the weight of the original scores
    kinds: Array  # [kinds, width]
    membership: Array  # [kinds, classes]
    linear: Array  # [classes, width]
    offsets: Array  # [1 + splits, classes]

    def scores(self, embeddings: Array, original: Array) -> Array:
        """[images, classes]"""
        design = _with_intercept(sides_of(self.splits, embeddings))
        neutral = unit(embeddings - design @ self.shifts)
        by_kind = softmax(neutral @ self.kinds.T, axis=1) @ self.membership
        return self.original * original + by_kind + neutral @ self.linear.T + design @ self.offsets


def kinds_of(kind_embeddings: Array, class_embeddings: Array) -> Kinds:
    """Share the kinds out among the classes by their names alone: a gull is nearer to "waterbird"."""
    affinity = kind_embeddings @ class_embeddings.T
    affinity = affinity - affinity.mean(0) - affinity.mean(1, keepdims=True) + affinity.mean()
    return Kinds(kind_embeddings, softmax(_MEMBERSHIP_SHARPNESS * affinity / (affinity.std() + 1e-9), axis=1))


def mitigate(
    images: Classified, splits: Sequence[ConceptSplit], kinds: Kinds | None, generator: np.random.Generator
) -> tuple[Ensemble, tuple[str, ...]]:
    """The mitigated classifier, and the names of its members."""
    cells = cells_of(images.labels, sides_of(splits, images.embeddings))
    if len(cells) > _MOST_IMAGES:  # taken evenly from the cells, so that the rare ones stay whole
        order = generator.permutation(len(cells))
        order = order[np.argsort(cells[order], kind="stable")]
        place_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
        kept = order[np.argsort(place_in_cell, kind="stable")[:_MOST_IMAGES]]
        images, cells = images[kept], cells[kept]
    members = _fit_members(images, splits, kinds)
    variants = [variant for variant in VARIANTS if set(variant) <= set(members)]
    variant = _choose(variants, images, cells, members[ORIGINAL], kinds, generator)
    return _combine([members[name] for name in variant]), variant


def probe(images: Classified, embeddings: Array) -> Indices:
    """A plain linear classifier's predictions."""
    if len(np.unique(images.labels)) < 2:
        return np.full(len(embeddings), images.labels[0])
    return _logistic(images.embeddings, images.labels, _PROBE_C).predict(embeddings)


def _fit_members(images: Classified, splits: Sequence[ConceptSplit], kinds: Kinds | None) -> dict[str, Ensemble]:
    (_, width), classes = images.embeddings.shape, images.scores.shape[1]
    sides = sides_of(splits, images.embeddings)
    cells = cells_of(images.labels, sides)
    weights = 1 / np.bincount(cells)[cells]  # each class in each found group counts alike
    weights *= len(weights) / weights.sum()

    def group_effects(values: Array) -> Array:
        """[1 + splits, columns]: what the found groups add to each column, apart from what the classes add."""
        is_class = (images.labels[:, None] == np.unique(images.labels)) * 1.0
        design = np.hstack([_with_intercept(sides), is_class - is_class.mean(1, keepdims=True)])
        root = np.sqrt(weights)[:, None]
        return np.linalg.lstsq(design * root, values * root)[0][: 1 + len(splits)]

    nothing = Ensemble(
        splits,
        group_effects(images.embeddings),
        np.zeros(()),
        np.zeros((1, width)),
        np.zeros((1, classes)),
        np.zeros((classes, width)),
        np.zeros((1 + len(splits), classes)),
    )
    neutral = unit(images.embeddings - _with_intercept(sides) @ nothing.shifts)
    members = {ORIGINAL: replace(nothing, original=np.ones(()))}
    if kinds:
        spread = (neutral @ kinds.embeddings.T).std(1).mean() + 1e-9
        members[KINDS] = replace(
            nothing, kinds=kinds.embeddings / spread / _KIND_TEMPERATURE, membership=kinds.membership
        )
    if len(present := np.unique(images.labels)) > 1:
        linear, fitted = np.zeros((classes, width)), _logistic(neutral, images.labels, _LINEAR_C, weights).coef_
        linear[present] = fitted if len(present) > 2 else np.vstack([-fitted, fitted])
        members[LINEAR] = replace(nothing, linear=linear)

    def calibrated(member: Ensemble, strength: float) -> Ensemble:
        """The member with no lean in any found group, and with scores whose spread is `strength`."""
        member = replace(member, offsets=-group_effects(member.scores(images.embeddings, images.scores)))
        score_spread = np.sqrt(np.average(member.scores(images.embeddings, images.scores).var(1), weights=weights))
        return replace(
            member, **{name: getattr(member, name) * strength / (score_spread + 1e-12) for name in _ADDITIVE}
        )

    # The linear member is only as good as the rarest cells that it learns from; the others need no labels.
    strengths = {LINEAR: min(_MOST_LINEAR_WEIGHT, np.sqrt(hmean(np.bincount(cells)) / _EQUAL_WEIGHT_AT))}
    return {name: calibrated(member, strengths.get(name, 1.0)) for name, member in members.items()}


def _combine(members: Sequence[Ensemble]) -> Ensemble:
    # Only one member has kinds; the others' single row of zeros is added to each of its rows.
    widest = max(members, key=lambda member: len(member.kinds))
    sums: dict[str, Any] = {name: sum(getattr(member, name) for member in members) for name in _ADDITIVE}
    return replace(widest, **sums)


def _choose(
    variants: list[tuple[str, ...]],
    images: Classified,
    cells: Indices,
    original: Ensemble,
    kinds: Kinds | None,
    generator: np.random.Generator,
) -> tuple[str, ...]:
    """Cross-validate by found groups, and take the first variant within two standard errors of the best.

    Look-alikes stay in one fold. Otherwise the linear member wins by remembering objects that it will not see again.
    """
    design = _with_intercept(sides_of(original.splits, images.embeddings))
    bundles = images.units
    if len(np.unique(bundles)) == len(bundles):
        clusters = KMeans(
            min(len(bundles), _CLUSTERS_A_CLASS * images.scores.shape[1], _MOST_CLUSTERS),
            n_init=1,
            random_state=int(generator.integers(2**31)),
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            bundles = clusters.fit_predict(unit(images.embeddings - design @ original.shifts))
    folds = balanced_folds(cells, bundles, _FOLDS, generator)
    right = np.zeros((len(variants), len(cells)))
    for fold in np.unique(folds) if len(np.unique(folds)) > 1 else ():
        members, unseen = _fit_members(images[folds != fold], original.splits, kinds), images[folds == fold]
        scores = {name: member.scores(unseen.embeddings, unseen.scores) for name, member in members.items()}
        for row, variant in enumerate(variants):
            if set(variant) <= set(scores):
                right[row, folds == fold] = np.sum([scores[name] for name in variant], 0).argmax(1) == unseen.labels
    weights = 1 / np.bincount(cells)[cells] / (cells.max() + 1)
    accuracies = right @ weights
    # The original scores with offsets can hardly overfit, so any lead of theirs counts if each cell has enough images.
    if accuracies[variants.index((ORIGINAL,))] >= accuracies.max() and np.bincount(cells).min() >= _FOLDS:
        return (ORIGINAL,)
    lags = right[np.argmax(accuracies)] - right  # [variants, images]
    return variants[int(np.argmax(lags @ weights <= 2 * np.sqrt(lags**2 @ weights**2)))]


def _logistic(features: Array, labels: Indices, c: float, weights: Array | None = None) -> LogisticRegression:
    with warnings.catch_warnings(action="ignore"):  # of slow convergence, and of classes with one image
        return LogisticRegression(C=c, max_iter=300).fit(features, labels, sample_weight=weights)


def _with_intercept(sides: Array) -> Array:
    return np.pad(sides, ((0, 0), (1, 0)), constant_values=1)
