"""The images of all periods, and the groups among them that may change over time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most, unit
from discod.changes.clusters import MIN_MEMBERS, find_clusters
from discod.changes.groups import Group, Pool, features, rules_for
from discod.changes.names import NamedGroup, name_group
from discod.changes.samples import is_blank, levels_of
from discod.changes.subjects import Subjects
from discod.curation.related import clips_of, related_groups
from discod.curation.traits import TRAITS, tails
from discod.inputs.embedded import EmbeddedSet
from discod.naming.namer import Namer
from discod.progress import Progress, counted
from discod.settings import LIKELY
from discod.stats.design import Design
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import PERSONAL

_CLUSTERED, _NAMED, _CHUNK = 1500, 200, 2048


@dataclass(frozen=True, eq=False)
class History:
    sets: Sequence[EmbeddedSet]  # the reference, if there is one, and then the dated images
    periods: Indices  # for each image, end to end; a reference is a period before the first

    @cached_property
    def levels(self) -> Array:
        return np.concatenate(levels_of(self.sets))

    @cached_property
    def groups(self) -> Indices:
        """A number for each image, the same for one clip, burst or unit in one period."""
        groups, start = np.zeros(len(self.periods), np.intp), 0
        for images in self.sets:
            periods = self.periods[start : start + len(images.embeddings)]
            order = np.argsort(periods, kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(periods[order])) + 1):
                groups[start + rows] = groups.max() + 1 + related_groups(images.only(rows))
            start += len(periods)
        return np.unique(groups, return_inverse=True)[1]

    @cached_property
    def is_counted(self) -> Mask:
        """The middle image of each group, since a clip often starts and ends with a fade; and every blank frame."""
        sizes, counted = np.bincount(self.groups), is_blank(self.levels).copy()
        counted[np.argsort(self.groups, kind="stable")[np.cumsum(sizes) - (sizes + 1) // 2]] = True
        return counted

    def largest_repeats(self) -> Indices:
        """Return, for each period, how many images repeat its commonest picture, as a frozen camera's do."""
        dated, repeats = self.sets[-1], np.zeros(self.periods.max() + 1, np.intp)
        own = slice(-len(dated.embeddings), None)
        # The images of a unit or a video are expected to be alike, so there only identical files count.
        pictures = self.groups[own] if dated.units is None and not clips_of(dated.pictures) else dated.hashes
        pairs = compress(zip(self.periods[own], pictures, strict=False), ~is_blank(self.levels)[own])
        for (period, _), count in Counter(pairs).items():
            repeats[period] = max(repeats[period], count - 1)
        return repeats

    def candidates(
        self, words: Vocabulary, namer: Namer, generator: np.random.Generator, progress: Progress
    ) -> tuple[Any, Indices, list[int]]:
        """A sparse [groups, images], made without the dates; their kinds; and the first ones' traits."""
        from scipy import sparse

        seeds, some = (
            list(tails(self.levels, MIN_MEMBERS - 1)),
            np.sort(generator.permutation(len(self.periods))[:_CLUSTERED]),
        )
        sampled = features(self.embeddings(some), self.levels[some])
        clusters = find_clusters(sampled, namer.book.test_directions([self.embeddings(some)]), [])
        weights, cuts = rules_for(sampled, clusters)
        words = words.only(np.flatnonzero(~words.marked(PERSONAL)).tolist())

        def shown(rows: Indices) -> Any:
            images = self.embeddings(rows)
            by_level = np.array([members[rows] for _, members in seeds], bool).reshape(-1, len(rows))
            by_cluster = (features(images, self.levels[rows]) @ weights.T > cuts).T
            return sparse.csr_array(
                np.vstack([by_level, by_cluster, namer.presence.chances_of_words(images, words).T > LIKELY])
            )

        parts = [shown(rows) for rows in counted(list(self._chunks()), "Looking at every image", progress)]
        kinds = [int(not TRAITS[trait].is_exact) for trait, _ in seeds] + [2] * len(clusters) + [3] * len(words.words)
        return sparse.hstack(parts, "csr"), np.array(kinds), [trait for trait, _ in seeds]

    def showing(self, labels: Sequence[str], namer: Namer) -> Mask:
        """[labels, images]"""
        tallies = namer.tallies(self.sets, labels)
        return np.array([np.concatenate(tally.shown) for tally in tallies], bool).reshape(-1, len(self.periods))

    def named(self, members: Mask, is_rich: Mask, expected: int | None, namer: Namer) -> NamedGroup:
        """By its images in the periods that have most of it, against the images that lack it."""
        inside = members & is_rich if (members & is_rich).any() else members
        sides = [at_most(_NAMED, np.flatnonzero(side)) for side in (~members, inside)]
        rows, sets = np.concatenate(sides), np.repeat([0, 1], list(map(len, sides)))
        pool = Pool(self.embeddings(rows), self.levels[rows], sets, rows, Design.of(list(map(len, sides))))
        trait = Subjects(pool, namer.book.vocabulary).trait_of(sets == 1, sets == 0, expected)
        return name_group(Group(1, sets == 1, 0.0, trait), pool, namer)

    def embeddings(self, rows: Indices) -> Array:
        found, start = np.zeros((len(rows), self.sets[0].embeddings.shape[1]), np.float32), 0
        for images in self.sets:
            own = (rows >= start) & (rows < start + len(images.embeddings))
            found[own], start = images.embeddings[rows[own] - start], start + len(images.embeddings)
        return unit(found)

    def _chunks(self) -> Iterator[Indices]:
        return iter(np.array_split(np.arange(len(self.periods)), len(self.periods) // _CHUNK + 1))
