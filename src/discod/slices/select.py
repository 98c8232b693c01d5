"""The one loop that chooses among slices: sequential covering, as in subgroup discovery (Lavrač et al., 2004).

It takes the strongest slice, sets its images aside, and asks what still goes with the variable among the rest.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import replace

import numpy as np

from discod.arrays import Array, Mask, correlations
from discod.slices.significance import NOMINAL, SliceTest
from discod.slices.slice import CLUSTER, Selected, Slice, Source
from discod.vocabulary.words import SUBJECT_CAPTIONS, SURROUNDINGS

NEW = 6  # a slice is new in a contrast if it is so many times as common there as outside
ALIKE = 0.5  # the correlation from which two slices are about the same images
NEARLY_AS_STRONG = 0.7  # as a share of another slice's statistic
MOSTLY = 0.75
MAX_PARTIAL = 0.7  # a slice with a larger share stands for its whole set
_MIN_KEPT = 0.5  # of a slice's statistic, by the word that names it
_MIN_LEFT = 0.15  # of a level's images
_MAX_UNNAMED = 8  # searches for a word that may fail, for each slice that is asked for

Namer = Callable[[Slice], Slice | None]
"""Returns a word's own slice for about the same images; or else a cluster as it is, or None to pass it over."""


def select(
    test: SliceTest, alpha: float, most: int, name: Namer | None = None, only: Container[Slice] | None = None
) -> list[Selected]:
    """Return the slices that go with the variable, each apart from those before it, with p-values within alpha.

    With `only`, another slice is chosen only as the better cause of one of those.
    """
    covering, found, failures = _Covering(test, alpha), list[Selected](), 0
    while len(found) < most and failures < _MAX_UNNAMED * most and (best := covering.strongest(only)):
        named: Slice | None = best
        if best.source >= Source.PHRASE and best not in covering.unnamed and name:
            named = covering.if_as_strong(name(best), best)
        if cause := covering.better_cause(best, named):
            best = named = cause
        if named is None or (named.is_of_people and not covering.adds_to_measurements(named, best)):
            covering.pass_over(best)
            failures += 1
        elif named.kind == CLUSTER and best not in covering.unnamed:
            covering.postpone(best, named)
            failures += 1
        else:
            chosen = covering.take(covering.unnamed.get(best, named), best)
            if not any(chosen.slice.word and chosen.slice.label == other.slice.label for other in found):
                found.append(chosen)
    return found


