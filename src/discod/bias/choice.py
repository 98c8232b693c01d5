"""Fit each way of mitigating, and choose among them by cross-validation on the validation split."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from discod.arrays import Array, Indices, unit
from discod.bias.classified import Classified
from discod.bias.ensemble import Ensemble, design_of
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.bias.mitigation import Kinds, Variant, equal_weights, fit_ensembles, variants_for
from discod.bias.probes import Probe
from discod.stats.folds import FOLDS, balanced_folds, held_out

ORIGINAL, ENSEMBLE, BALANCED_PROBE, PROBE = "original", "ensemble", "balanced_probe", "probe"
_MOST_FITTED, _MOST_COMPARED = 10_000, 2_000  # images
_CLUSTERS_A_CLASS, _MOST_CLUSTERS = 10, 100
_PRIOR_IMAGES = 2  # of average accuracy, added to each cell, so that a cell of one image does not decide
_FAMILIAR = 0.25  # a quantile of the cosines with the nearest image
_LEAST_GAIN = 0.02

Fitter = Callable[[Classified], list[Ensemble]]


@dataclass(frozen=True)
class Choice:
    fitted: dict[str, Ensemble]  # by method
    worst: dict[str, float]  # the cross-validated accuracy of each method's worst found group
    best: str
    variant: Variant  # of the ensemble


def choose(
    images: Classified,
    splits: Sequence[ConceptSplit],
    kinds: Kinds | None,
    is_familiar: bool,
    generator: np.random.Generator,
) -> Choice:
    """`is_familiar` says whether the images to come show the same things as these. The folds imitate that."""
    images = _at_most(_MOST_FITTED, images, splits, generator)
    compared = _at_most(_MOST_COMPARED, images, splits, generator)
    cells = cells_of(compared.labels, sides_of(splits, compared.embeddings))
    bundles = compared.units if is_familiar else _look_alikes(compared, splits, generator)
    folds = balanced_folds(cells, bundles, FOLDS, generator)
    errors = 1 if is_familiar else 2  # clusters imitate new kinds of image only roughly
    variants = variants_for(bool(images.scores.any()), kinds is not None, bool(images.crops.size), is_familiar)
    by_variant = _right(lambda seen: fit_ensembles(seen, splits, kinds, variants), compared, folds, len(variants))
    position = _best_variant(variants, by_variant, cells, errors)

    names = [BALANCED_PROBE, PROBE] if splits else [PROBE]
    probes = [Probe(splits, name == BALANCED_PROBE).tuned(compared, folds) for name in names]
    by_probe = _right(lambda seen: [probe.fit(seen) for probe in probes], compared, folds, len(probes))

    right = {ORIGINAL: ~compared.wrong, ENSEMBLE: by_variant[position], **dict(zip(names, by_probe, strict=True))}
    fitted = {name: probe.fit(images) for name, probe in zip(names, probes, strict=True)}
    fitted = {ENSEMBLE: fit_ensembles(images, splits, kinds, [variants[position]])[0], **fitted}
    unchanged = replace(
        Ensemble.empty(splits, images.embeddings.shape[1], images.scores.shape[1]), original=np.ones(())
    )
    worst = {name: _worst(hits, cells) for name, hits in right.items()}
    return Choice(
        {**fitted, ORIGINAL: unchanged},
        {name: worst[name][0] for name in worst},
        _best(worst, errors),
        variants[position],
    )


def are_familiar(new: Classified, known: Classified) -> bool:
    """Whether new images lie about as near to the known ones as these do to each other. No label is read."""
    known, new = (images[:: -(-len(images.units) // _MOST_COMPARED)] for images in (known, new))
    first, second = (images.crops if images.crops.size else images.embeddings for images in (known, new))
    within = np.where(known.units[:, None] == known.units, -1, first @ first.T).max(1)
    return bool(np.median((second @ first.T).max(1)) >= np.quantile(within, _FAMILIAR))


def _at_most(
    count: int, images: Classified, splits: Sequence[ConceptSplit], generator: np.random.Generator
) -> Classified:
    """Taken evenly from the cells, so that the rare ones stay whole."""
    if len(images.labels) <= count:
        return images
    cells = cells_of(images.labels, sides_of(splits, images.embeddings))
    order = generator.permutation(len(cells))
    order = order[np.argsort(cells[order], kind="stable")]
    place_in_cell = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return images[order[np.argsort(place_in_cell, kind="stable")[:count]]]


def _look_alikes(images: Classified, splits: Sequence[ConceptSplit], generator: np.random.Generator) -> Indices:
    """Clusters of images, whatever their found group; or the user's units. A probe cannot win by remembering these."""
    if len(np.unique(images.units)) < len(images.units):
        return images.units
    view, design = images.crops if images.crops.size else images.embeddings, design_of(splits, images.embeddings)
    count = min(len(view), _CLUSTERS_A_CLASS * images.scores.shape[1], _MOST_CLUSTERS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        clusters = KMeans(count, n_init=1, random_state=int(generator.integers(2**31)))
        return clusters.fit_predict(unit(view - design @ np.linalg.lstsq(design, view)[0]))


def _right(fit: Fitter, images: Classified, folds: Indices, count: int) -> Array:
    """[classifiers, images]: how often each is right about an image that it was not fitted on."""
    right = np.zeros((count, len(images.labels)))
    for rows in held_out(folds):
        unseen = images[rows]
        for hits, ensemble in zip(right, fit(images[~rows]), strict=True):
            hits[rows] = ensemble.scores(unseen.embeddings, unseen.scores, unseen.crops).argmax(1) == unseen.labels
    return right


def _best_variant(variants: Sequence[Variant], right: Array, cells: Indices, errors: int) -> int:
    """The first within so many standard errors of the best, by the mean of the cells: the worst is less steady."""
    weights = equal_weights(cells) / len(cells)
    accuracies = right @ weights
    # The original scores with offsets can hardly overfit, so any lead of theirs counts if each cell has enough images.
    if variants[-1].ridge is None and accuracies[-1] >= accuracies.max() and np.bincount(cells).min() >= FOLDS:
        return len(variants) - 1
    lags = right[np.argmax(accuracies)] - right  # [variants, images]
    return int(np.argmax(lags @ weights <= errors * np.sqrt(lags**2 @ weights**2)))


def _worst(right: Array, cells: Indices) -> tuple[float, float]:
    """The accuracy of the worst cell, and its standard error."""
    sizes = np.bincount(cells) + _PRIOR_IMAGES
    accuracies = (np.bincount(cells, right) + _PRIOR_IMAGES * right.mean()) / sizes
    worst = float(accuracies.min())
    return worst, float(np.sqrt(worst * (1 - worst) / sizes[accuracies.argmin()]))


def _best(worst: dict[str, tuple[float, float]], errors: int) -> str:
    """A lead within so many standard errors is a tie, which goes to the method that leans least on these images."""
    fixes = {name: figures for name, figures in worst.items() if name != ORIGINAL}
    highest, error = max(fixes.values())
    needed = max(highest - errors * error, worst[ORIGINAL][0] + _LEAST_GAIN)
    return next((name for name, (accuracy, _) in fixes.items() if accuracy >= needed), ORIGINAL)
