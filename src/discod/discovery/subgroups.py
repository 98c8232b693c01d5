"""Subgroups: differences that only some images of a set have. docs/method.md explains the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Mask
from discod.stats.auc import set_and_rest
from discod.stats.design import Design
from discod.stats.permutation import LEVEL, enrichment_p_value

LEAST_IMAGES = 30  # in each set
SUSPECT = 0.25  # a set with a p-value above this is not searched for subgroups
_PERMUTATIONS, _CHUNK, _ENOUGH_BEATEN, _ROUNDING = 999, 100, 60, 1e-3
_AXES, _TEST_ROUNDS = 160, 4
_SEEDS = 12
_TEST_RIDGE, _RIDGE = 0.5, 0.2
# For each round, as a share of the way from the other sets' median to the members'. A low cut reaches all of a varied
# group, and a higher one then sheds the look-alikes.
_CUTS = (0.5,) * 4 + (0.58,) * 4
_LEAST_MEMBERS, _MOST_SHARE, _LEAST_ENRICHMENT = 4, 0.7, 6
_MOST_CHANCE = (1e-2, 1e-4)  # for a set's first subgroup and its second, which the set's p-value does not vouch for


@dataclass(frozen=True)
class Subgroup:
    """An image is in it if its product with `weights` is above `cut`."""

    weights: Array
    cut: float
    members: Mask  # of the set's sample
    shares: list[float]  # of each set's sample
    clarity: float  # the gap between its members and the other sets, in their standard deviations
    chance: float  # of so few of the other sets' images being in it; too low, as the subgroup was chosen for this


def _bar_rank(others: int) -> int:
    """The bar is the score of this image of the other sets, counted from the top: a few strays set no bar."""
    return 1 + others // 150


def subgroup_p_values(sets: Sequence[Array], design: Design, generator: np.random.Generator) -> list[float]:
    """For each set, the chance that a group of its images would stand so far from all the other sets' images."""
    basis, count = _ridge_basis(sets), max(_PERMUTATIONS, round(4 * len(sets) / LEVEL))
    labellings = design.labellings(count, generator).astype(np.int8)
    p_values = []
    for chosen in range(len(sets)):
        (seen,), _ = _narrow(design.labels[None, design.blocks] == chosen, basis)
        beaten = tried = 0
        for start in range(0, len(labellings), _CHUNK):
            chunk, _ = _narrow(labellings[start : start + _CHUNK, design.blocks] == chosen, basis)
            beaten, tried = beaten + int(np.sum(chunk >= seen - _ROUNDING)), tried + len(chunk)
            if beaten >= _ENOUGH_BEATEN:  # far from significant already
                break
        p_values.append(max(beaten, 1) / tried)
    return p_values


def _ridge_basis(sets: Sequence[Array]) -> Array:
    """[images, axes]: times its chosen transpose, it is ridge regression's hat matrix."""
    centred = np.concatenate(sets).astype(np.float32)
    centred -= centred.mean(0)
    variances, axes = (values[..., -_AXES:] for values in np.linalg.eigh(centred.T @ centred))
    return centred @ (axes / np.sqrt(variances + _TEST_RIDGE))


