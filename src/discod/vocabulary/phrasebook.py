"""All phrases, from which each search takes the few hundred that bear on its images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from discod.arrays import Array, at_most, unit
from discod.encoders.protocol import Encoder
from discod.progress import Progress, silent
from discod.vocabulary.built_in import (
    all_words,
    centres_of,
    embed_captions,
    embed_words,
    has_shipped_table,
    shipped_table,
)
from discod.vocabulary.grammar import denied_in
from discod.vocabulary.table import Vocabulary, tidied
from discod.vocabulary.words import CAPTIONS, EVERYDAY, OBJECT, WHO, Word, key_of

SHORTLIST = 80  # subjects for each set, before their wider words and parts are added
_MAX_APART = 20
_IMAGES_SEEN = 200  # of a set, to choose them
_ANCHORS = 600  # subjects that another encoder embeds at first
_RIDGE = 0.01
# Nobody has said whether a user's term is a thing, a substance or a doing, so no one caption would suit all.
_FREE_CAPTIONS = ("{}", "a photo of {}", "a photo of a {}")


@dataclass(frozen=True, eq=False)
class Idea:
    """A user's text, as each word that it may be: "orange" is a colour and a fruit."""

    text: str
    words: list[Word]
    embeddings: Array  # [words, width]
    direction: Array
    is_negated: bool = False  # then `words` are what it denies


@dataclass(frozen=True, eq=False)
class Phrasebook:
    """With another encoder than the default, the subjects' embeddings are estimates until they are shortlisted."""

    vocabulary: Vocabulary
    encoder: Encoder
    progress: Progress = silent

    def with_users_words(self, words: Sequence[Word], only: bool) -> "Phrasebook":
        """With `only`, the built-in words are no answers. They stay as rivals, to show when none of `words` fits."""
        if not words:
            return self
        known = self.vocabulary.positions
        # A plain list does not say that "red" is a colour.
        plain = [word.label for word in words if word.kind == OBJECT]
        attributes = {key for label in plain for kind in CAPTIONS if (key := key_of(label, kind)) in known}
        vocabulary = self.with_words(words).vocabulary.with_links_of(words)
        vocabulary = replace(vocabulary, users=frozenset({word.key for word in words} | attributes))
        if only:
            return replace(self, vocabulary=vocabulary.excluding(~vocabulary.is_users))
        return replace(self, vocabulary=vocabulary)

    def with_words(self, words: Sequence[Word]) -> "Phrasebook":
        new = [word for word in words if word.key not in self.vocabulary.positions]
        return replace(self, vocabulary=self.vocabulary.with_words(new, self.embed_free(new)))

    def ideas(self, texts: Sequence[str]) -> list[Idea]:
        return list(map(self._idea, texts))

    def shortlist(self, sets: Sequence[Array]) -> Vocabulary:
        """Every attribute, and the subjects that fit any set best or set it apart, with their wider words and parts."""
        vocabulary = self.vocabulary
        chosen = {*np.flatnonzero(~vocabulary.is_subject | vocabulary.marked(WHO)).tolist()}
        for images in sets:
            chosen.update(self._best(images))
            if len(sets) > 1:
                chosen.update(self._most_apart(images.mean(0) - np.mean([rows.mean(0) for rows in sets], axis=0)))
        chosen.update(part for position in list(chosen) for part in vocabulary.parts_of(position))
        chosen.update(above for position in list(chosen) for above in vocabulary.ancestors_of(position))
        positions = sorted(chosen)
        return replace(vocabulary.only(positions), embeddings=self._exact(positions))

    def test_directions(self, sets: Sequence[Array]) -> Array:
        """[words, width], chosen without knowing which image is in which set, so that a permutation test is fair."""
        vocabulary = self.vocabulary
        is_chosen = vocabulary.is_core | ~vocabulary.is_subject
        is_chosen[self._best(np.concatenate(sets))] = True
        return unit(vocabulary.only(np.flatnonzero(is_chosen & vocabulary.is_allowed).tolist()).directions)

    def _best(self, images: Array) -> list[int]:
        vocabulary = self.vocabulary
        subjects = vocabulary.is_subject
        cosines = thinned(images) @ vocabulary.embeddings.T  # [images, words]
        margin = cosines - np.where(subjects, cosines, -1).max(1, keepdims=True)
        # Halfway between the mean and the best image, so that a varied set keeps the words for its parts.
        order = np.argsort(-margin.mean(0) - margin.max(0), kind="stable")
        lists = (subjects, subjects & vocabulary.is_allowed, subjects & vocabulary.is_users)
        return [position for kept in lists for position in order[kept[order]][:SHORTLIST].tolist()]

    def _most_apart(self, difference: Array) -> list[int]:
        """A small thing is seldom among the best phrases for a photo, but it moves the mean of a set."""
        vocabulary = self.vocabulary
        plain = np.flatnonzero(vocabulary.is_subject & (vocabulary.is_core | vocabulary.marked(EVERYDAY)))
        return plain[np.argsort(-(vocabulary.embeddings @ difference)[plain], kind="stable")[:_MAX_APART]].tolist()

    def _exact(self, positions: list[int]) -> Array:
        embeddings, words = self.vocabulary.embeddings[positions], self.vocabulary.words
        estimated = [place for place, position in enumerate(positions) if position < len(all_words())]
        if estimated and not has_shipped_table(self.encoder):
            embeddings[estimated] = embed_words([words[positions[n]] for n in estimated], self.encoder, self.progress)
        return embeddings

    def _idea(self, text: str) -> Idea:
        vocabulary, label = self.vocabulary, tidied(text)
        is_listed = any(vocabulary.words[n].label.casefold() == label for n in vocabulary.worded_like(label))
        if not is_listed and (denied := denied_in(label)):
            idea = self._idea(denied)
            return replace(idea, text=text, direction=-idea.direction, is_negated=not idea.is_negated)
        if positions := vocabulary.worded_like(label):
            words, embeddings = [vocabulary.words[n] for n in positions], self._exact(positions)
        else:
            words = [Word(label)]
            embeddings = self.embed_free(words)
        return Idea(text, words, embeddings, unit(embeddings[0] - vocabulary.centre_of(words[0])))

    def embed_free(self, words: Sequence[Word]) -> Array:
        if not words:
            return self.vocabulary.embeddings[:0]
        captions = [
            [caption.replace("{}", word.label) for caption in _FREE_CAPTIONS] if word.kind == OBJECT else word.captions
            for word in words
        ]
        return embed_captions(captions, self.encoder, self.progress)


