"""Our mitigation: a prior that needs no labels, corrected by a ridge regression.

Each found group's shift is subtracted from the embeddings. The prior is the `original` scores plus `kinds`, the
classes' narrower words ("gull" for waterbird), with an offset so that a group alone favours no class. `linear` fits
what they get wrong, with every class and group weighing the same. Cross-validation prefers the variant that leans least
on the labels, since a rare group may have only a few.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from discod.arrays import Array, Indices, unit
from discod.bias.classified import Classified
from discod.bias.ensemble import Ensemble, design_of
from discod.bias.groups import ConceptSplit, cells_of

_KIND_TEMPERATURE = 0.35  # in standard deviations of an image's scores over the kinds
_MEMBERSHIP_SHARPNESS = 2.0
_STRONG, _WEAK = 0.012, 0.001
_ADDITIVE = ("original", "offsets", "membership")  # the fields that a prior's scores are linear in


@dataclass(frozen=True, eq=False)
class Kinds:
    embeddings: Array  # [kinds, width]
    membership: Array  # [kinds, classes]


@dataclass(frozen=True)
class Variant:
    """The priors' spreads are shares of the labels' spread."""

    original: float = 0.0
    kinds: float = 0.0
    ridge: float | None = None  # the penalty for each image; None for no linear member
    is_cropped: bool = False

    def __str__(self) -> str:
        members = {"original": self.original, "kinds": self.kinds, "linear": self.ridge}
        return " + ".join(name for name, is_used in members.items() if is_used) + (
            ", on crops" if self.is_cropped else ""
        )


def variants_for(has_scores: bool, has_kinds: bool, has_crops: bool) -> list[Variant]:
    """In order of preference: the less a variant leans on the labels, the less a few exceptions can mislead it."""
    listed = [Variant(kinds=0.55, ridge=_STRONG), Variant(0.5, ridge=_STRONG), Variant(1.0), Variant(ridge=_STRONG)]
    listed += [Variant(kinds=0.3, ridge=_WEAK), Variant(0.5, ridge=_WEAK), Variant(ridge=_WEAK)]
    if has_crops:
        listed = [replace(variant, is_cropped=True) for variant in listed if variant.ridge] + listed
    return [variant for variant in listed if (has_scores or not variant.original) and (has_kinds or not variant.kinds)]


def kinds_of(kind_embeddings: Array, class_embeddings: Array) -> Kinds:
    """Share the kinds out among the classes by their names alone: a gull is nearer to "waterbird"."""
    affinity = kind_embeddings @ class_embeddings.T
    affinity = affinity - affinity.mean(0) - affinity.mean(1, keepdims=True) + affinity.mean()
    return Kinds(kind_embeddings, softmax(_MEMBERSHIP_SHARPNESS * affinity / (affinity.std() + 1e-9), axis=-1))


def equal_weights(cells: Indices) -> Array:
    """Each cell counts alike, and the mean weight is 1."""
    weights = 1 / np.bincount(cells)[cells]
    return weights / weights.mean()


def fit_ensembles(
    images: Classified, splits: Sequence[ConceptSplit], kinds: Kinds | None, variants: Sequence[Variant]
) -> list[Ensemble]:
    fits = {view: _Fit(images, splits, kinds, view) for view in {variant.is_cropped for variant in variants}}
    return [fits[variant.is_cropped].ensemble(variant) for variant in variants]


class _Fit:
    """What the variants on one view of the images have in common."""

    def __init__(self, images: Classified, splits: Sequence[ConceptSplit], kinds: Kinds | None, is_cropped: bool):
        self.images, self.design = images, design_of(splits, images.embeddings)
        self.weights = equal_weights(cells_of(images.labels, self.design))
        self.root = np.sqrt(self.weights)[:, None].astype(np.float32)
        view, classes = images.crops if is_cropped else images.embeddings, images.scores.shape[1]
        self.targets = (images.labels[:, None] == np.arange(classes)) - 1 / classes

        nothing = Ensemble.empty(splits, view.shape[1], classes)
        self.nothing = replace(nothing, shifts=self._group_effects(view), is_cropped=is_cropped)
        neutral = unit(view - self.design @ self.nothing.shifts).astype(np.float32)
        self.rows = neutral * self.root
        self.is_wide = len(view) < view.shape[1]
        self.gram = self.rows @ self.rows.T if self.is_wide else self.rows.T @ self.rows

        self.by_original = self._calibrated(replace(self.nothing, original=np.ones(())))
        self.by_kinds = self.nothing
        if kinds:
            sharpened = kinds.embeddings / ((neutral @ kinds.embeddings.T).std(1).mean() + 1e-9) / _KIND_TEMPERATURE
            self.by_kinds = self._calibrated(replace(self.nothing, kinds=sharpened, membership=kinds.membership))

    def ensemble(self, variant: Variant) -> Ensemble:
        prior = replace(
            self.by_kinds,
            **{
                name: variant.original * getattr(self.by_original, name) + variant.kinds * getattr(self.by_kinds, name)
                for name in _ADDITIVE
            },
        )
        if variant.ridge is None:
            return prior
        # Images like those of the validation split follow their labels; on new kinds of image, the prior is left.
        residuals = ((self.targets - self._scores(prior)) * self.root).astype(np.float32)
        system = self.gram + variant.ridge * len(self.rows) * np.eye(len(self.gram), dtype=np.float32)
        if self.is_wide:
            return replace(prior, linear=np.linalg.solve(system, residuals).T @ self.rows)
        return replace(prior, linear=np.linalg.solve(system, self.rows.T @ residuals).T)

    def _scores(self, member: Ensemble) -> Array:
        scores = member.scores(self.images.embeddings, self.images.scores, self.images.crops)
        return scores - scores.mean(1, keepdims=True)

    def _group_effects(self, values: Array) -> Array:
        """[1 + splits, columns]: what the found groups add to each column, apart from what the classes add."""
        labels = self.images.labels
        is_class = (labels[:, None] == np.unique(labels)) * 1.0
        design = np.hstack([self.design, is_class - is_class.mean(1, keepdims=True)])
        return (np.linalg.pinv(design * self.root) @ (values * self.root))[: self.design.shape[1]]

    def _calibrated(self, member: Ensemble) -> Ensemble:
        """The member with no lean in any found group, and with scores that spread as the labels do."""
        member = replace(member, offsets=-self._group_effects(self._scores(member)))
        spread = np.sqrt(np.average(self._scores(member).var(1), weights=self.weights))
        scale = self.targets.std() / spread if spread > 1e-9 else 0.0
        return replace(member, **{name: getattr(member, name) * scale for name in _ADDITIVE})