def _narrow(in_set: Mask, basis: Array) -> tuple[Array, Mask]:
    """For each of [labellings, images], fit the set's images, then those that stood out, and so on.

    Gives how far they rose above the other images, and which of them stood out at the end.
    """
    leverage, others = np.square(basis).sum(1), (~in_set).astype(np.float32)
    counts, rank = others.sum(1, keepdims=True), _bar_rank(in_set.shape[1] // 2)
    targets, total = 1 - others, np.zeros(len(in_set))
    for _ in range(_TEST_ROUNDS):
        targets -= targets.mean(1, keepdims=True)
        scores = (targets @ basis @ basis.T - targets * leverage) / (1 - leverage)  # each by the fit without it
        scores -= (scores * others).sum(1, keepdims=True) / counts
        scores /= np.sqrt((np.square(scores) * others).sum(1, keepdims=True) / counts) + 1e-6
        bars = np.partition(np.where(in_set, -np.inf, scores), -rank, axis=1)[:, [-rank]]
        total += np.log1p((np.maximum(scores - bars, 0) * in_set).sum(1))
        targets = np.clip(scores - 2, 0, 1.5) * in_set
    return total, targets > 0


def find_subgroups(sets: Sequence[Array], chosen: int, directions: Array) -> list[Subgroup]:
    """Groups of a set's images that the other sets lack, the clearest first. `directions` is [words, width]."""
    images, others = set_and_rest(sets, chosen)
    bars = np.sort(others @ directions.T, axis=0)[-_bar_rank(len(others))]
    excess = np.maximum(images @ directions.T - bars, 0)
    in_set = np.repeat(np.arange(len(sets)), [len(rows) for rows in sets]) == chosen
    seeds = [excess[:, word] > 0 for word in np.argsort(-excess.sum(0), kind="stable")[:_SEEDS]]
    grown = (_grow(seed, sets, chosen) for seed in [*seeds, _narrow(in_set[None], _ridge_basis(sets))[1][0, in_set]])
    kept: list[Subgroup] = []
    for found in sorted(filter(None, grown), key=lambda found: -found.clarity * found.members.sum() ** 0.5):
        is_new = not any((found.members & other.members).sum() > 0.25 * found.members.sum() for other in kept)
        if is_new and len(kept) < len(_MOST_CHANCE) and found.chance <= _MOST_CHANCE[len(kept)]:
            kept.append(found)
    return [found for found in kept if found.shares[chosen] <= _MOST_SHARE]


def _grow(members: Mask, sets: Sequence[Array], chosen: int) -> Subgroup | None:
    """Tell the members from the other sets by ridge regression, take what it picks as the members, and repeat.

    Every image is scored by a fit that has not seen it, or the first members would only confirm themselves.
    """
    images, others = set_and_rest(sets, chosen)
    fitted = None
    for height in _CUTS:
        if members.sum() < _LEAST_MEMBERS:
            return None
        if fitted is None or not np.array_equal(fitted, members):
            rows = np.concatenate([images[members], others])
            targets = (np.arange(len(rows)) < members.sum()).astype(np.float32)
            weights, offset, unseen = _ridge(rows, targets)
            inside, outside = unseen[targets == 1], unseen[targets == 0]
            scores = images @ weights + offset
            scores[members] = inside
        cut = float(height * np.median(inside) + (1 - height) * np.median(outside))
        fitted, members = members, scores > cut
    strays, count = outside > cut, int(members.sum())
    if members.mean() <= _LEAST_ENRICHMENT * strays.mean():
        return None
    chance = enrichment_p_value(count, len(images), int(strays.sum()), len(others))
    sizes = np.cumsum([len(rows) for position, rows in enumerate(sets) if position != chosen])[:-1]
    shares = [float(of_set.mean()) for of_set in np.split(strays, sizes)]
    shares.insert(chosen, float(members.mean()))
    clarity = float((np.median(inside) - np.median(outside)) / (outside.std() + 1e-6))
    return Subgroup(weights, cut - offset, members, shares, clarity, float(chance))


def _ridge(rows: Array, targets: Array) -> tuple[Array, float, Array]:
    """The weights, the offset, and each row's prediction by the fit without it."""
    centre = rows.mean(0)
    centred = rows - centre
    if len(rows) < rows.shape[1]:
        gram = centred @ centred.T
        solved = np.linalg.inv(gram + _RIDGE * np.eye(len(rows), dtype=rows.dtype)) @ centred
    else:
        solved = centred @ np.linalg.inv(centred.T @ centred + _RIDGE * np.eye(rows.shape[1], dtype=rows.dtype))
    weights, leverage = (targets - targets.mean()) @ solved, (solved * centred).sum(1) + 1 / len(rows)
    errors = targets - targets.mean() - centred @ weights
    return weights, float(targets.mean() - centre @ weights), targets - errors / (1 - leverage)
