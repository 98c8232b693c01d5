"""The presence classifier's features of a word in one image. A calibration stores their weights by these names.

Each image's best subjects among the built-in phrases get weights by a softmax.

- `score`, `centred_score`: the cosine with the word's direction; the same, less that of a typical image.
- `lag`, `kind_lag`: the word's margin against the image's best subject, and against the best phrase of its kind.
- `mention`, `people`: the weight of the best phrases that imply the word; and of those that imply a person.
- `likeness`: the cosine with the best phrases' mean. It counts against a word, as a violin lends "guitar" some score.
- `lead`: the margin over the rival words for people.

The weights are apart for a `subject`, an `attribute`, a word for a `person`, and an `unlisted` phrase of the user's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, softmax

from discod.arrays import Array, Indices, Mask, unit
from discod.vocabulary.grammar import runs, stems
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import CAPTIONS, KINDS_WITH_PEOPLE, OBJECT, WHO

Measures = dict[str, Array]

SUBJECT, ATTRIBUTE, PERSON, UNLISTED = "subject", "attribute", "person", "unlisted"

COSINE_SCALE = 30  # brings differences of cosines to about 1, so that one penalty suits all weights in a fit
_BEST_PHRASES, _TEMPERATURE = 32, 0.015
_TECHNICAL = ("medical image", "microscope image", "inspection image", "lab image")  # and every kind of them
_TECHNICAL_MARGIN, _TECHNICAL_SPREAD = -0.056, 0.002  # between the margins of scans and of photos
_PERSON, _NOBODY = ("person",), ("animal", "behaviour")


@dataclass(frozen=True, eq=False)
class FeatureExtractor:
    """Measures words against the built-in phrases, so that no other image and no other word of the user's matters."""

    phrases: Vocabulary
    typical_image: Array  # some words are near every image; taking this away leaves what is particular to one

    def sorts(self, words: Vocabulary) -> np.ndarray:
        """For each word, which of four sets of weights judges it."""
        is_listed = np.array([word.key in self.phrases.positions for word in words.words])
        return np.select([~is_listed, words.marked(WHO), words.is_subject], [UNLISTED, PERSON, SUBJECT], ATTRIBUTE)

    def measures(self, images: Array, words: Vocabulary) -> Measures:
        """Each [images, words]."""
        phrases, cosines = self.phrases, images @ words.embeddings.T
        by_phrase = phrases.embeddings @ images.T  # rows are many times quicker to gather than columns
        kind_best = {kind: by_phrase[members].max(0) for kind, members in self._members.items()}
        technical_margin = by_phrase[self._technical].max(0) - by_phrase.max(0)
        by_phrase[~phrases.is_subject] = -1
        of_phrases = np.ascontiguousarray(by_phrase.T)
        used, weights, mean_text = self._best_phrases(of_phrases)
        mention = weights @ self._mentions(used, [*(stems(word.label) for word in words.words), _PERSON])
        margin, is_unlisted = cosines - of_phrases.max(1, keepdims=True), self.sorts(words) == UNLISTED
        odds = np.exp(margin[:, is_unlisted] / _TEMPERATURE) * weights.max(1, keepdims=True)
        mention[:, :-1][:, is_unlisted] += odds / (1 + odds)  # the weight that it would have had among the best

        directions, centred = unit(words.directions), images - self.typical_image
        of_kind = np.stack([kind_best[word.kind] for word in words.words], 1)
        return {
            "score": images @ directions.T * 10,
            "centred_score": centred @ directions.T * 10,
            "kind_lag": np.minimum(cosines - of_kind, 0) * COSINE_SCALE,
            "lag": margin * COSINE_SCALE,
            "mention": log_scaled(mention[:, :-1]),
            "likeness": mean_text @ directions.T * 3,
            "people": np.broadcast_to(log_scaled(mention[:, -1:]), cosines.shape),
            "lead": self._lead(centred, words),
            "technical_lag": np.broadcast_to(technical_margin[:, None], cosines.shape),
        }

    def mean_text_embeddings(self, images: Array) -> Array:
        """[images, width]: what each is a picture of, as the mean of its best phrases, without how it looks."""
        return self._best_phrases(np.where(self.phrases.is_subject, images @ self.phrases.embeddings.T, -1))[2]

    def _best_phrases(self, cosines: Array) -> tuple[Indices, Array, Array]:
        """Return the phrases that are among any image's best, their weights [images, those], and their means."""
        best = np.argpartition(cosines, -_BEST_PHRASES)[:, -_BEST_PHRASES:]  # [images, best phrases]
        used, columns = np.unique(best, return_inverse=True)
        weights, shares = np.zeros((len(best), len(used)), np.float32), np.take_along_axis(cosines, best, 1)
        np.put_along_axis(weights, columns.reshape(best.shape), softmax(shares / _TEMPERATURE, axis=-1), 1)
        return used, weights, unit(weights @ (self.phrases.embeddings[used] - self.phrases.centres[OBJECT]))

    def _lead(self, centred: Array, words: Vocabulary) -> Array:
        """The caption "a man" is too plain to fit any busy photo well, but it still fits better than "a woman"."""
        leads, phrases = np.zeros((len(centred), len(words.words)), np.float32), self.phrases
        for column in np.flatnonzero(self.sorts(words) == PERSON).tolist():
            rivals = phrases.embeddings[self._rivals(phrases.positions[words.words[column].key])]
            leads[:, column] = (centred @ (words.embeddings[column] - rivals).T).min(1) * COSINE_SCALE
        return leads

    def _rivals(self, position: int) -> list[int]:
        """The words beside it, and beside those above it: for "boy", "girl" and "man" but not "child"."""
        line = {position, *self.phrases.ancestors_of(position)}
        others = np.flatnonzero(self.phrases.marked(WHO)).tolist()
        return [n for n in others if n not in line and self.phrases.parents_of(n)[0] in line - {position}]

    def _mentions(self, used: Indices, wordings: list[tuple[str, ...]]) -> Mask:
        """[used phrases, wordings]"""
        columns = {wording: column for column, wording in enumerate(dict.fromkeys(wordings))}
        links = np.zeros((len(used), len(columns)), bool)
        for row, position in enumerate(used.tolist()):
            links[row, [columns[wording] for wording in self._implied(position) if wording in columns]] = True
        return links[:, [columns[wording] for wording in wordings]]

    def _implied(self, position: int) -> set[tuple[str, ...]]:
        """The phrase "playing guitar" implies "playing", "guitar", "instrument" and "person"."""
        if position not in self._implied_by:
            phrases = self.phrases
            named = [position, *phrases.parts_of(position)]
            named += [above for part in named for above in phrases.ancestors_of(part)]
            implied = {run for part in named for run in runs(stems(phrases.words[part].label))}
            has_people = phrases.words[position].kind in KINDS_WITH_PEOPLE and _NOBODY not in implied
            self._implied_by[position] = implied | {_PERSON} if has_people else implied
        return self._implied_by[position]

    @cached_property
    def _implied_by(self) -> dict[int, set[tuple[str, ...]]]:
        return {}

    @cached_property
    def _technical(self) -> Indices:
        pictures = np.flatnonzero(self.phrases.of_kind("picture")).tolist()
        lines = ([self.phrases.words[n].label for n in (word, *self.phrases.ancestors_of(word))] for word in pictures)
        return np.array([word for word, line in zip(pictures, lines, strict=True) if set(line) & set(_TECHNICAL)])

    @cached_property
    def _members(self) -> dict[str, Indices]:
        return {kind: np.flatnonzero(self.phrases.of_kind(kind)) for kind in CAPTIONS}


def is_technical(margins: Array) -> Array:
    """Return the probability that a set with this mean `technical_lag` holds scans or micrographs, and no photos."""
    return expit((margins - _TECHNICAL_MARGIN) / _TECHNICAL_SPREAD)


def log_scaled(probability: Array) -> Array:
    return np.log(probability + 0.01) / 2
