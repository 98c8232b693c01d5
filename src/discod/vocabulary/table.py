"""Words with their embeddings and the links between them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.vocabulary.grammar import british, runs, stems
from discod.vocabulary.words import BROAD, CENTRED_ON, SAME_QUESTION, SUBJECT_CAPTIONS, Word, key_of

Key = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[Word]
    embeddings: Array  # [words, width], unit rows
    centres: dict[str, Array]  # the mean embedding of the core words of each kind
    excluded: frozenset[Key] = frozenset()  # no answer, though still rivals to those that may be
    users: frozenset[Key] = frozenset()  # the words of the user's list, built in or not

    def only(self, positions: Sequence[int]) -> "Vocabulary":
        return replace(self, words=[self.words[n] for n in positions], embeddings=self.embeddings[list(positions)])

    def with_words(self, words: Sequence[Word], embeddings: Array) -> "Vocabulary":
        """Adds those of `words` that it lacks."""
        new = list({word.key: n for n, word in enumerate(words) if word.key not in self.positions}.values())
        table = np.vstack([self.embeddings, embeddings[new]])
        return replace(self, words=self.words + [words[n] for n in new], embeddings=table)

    def with_links_of(self, mentions: Sequence[Word]) -> "Vocabulary":
        words = list(self.words)
        for mention in mentions:
            words[self.positions[mention.key]] = words[self.positions[mention.key]].joined(mention)
        return replace(self, words=words)

    def excluding(self, unwanted: Mask) -> "Vocabulary":
        return replace(self, excluded=self.excluded | {self.words[n].key for n in np.flatnonzero(unwanted)})

    @cached_property
    def positions(self) -> dict[Key, int]:
        return {word.key: position for position, word in enumerate(self.words)}

    @cached_property
    def directions(self) -> Array:
        """What each word says beyond being of its kind: "red" less "some colour". [words, width]"""
        return self.embeddings - np.stack(list(map(self.centre_of, self.words)))

    def centre_of(self, word: Word) -> Array:
        return self.centres[CENTRED_ON.get(word.kind, word.kind)]

    @cached_property
    def is_allowed(self) -> Mask:
        return ~self._among(self.excluded)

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

    @cached_property
    def is_core(self) -> Mask:
        return np.array([word.is_core for word in self.words])

    @cached_property
    def is_users(self) -> Mask:
        return self._among(self.users)

    @cached_property
    def word_counts(self) -> Indices:
        """Without articles and prepositions."""
        return np.array([len(stems(word.label)) for word in self.words])

    def of_kind(self, kind: str) -> Mask:
        return self._kinds == kind

    def marked(self, mark: str) -> Mask:
        return self._marks == mark

    def worded_like(self, text: str) -> list[int]:
        """The words that read so, or else those that do but for hyphens, small words and plurals."""
        forms = (text, text.replace("-", " "), text.replace(" ", "-"), british(text))
        alike = sorted({position for form in forms for position in self._by_stems.get(stems(form), ())})
        return [position for position in alike if self.words[position].label.casefold() == text] or alike

    def parents_of(self, position: int) -> list[int]:
        if position not in self._parents:
            word = self.words[position]
            keys = (key_of(label, word.kind) for label in word.parents)
            self._parents[position] = [self.positions[key] for key in keys if key in self.positions]
        return self._parents[position]

    def ancestors_of(self, position: int) -> list[int]:
        """The wider words above a word, nearest first."""
        reached = [position]
        for below in reached:
            reached += [above for above in self.parents_of(below) if above not in reached]
        return reached[1:]

    def parts_of(self, position: int) -> list[int]:
        """The words that a phrase holds: "fixing" and "bike" in "fixing a bike"."""
        held = runs(stems(self.words[position].label))
        return [part for run in held for part in self._by_stems.get(run, ()) if part != position]

    def max_of_parts(self, values: Array) -> Array:
        """For each phrase, the largest value among the words that it holds; 0 if it holds none."""
        return max_among(values, self.parts)

    @cached_property
    def parts(self) -> list[list[int]]:
        return [self.parts_of(position) for position in range(len(self.words))]

    @cached_property
    def ancestors(self) -> list[list[int]]:
        return [self.ancestors_of(position) for position in range(len(self.words))]

    @cached_property
    def covers(self) -> "Links":
        """From each word to itself and the words above it."""
        return Links([position, *above] for position, above in enumerate(self.ancestors))

    @cached_property
    def narrower(self) -> list[list[int]]:
        """For each word, its kinds and the longer phrases that hold it."""
        below: list[list[int]] = [[] for _ in self.words]
        for position, wording in enumerate(self.stem_sets):
            for wider in {*self.ancestors[position], *self.parts[position]}:
                below[wider] += [position] * (self.stem_sets[wider] != wording)
        return below

    @cached_property
    def stem_sets(self) -> list[frozenset[str]]:
        return [frozenset(stems(word.label)) for word in self.words]

    def _among(self, keys: Collection[Key]) -> Mask:
        return np.array([key in keys for key in self.positions]) if keys else np.zeros(len(self.words), bool)

    @cached_property
    def _parents(self) -> dict[int, list[int]]:
        """Filled on demand: a search follows the links of few words, each many times."""
        return {}

    @cached_property
    def _kinds(self) -> np.ndarray:
        return np.array([word.kind for word in self.words])

    @cached_property
    def _marks(self) -> np.ndarray:
        return np.array([word.mark for word in self.words])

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


def max_among(values: Array, groups: Sequence[Sequence[int]]) -> Array:
    """For each group of positions, the largest value there; 0 for an empty one."""
    listed = values.tolist()
    return np.array([max([listed[position] for position in group], default=0.0) for group in groups])


def tidied(text: str) -> str:
    if not (words := text.casefold().split()):
        raise DiscodError("An idea to check is empty.")
    return " ".join(words)


def direction_of(text: str, vocabulary: Vocabulary, encoder: Encoder) -> Array:
    """The direction for a user's idea: the vocabulary's if it has the word, since its captions are richer."""
    wanted = tidied(text)
    for position, word in enumerate(vocabulary.words):
        if word.label.casefold() == wanted:
            return unit(vocabulary.embeddings[position] - vocabulary.centre_of(word))
    return unit(unit(embed_texts([wanted, f"a photo of {wanted}"], encoder).mean(0)) - vocabulary.centre)
