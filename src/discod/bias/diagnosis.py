"""Decide which confusions have a pattern, and have stage 1 name those."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from discod.bias.class_words import ClassWords
from discod.bias.classified import Classified
from discod.bias.confusions import Clue, Confusion, largest_confusions
from discod.bias.groups import ConceptSplit, distinct_splits, split_by
from discod.bias.word_scores import word_scores
from discod.discovery.profile import profile
from discod.stats.corrections import holm
from discod.stats.patterns import chance_of_pattern
from discod.stats.permutation import LEVEL
from discod.vocabulary.table import Vocabulary

_MOST_KINDS = 3
_KIND_EXPLAINS = 0.3  # the share of mistakes that show a kind, less the share of correct images

# From a confusion, and the reverse one if it has the opposite cause, to clues, best first.
Namer = Callable[[Confusion, Confusion | None], list[Clue]]


@dataclass(frozen=True)
class Diagnosis:
    confusions: list[Confusion]  # all that were tested, the largest first
    biases: list[tuple[Confusion, ConceptSplit]]  # the confusions that have clues, each with its first clue's split
    splits: list[ConceptSplit]  # those splits without repeats; they define the found groups
    class_words: ClassWords


def diagnose(
    searched: Classified, vocabulary: Vocabulary, class_words: ClassWords, namer: Namer, generator: np.random.Generator
) -> Diagnosis:
    confusions = _named_confusions(searched, vocabulary, class_words, namer, generator)
    biases = [(confusion, split_by(confusion.clues[0], confusion)) for confusion in confusions if confusion.clues]
    splits = distinct_splits([split for _, split in biases], searched.embeddings)
    return Diagnosis(confusions, biases, splits, class_words)


def _named_confusions(
    searched: Classified, vocabulary: Vocabulary, class_words: ClassWords, namer: Namer, generator: np.random.Generator
) -> list[Confusion]:
    """The largest confusions, each with clues if its mistakes are more alike than chance."""

    def chance(confusion: Confusion) -> float:
        if not confusion.is_testable or class_words.banned.all():
            return 1.0
        images = confusion.images
        seen = profile(images.embeddings, vocabulary)
        words = np.sqrt(np.hstack([seen.presence[:, ~class_words.banned], seen.salience[:, ~class_words.banned]]))
        return chance_of_pattern(words, images.embeddings, images.wrong, images.units, generator)

    confusions = largest_confusions(searched, generator)
    tested = {}
    for confusion, p_value in zip(confusions, holm(list(map(chance, confusions))), strict=True):
        if p_value <= LEVEL:
            confusion = _without_hard_kinds(confusion, vocabulary, class_words)
            p_value = max(p_value, chance(confusion)) if confusion.hard_kinds else p_value
        tested[confusion.truth, confusion.taken_for] = replace(confusion, p_value=p_value)

    def named(confusion: Confusion) -> Confusion:
        if confusion.p_value > LEVEL:
            return confusion
        reverse = tested.get((confusion.taken_for, confusion.truth))
        clues = namer(confusion, reverse if reverse and confusion.is_opposed_to(reverse) else None)
        return replace(confusion, clues=list(filter(confusion.bears_out, clues)))

    pairs = list(map(frozenset, tested))

    def order(confusion: Confusion) -> tuple[int, float]:
        """The two directions of one confusion stay together, the better named first."""
        weakness = -confusion.clues[0].strength if confusion.clues else np.inf
        return pairs.index(frozenset((confusion.truth, confusion.taken_for))), weakness

    return sorted(map(named, tested.values()), key=order)


def _without_hard_kinds(confusion: Confusion, vocabulary: Vocabulary, class_words: ClassWords) -> Confusion:
    """If every penguin is missed, "black" and "snow" go with the mistakes too. So the penguins are set aside."""
    while confusion.is_testable and len(confusion.hard_kinds) < _MOST_KINDS:
        images = confusion.images
        word = int(np.argmax(word_scores([confusion.sides], vocabulary)[0]))
        shows = profile(images.embeddings, vocabulary).shown[:, word]
        if not class_words.banned[word] or shows[images.wrong].mean() - shows[~images.wrong].mean() < _KIND_EXPLAINS:
            break
        hard_kinds = [*confusion.hard_kinds, vocabulary.words[word].label]
        confusion = replace(confusion, images=images[~shows], hard_kinds=hard_kinds)
    return confusion
