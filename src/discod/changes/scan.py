"""Look at every image of large sets for what is too rare to show in their samples.

A rule for each group is found on a random half of the images, and is tested on the other half, which had no part in it.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.changes.groups import Group
from discod.changes.samples import Samples
from discod.inputs.embedded import EmbeddedSet
from discod.stats.corrections import holm
from discod.stats.enrichment import fisher_p_value, g_statistic
from discod.stats.permutation import ALPHA

_MIN_STATISTIC, _MAX_SEEDS, _ROUNDS = 8.0, 16, 3
_FAR_ABOVE = 5  # standard deviations
_MAX_SHARE, _MIN_RATIO = 0.05, 3  # a commoner group shows in the samples


@dataclass(frozen=True, eq=False)
class _Rule:
    set: int
    members: Mask  # of all the sets' images, end to end
    statistic: float  # on the half that it was found on
    trait: int | None = None


def scan(sets: Sequence[EmbeddedSet], samples: Samples, taken: Mask, directions: Array) -> list[Group]:
    """The groups that hold up, with no members in the pool. `taken` marks the images of the changes found already."""
    sizes = [len(images.embeddings) for images in sets]
    owners, is_seen = np.repeat(range(len(sets)), sizes), np.concatenate(list(map(_half, sets, samples.keys)))
    halves = _Halves(sets, owners, is_seen & ~taken)
    levels = np.concatenate([sample.set_levels for sample in samples.sets])
    by_level = (
        halves.cut(n, np.where(row >= 0, row, -np.inf), trait)
        for trait, row in enumerate(levels.T)
        for n in set(owners)
    )
    background, rules = np.concatenate([sample.embeddings for sample in samples.sets]), list[_Rule]()
    found = filter(None, [*by_level, *halves.grown(background, directions)])
    for rule in sorted(found, key=lambda rule: -rule.statistic):
        if not any(np.sum(rule.members & other.members) > rule.members.sum() / 2 for other in rules):
            rules.append(rule)

    def split(mask: Mask) -> list[Mask]:
        return np.split(mask, np.cumsum(sizes)[:-1])

    def p_value(rule: _Rule) -> float:
        tested = split(~is_seen & ~taken)
        totals = [samples.count_units(n, sets[n], among, by_look=False) for n, among in enumerate(tested)]
        members = zip(split(rule.members), tested, strict=True)
        hits = [samples.count_units(n, sets[n], own & among, by_look=True) for n, (own, among) in enumerate(members)]
        return float(fisher_p_value(hits[rule.set], sum(hits), totals[rule.set], sum(totals)))

    return [
        Group(rule.set, np.zeros(0, bool), p, rule.trait, everyone=split(rule.members & ~taken))
        for rule, p in zip(rules, holm(list(map(p_value, rules))), strict=True)
        if p <= ALPHA
    ]


def _half(images: EmbeddedSet, key: int) -> Mask:
    if images.units is None:
        return np.random.default_rng([key, 1]).random(len(images.embeddings)) < 0.5
    return np.array([zlib.crc32(str(name).encode(errors="replace")) >> 16 & 1 for name in images.units], bool)


@dataclass(frozen=True, eq=False)
class _Halves:
    sets: Sequence[EmbeddedSet]
    owners: Indices  # the set of each image
    is_seen: Mask

    def grown(self, background: Array, directions: Array) -> list[_Rule]:
        """Each seed is grown by a linear discriminant."""
        centre, covariance = background.mean(0), np.cov(background.T)
        whitening = np.linalg.inv(covariance + np.trace(covariance) / len(centre) * np.eye(len(centre)))
        rules = self._seeds(centre, directions, (background @ directions.T).std(0) + 1e-9)
        for _ in range(_ROUNDS):
            if not rules:
                break
            seeds = (self._chunks(rule.members & self.is_seen & (self.owners == rule.set)) for rule in rules)
            means = np.array([np.concatenate([images for _, images in chunks]).mean(0) for chunks in seeds])
            weights = ((means - centre) @ whitening).astype(np.float32)
            scores = np.hstack([weights @ images.T for _, images in self._chunks(self.owners >= 0)])
            cuts = ((self.cut(rule.set, row), row) for rule, row in zip(rules, scores, strict=True))
            rules = [self._without_strays(rule, row) for rule, row in cuts if rule]
        return rules

    def _without_strays(self, rule: _Rule, scores: Array) -> _Rule:
        """A cut takes in the usual images that happen to lie in the same set, even far below a tight group."""
        ranked = -np.sort(-scores[rule.members])
        gaps = -np.diff(ranked, append=ranked[-1])
        above = ranked[: gaps.argmax() + 1]
        members = scores >= above[-1]
        # The images that the rule was fitted on stand apart too, by themselves.
        is_group = len(above) > len(ranked) / 2 and (members & ~self.is_seen).any()
        return replace(rule, members=members) if is_group and gaps.max() > 2 * above.std() else rule

    def _seeds(self, centre: Array, directions: Array, spreads: Array) -> list[_Rule]:
        """Images are filed under their best word, their best two, and any word for which they score far above others.

        A seed is a file that is mostly one set's.
        """
        files = np.full((3, len(self.owners)), -1)
        for rows, images in self._chunks(self.is_seen):
            scores = (images - centre) @ directions.T
            best, standing = scores.argmax(1), scores / spreads
            files[2, rows] = np.where(standing.max(1) > _FAR_ABOVE, -2 - standing.argmax(1), -1)
            scores[np.arange(len(rows)), best] = -np.inf
            pair = np.sort([best, scores.argmax(1)], axis=0)
            files[:2, rows] = best, (pair[0] + 1) * len(directions) + pair[1]
        names, numbers = np.unique(files[:, self.is_seen], return_inverse=True)
        counts, owners = np.zeros((len(self.sets), len(names))), self.owners[self.is_seen]
        np.add.at(counts, (np.tile(owners, len(files)), numbers.ravel()), 1)
        statistics = _statistics(
            counts, counts.sum(0), np.bincount(owners, minlength=len(counts))[:, None], len(owners)
        )
        order = np.argsort(-statistics, axis=None, kind="stable")[
            : min(_MAX_SEEDS, np.sum(statistics >= _MIN_STATISTIC))
        ]
        places = zip(*np.unravel_index(order, counts.shape), strict=True)
        return [_Rule(int(chosen), (files == names[place]).any(0), 0) for chosen, place in places]

    def cut(self, chosen: int, scores: Array, trait: int | None = None) -> _Rule | None:
        """The images above the score at which the chosen set's lead is clearest."""
        values, is_own = scores[self.is_seen], self.owners[self.is_seen] == chosen
        order = np.argsort(-values, kind="stable")[: int(2 * _MAX_SHARE * is_own.sum()) + 2]
        ranked, hits = values[order], np.cumsum(is_own[order], dtype=float)[:-1]
        statistics = _statistics(hits, np.arange(1.0, len(order)), is_own.sum(), len(values)) * (
            ranked[:-1] > ranked[1:]
        )
        if statistics.max(initial=0) < _MIN_STATISTIC:
            return None
        return _Rule(chosen, scores > ranked[statistics.argmax() + 1], float(statistics.max()), trait)

    def _chunks(self, chosen: Mask) -> Iterator[tuple[Indices, Array]]:
        """Embeddings may lie on disk."""
        for n, images in enumerate(self.sets):
            start = np.searchsorted(self.owners, n)
            own = np.flatnonzero(chosen[start : start + len(images.embeddings)])
            for rows in np.array_split(own, len(own) // 4096 + 1):
                yield start + rows, unit(images.embeddings[rows].astype(np.float32))


def _statistics(hits: Array, members: Array, size: np.ndarray, total: float) -> Array:
    is_rare = (hits <= _MAX_SHARE * size) & (hits * (total - size) >= _MIN_RATIO * (members - hits) * size)
    return g_statistic(hits, members, size.astype(float), float(total)) * is_rare
