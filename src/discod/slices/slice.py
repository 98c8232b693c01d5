"""A slice: some of the images, with where they came from and what they are called."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.naming.candidates import Candidate
from discod.vocabulary.words import SUBJECT_CAPTIONS

MIN_MEMBERS = 4
PIXELS, COLUMN, CLUSTER = "pixels", "column", "cluster"  # the kinds of slice that are no kind of word
_NOUN_KINDS = (*SUBJECT_CAPTIONS, "place", "style", "overlay")


class Source(IntEnum):
    """Of two slices that explain the same images about as well, the one from the earlier source wins."""

    COLUMN = 0
    BOX = 1
    EXACT_PIXELS = 2  # such as a resolution
    PIXELS = 3  # such as blur, which a picture's content can imitate
    CLASS_WORD = 4  # a kind of the class itself, which explains mistakes and is no bias
    SHORTCUT = 5  # what an earlier search found to go with the labels
    PHRASE = 6
    CLUSTER = 7

    @property
    def is_measured(self) -> bool:
        return self <= Source.PIXELS


@dataclass(frozen=True, eq=False)
class Slice:
    source: Source
    word: str  # empty for a cluster
    kind: str
    members: Mask  # [rows]
    is_negated: bool = False  # then the members are the images that lack the word
    probabilities: Array | None = None  # [rows], that each is a member, where a model says so
    candidate: Candidate | None = None  # the search's entry for the word, once the slice is named
    also: tuple[str, ...] = ()  # other words for about the same images
    opposite: str = ""  # a word for the other images, where there is one
    is_of_people: bool = False

    @property
    def sides(self) -> tuple[str, str]:
        """Names for the other images, and for the members."""
        negation = f"no {self.word}" if self.kind in _NOUN_KINDS else f"not {self.word}"
        return (self.word, negation) if self.is_negated else (self.opposite or negation, self.word)

    @property
    def label(self) -> str:
        return self.sides[1]

    @property
    def confidence(self) -> float | None:
        """The probability that the label is right. None where it is measured, and 0 where no word fits."""
        if self.candidate:
            return round(self.candidate.confidence, 4)
        return 0.0 if self.kind == CLUSTER else None

    def negated(self) -> "Slice":
        probabilities = None if self.probabilities is None else 1 - self.probabilities
        return replace(self, members=~self.members, is_negated=not self.is_negated, probabilities=probabilities)

    def only(self, rows: Indices) -> "Slice":
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return replace(self, members=self.members[rows], probabilities=probabilities)


@dataclass(frozen=True, eq=False)
class Variable:
    """What slices may go with. Each contrast sets some of its levels against all the others."""

    levels: Indices  # [rows]: the set, the period, or 1 for a class or a mistake; -1 for a row that takes no part
    contrasts: Mask  # [contrasts, levels]
    units: Indices  # [rows]: images with one number are no independent evidence
    is_time: bool = False  # then shares may also wander from one level to the next

    @classmethod
    def of_sets(cls, sets: Indices, units: Indices) -> "Variable":
        return cls(sets, np.eye(sets.max() + 1, dtype=bool), units)

    @classmethod
    def of_mask(cls, chosen: Mask, among: Mask, units: Indices) -> "Variable":
        return cls(np.where(among, chosen, -1), np.array([[False, True]]), units)

    def sides(self, contrast: int) -> tuple[Mask, Mask]:
        """Return the rows inside a contrast, and the rows outside it."""
        is_inside, takes_part = self.contrasts[contrast][self.levels], self.levels >= 0
        return is_inside & takes_part, ~is_inside & takes_part


@dataclass(frozen=True, eq=False)
class Selected:
    """A slice that is more common inside a contrast than outside it."""

    slice: Slice
    contrast: int
    p_value: float  # which allows for every slice and contrast that was tried
    share: float
    other_share: float

    @classmethod
    def of(cls, chosen: Slice, variable: Variable, contrast: int, p_value: float) -> "Selected":
        return cls(
            chosen, contrast, p_value, *(float(chosen.members[side].mean()) for side in variable.sides(contrast))
        )
