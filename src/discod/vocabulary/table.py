"""Words with their embeddings and the links between them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.vocabulary.grammar import stems
from discod.vocabulary.words import BROAD, CENTRED_ON, SAME_QUESTION, SUBJECT_CAPTIONS, Word, key_of

Key = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[Word]
    embeddings: Array  # [words, width], unit rows
    centres: dict[str, Array]  # the mean embedding of the core words of each kind
    excluded: frozenset[Key] = frozenset()  # no answer, though still rivals to those that may be
    origins: dict[Key, str] = field(default_factory=dict)  # of the words that are not built in

    def only(self, positions: Sequence[int]) -> "Vocabulary":
        return replace(self, words=[self.words[n] for n in positions], embeddings=self.embeddings[list(positions)])

    def with_words(self, words: Sequence[Word], embeddings: Array, origin: str) -> "Vocabulary":
        """Adds those of `words` that it lacks."""
        new = list({word.key: n for n, word in enumerate(words) if word.key not in self.positions}.values())
        return replace(
            self,
            words=self.words + [words[n] for n in new],
            embeddings=np.vstack([self.embeddings, embeddings[new]]),
            origins=self.origins | {words[n].key: origin for n in new},
        )

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {word.key: position for position, word in enumerate(self.words)}

    @cached_property
    def directions(self) -> Array:
        """What each word says beyond being of its kind: "red" less "some colour". [words, width]"""
        return self.embeddings - np.stack([self.centres[CENTRED_ON.get(word.kind, word.kind)] for word in self.words])

    @cached_property
    def is_allowed(self) -> Mask:
        return np.array([key not in self.excluded for key in self.positions])

    @cached_property
    def answers(self) -> Indices:
        return np.flatnonzero(self.is_allowed)

    @cached_property
    def centre(self) -> Array:
        """What any caption says. Taken from the embedding of free text, it leaves what that text says."""
        return np.mean(list(self.centres.values()), axis=0)

    @cached_property
    def lengths(self) -> Array:
        return np.linalg.norm(self.directions, axis=1)

    @cached_property
    def rivals(self) -> dict[str, Indices]:
        """The positions of the words that answer one question, such as "which colour?"."""
        kinds = np.array([SAME_QUESTION.get(word.kind, word.kind) for word in self.words])
        return {str(kind): np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds)}

    @cached_property
    def is_subject(self) -> Mask:
        return np.array([word.kind in SUBJECT_CAPTIONS for word in self.words])

    @cached_property
    def is_broad(self) -> Mask:
        return self.marked(BROAD)

    def marked(self, mark: str) -> Mask:
        return np.array([word.mark == mark for word in self.words])

    def coming_from(self, origin: str) -> Mask:
        return np.array([self.origins.get(key) == origin for key in self.positions])

    def parents_of(self, position: int) -> list[int]:
        word = self.words[position]
        keys = (key_of(label, word.kind) for label in word.parents)
        return [self.positions[key] for key in keys if key in self.positions]

    def ancestors_of(self, position: int) -> list[int]:
        """The wider words above a word, nearest first."""
        reached = [position]
        for below in reached:
            reached += [above for above in self.parents_of(below) if above not in reached]
        return reached[1:]

    def parts_of(self, position: int) -> list[int]:
        """The words that a phrase holds: "fixing" and "bike" in "fixing a bike"."""
        terms = stems(self.words[position].label)
        runs = (terms[start:end] for start in range(len(terms)) for end in range(start + 1, len(terms) + 1))
        return [part for run in runs for part in self._by_stems.get(run, ()) if part != position]

    @cached_property
    def ancestors(self) -> list[list[int]]:
        return [self.ancestors_of(position) for position in range(len(self.words))]

    @cached_property
    def covers(self) -> "Links":
        """From each word to itself and the words above it."""
        return Links([position, *above] for position, above in enumerate(self.ancestors))

    @cached_property
    def holds(self) -> "Links":
        """From each phrase to itself and the words in it."""
        return Links({position, *self.parts_of(position)} for position in range(len(self.words)))

    @cached_property
    def _by_stems(self) -> dict[tuple[str, ...], list[int]]:
        index: dict[tuple[str, ...], list[int]] = {}
        for position, word in enumerate(self.words):
            index.setdefault(stems(word.label), []).append(position)
        return index


class Links:
    """A sparse matrix of ones with a full diagonal. Importing SciPy's would take longer than a whole search."""

    def __init__(self, targets: Iterable[Iterable[int]]) -> None:
        pairs = np.array(sorted((target, source) for source, linked in enumerate(targets) for target in linked))
        self._sources, self._starts = pairs[:, 1], np.flatnonzero(np.diff(pairs[:, 0], prepend=-1))

    def gather(self, values: Array) -> Array:
        """[..., words]: for each word, the sum over the words that link to it."""
        return np.add.reduceat(values[..., self._sources], self._starts, axis=-1)


def tidied(text: str) -> str:
    if not (words := text.casefold().split()):
        raise DiscodError("An idea to check is empty.")
    return " ".join(words)


def direction_of(text: str, vocabulary: Vocabulary, encoder: Encoder) -> Array:
    """The direction for a user's idea: the vocabulary's if it has the word, since its captions are richer."""
    wanted = tidied(text)
    for position, word in enumerate(vocabulary.words):
        if word.label.casefold() == wanted:
            return unit(vocabulary.embeddings[position] - vocabulary.centres[CENTRED_ON.get(word.kind, word.kind)])
    return unit(unit(embed_texts([wanted, f"a photo of {wanted}"], encoder).mean(0)) - vocabulary.centre)
