"""Find what each class's mistakes have in common, on the validation images. docs/method.md gives the steps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from discod.arrays import Array, Indices, Mask, at_most
from discod.bias.classified import Classified
from discod.bias.groups import ConceptSplit, are_alike, split_like
from discod.curation.marks import NEARLY_AS_STRONG, Mark, Marker
from discod.curation.shortcuts import Tie
from discod.inputs.embedded import Regions
from discod.settings import LIKELY
from discod.stats.corrections import holm
from discod.stats.enrichment import g_statistics, strongest_group
from discod.stats.intervals import Share, chance_of_lead
from discod.stats.permutation import ALPHA

MIN_MISTAKES = 3
MIN_MARKED = 5  # mistakes that have the mark
MAX_IMAGES = 4000  # that a shortcut is looked for in, and that a mark is named and learnt from
_MAX_CLASSES, _SIDE = 10, 1000  # searched: those with most mistakes; and mistakes, or correct images, of each
_MAX_KINDS, _KIND_EXPLAINS = 3, 0.3  # the share of mistakes that show a kind, less the share of correct images
_MIN_EXCESS, _MIN_EXPLAINED = 0.05, 0.2  # in the error rate; as a share of the mistakes
_MAX_SPLITS, _MIN_CELL = 2, 5


@dataclass(frozen=True, eq=False)
class Finding:
    truth: int
    mark: Mark
    chances: Array  # [all images], that the mark is true of each
    p_value: float
    is_shortcut: bool = False  # whether the images with the mark are the exceptions to one

    @property
    def has(self) -> Mask:
        return self.chances > LIKELY

    def matters(self, rows: Indices, wrong: Mask) -> bool:
        """Among hundreds of words, one that accounts for only a few of the mistakes is more often a stray."""
        has, wrong = self.has[rows], wrong[rows]
        if np.sum(has & wrong) < MIN_MARKED or has.all():
            return False
        excess = wrong[has].mean() - wrong[~has].mean()
        is_large = self.is_shortcut or excess * has.sum() >= _MIN_EXPLAINED * wrong.sum()
        return bool(excess >= _MIN_EXCESS and is_large)


@dataclass(frozen=True)
class Diagnosis:
    has_mistakes: bool = False  # enough to look into
    biases: list[Finding] = field(default_factory=list)
    shortcuts: list[Tie] = field(default_factory=list)  # those that the found groups follow
    splits: list[ConceptSplit] = field(default_factory=list)  # which define the found groups
    hard_kinds: dict[int, list[str]] = field(default_factory=dict)  # by class


@dataclass(frozen=True, eq=False)
class Diagnoser:
    marker: Marker
    images: Classified  # all of them; labels and answers are read only in the rows that `diagnose` is given
    regions: Regions | None  # of the same images
    around: Indices  # images whose embeddings alone serve to name a mark, and to learn its split
    generator: np.random.Generator
    _by_word: dict[str, Array] = field(default_factory=dict)  # the chances of all the images

    def diagnose(self, rows: Indices, ties: Sequence[Tie], spare: Indices) -> Diagnosis:
        """The level is shared between two tests for each class: of a shortcut's exceptions, and of all words.

        A word that `rows` are too few to prove may be proved by the `spare` images, where it is the only one tried.
        """
        labels, wrong = self.images.labels[rows], self.images.wrong[rows]
        counts = Counter(sorted(labels[wrong].tolist())).most_common(_MAX_CLASSES)
        searched = {
            label: np.concatenate([at_most(_SIDE, rows[(labels == label) & side]) for side in (wrong, ~wrong)])
            for label, count in counts
            if MIN_MISTAKES <= count < np.sum(labels == label)
        }
        hard_kinds: dict[int, list[str]] = {label: [] for label in searched}
        level = ALPHA / 2 if ties else ALPHA
        exceptions = [found for label, own in searched.items() if (found := self._exceptions(label, own, ties))]
        spares = {label: spare[self.images.labels[spare] == label] for label in searched}
        words = [self._strongest_word(own, spares[label], hard_kinds[label]) for label, own in searched.items()]

        biases = [
            Finding(found.truth, found.mark, found.chances, p_value, is_shortcut=True)
            for found, p_value in zip(exceptions, holm([found.p_value for found in exceptions]), strict=True)
            if p_value <= level
        ]
        for label, (word, absent, _), p_value in zip(searched, words, holm([p for *_, p in words]), strict=True):
            if p_value <= level:
                mark = self.marker.named(word, absent, self.images.embeddings[self.around])
                found = Finding(label, mark, self._chances(mark), p_value)
                if not any(other.truth == label and are_alike(other.has, found.has) for other in biases):
                    biases.append(found)
        seen = {label: np.concatenate([own, spares[label]]) for label, own in searched.items()}
        biases = [found for found in biases if found.matters(seen[found.truth], self.images.wrong)]
        biases.sort(key=lambda found: (not found.is_shortcut, -self._statistic(found, seen[found.truth])))
        splits, followed = self._splits(biases, ties, rows)
        return Diagnosis(bool(wrong.sum() >= MIN_MISTAKES), biases, followed, splits, hard_kinds)

    def without_biases(self, diagnosis: Diagnosis, rows: Indices) -> Diagnosis:
        """For a classifier whose mistakes say nothing. The shortcuts owe nothing to it, and a fix would learn them."""
        splits, followed = self._splits([], diagnosis.shortcuts, rows)
        return Diagnosis(diagnosis.has_mistakes, [], followed, splits)

    def _exceptions(self, label: int, rows: Indices, ties: Sequence[Tie]) -> Finding | None:
        """The images that have the shortcut of the class that they are most taken for, or else lack their own."""
        images, marks = self.images[rows], {tie.label: tie.mark for tie in ties}
        taken_for = int(np.bincount(images.predictions[images.wrong]).argmax())
        if not (mark := marks.get(taken_for) or (marks[label].reversed() if label in marks else None)):
            return None
        return Finding(label, mark, self._chances(mark), self._chance_of_excess(mark, rows))

    def _chance_of_excess(self, mark: Mark, rows: Indices) -> float:
        has, images = self._chances(mark)[rows] > LIKELY, self.images[rows]
        if has.all() or not has.any():
            return 1.0
        return chance_of_lead(*(Share.of(images.wrong[side], images.units[side]) for side in (has, ~has)))

    def _strongest_word(self, rows: Indices, spare: Indices, hard_kinds: list[str]) -> tuple[int, bool, float]:
        """If every penguin is missed, "black" and "snow" go with the mistakes too. So the penguins are set aside."""
        words, wrong = self.marker.words, self.images.wrong
        chances = self.marker.word_chances(self.images.embeddings[rows])
        while len(hard_kinds) < _MAX_KINDS and MIN_MISTAKES <= wrong[rows].sum() < len(rows):
            shown = chances > LIKELY
            statistics = g_statistics(shown.T, wrong[rows])
            word = int((statistics[:, 0] * (words.is_subject & ~words.is_allowed)).argmax())
            lead = shown[wrong[rows], word].mean() - shown[~wrong[rows], word].mean()
            is_best = statistics[word, 0] >= NEARLY_AS_STRONG * statistics[words.is_allowed].max(initial=0)
            if not (words.is_subject[word] and is_best and lead >= _KIND_EXPLAINS):
                break
            if strongest_group(shown.T, wrong[rows], self.images.units[rows], self.generator)[2] > ALPHA:
                break
            hard_kinds.append(words.words[word].label)
            rows, chances = rows[~shown[:, word]], chances[~shown[:, word]]
        word, absent, p_value = self.marker.marking_word(
            chances * words.is_allowed, wrong[rows], self.images.units[rows], self.generator
        )
        if len(spare) and p_value < 1:
            mark = Mark(words.words[word].label, words.words[word].kind, absent)
            # The spare images still hold the hard kinds.
            p_value = min(1, 2 * min(p_value, 1 if hard_kinds else self._chance_of_excess(mark, spare)))
        return word, absent, p_value

    def _chances(self, mark: Mark) -> Array:
        if mark.word not in self._by_word:
            present = mark.reversed() if mark.absent else mark
            self._by_word[mark.word] = self.marker.chances([present], self.images.embeddings, self.regions)[:, 0]
        return 1 - self._by_word[mark.word] if mark.absent else self._by_word[mark.word]

    def _statistic(self, found: Finding, rows: Indices) -> float:
        return float(g_statistics(found.has[None, rows], self.images.wrong[rows])[0, 0])

    def _splits(
        self, biases: Sequence[Finding], ties: Sequence[Tie], rows: Indices
    ) -> tuple[list[ConceptSplit], list[Tie]]:
        """A model fitted on these labels would learn their strongest shortcut, whether or not this one has."""
        tied = [Finding(tie.label, tie.mark, self._chances(tie.mark), tie.p_value) for tie in ties[:2]]
        labels, kept = self.images.labels[rows], list[Finding]()
        for found in [*biases[:1], *tied[:1], *biases[1:]]:
            cells = np.column_stack([labels, *(other.has[rows] for other in (*kept, found))])
            sizes = np.unique(cells, axis=0, return_counts=True)[1]
            is_balanceable = len(sizes) == len(set(labels)) * 2 ** (len(kept) + 1) and sizes.min() >= _MIN_CELL
            is_new = not any(are_alike(found.has, other.has) for other in kept)
            is_first = not kept and (bool(biases) or len(set(labels)) == 2)
            if is_first or (is_new and is_balanceable and len(kept) < _MAX_SPLITS):
                kept.append(found)
        around = self.images.embeddings[self.around]
        splits = [split_like(found.mark.sides, around, found.has[self.around]) for found in kept]
        followed = zip(ties, tied, strict=False)
        return splits, [tie for tie, own in followed if any(are_alike(own.has, found.has) for found in kept)]
