"""Put a bias in the phrases of `compare`, and say how likely its label is to be right."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array, Mask, unit
from discod.bias.class_words import find_class_words
from discod.bias.classified import Classified
from discod.bias.confusions import Clue, Confusion
from discod.bias.groups import ConceptSplit
from discod.naming.namer import Namer
from discod.naming.search import Ranking
from discod.naming.shortlist import shows_people
from discod.records.comparison import LIKELY
from discod.vocabulary.phrasebook import thinned
from discod.vocabulary.relations import LIST_LENGTH, same_meaning
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OF_THINGS, PERSONAL, USUAL, key_of

_MOST_IMAGES = 50  # of a class, on each side
_GUESS = 0.49


def never_said(images: Array, vocabulary: Vocabulary) -> Mask:
    """Judgements of people. Apparent sex, age and skin tone, which are core words, are what an audit must find."""
    withheld = vocabulary.marked(PERSONAL) & (~vocabulary.is_core | vocabulary.of_kind("action"))
    if vocabulary.is_subject.any() and shows_people(thinned(images), vocabulary):
        withheld |= vocabulary.marked(OF_THINGS)
    return withheld & ~vocabulary.is_users


@dataclass(frozen=True)
class Phraser:
    """The images with the concept are compared with those without it, as two sets with the same mix of classes."""

    namer: Namer
    classes: Sequence[str]
    may_rename: bool  # not PEZ's tokens, whose confidence is the chance that the images show them at all

    def __call__(self, confusion: Confusion, split: ConceptSplit) -> list[Clue]:
        first, images = confusion.clues[0], confusion.surroundings
        sets = _matched_sides(images, split.has(images.embeddings))
        if not len(sets[0]):
            return list(confusion.clues)
        if not self.may_rename:
            (tally,) = self.namer.tallies(sets[:1], [first.word])
            return [replace(first, confidence=self._believed(tally.seen_in(0))), *confusion.clues[1:]]
        vocabulary = self._words(sets, images)
        _, with_it, without_it = self.namer.rankings(sets, vocabulary)

        def clues(ranking: Ranking, absent: bool) -> dict[int, Clue]:
            found = {}
            for word, confidence in ranking.confidences.items():
                entry, direction = vocabulary.words[word], unit(vocabulary.directions[word])
                found[word] = Clue(entry.label, entry.kind, direction, absent, self._believed(confidence))
            return {word: clue for word, clue in found.items() if confusion.bears_out(clue)}

        phrases, core = clues(with_it, first.absent), vocabulary.positions.get(key_of(first.word, first.kind))
        agreeing = [word for word in phrases if core is not None and _agrees(word, core, vocabulary)]
        ranked = [replace(first, confidence=max((phrases[word].confidence for word in agreeing), default=0.0))]
        # The core word gives way to a wider one, as "waves" to "water", or to any likelier phrase if it is a guess.
        wider = [phrases[word] for word in agreeing if core is not None and word in vocabulary.ancestors[core]]
        likelier = [clue for clue in phrases.values() if ranked[0].confidence < min(LIKELY, clue.confidence)]
        ranked = [*wider, *likelier][:1] + ranked
        if first.absent:  # "water" says more than "no forest"
            positive = [clue for word, clue in clues(without_it, False).items() if not vocabulary.marked(USUAL)[word]]
            ranked = [clue for clue in positive[:1] if clue.confidence >= LIKELY] + ranked
        ranked += [*(phrase for phrase in phrases.values() if phrase.confidence >= LIKELY), *confusion.clues[1:]]
        labels = [clue.label for clue in ranked]
        return [ranked[labels.index(label)] for label in dict.fromkeys(labels)][:LIST_LENGTH]

    def _believed(self, confidence: float) -> float:
        return confidence if self.namer.judge.calibration.is_fitted else min(confidence / 2, _GUESS)

    def _words(self, sets: Sequence[Array], images: Classified) -> Vocabulary:
        vocabulary = self.namer.book.shortlist(sets)
        banned = find_class_words(self.classes, images.embeddings, images.labels, vocabulary).banned
        holds_banned = vocabulary.most_of_parts(banned * 1.0) > 0  # "bird on a branch"
        return vocabulary.excluding(banned | holds_banned | never_said(np.concatenate(sets), vocabulary))


def _agrees(phrase: int, core: int, vocabulary: Vocabulary) -> bool:
    return any(same_meaning(core, word, vocabulary) for word in (phrase, *vocabulary.parts[phrase]))


def _matched_sides(images: Classified, has: Mask) -> list[Array]:
    sides: list[list[Array]] = [[], []]
    for label in np.unique(images.labels):
        rows = [images.embeddings[(images.labels == label) & side] for side in (has, ~has)]
        count = min(_MOST_IMAGES, *map(len, rows))
        for side, of_class in zip(sides, rows, strict=True):
            side.append(of_class[np.linspace(0, len(of_class) - 1, count).astype(int)])
    return list(map(np.concatenate, sides))