class _Covering:
    def __init__(self, test: SliceTest, alpha: float) -> None:
        self.test, self.alpha, self.variable = test, alpha, test.variable
        self.takes_part = self.variable.levels >= 0
        self.left = self.among = self.takes_part
        self.unnamed: dict[Slice, Slice] = {}  # the clusters that no word fits, each with the guesses at one
        self.statistics: dict[Slice, float] = {}  # of the slices that are still open
        self.is_new: dict[Slice, bool] = {}
        self._p_values: dict[Slice, float] = {}
        self._retest(test.slices)

    def strongest(self, only: Container[Slice] | None) -> Slice | None:
        """What is new goes first, because it makes all else less common. Clusters with no word wait for the others."""

        def rank(one: Slice) -> tuple[bool, bool, float, int, int]:
            statistic, contrast = round(self.statistics[one], 6), self.test.evidence[one].contrast
            return not self.is_new[one], one in self.unnamed, -statistic, one.source, -contrast

        ranked = sorted((one for one in self.statistics if only is None or one in only), key=rank)
        best = next(self._significant(ranked), None)
        if best is None or not best.is_negated:
            return best
        # "Water" says what the images show, and "no forest" only what they lack.
        shown = (one for one in ranked if one.source == best.source and not one.is_negated)
        return next(self._significant([one for one in shown if self._does_as_well(one, best)]), best)

    def _does_as_well(self, one: Slice, best: Slice) -> bool:
        """Return whether a slice has about the same images, and is nearly as strong."""
        is_as_strong = self.statistics[one] >= NEARLY_AS_STRONG * self.statistics[best]
        return is_as_strong and bool(correlations(one.members[self.among], best.members[self.among]) > ALIKE)

    def if_as_strong(self, named: Slice | None, best: Slice) -> Slice | None:
        """Return a word's slice only if it goes with the variable much as the slice that it is to replace does."""
        if named is None or named.kind == CLUSTER:
            return named
        evidence = self.test.evidence_for(named, self.test.evidence[best].contrast)
        if evidence.statistic >= _MIN_KEPT * self.test.evidence[best].statistic:
            return named
        return replace(best, also=(named.label, *named.also)) if best.kind == CLUSTER else None

    def better_cause(self, best: Slice, named: Slice | None) -> Slice | None:
        """Return a slice from an earlier source that explains the same images about as well, if there is one.

        A measurement need only explain a part of them, unless they are one subject: a forest is not "noisy".
        """
        is_vague = not best.source.is_measured and (not named or named.kind not in (*SUBJECT_CAPTIONS, *SURROUNDINGS))
        inside = self.variable.sides(self.test.evidence[best].contrast)[0]

        def explains(one: Slice) -> bool:
            if (
                is_vague
                and one.source.is_measured
                and best.members[one.members & inside].sum() >= MOSTLY * np.sum(one.members & self.takes_part)
            ):
                return True
            return self._does_as_well(one, best)

        rivals = [one for one in self.statistics if one.source < min(best.source, Source.PHRASE) and explains(one)]
        strongest = max((self.statistics[one] for one in rivals), default=0)
        rivals = [one for one in rivals if self.statistics[one] >= NEARLY_AS_STRONG * strongest]
        return next(self._significant(sorted(rivals, key=lambda one: (one.source, -self.statistics[one]))), None)

    def adds_to_measurements(self, named: Slice, best: Slice) -> bool:
        """Return whether a slice still goes with the variable outside the strongest measurement, proven or not."""
        contrast, evidence = self.test.evidence[best].contrast, self.test.evidence
        measured = [one for one in self.statistics if one.source.is_measured and evidence[one].contrast == contrast]
        if not (rival := max(measured, key=self.statistics.__getitem__, default=None)):
            return True
        own = self.test.evidence_for(named, contrast)
        return bool(self.test.statistics([named], [own], self.among & ~rival.members)[0] >= NOMINAL)

    def pass_over(self, best: Slice) -> None:
        for one in self._like(best, MOSTLY):
            if one.source == best.source:
                del self.statistics[one]

    def postpone(self, best: Slice, guessed: Slice) -> None:
        if (self.among != self.left).any():  # what remains beside a full level is only the rest
            return self.pass_over(best)
        for one in self._like(best, MOSTLY):
            if one.kind == CLUSTER:
                self.unnamed[one] = replace(one, also=guessed.also)
        return None

    def take(self, named: Slice, best: Slice) -> Selected:
        """Return the finding, and set aside its images and the slices that say it again."""
        contrast, p_value = self.test.evidence[best].contrast, self._p_value(best)
        alike = self._significant([one for one in self._like(best, MOSTLY) if one.source.is_measured])
        also = dict.fromkeys([*named.also, *(one.label for one in alike)])
        said = set(self._like(best, MOSTLY))
        if (
            best.source.is_measured or self.variable.is_time
        ):  # "sharp" only says "blurry" again; two sets each get a word
            said.update(self._like(best.negated(), ALIKE))

        self.left = self.left & ~named.members
        levels, width = self.variable.levels, self.variable.contrasts.shape[1]
        sizes, remaining = (np.bincount(levels[rows], minlength=width) for rows in (self.takes_part, self.left))
        # Where findings fill a level, all its images stand in, or the other levels would have nothing to differ from.
        self.among = self.left | (self.takes_part & (remaining < _MIN_LEFT * sizes)[levels])
        self._retest(
            [
                one
                for one in self.statistics
                if one not in said and 2 * np.sum(one.members & self.left) > np.sum(one.members & self.takes_part)
            ]
        )
        named = replace(named, also=tuple(label for label in also if label != named.label))
        return Selected.of(named, self.variable, contrast, p_value)

    def _retest(self, slices: list[Slice]) -> None:
        slices = [one for one in slices if self.test.evidence[one].statistic >= NOMINAL]
        statistics: Array = self.test.statistics(slices, [self.test.evidence[one] for one in slices], self.among)
        self.statistics = {
            one: value for one, value in zip(slices, statistics.tolist(), strict=True) if value >= NOMINAL
        }
        self.is_new, self._p_values = {one: self._is_new(one) for one in self.statistics}, {}

    def _is_new(self, one: Slice) -> bool:
        inside, outside = (side & self.among for side in self.variable.sides(self.test.evidence[one].contrast))
        return bool(one.members[inside].mean() >= NEW * one.members[outside].mean())

    def _p_value(self, one: Slice) -> float:
        if one not in self._p_values:
            effect = self.test.evidence[one].design_effect
            self._p_values[one] = self.test.p_value(one.source, self.statistics[one], effect)
        return self._p_values[one]

    def _significant(self, slices: list[Slice]) -> Iterator[Slice]:
        """Yield those within alpha. One that fails rules out the weaker ones from its source."""
        failed: dict[Source, float] = {}
        for one in slices:
            if self.statistics[one] > failed.get(one.source, 0):
                if self._p_value(one) <= self.alpha:
                    yield one
                else:
                    failed[one.source] = self.statistics[one]

    def _like(self, best: Slice, least: float) -> list[Slice]:
        members: Mask = best.members[self.takes_part]
        return [one for one in self.statistics if correlations(one.members[self.takes_part], members) > least]
