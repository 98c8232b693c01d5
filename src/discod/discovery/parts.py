"""Differences that only part of a set has. docs/method.md explains the steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.stats import hypergeom

from discod.discovery.evidence import own_and_others
from discod.discovery.reshuffles import Design
from discod.discovery.search import same_idea, search
from discod.discovery.vocabulary import Vocabulary
from discod.encoders.protocol import Array

Mask = NDArray[np.bool_]

LEAST_IMAGES = 30  # in each set
MOST_PARTS = 2
_PERMUTATIONS = 999
_TAIL, _TAIL_WORDS = 40, 300
_SEEDS, _ROUNDS = 12, 8
_RIDGE = 0.5
_LEAST_MEMBERS, _MOST_SHARE, _MOST_CHANCE = 4, 0.7, 0.01


@dataclass(frozen=True)
class Slice:
    """An image is in it if its product with `weights` is above `cut`."""

    weights: Array
    cut: float
    members: Mask  # of the set's sample
    shares: list[float]  # of each set's sample
    clarity: float  # the gap between its members and the other sets, in their standard deviations


def _bar_rank(others: int) -> int:
    """A word's bar is the score of this image of the other sets, counted from the top: a few strays set no bar."""
    return 1 + others // 150


def tail_p_values(scores: Sequence[Array], design: Design, generator: np.random.Generator) -> list[float]:
    """For each set, the chance that its images would rise so far above all others' on some word."""
    pooled = np.concatenate(scores)
    top = np.argsort(-pooled, axis=0, kind="stable")[: _TAIL + _bar_rank(len(pooled))].T  # [words, rank]
    heights = np.take_along_axis(pooled.T, top, 1)
    longest = np.argsort(heights[:, -1] - heights[:, 0], kind="stable")[:_TAIL_WORDS]  # chosen blind to the sets
    blocks, drops = design.blocks[top[longest]], -np.diff(heights[longest], append=heights[longest, -1:])
    labellings = np.vstack([design.labels, design.labellings(_PERMUTATIONS, generator)]).astype(np.int8)

    def excess(chunk: NDArray[np.int8], own: int) -> Array:
        is_own = chunk[:, blocks] == own  # [labellings, words, rank]
        is_above = np.cumsum(~is_own, -1, np.int16) < _bar_rank(len(pooled) - len(scores[own]))
        return (np.cumsum(is_own, -1, np.int16) * is_above * drops).sum(-1).max(-1)

    p_values = []
    for own in range(len(scores)):
        seen = np.concatenate([excess(chunk, own) for chunk in np.array_split(labellings, 8)])
        p_values.append(float(np.mean(seen[1:] >= seen[0] - 1e-9)))
    return p_values


def find_slices(sets: Sequence[Array], own: int, directions: Array) -> list[Slice]:
    """Groups of a set's images that the other sets lack, the clearest first. `directions` are the words' own."""
    images, others = own_and_others(sets, own)
    bars = np.sort(others @ directions.T, axis=0)[-_bar_rank(len(others))]
    excess = np.maximum(images @ directions.T - bars, 0)
    grown = (_grow(excess[:, word] > 0, sets, own) for word in np.argsort(-excess.sum(0), kind="stable")[:_SEEDS])
    kept: list[Slice] = []
    for found in sorted(filter(None, grown), key=lambda found: -found.clarity * found.members.sum() ** 0.5):
        if not any((found.members & other.members).sum() > 0.25 * found.members.sum() for other in kept):
            kept.append(found)
    return [found for found in kept[:MOST_PARTS] if found.shares[own] <= _MOST_SHARE]


def _grow(members: Mask, sets: Sequence[Array], own: int) -> Slice | None:
    """Tell the members from the other sets by ridge regression, take what it picks as the members, and repeat.

    Every image is scored by a fit that has not seen it, or the first members would only confirm themselves.
    """
    images, others = own_and_others(sets, own)
    for _ in range(_ROUNDS):
        if members.sum() < _LEAST_MEMBERS:
            return None
        rows = np.concatenate([images[members], others])
        targets = (np.arange(len(rows)) < members.sum()).astype(np.float32)
        weights, offset, unseen = _ridge(rows, targets)
        inside, outside = unseen[targets == 1], unseen[targets == 0]
        cut = float(np.median(inside) + np.median(outside)) / 2
        scores = images @ weights + offset
        scores[members] = inside
        before, members = members, scores > cut
        if np.array_equal(before, members):
            break
    strays, count = outside > cut, int(members.sum())
    if hypergeom.sf(count - 1, len(images) + len(others), count + strays.sum(), len(images)) > _MOST_CHANCE:
        return None
    sizes = np.cumsum([len(rows) for position, rows in enumerate(sets) if position != own])[:-1]
    shares = [float(part.mean()) for part in np.split(strays, sizes)]
    shares.insert(own, float(members.mean()))
    clarity = float((np.median(inside) - np.median(outside)) / (outside.std() + 1e-6))
    return Slice(weights, cut - offset, members, shares, clarity)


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


def name_slice(found: Slice, sets: Sequence[Array], own: int, vocabulary: Vocabulary, taken: list[int]) -> int | None:
    """The best word for its members against the other sets, leaving out the ideas already `taken`."""
    images, others = own_and_others(sets, own)
    words = search([images[found.members], others], vocabulary).distinct[0]
    return next((word for word in words if not any(same_idea(word, other, vocabulary) for other in taken)), None)
