"""Does this image show this phrase? Every count, list of files and check comes from this one judgement."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from discod.arrays import Array, Mask, unit
from discod.naming.calibration import Calibration
from discod.naming.sighting import ATTRIBUTE, PERSON, SUBJECT, UNLISTED, Measures, Observer
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import Idea
from discod.vocabulary.table import Vocabulary

_OF_ANY = ("centred_score", "kind_lag", "lag", "likeness")
# The measures that count for each sort of word. A weight is named "SORT MEASURE", and a sort's offset "SORT".
MEASURES = {
    SUBJECT: (*_OF_ANY, "mention"),
    ATTRIBUTE: (*_OF_ANY, "mention", "score"),
    UNLISTED: (*_OF_ANY, "score"),
    PERSON: ("centred_score", "people", "lead"),
}
_CHUNK = 512  # images; each is scored against all phrases
_MAX_DOUBT = 0.25
_MIN_LEAD = 0.1


@dataclass(frozen=True, eq=False)
class Judge:
    phrases: Vocabulary  # the built-in ones
    calibration: Calibration

    @cached_property
    def observer(self) -> Observer:
        typical = self.calibration.typical_image or [0.0] * self.phrases.embeddings.shape[1]
        return Observer(self.phrases, np.array(typical, np.float32))

    def chances(self, images: Array, ideas: Sequence[Idea]) -> Array:
        """[images, ideas], for embeddings that may lie on disk. An idea is shown if any of its senses is."""
        if not ideas:
            return np.zeros((len(images), 0), np.float32)
        senses = [word for idea in ideas for word in idea.words]
        words = Vocabulary(senses, np.vstack([idea.embeddings for idea in ideas]), self.phrases.centres)
        firsts = np.cumsum([0, *(len(idea.words) for idea in ideas[:-1])])
        return expit(np.logaddexp.reduceat(self._of_all(images, words), firsts, axis=1))

    def chances_of_words(self, images: Array, words: Vocabulary) -> Array:
        """[images, words], each in its one sense."""
        return expit(self._of_all(images, words))

    def _of_all(self, images: Array, words: Vocabulary) -> Array:
        chunks = (unit(images[start : start + _CHUNK].astype(np.float32)) for start in range(0, len(images), _CHUNK))
        return np.concatenate([self.log_odds(self.observer.measures(chunk, words), words) for chunk in chunks])

    def log_odds(self, measures: Measures, words: Vocabulary) -> Array:
        """[images, words]"""
        sorts, weights = self.observer.sorts(words), self.calibration.seen
        total = np.zeros(measures["score"].shape, np.float32)
        for sort, names in MEASURES.items():
            columns = np.flatnonzero(sorts == sort)
            total[:, columns] = weights[sort] + sum(weights[f"{sort} {n}"] * measures[n][:, columns] for n in names)
        return total


@dataclass(frozen=True, eq=False)
class Tally:
    """Which images of each set show one idea."""

    chances: Sequence[Array]  # for each set, [images]
    is_trusted: bool  # whether anyone has measured how good such chances are

    @cached_property
    def shown(self) -> list[Mask]:
        return [chances > LIKELY for chances in self.chances]

    @cached_property
    def coverage(self) -> list[float]:
        return [float(shown.mean()) for shown in self.shown]

    @property
    def is_sure(self) -> bool:
        return self.is_trusted and all(map(can_count, self.chances))

    def leads_in(self, position: int) -> bool:
        """Whether a set has clearly more of it than any other."""
        here, elsewhere = self.coverage[position], max(self.coverage[:position] + self.coverage[position + 1 :])
        return here - elsewhere >= _MIN_LEAD or here > 2 * elsewhere

    def seen_in(self, position: int) -> float:
        """The chance that a set shows it at all. Some image of a large set always seems to, so it takes several."""
        chances = self.chances[position]
        return float(np.sort(chances)[-math.ceil(len(chances) ** 0.5 / 2)])


def can_count(chances: Array) -> Mask:
    """For [images, ...]: whether few of the judgements are expected to be wrong."""
    return np.minimum(chances, 1 - chances).mean(0) <= _MAX_DOUBT
