"""The images of all periods, and the slices among them that change over time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from discod.arrays import Indices, Mask
from discod.curation.pixel_statistics import is_blank
from discod.curation.related import clips_of, related_groups
from discod.naming.namer import Namer
from discod.slices.change_point import ChangePointFit, fit_change_point
from discod.slices.clusters import by_clusters
from discod.slices.measured import by_columns, by_pixels
from discod.slices.phrases import Phrases
from discod.slices.population import Population
from discod.slices.select import select
from discod.slices.significance import SliceTest
from discod.slices.slice import Selected, Slice, Source, Variable
from discod.stats.permutation import ALPHA

_EPISODES = (1, 2, 4, 8)  # lengths that are tested, in periods
_MAX_CHANGES = 12


@dataclass(frozen=True, eq=False)
class History:
    population: Population  # the reference, if there is one, and then the dated images
    periods: Indices  # for each image; a reference is a period before the first

    def changes(self, namer: Namer) -> tuple[list[Selected], SliceTest]:
        """Return the slices whose share changes, and the test that found them."""
        population = self.population
        phrases = Phrases(population, namer, np.arange(len(population)))
        slices = [*by_columns(population.columns, self.periods), *by_pixels(population.levels), *phrases.propose()]
        test = SliceTest([*slices, *by_clusters(population, namer.book)], self.variable)
        return select(test, ALPHA, _MAX_CHANGES, phrases.name), test

    def checks(self, labels: Sequence[str], namer: Namer, changes: Sequence[Selected]) -> list[tuple[Slice, float]]:
        """Return the images that show each of the user's words, and a p-value that allows for those words alone."""
        known, slices = {change.slice.label: change.slice.members for change in changes}, []
        for label, predicted in zip(labels, namer.predictions(self.population.sets, labels), strict=True):
            slices.append(Slice(Source.PHRASE, label, "", known.get(label, np.concatenate(predicted.shown))))
        test = SliceTest(slices, self.variable)
        found = {one: test.p_value(one.source, own.statistic, own.design_effect) for one, own in test.evidence.items()}
        return [(one, found.get(one, 1.0)) for one in slices]

    def change_point(self, found: Slice, test: SliceTest) -> ChangePointFit:
        """Return the likeliest shape. A share that wanders anyway needs more to show a slope or an end."""
        effect = test.evidence_for(found).design_effect
        return fit_change_point(np.bincount(self.periods, found.members) / effect, np.bincount(self.periods) / effect)

    @cached_property
    def variable(self) -> Variable:
        units = np.where(is_blank(self.population.levels), -1 - np.arange(len(self.groups)), self.groups)
        return Variable(self.periods, runs_of(int(self.periods.max()) + 1), units, is_time=True)

    @cached_property
    def independent_counts(self) -> Indices:
        """For each period, its images, with each clip, unit or group of copies as one."""
        return np.bincount(self.periods[np.unique(self.variable.units, return_index=True)[1]])

    @cached_property
    def groups(self) -> Indices:
        """A number for each image, the same for one clip, burst or unit in one period."""
        groups, start = np.zeros(len(self.periods), np.intp), 0
        for images in self.population.sets:
            periods = self.periods[start : start + len(images.embeddings)]
            order = np.argsort(periods, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(periods[order])) + 1):
                groups[start + rows] = groups.max() + 1 + related_groups(images.only(rows))
            start += len(periods)
        return np.unique(groups, return_inverse=True)[1]

    def largest_repeats(self) -> Indices:
        """Return, for each period, how many images repeat its commonest picture, as a frozen camera's do."""
        dated, repeats = self.population.sets[-1], np.zeros(self.periods.max() + 1, np.intp)
        own = slice(-len(dated.embeddings), None)
        # The images of a unit or a video are expected to be alike, so there only identical files count.
        pictures = self.groups[own] if dated.units is None and not clips_of(dated.pictures) else dated.hashes
        pairs = compress(zip(self.periods[own], pictures, strict=False), ~is_blank(self.population.levels)[own])
        for (period, _), count in Counter(pairs).items():
            repeats[period] = max(repeats[period], count - 1)
        return repeats


def runs_of(count: int) -> Mask:
    """Return [contrasts, periods]: each run of periods that lasts to the end, each short one, and their complements."""
    runs = {(start, count) for start in range(1, count)}
    runs |= {
        (start, start + length) for length in _EPISODES if 2 * length < count for start in range(count - length + 1)
    }
    inside = np.array([(start <= np.arange(count)) & (np.arange(count) < end) for start, end in runs])
    return np.unique(np.vstack([inside, ~inside]), axis=0)
