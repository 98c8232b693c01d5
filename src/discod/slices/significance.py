"""The one test of slices against a variable. docs/method.md, "Slices", has its sources and its measured error rates.

The statistic is the likelihood ratio G, divided by a design effect (Rao and Scott, 1981). Its p-value is the expected
number of slices and contrasts that would do as well by chance: Bonferroni's bound for discrete tests (Westfall and
Wolfinger, 1997). It holds only for slices that were made without seeing the variable.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtr

from discod.arrays import Array, Indices, Mask, at_most
from discod.slices.slice import MIN_MEMBERS, Slice, Source, Variable
from discod.stats.contingency import g_statistic, g_tail

MIN_ODDS_RATIO = 1.5  # a smaller effect is not worth a sentence, however many images prove it
NOMINAL = 2.71  # the G of a one-sided p-value of 0.05, for a slice that is the only one tried
_DUPLICATE = 0.8  # the Jaccard index from which slices count as one test
_MAX_COMPARED = 4000  # rows, to find them
MIN_PERIODS = 5  # in fewer, a change cannot be told from the wander between periods
_MARGIN = 1.1  # on that wander, which is skewed; set by simulation: benchmarks/measure_slices.py
_MISSED = 2.5  # images that a period would have of a slice, from which having none says something
_BLOCK = 20_000_000  # cells of a mask at a time


@dataclass(frozen=True)
class Evidence:
    """For one slice, in the contrast that it goes with most."""

    contrast: int
    statistic: float  # G, divided by the design effect
    design_effect: float


class SliceTest:
    def __init__(self, slices: Sequence[Slice], variable: Variable) -> None:
        self.variable, self._rows = variable, np.flatnonzero(variable.levels >= 0)
        self._levels = variable.levels[self._rows]
        self._units = np.unique(variable.units[self._rows], return_inverse=True)[1]
        self._sizes = np.bincount(self._levels, minlength=variable.contrasts.shape[1]).astype(float)
        counts = self._counts(slices, self._rows)  # [slices, levels]
        is_testable = (counts.sum(1) >= MIN_MEMBERS) & (counts.sum(1) < len(self._rows))
        self.slices = [one for one, is_kept in zip(slices, is_testable, strict=True) if is_kept]
        self._by_level = counts[is_testable]
        self.evidence = dict(zip(self.slices, self._evidence(self.slices, self._by_level), strict=True))

    def evidence_for(self, other: Slice, contrast: int | None = None) -> Evidence:
        """Return the evidence for a slice that was not among those proposed."""
        return self._evidence([other], self._counts([other], self._rows), contrast)[0]

    def statistics(self, slices: Sequence[Slice], evidence: Sequence[Evidence], among: Mask) -> Array:
        """Return each slice's statistic among some rows alone, if that is lower than among all."""
        rows = self._rows[among[self._rows]]
        counts, inside = self._counts(slices, rows), self.variable.contrasts[[one.contrast for one in evidence]]
        sizes = inside @ np.bincount(self.variable.levels[rows], minlength=inside.shape[1]).astype(float)
        statistics = _g((counts * inside).sum(1), counts.sum(1), sizes, len(rows))
        return np.minimum(statistics / [one.design_effect for one in evidence], [one.statistic for one in evidence])

    def p_value(self, source: Source, statistic: float, design_effect: float) -> float:
        """Return the p-value for a slice from this source. Alpha is split evenly between the families of sources."""
        if statistic < NOMINAL:
            return 1.0
        members, weights = self._families[_family(source)]
        total = max(round(len(self._rows) / design_effect), 2)
        members, weights = _tallied(members / design_effect, weights, total)
        sizes, contrasts = _tallied(self.variable.contrasts @ self._sizes / design_effect, None, total)
        # Rounding to the effective size must not make the observed table impossible.
        reachable = g_statistic(np.minimum(members[:, None], sizes), members[:, None], sizes, total).max()
        tails = g_tail(min(statistic, float(reachable)), members[:, None], sizes, total)  # [members, sizes]
        return min(1.0, float(weights @ tails @ contrasts) * len(self._families))

    @cached_property
    def min_p_value(self) -> float:
        """The p-value of all the slices together."""
        firsts = {_family(one.source): one for one in sorted(self.slices, key=lambda one: self.evidence[one].statistic)}
        found = [(one.source, self.evidence[one]) for one in firsts.values()]
        return min((self.p_value(source, best.statistic, best.design_effect) for source, best in found), default=1.0)

    @property
    def count(self) -> int:
        """The most tests that a p-value allows for."""
        largest = max((weights.sum() for _, weights in self._families.values()), default=1)
        return round(largest * max(len(self._families), 1) * len(self.variable.contrasts))

    @cached_property
    def _families(self) -> dict[Source, tuple[Array, Array]]:
        """Each family's slices: their sizes, and the share of a test that each counts for."""
        families, some = {}, at_most(_MAX_COMPARED, self._rows)
        for family in {_family(one.source) for one in self.slices}:
            is_own = np.array([_family(one.source) == family for one in self.slices])
            masks = np.array([one.members[some] for one, own in zip(self.slices, is_own, strict=True) if own], "f4")
            both, sizes = masks @ masks.T, masks.sum(1)
            duplicates = np.sum(both > _DUPLICATE * (sizes[:, None] + sizes - both), axis=1)
            families[family] = self._by_level[is_own].sum(1), 1 / np.maximum(duplicates, 1)
        return families

    def _counts(self, slices: Sequence[Slice], rows: Indices) -> Array:
        """Return [slices, levels]: the members among these rows."""
        levels, width = self.variable.levels[rows], self.variable.contrasts.shape[1]
        counts = [np.bincount(levels[one.members[rows]], minlength=width) for one in slices]
        return np.array(counts, float).reshape(len(slices), width)

    def _evidence(self, slices: Sequence[Slice], counts: Array, contrast: int | None = None) -> list[Evidence]:
        contrasts, found = self.variable.contrasts, []
        sizes = contrasts @ self._sizes
        step = max(1, _BLOCK // len(contrasts) // 10)
        for start in range(0, len(slices), step):
            part = counts[start : start + step]
            statistics = _g(part @ contrasts.T, part.sum(1, keepdims=True), sizes, len(self._rows))
            for one, by_level, own in zip(slices[start:], part, statistics, strict=False):
                best = int(own.argmax()) if contrast is None else contrast
                statistic, effect = float(own[best]), 1.0
                if statistic >= NOMINAL:
                    effect = self._design_effect(one.members[self._rows], contrasts[best][self._levels])
                if statistic >= NOMINAL and self.variable.is_time:
                    effect = max(effect, self._wander(by_level, contrasts[best], statistic))
                found.append(Evidence(best, statistic / effect, effect))
        return found

    def _design_effect(self, members: Mask, inside: Mask) -> float:
        """Return the cluster-robust variance of the score, over its variance if every image were a unit."""
        if self._units.max() + 1 == len(self._units):
            return 1.0
        scores = (members - members.mean()) * (inside - inside.mean())
        return max(1.0, float(np.sum(np.bincount(self._units, scores) ** 2) / np.sum(scores**2)))

    def _wander(self, hits: Array, inside: Mask, statistic: float) -> float:
        """Return the design effect of a share that differs between periods by more than chance (quasi-binomial).

        A slice that is seen on both sides wanders at least as much as slices usually do. What it wanders beyond that is
        only an estimate, so the statistic is read as Student's t (Satterthwaite's degrees of freedom).
        """
        if np.median(hits) == 0 and np.median(self._sizes) * hits.sum() / len(self._rows) >= _MISSED:
            return 1.0  # what most periods plainly lack does not wander: it comes in episodes
        is_on_both_sides = min(hits[inside].sum(), hits[~inside].sum()) >= MIN_MEMBERS
        usual, own = self._usual_dispersion if is_on_both_sides else 1.0, _dispersion(hits, self._sizes, inside)
        if own <= usual:
            return usual
        freedom = (len(hits) - 2) * (own / (own - usual)) ** 2
        tail = stdtr(freedom, -np.sqrt(statistic / own))
        return statistic / float(ndtri(tail)) ** 2 if tail > 0 else own

    @cached_property
    def _usual_dispersion(self) -> float:
        """The common slices' median, from one period to the next, so that a real step adds little (Laney, 2002)."""
        sizes, total = self._sizes, len(self._rows)
        members = self._by_level.sum(1, keepdims=True)
        is_common = np.minimum(members, total - members)[:, 0] >= 2 * len(sizes)
        if len(sizes) < MIN_PERIODS or not is_common.any():
            return 1.0
        shares, overall = self._by_level[is_common] / sizes, members[is_common] / total
        variances = overall * (1 - overall) * (1 / sizes[1:] + 1 / sizes[:-1])
        return max(1.0, float(np.median(np.mean(np.diff(shares) ** 2 / variances, axis=1))) * _MARGIN)


def _family(source: Source) -> Source:
    """A few measurements, or one known shortcut, must not drown among hundreds of words."""
    if source.is_measured:
        return Source.PIXELS
    return source if source == Source.SHORTCUT else Source.PHRASE


def _g(hits: Array, members: Array, sizes: Array, total: int) -> Array:
    is_large = hits * (total - sizes - members + hits) >= MIN_ODDS_RATIO * (members - hits) * (sizes - hits)
    return g_statistic(hits, members, sizes, float(total)) * is_large


def _dispersion(hits: Array, sizes: Array, inside: Mask) -> float:
    """Return Pearson's chi-squared of the periods about the share of their own side, for each degree of freedom."""
    outside_share, inside_share = (hits[side].sum() / sizes[side].sum() for side in (~inside, inside))
    shares = np.where(inside, inside_share, outside_share)
    return float(np.sum((hits - sizes * shares) ** 2 / (sizes * shares * (1 - shares) + 1e-9)) / max(len(hits) - 2, 1))


def _tallied(counts: Array, weights: Array | None, total: int) -> tuple[Array, Array]:
    """Return the different counts, the large ones to within 3%, and the weight of each."""
    coarse = np.where(counts > 64, 2 ** (np.round(np.log2(np.maximum(counts, 1)) * 12) / 12), counts)
    values, places = np.unique(np.clip(np.round(coarse), 1, total - 1), return_inverse=True)
    return values, np.bincount(places, weights).astype(float)
