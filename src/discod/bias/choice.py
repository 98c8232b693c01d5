"""Fit each way of mitigating, and choose among them by cross-validation on the validation split."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from discod.arrays import Array, Indices, Mask, unit
from discod.bias.classified import Classified
from discod.bias.ensemble import Ensemble, design_of
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.bias.harm import FixOnValidation, Objection
from discod.bias.mitigation import Kinds, Variant, equal_weights, fit_ensembles, variants_for
from discod.bias.probes import Probe
from discod.stats.folds import FOLDS, balanced_folds, held_out

ORIGINAL, ENSEMBLE, BALANCED_PROBE, PROBE = "original", "ensemble", "balanced_probe", "probe"
_MAX_FITTED, _MAX_COMPARED = 10_000, 2_000  # images
_CLUSTERS_A_CLASS, _MAX_CLUSTERS = 10, 100
_UNFAMILIAR_MARGIN = 0.06  # clusters imitate new kinds of image only roughly, and flatter the labels
_FAMILIAR = 0.25  # a quantile of the cosines with the nearest image

Fitter = Callable[[Classified], list[Ensemble]]


@dataclass(frozen=True)
class ChosenFix:
    fitted: dict[str, Ensemble]  # by method
    worst: dict[str, float]  # the cross-validated accuracy of each method's worst found group
    best: str
    variant: Variant  # of the ensemble
    objection: Objection | None  # to the fix with the best worst group, if none is handed over


def choose(
    validation: Classified,
    splits: Sequence[ConceptSplit],
    kinds: Kinds | None,
    is_familiar: bool,
    shown: Callable[[Array], Mask],
    generator: np.random.Generator,
) -> ChosenFix:
    """`is_familiar` says whether the images to come show the same things as these. The folds imitate that."""
    all_cells = cells_of(validation.labels, sides_of(splits, validation.embeddings))
    order = _evenly(all_cells, generator)
    images, compared = validation[np.sort(order[:_MAX_FITTED])], validation[rows := np.sort(order[:_MAX_COMPARED])]
    cells = all_cells[rows]
    weights = (np.bincount(all_cells) / np.bincount(cells, minlength=all_cells.max() + 1).clip(1))[cells]
    cells = np.unique(cells, return_inverse=True)[1]
    trial = FixOnValidation(
        ~compared.wrong, compared.labels, cells, compared.units, weights, shown(compared.embeddings)
    )
    bundles = compared.units if is_familiar else _look_alikes(compared, splits, generator)
    folds = balanced_folds(cells, bundles, FOLDS, generator)
    margin = 0.0 if is_familiar else _UNFAMILIAR_MARGIN

    variants = variants_for(bool(images.scores.any()), kinds is not None, bool(images.crops.size))
    by_variant = _right(lambda seen: fit_ensembles(seen, splits, kinds, variants), compared, folds, len(variants))
    harmless = [n for n, right in enumerate(by_variant) if not trial.objection(right)] or list(range(len(variants)))
    position = harmless[_first_as_good(by_variant[harmless], cells, margin)]
    variant, names = variants[position], [BALANCED_PROBE, PROBE] if splits else [PROBE]
    probes = [Probe(splits, name == BALANCED_PROBE, variant.is_cropped).tuned(compared, folds) for name in names]
    by_probe = _right(lambda seen: [probe.fit(seen) for probe in probes], compared, folds, len(probes))

    right = {**dict(zip(names, by_probe, strict=True)), ENSEMBLE: by_variant[position]}  # the simplest first
    objections = {name: trial.objection(hits) for name, hits in right.items()}
    worst = {name: trial.worst(hits) for name, hits in ({ORIGINAL: trial.before} | right).items()}
    fitted = {ENSEMBLE: fit_ensembles(images, splits, kinds, [variant])[0]}
    fitted |= {name: probe.fit(images) for name, probe in zip(names, probes, strict=True)}
    empty = Ensemble.empty(splits, images.embeddings.shape[1], images.scores.shape[1])
    offered = [name for name in right if not (splits and name == PROBE)]  # a plain probe learns the shortcut too
    best = _best({name: worst[name] for name in offered if not objections[name]}, margin)
    objection = objections[max(offered, key=lambda name: worst[name])] if best == ORIGINAL else None
    fitted[ORIGINAL] = replace(empty, original=np.ones(()))
    return ChosenFix(fitted, {name: figures[0] for name, figures in worst.items()}, best, variant, objection)


def are_familiar(new: Classified, known: Classified) -> bool:
    """Whether new images lie about as near to the known ones as these do to each other. No label is read."""
    known, new = (images[:: -(-len(images.units) // _MAX_COMPARED)] for images in (known, new))
    first, second = (images.crops if images.crops.size else images.embeddings for images in (known, new))
    within = np.where(known.units[:, None] == known.units, -1, first @ first.T).max(1)
    return bool(np.median((second @ first.T).max(1)) >= np.quantile(within, _FAMILIAR))


def _evenly(cells: Indices, generator: np.random.Generator) -> Indices:
    """The images in an order that takes from the cells in turn, so that a sample keeps the rare ones whole."""
    order = generator.permutation(len(cells))
    order = order[np.argsort(cells[order], kind="stable")]
    return order[np.argsort(np.arange(len(order)) - np.searchsorted(cells[order], cells[order]), kind="stable")]


def _look_alikes(images: Classified, splits: Sequence[ConceptSplit], generator: np.random.Generator) -> Indices:
    """Clusters of images, whatever their found group, with units kept whole. No probe wins by remembering these."""
    view, design = images.crops if images.crops.size else images.embeddings, design_of(splits, images.embeddings)
    count = min(len(view), _CLUSTERS_A_CLASS * images.scores.shape[1], _MAX_CLUSTERS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(count, n_init=1, random_state=int(generator.integers(2**31)))
        found = clusters.fit_predict(unit(view - design @ np.linalg.lstsq(design, view)[0]))
    _, firsts, units = np.unique(images.units, return_index=True, return_inverse=True)
    return found[firsts][units]


def _right(fit: Fitter, images: Classified, folds: Indices, count: int) -> Array:
    """[classifiers, images]: how often each is right about an image that it was not fitted on."""
    right = np.zeros((count, len(images.labels)))
    for rows in held_out(folds):
        unseen = images[rows]
        for hits, ensemble in zip(right, fit(images[~rows]), strict=True):
            hits[rows] = unseen.answers_of(ensemble) == unseen.labels
    return right


def _first_as_good(right: Array, cells: Indices, margin: float) -> int:
    """The first within a standard error and a margin of the best, by the cells' mean: the worst is less steady."""
    weights = equal_weights(cells) / len(cells)
    shortfalls = right[np.argmax(right @ weights)] - right  # [variants, images]
    return int(np.argmax(shortfalls @ weights <= margin + np.sqrt(shortfalls**2 @ weights**2)))


def _best(worst: dict[str, tuple[float, float]], margin: float) -> str:
    """Return the simplest method within a standard error of the best, or the best once probes lose the margin."""
    accuracies = {name: accuracy - margin * (name != ENSEMBLE) for name, (accuracy, _) in worst.items()}
    if not accuracies:
        return ORIGINAL
    best = max(accuracies, key=accuracies.__getitem__)
    allowance = 0 if margin else worst[best][1]
    return next(name for name, accuracy in accuracies.items() if accuracy >= accuracies[best] - allowance)
