"""One class's images that were taken for another, and the concepts that may be why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.bias.classified import Classified
from discod.vocabulary.words import SUBJECT_CAPTIONS

MAX_CONFUSIONS = 10
LEAST_MISTAKES = 3
_SIDE = 1000  # mistakes, and correct images, that are searched for one confusion
_OPPOSED_COSINE = -0.1
_LEAST_CORRELATION = 0.15
NOUN_KINDS = (*SUBJECT_CAPTIONS, "place", "style", "overlay")


@dataclass(frozen=True, eq=False)
class Clue:
    """A concept that the mistakes have, or lack."""

    word: str
    kind: str
    direction: Array  # [width], unit
    absent: bool = False
    confidence: float = 0.0  # that the word is right

    @property
    def label(self) -> str:
        return self.negation if self.absent else self.word

    @property
    def negation(self) -> str:
        return f"no {self.word}" if self.kind in NOUN_KINDS else f"not {self.word}"


@dataclass(frozen=True, eq=False)
class Confusion:
    truth: int
    taken_for: int
    images: Classified  # these mistakes, and the correct images of their class
    surroundings: Classified  # images of both classes, whatever they were taken for
    p_value: float = 1.0
    clues: Sequence[Clue] = ()
    hard_kinds: Sequence[str] = ()  # kinds of the class that account for mistakes

    @property
    def sides(self) -> tuple[Array, Array]:
        return self.images.embeddings[self.images.wrong], self.images.embeddings[~self.images.wrong]

    @property
    def is_testable(self) -> bool:
        return bool(self.images.wrong.sum() >= LEAST_MISTAKES and not self.images.wrong.all())

    @property
    def shift(self) -> Array:
        """From the mean correct image to the mean mistake."""
        wrong, right = self.sides
        return wrong.mean(0) - right.mean(0)

    def bears_out(self, clue: Clue) -> bool:
        scores, wrong = self.images.embeddings @ clue.direction * (-1 if clue.absent else 1), self.images.wrong
        correlation = unit(scores - scores.mean()) @ unit(wrong - wrong.mean())
        return bool(correlation > max(_LEAST_CORRELATION, 2 / np.sqrt(len(scores))))

    def is_opposed_to(self, reverse: "Confusion") -> bool:
        """Whether the two classes fail on opposite things, apart from each looking like the other."""
        if not reverse.is_testable:
            return False
        between = unit(self.images.embeddings.mean(0) - reverse.images.embeddings.mean(0))
        forward, backward = (unit(shift - between * (shift @ between)) for shift in (self.shift, reverse.shift))
        return bool(forward @ backward < _OPPOSED_COSINE)


def largest_confusions(images: Classified, generator: np.random.Generator) -> list[Confusion]:
    counts = Counter(zip(images.labels[images.wrong].tolist(), images.predictions[images.wrong].tolist(), strict=True))
    ranked = sorted((key for key in counts if counts[key] >= LEAST_MISTAKES), key=lambda key: (-counts[key], key))
    return [confusion_of(images, *key, generator) for key in ranked[:MAX_CONFUSIONS]]


def confusion_of(images: Classified, truth: int, taken_for: int, generator: np.random.Generator) -> Confusion:
    def some(mask: Mask) -> Indices:
        rows = np.flatnonzero(mask)
        return rows if len(rows) <= _SIDE else generator.choice(rows, _SIDE, replace=False)

    pair = taken_for, truth
    of_class = [some((images.labels == truth) & (images.predictions == answer)) for answer in pair]
    both = [some((images.labels == label) & wrong) for label in pair for wrong in (images.wrong, ~images.wrong)]
    return Confusion(truth, taken_for, images[np.concatenate(of_class)], images[np.concatenate(both)])
