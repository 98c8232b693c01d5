"""Which groups of images change their share over periods, and when. docs/method.md explains the test."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.changes.search import MIN_RATIO, RARE
from discod.stats.enrichment import fisher_p_value, g_statistic
from discod.stats.permutation import ALPHA

Shape = Literal["step", "slow", "episode"]

_EPISODES = (1, 2, 4, 8)  # lengths that are tested, in periods
_LONGEST_STEP = 4  # periods; a longer climb is slow
_MAX_CHANGES, _MIN_MEMBERS = 12, 4
_EXTRA_PARAMETER = 4.5  # of log-likelihood, by which a slope or an end must beat a plain step


@dataclass(frozen=True)
class Course:
    shape: Shape
    start: int  # the first period that differs
    end: int  # the one after the last
    usual: float  # the share outside those periods
    reached: float  # the share in the last of them


def p_values_of(shown: Any, periods: Indices, is_counted: Mask) -> Array:
    """For a sparse [groups, images] that the user chose."""
    return np.minimum(_best_windows(shown, periods, is_counted)[2] * shown.shape[0], 1)


def clearest_changes(shown: Any, kinds: Indices, periods: Indices, is_counted: Mask) -> list[tuple[int, float]]:
    """For a sparse [groups, images]: each change's group and p-value. Its images are set aside before the next.

    The `kinds` of group share the level equally, so that thousands of words do not drown a few pixel measures.
    Kind 0 is what the pixels decide alone, and goes first.
    """
    sizes = shown @ is_counted.astype(np.float32)
    groups, left, found = np.flatnonzero(sizes >= _MIN_MEMBERS), is_counted.copy(), list[tuple[int, float]]()
    tried, p_values = np.bincount(kinds[groups], minlength=kinds.max(initial=0) + 1), np.zeros(len(groups))
    while len(groups) and len(found) < _MAX_CHANGES:
        statistics, is_new, now = _best_windows(shown[groups], periods, left)
        p_values = np.maximum(p_values, now * tried[kinds[groups]] * np.count_nonzero(tried))
        is_open = (p_values <= ALPHA) & (shown[groups] @ left.astype(np.float32) > sizes[groups] / 2)
        if not is_open.any():
            break
        best = int(np.lexsort([statistics, is_new & (kinds[groups] == 0), is_new, is_open])[-1])
        found.append((int(groups[best]), float(p_values[best])))
        left &= ~shown[[groups[best]]].toarray()[0]
        groups, p_values = groups[is_open], p_values[is_open]
    return found


def count_tests(shown: Any, kinds: Indices, periods: Indices, is_counted: Mask) -> int:
    """Return the most tests that a p-value of `clearest_changes` allows for."""
    tried = np.bincount(kinds[shown @ is_counted.astype(np.float32) >= _MIN_MEMBERS], minlength=1)
    return int(max(tried.max() * np.count_nonzero(tried), 1) * 2 * len(_runs(int(periods.max()) + 1)))


def _runs(count: int) -> list[tuple[int, int]]:
    """Return the runs of periods that are tested, each as its first period and the one after its last."""
    runs = {(start, count) for start in range(1, count)}
    lengths = [length for length in _EPISODES if 2 * length < count]
    return sorted(runs | {(start, start + length) for length in lengths for start in range(count - length + 1)})


def _best_windows(shown: Any, periods: Indices, among: Mask) -> tuple[Array, Mask, Array]:
    """For each group, in the run of periods that differs most: the statistic, whether it is new or gone there, and
    Fisher's exact p-value, times the number of runs and the two directions."""
    from scipy import sparse

    starts, ends = np.array(_runs(int(periods.max()) + 1)).T
    by_period = sparse.csr_array((among.astype(np.float32), (np.arange(len(periods)), periods)))
    running = np.cumsum(
        np.pad(np.vstack([(shown @ by_period).toarray(), by_period.sum(0)]), ((0, 0), (1, 0))), 1, float
    )
    within, totals = running[:, ends] - running[:, starts], running[:, -1:]
    # Less of a group within a run is more of it outside.
    hits, sizes = np.split(np.hstack([within, totals - within]), [-1])
    members, total = totals[:-1], float(totals[-1, 0])
    ratios = hits * (total - sizes) / np.maximum((members - hits) * sizes, 1e-9)
    statistics = g_statistic(hits, members, sizes, total) * (ratios >= MIN_RATIO)
    best = np.arange(len(hits)), statistics.argmax(1)
    p_values = fisher_p_value(hits[best], members[:, 0], sizes[0, best[1]], total) * hits.shape[1]
    return statistics[best], ratios[best] >= RARE, np.where(statistics[best] > 0, p_values, 1)


def course_of(hits: np.ndarray, sizes: np.ndarray) -> Course:
    """The likeliest of a step, a steady climb to a level, and an episode. Each is [periods]."""
    count, best = len(hits), (-np.inf, Course("step", 1, len(hits), 0, 0))
    starts, places = np.arange(count)[:, None], np.arange(count)
    lengths = np.unique(np.geomspace(1, count, 14).round().astype(int)).tolist()
    shapes: list[tuple[Shape, int]] = [("slow" if n > _LONGEST_STEP else "step", n) for n in lengths]
    shapes += [("episode", n) for n in sorted({*lengths, *range(1, 8)}) if 2 * n < count]
    for shape, length in shapes:
        if shape == "episode":  # [starts, periods]: how far the change has come
            progress = ((places >= starts) & (places < starts + length)).astype(float)[: count - length]
        else:
            progress = np.clip((places - starts + 1) / length, 0, 1)
        share, final = _fitted(hits, sizes, progress)
        fitted = share + (final - share) * progress
        likelihoods = (
            np.log(fitted) @ hits
            + np.log1p(-fitted) @ (sizes - hits)
            - _EXTRA_PARAMETER * ((shape, length) != ("step", 1))
        )
        likelihoods[0] -= np.inf if shape == "step" else 0
        if likelihoods[start := int(likelihoods.argmax())] > best[0]:
            end = start + length if shape == "episode" else count
            best = likelihoods[start], Course(shape, start, end, float(share[start, 0]), float(fitted[start, end - 1]))
    return best[1]


def _fitted(hits: Array, sizes: Array, progress: Array) -> tuple[Array, Array]:
    """The share before and after, each [starts, 1], by expectation-maximisation: an image follows either."""
    shares = np.full((2, len(progress), 1), (hits.sum() + 0.5) / (sizes.sum() + 1))
    weights = np.array([1 - progress, progress])
    for _ in range(1 if np.isin(progress, (0, 1)).all() else 20):
        shown, lacking = weights * shares, weights * (1 - shares)
        ones, zeros = shown / shown.sum(0) @ hits, lacking / lacking.sum(0) @ (sizes - hits)
        shares = ((ones + 0.01) / (ones + zeros + 0.02))[..., None]
    return shares[0], shares[1]
