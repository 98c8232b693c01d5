"""Decide which confusions come from a bias, and have stage 1 name those. docs/method.md gives the steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import mannwhitneyu

from discod.arrays import Array, Mask
from discod.bias.class_words import ClassWords
from discod.bias.classified import Classified
from discod.bias.confirmation import cross_fit
from discod.bias.confusions import Clue, Confusion, largest_confusions
from discod.bias.groups import ConceptSplit, distinct_splits, split_by
from discod.bias.naming import first_clues
from discod.bias.suspects import Doubts
from discod.bias.word_scores import word_scores
from discod.naming.profile import profile
from discod.stats.corrections import holm
from discod.stats.patterns import chance_of_pattern
from discod.stats.permutation import LEVEL
from discod.vocabulary.table import Vocabulary

_MOST_KINDS = 3
_KIND_EXPLAINS = 0.3  # the share of mistakes that show a kind, less the share of correct images
_MARKS_CLASS = 0.3  # the share of the predicted class that has a concept, less the share of the true class
_OF_THE_PICTURE = ("quality", "overlay", "style", "lighting")  # kinds of word that never say what is shown
_MOST_COMPARED = 1000

# From a confusion, and the reverse one if it has the opposite cause, to clues, best first.
ClueFinder = Callable[[Confusion, Confusion | None], list[Clue]]


@dataclass(frozen=True)
class Finding:
    confusion: Confusion
    split: ConceptSplit  # by its first clue
    cross_fitted: Mask  # [searched images]: `misleads`, by splits that were found without the image

    def misleads(self, embeddings: Array) -> Mask:
        return self.split.has(embeddings) != self.confusion.clues[0].absent


@dataclass(frozen=True)
class Diagnosis:
    confusions: list[Confusion]  # all that were tested, the largest first
    biases: list[Finding]  # the one that explains most mistakes first
    overlaps: list[Confusion]  # whose mistakes show what the other class is known by
    splits: list[ConceptSplit]  # those of the biases, without repeats; they define the found groups


@dataclass(frozen=True)
class Diagnoser:
    vocabulary: Vocabulary
    class_words: ClassWords
    namer: ClueFinder
    phraser: Callable[[Confusion, ConceptSplit], list[Clue]] | None
    generator: np.random.Generator

    def diagnose(self, searched: Classified, doubts: Doubts) -> Diagnosis:
        tested = self._tested(largest_confusions(searched[~doubts.is_wrong], self.generator))
        biases, overlaps = [], []
        for confusion in (confusion for confusion in tested.values() if confusion.p_value <= LEVEL):
            confirmed = cross_fit(searched, ~doubts.is_wrong, confusion, self._find, self.generator)
            reverse = tested.get((confusion.taken_for, confusion.truth))
            if not confirmed.holds or not (named := self._named(confusion, reverse)).clues:
                continue
            finding = Finding(named, split_by(named.clues[0], named), confirmed.misleads)
            if self._is_overlap(finding, searched, doubts):
                overlaps.append(named)
            elif self._has_true_labels(finding, searched, doubts):
                biases.append(self._phrased(finding))
        biases.sort(key=lambda finding: -_explained(finding))
        splits = distinct_splits([finding.split for finding in biases], searched.embeddings)
        return Diagnosis(list(tested.values()), biases, overlaps, splits)

    def _tested(self, confusions: Sequence[Confusion]) -> dict[tuple[int, int], Confusion]:
        """Each with the chance of mistakes as alike as its own."""

        def chance(confusion: Confusion) -> float:
            return self._chance(confusion.images, confusion.images.wrong) if confusion.is_testable else 1.0

        tested = {}
        for confusion, p_value in zip(confusions, holm(list(map(chance, confusions))), strict=True):
            if p_value <= LEVEL:
                confusion = self._without_hard_kinds(confusion)
                p_value = max(p_value, chance(confusion)) if confusion.hard_kinds else p_value
            tested[confusion.truth, confusion.taken_for] = replace(confusion, p_value=p_value)
        return tested

    def _chance(self, images: Classified, chosen: Mask) -> float:
        if not (allowed := ~self.class_words.banned).any():
            return 1.0
        seen = profile(images.embeddings, self.vocabulary)
        words = np.sqrt(np.hstack([seen.presence[:, allowed], seen.salience[:, allowed]]))
        return chance_of_pattern(words, images.embeddings, chosen, images.units, self.generator)

    def _without_hard_kinds(self, confusion: Confusion) -> Confusion:
        """If every penguin is missed, "black" and "snow" go with the mistakes too. So the penguins are set aside."""
        while confusion.is_testable and len(confusion.hard_kinds) < _MOST_KINDS:
            images, word = confusion.images, int(np.argmax(word_scores([confusion.sides], self.vocabulary)[0]))
            if not self.class_words.banned[word]:
                break
            shows = profile(images.embeddings, self.vocabulary).leads[:, word]
            if shows[images.wrong].mean() - shows[~images.wrong].mean() < _KIND_EXPLAINS:
                break
            hard_kinds = [*confusion.hard_kinds, self.vocabulary.words[word].label]
            confusion = replace(confusion, images=images[~shows], hard_kinds=hard_kinds)
        return confusion

    def _find(self, confusion: Confusion) -> tuple[Confusion, list[Clue]]:
        confusion = self._without_hard_kinds(confusion)
        return confusion, first_clues(confusion, self.vocabulary, self.class_words) if confusion.is_testable else []

    def _named(self, confusion: Confusion, reverse: Confusion | None) -> Confusion:
        clues = self.namer(confusion, reverse if reverse and confusion.is_opposed_to(reverse) else None)
        return replace(confusion, clues=list(filter(confusion.bears_out, clues)))

    def _is_overlap(self, finding: Finding, images: Classified, doubts: Doubts) -> bool:
        """Water is no part of any bird, however many are seen on it. But snow is part of what a glacier is."""
        confusion, has = finding.confusion, finding.misleads(images.embeddings)
        pair = [confusion.truth, confusion.taken_for]
        if confusion.clues[0].kind in _OF_THE_PICTURE or self.class_words.is_object[pair].all():
            return False
        shares = [np.sum(has[images.labels == label]) / max(np.sum(images.labels == label), 1) for label in pair]
        mistakes = has & (images.labels == confusion.truth) & (images.predictions == confusion.taken_for)
        return bool(shares[1] - shares[0] > _MARKS_CLASS or 2 * doubts.is_unclear[mistakes].sum() > mistakes.sum())

    def _has_true_labels(self, finding: Finding, images: Classified, doubts: Doubts) -> bool:
        """Not if the mistakes seem to be of the other class, and cannot be told from those that are labelled so."""
        confusion, has = finding.confusion, finding.misleads(images.embeddings)
        is_predicted = has & (images.predictions == confusion.taken_for)
        is_mistake = is_predicted & (images.labels == confusion.truth)
        if 2 * np.sum(doubts.suggested[is_mistake] == confusion.truth) >= is_mistake.sum():
            return True
        others = np.flatnonzero(is_predicted & ~images.wrong)[:_MOST_COMPARED]
        both = images[np.concatenate([np.flatnonzero(is_mistake)[:_MOST_COMPARED], others])]
        if not len(others):
            return True
        margins = both.scores[:, confusion.taken_for] - both.scores[:, confusion.truth]
        by_scores = mannwhitneyu(margins[both.wrong], margins[~both.wrong], alternative="less").pvalue
        return bool(2 * min(self._chance(both, both.wrong), by_scores) <= LEVEL)

    def _phrased(self, finding: Finding) -> Finding:
        if self.phraser is None:
            return finding
        clues = self.phraser(finding.confusion, finding.split)
        sign = 1 if clues[0].absent == finding.confusion.clues[0].absent else -1  # the other side may be the named one
        names = clues[0].negation, clues[0].word
        split = ConceptSplit(names, sign * finding.split.direction, sign * finding.split.threshold)
        return replace(finding, confusion=replace(finding.confusion, clues=clues), split=split)


def _explained(finding: Finding) -> float:
    """How many more mistakes the images with the concept have than they would at the others' rate."""
    images = finding.confusion.images
    has = finding.misleads(images.embeddings)
    return float(images.wrong[has].sum() - has.sum() * images.wrong[~has].sum() / max(np.sum(~has), 1))