def thinned(images: Array) -> Array:
    return at_most(_IMAGES_SEEN, images)


def load_phrasebook(encoder: Encoder, progress: Progress = silent) -> Phrasebook:
    if has_shipped_table(encoder):
        return Phrasebook(_shipped_vocabulary(), encoder, progress)
    words = list(all_words())
    table = _translated(words, _shipped_vocabulary().embeddings, encoder, progress)
    return Phrasebook(Vocabulary(words, table, centres_of(table)), encoder, progress)


@cache  # with the indexes that it builds, for a program that compares many pairs
def _shipped_vocabulary() -> Vocabulary:
    table = shipped_table()
    return Vocabulary(list(all_words()), table, centres_of(table))


def _translated(words: list[Word], shipped: Array, encoder: Encoder, progress: Progress) -> Array:
    """Estimate an encoder's table from the shipped one, by ridge regression on a twentieth of the words."""
    subjects = [position for position, word in enumerate(words) if word.is_subject]
    anchors = [position for position, word in enumerate(words) if not word.is_subject]
    anchors += subjects[:: len(subjects) // _ANCHORS]
    exact = embed_words([words[position] for position in anchors], encoder, progress)
    centred = shipped - shipped[anchors].mean(0)
    known = centred[anchors]
    ridge = _RIDGE * np.eye(known.shape[1], dtype=np.float32)
    table = unit(centred @ np.linalg.solve(known.T @ known + ridge, known.T @ (exact - exact.mean(0))) + exact.mean(0))
    table[anchors] = exact
    return table
