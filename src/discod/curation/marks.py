"""What marks some labelled images, other than their class: found with `compare`'s judgement, and named by its namer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most, unit
from discod.curation.class_words import Classes
from discod.inputs.embedded import Regions
from discod.naming.namer import Namer
from discod.naming.presence import MAX_DOUBT_IF_FOUND, can_count
from discod.naming.search import Ranking
from discod.naming.shortlist import jobs_without_signs, shows_people, under
from discod.settings import LIKELY
from discod.stats.enrichment import g_statistics, strongest_group
from discod.vocabulary.built_in import phrase_counts
from discod.vocabulary.grammar import stems
from discod.vocabulary.phrasebook import thinned
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OF_THINGS, PERSONAL, SUBJECT_CAPTIONS, USUAL

_NOUN_KINDS = (*SUBJECT_CAPTIONS, "place", "style", "overlay")
ALIKE, _SAME_IMAGES = 0.5, 0.8  # correlations between the images that two words are true of
_CLEARLY_SHOWN = 0.7  # the mean chance of the images that are counted
NEARLY_AS_STRONG = 0.7  # of the best word's statistic
_MAX_IMAGES = 600  # to name a word by


@dataclass(frozen=True)
class Mark:
    """Something that some images have, or lack."""

    word: str
    kind: str
    absent: bool = False
    confidence: float = 0.0  # that the word is right
    also: tuple[str, ...] = ()
    opposite: str = ""  # a word for the other images, where there is one

    @property
    def sides(self) -> tuple[str, str]:
        """Names for the images without the mark, and with it."""
        negation = f"no {self.word}" if self.kind in _NOUN_KINDS else f"not {self.word}"
        return (self.word, negation) if self.absent else (self.opposite or negation, self.word)

    @property
    def label(self) -> str:
        return self.sides[1]

    def reversed(self) -> "Mark":
        return Mark(self.word, self.kind, not self.absent, self.confidence)


@dataclass(frozen=True, eq=False)
class Marker:
    namer: Namer
    plain_words: Vocabulary  # that are searched; the namer may then put a phrase in their place
    classes: Classes

    @cached_property
    def words(self) -> Vocabulary:
        return self._sayable(self.plain_words)

    def word_chances(self, images: Array) -> Array:
        """[images, words]; 0 for a word that cannot be counted surely. Any word is faintly seen in a few images."""
        chances = self.namer.presence.chances_of_words(images, self.words)
        shown = chances > LIKELY
        is_clear = (chances * shown).sum(0) >= _CLEARLY_SHOWN * shown.sum(0)
        return chances * (
            is_clear & can_count(chances, MAX_DOUBT_IF_FOUND) & ~jobs_without_signs(chances.mean(0), self.words)
        )

    def chances(self, marks: Sequence[Mark], images: Array, regions: Regions | None = None) -> Array:
        """Return [images, marks]. A mark is found by the whole vector, which regions replace if they count surely."""
        ideas = self.namer.book.ideas([mark.word for mark in marks])
        chances = self.namer.presence.chances(images, ideas)
        if regions is not None:
            by_regions = self.namer.presence.chances(images, ideas, regions)
            chances = np.where(can_count(by_regions), by_regions, chances)
        return np.where([mark.absent for mark in marks], 1 - chances, chances)

    def marking_word(
        self, chances: Array, chosen: Mask, units: Indices, generator: np.random.Generator
    ) -> tuple[int, bool, float]:
        """The word that the chosen images have or lack most, whether they lack it, and the whole search's p-value."""
        word, absent, p_value = strongest_group((chances > LIKELY).T, chosen, units, generator)
        return self.surest_like(word, absent, chances, chosen) if p_value < 1 else word, absent, p_value

    def surest_like(self, word: int, absent: bool, chances: Array, chosen: Mask) -> int:
        """Of the words that mark the chosen images about as well, the one with the least doubt in all the classes.

        The judgement may share a classifier's confusion, and see "water" in any duck. It does not see "waves" there.
        """
        statistics = g_statistics((chances > LIKELY).T, chosen)[:, int(absent)]
        strong = np.flatnonzero(statistics >= NEARLY_AS_STRONG * statistics[word]).tolist()
        alike = [other for other in strong if correlation(chances[:, other], chances[:, word]) > ALIKE]
        return min(alike, key=lambda other: self._doubts[other], default=word)

    @cached_property
    def _doubts(self) -> Array:
        chances = self.namer.presence.chances_of_words(thinned(self.classes.images), self.words)
        return np.minimum(chances, 1 - chances).mean(0)

    def named(self, word: int, absent: bool, images: Array) -> Mark:
        """The namer compares the images with and without the word, so "no forest" may become "sea".

        A name must be true of nearly the same images, since it is then what they are counted by.
        """
        found = Mark(self.words.words[word].label, self.words.words[word].kind, absent)
        images = at_most(_MAX_IMAGES, images)
        has = self.chances([found], images)[:, 0] > LIKELY
        if has.all() or not has.any():
            return found
        sets = [thinned(images[has]), thinned(images[~has])]
        vocabulary = self._sayable(self.namer.book.shortlist(sets))
        _, inside, outside = self.namer.rankings(sets, vocabulary.excluding(vocabulary.marked(USUAL)))
        names, others = self._marks(inside, vocabulary), self._marks(outside, vocabulary)[:1]
        found = replace(found, confidence=self._confidence(found, outside if absent else inside, vocabulary))

        chances = dict(zip([found, *names, *others], self.chances([found, *names, *others], images).T, strict=True))
        likeness = {mark: correlation(has, row > LIKELY) for mark, row in chances.items()}
        sure = [name for name in names if name.confidence >= LIKELY]
        likely = [name for name in sure if likeness[name] >= _SAME_IMAGES]
        best = max(likely, key=lambda name: phrase_counts()[stems(name.word)], default=found)  # the plainest
        also = dict.fromkeys(mark.label for mark in (*sure, found) if likeness[mark] >= ALIKE)
        opposite = "".join(other.word for other in others if likeness[other] <= -_SAME_IMAGES)
        # The word chose the images that it is ranked on, so it is no surer than the judgement of them.
        confidence = min(best.confidence, float(chances[best][chances[best] > LIKELY].mean()))
        return Mark(best.word, best.kind, best.absent, confidence, tuple(a for a in also if a != best.label), opposite)

    def _marks(self, ranking: Ranking, vocabulary: Vocabulary) -> list[Mark]:
        words, trust = vocabulary.words, self.namer.presence.calibration.believed
        return [Mark(words[n].label, words[n].kind, False, trust(value)) for n, value in ranking.confidences.items()]

    def _confidence(self, mark: Mark, ranking: Ranking, vocabulary: Vocabulary) -> float:
        senses = vocabulary.worded_like(mark.word)
        alike = [n for n in ranking.words if any(same_meaning(n, sense, vocabulary) for sense in senses)]
        return self.namer.presence.calibration.believed(ranking.confidences[alike[0]]) if alike else 0.0

    def _sayable(self, vocabulary: Vocabulary) -> Vocabulary:
        """Apparent sex, age and skin tone, which are core words, are what an audit must find. It judges no body."""
        withheld = vocabulary.marked(PERSONAL) & (~vocabulary.is_core | vocabulary.of_kind("action"))
        if vocabulary.is_subject.any() and shows_people(thinned(self.classes.images), vocabulary):
            # Everyone has a face and hair; such a word is judged by how much of the picture it fills.
            withheld |= vocabulary.marked(OF_THINGS) | under(("body",), vocabulary)
        of_classes = self.classes.meaning_in(vocabulary)
        holds_one = vocabulary.most_of_parts(of_classes * 1.0) > 0  # "bird on a branch"
        return vocabulary.excluding((withheld & ~vocabulary.is_users) | of_classes | holds_one)


def correlation(first: Array | Mask, second: Array | Mask) -> float:
    return float(unit(first - first.mean()) @ unit(second - second.mean()))
