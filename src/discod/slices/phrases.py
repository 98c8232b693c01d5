"""Slices by what the images show, and the one way to name a slice: by a word that is counted on its own images."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from discod.arrays import Array, Indices, Mask, unit
from discod.naming.candidates import Candidate
from discod.naming.namer import Namer
from discod.naming.presence import MAX_DOUBT, MAX_DOUBT_IF_FOUND, can_count
from discod.naming.search import Ranking
from discod.naming.shortlist import jobs_without_signs, sayable
from discod.progress import counted
from discod.settings import LIKELY
from discod.slices.population import Population
from discod.slices.slice import CLUSTER, MIN_MEMBERS, Slice, Source
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import PERSONAL, USUAL, WHO, key_of

MAX_SEARCHED = 10_000  # images that are judged for every word; in more, words come only from naming clusters
# The mean probability of the images that a word is counted in. Below it the count follows any small change of a scene.
_CLEARLY_SHOWN = 0.8
_MIN_OVERLAP = 0.5  # the Jaccard index of a slice and the word that names it
# How a word may be counted, in order of preference: whether regions are asked, and the probability that an image needs.
# Among look-alikes, such as glaciers and mountains, a word is only told apart by the images that it clearly fits.
_WAYS, _AS_GOOD = ((True, LIKELY), (False, LIKELY), (False, _CLEARLY_SHOWN)), 0.05
_NAMED_BY, _CHECKED_ON = 150, 600  # images of a slice, and of the others


@dataclass(frozen=True, eq=False)
class Phrases:
    population: Population
    namer: Namer
    rows: Indices  # that are searched
    restrict: Callable[[Vocabulary, Sequence[Array]], Vocabulary] = sayable  # to what may be said of some images

    @cached_property
    def words(self) -> Vocabulary:
        """The common words and the user's."""
        every = self.namer.book.vocabulary
        core = every.only(np.flatnonzero(every.is_core | every.is_users).tolist())
        return self.restrict(core, [self.population.embeddings(self.population.sample(_NAMED_BY, self.rows))])

    def among(self, labels: Container[str]) -> "Phrases":
        """Return the same, with only these words to name a slice by."""

        def restrict(vocabulary: Vocabulary, sets: Sequence[Array]) -> Vocabulary:
            return vocabulary.excluding(np.array([word.label not in labels for word in vocabulary.words]))

        return replace(self, restrict=restrict)

    def propose(self, wanted: Mask | None = None) -> list[Slice]:
        """Return the searched images that show each allowed or `wanted` word, if that can be counted surely."""
        presence, population = self.namer.presence, self.population
        words = self.words.only(np.flatnonzero(self.words.is_allowed if wanted is None else wanted).tolist())
        if not words.words:
            return []
        by_whole, by_regions = [], []
        for rows in counted(list(population.chunks(self.rows)), "Looking at every image", self.namer.book.progress):
            whole, regional = presence.both_probabilities(population.embeddings(rows), words, population.regions(rows))
            by_whole.append(whole.astype(np.float16))
            by_regions.append(regional.astype(np.float16))
        is_job = jobs_without_signs(np.concatenate(by_whole).mean(0, dtype=np.float32), words)
        slices = []
        for column in np.flatnonzero(~is_job).tolist():
            # Regions see small things, and the whole vector is surer of what fills the picture.
            for parts, max_doubt in ((by_regions, MAX_DOUBT), (by_whole, MAX_DOUBT_IF_FOUND)):
                found = np.concatenate([part[:, column] for part in parts], dtype=np.float32)
                if _is_clear(found, max_doubt):
                    probabilities = np.zeros(len(population), np.float16)
                    probabilities[self.rows] = found
                    word = words.words[column]
                    slices.append(
                        Slice(Source.PHRASE, word.label, word.kind, probabilities > LIKELY, probabilities=probabilities)
                    )
                    break
        return slices

    def name(self, found: Slice) -> Slice | None:
        """Return the slice of a likely word for about the same images. Failing that, a cluster keeps its images."""
        if found.is_negated:
            present = self.name(found.negated())
            return present and present.negated()
        sides = [self.rows[found.members[self.rows] == side] for side in (True, False)]
        if not all(map(len, sides)):
            return None
        sets = [self.population.embeddings(self.population.sample(_NAMED_BY, rows)) for rows in sides]
        vocabulary = self.restrict(self.namer.book.shortlist(sets), sets)
        _, inside, outside = self.namer.rankings(sets, vocabulary)
        words, opposites = self._candidates(inside, vocabulary), self._candidates(outside, vocabulary)[:1]
        least = self.namer.presence.calibration.believed(LIKELY)
        likely = [w for w in words if w.confidence >= least or key_of(w.label, w.kind) in vocabulary.users]
        likely += self._as_it_stands(found)

        overlaps = self._overlaps([*likely, *opposites], sides)  # [words, ways, members and the rest]
        fitting = [word for word, own in zip(likely, overlaps, strict=False) if own[:, 0].max() >= _MIN_OVERLAP]
        if not fitting:
            return replace(found, also=tuple(word.label for word in words[:3])) if found.kind == CLUSTER else None
        word, own = fitting[0], overlaps[likely.index(fitting[0]), :, 0]
        probabilities = self._count(word.label, _WAYS[int(np.argmax(own >= own.max() - _AS_GOOD))])
        every = self.namer.book.vocabulary
        entry = every.words[every.positions[key_of(word.label, word.kind)]]
        return Slice(
            Source.PHRASE,
            word.label,
            word.kind,
            probabilities > LIKELY,
            probabilities=probabilities,
            candidate=word,
            also=tuple(dict.fromkeys(other.label for other in fitting if other.label != word.label)),
            opposite=opposites[0].label if opposites and overlaps[-1, :, 1].max() >= 0.8 else "",
            is_of_people=entry.kind == "appearance" or entry.mark in (WHO, PERSONAL),
        )

    def _as_it_stands(self, found: Slice) -> list[Candidate]:
        """Return a phrase's own word, which is as likely as its images show it, whatever else they have in common."""
        if found.probabilities is None:
            return []
        mean = float(found.probabilities[found.members].mean(dtype=np.float32))
        direction = self.namer.book.ideas([found.word])[0].direction
        return [Candidate(found.word, found.kind, direction, self.namer.presence.calibration.believed(mean))]

    def _candidates(self, ranking: Ranking, vocabulary: Vocabulary) -> list[Candidate]:
        believed, words = self.namer.presence.calibration.believed, vocabulary.words
        return [
            Candidate(words[n].label, words[n].kind, unit(vocabulary.directions[n]), believed(confidence))
            for n, confidence in ranking.confidences.items()
            if words[n].mark != USUAL
        ]

    def _overlaps(self, words: Sequence[Candidate], sides: Sequence[Indices]) -> Array:
        """Return [words, ways, 2 sides]: Jaccard indexes from a sample, or 0 where a count is unsure."""
        samples = [self.population.sample(_CHECKED_ON, rows) for rows in sides]
        rows, sizes = np.concatenate(samples), np.array([len(side) for side in sides])
        embeddings, ideas = self.population.embeddings(rows), self.namer.book.ideas([word.label for word in words])
        overlaps = np.zeros((len(words), len(_WAYS), 2))
        by_whole = self.namer.presence.probabilities(embeddings, ideas)
        regions = self.population.regions(rows)
        by_regions = by_whole if regions is None else self.namer.presence.probabilities(embeddings, ideas, regions)
        for way, (with_regions, cut) in enumerate(_WAYS):
            probabilities = by_regions if with_regions else by_whole
            shown = np.array([part.mean(0) for part in np.split(probabilities > cut, [len(samples[0])])]).T * sizes
            is_clear = np.array([_is_clear(column, MAX_DOUBT_IF_FOUND) for column in probabilities.T], bool)
            overlaps[:, way] = shown / (sizes + shown[:, ::-1]) * is_clear[:, None]
        return overlaps

    def _count(self, label: str, way: tuple[bool, float]) -> Array:
        """Return the probability that each image of the population shows a word, with the way's cut moved to a half."""
        ideas, (with_regions, cut) = self.namer.book.ideas([label]), way
        parts = [
            self.namer.presence.logits(images.embeddings, ideas, images.regions if with_regions else None)
            for images in self.population.sets
        ]
        return expit(np.concatenate(parts)[:, 0] - np.float32(logit(cut)))


def _is_clear(probabilities: Array, max_doubt: float) -> bool:
    """Any word is faintly seen in a few images."""
    shown = probabilities[probabilities > LIKELY]
    return len(shown) >= MIN_MEMBERS and shown.mean() >= _CLEARLY_SHOWN and bool(can_count(probabilities, max_doubt))
