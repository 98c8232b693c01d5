"""The words that the search chooses from, with their embeddings."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray
from scipy import sparse

from discod.arrays import Array, unit
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.files import write_atomically
from discod.progress import Progress, silent
from discod.vocabulary.words import BROAD, CENTRED_ON, OBJECT, SAME_QUESTION, Word, read_words

WORDS_FILE = Path(__file__).parent / "data" / "words.txt"
TABLE_FILE = WORDS_FILE.with_suffix(".safetensors")


@dataclass(frozen=True, eq=False)
class Vocabulary:
    words: list[Word]
    embeddings: Array  # [words, width], unit rows
    centres: dict[str, Array]  # the mean embedding of each kind's built-in words
    excluded: frozenset[int] = frozenset()  # no answer, though still rivals to those that may be

    @cached_property
    def directions(self) -> Array:
        """What each word says beyond being of its kind: "red" less "some colour". [words, width]"""
        return self.embeddings - np.stack([self.centres[word.kind] for word in self.words])

    @cached_property
    def answers(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(len(self.words)), list(self.excluded))

    @cached_property
    def centre(self) -> Array:
        """What any caption says; taken from free text, it leaves what that text says."""
        return np.mean(list(self.centres.values()), axis=0)

    @cached_property
    def lengths(self) -> Array:
        return np.linalg.norm(self.directions, axis=1)

    @cached_property
    def rivals(self) -> dict[str, NDArray[np.intp]]:
        """The positions of the words that answer one question, such as "which colour?"."""
        kinds = np.array([SAME_QUESTION.get(word.kind, word.kind) for word in self.words])
        return {str(kind): np.flatnonzero(kinds == kind) for kind in dict.fromkeys(kinds)}

    @cached_property
    def is_object(self) -> NDArray[np.bool_]:
        return np.array([word.kind == OBJECT for word in self.words])

    @cached_property
    def is_broad(self) -> NDArray[np.bool_]:
        return np.array([word.mark == BROAD for word in self.words])

    @cached_property
    def ancestors(self) -> list[list[int]]:
        """For each word, the wider words above it, nearest first."""
        position = {word.key: index for index, word in enumerate(self.words)}
        chains = []
        for index, word in enumerate(self.words):
            chain = [index]
            while word.parent and (above := position.get((word.kind, word.parent.casefold()), index)) not in chain:
                chain.append(above)
                word = self.words[above]
            chains.append(chain[1:])
        return chains

    @cached_property
    def covers(self) -> sparse.csr_array:
        """[narrow, wide]: 1 where the wide word is the narrow one or above it."""
        links = [(index, wide) for index, chain in enumerate(self.ancestors) for wide in (index, *chain)]
        return sparse.csr_array((np.ones(len(links), np.float32), tuple(np.array(links).T)))


@cache
def built_in_words() -> tuple[Word, ...]:
    return tuple(read_words(WORDS_FILE))


def load_vocabulary(
    encoder: Encoder, extra: Sequence[Word] = (), substitute: bool = False, progress: Progress = silent
) -> Vocabulary:
    """The built-in words and the user's, or with `substitute` the user's alone."""
    words = list(built_in_words())
    table = shipped_table(encoder)
    if table is None:
        table = embed_words(words, encoder, progress)
    kinds = np.array([word.kind for word in words])
    centres = {str(kind): table[kinds == CENTRED_ON.get(kind, kind)].mean(0) for kind in np.unique(kinds)}
    rows = {word.key: row for word, row in zip(words, table, strict=True)}
    if new := [word for word in extra if word.key not in rows]:
        rows |= zip((word.key for word in new), embed_words(new, encoder, progress), strict=True)
    chosen = {} if substitute else {word.key: word for word in words}
    chosen |= {word.key: word for word in extra if word.parent or word.key not in chosen}
    return Vocabulary(list(chosen.values()), np.stack([rows[key] for key in chosen]), centres)


def embed_words(words: Sequence[Word], encoder: Encoder, progress: Progress = silent) -> Array:
    captions = embed_texts([caption for word in words for caption in word.captions], encoder, progress)
    starts = np.cumsum([0, *(len(word.captions) for word in words)])[:-1]
    return unit(np.add.reduceat(captions, starts))


def shipped_table(encoder: Encoder) -> Array | None:
    """The built-in words' embeddings, if the package has them for this very model."""
    with safetensors.safe_open(TABLE_FILE, "numpy") as file:
        if file.metadata() != _table_identity(encoder):
            return None
        return unit(file.get_tensor("embeddings").astype(np.float32))


def write_shipped_table(encoder: Encoder, progress: Progress = silent) -> None:
    table = embed_words(built_in_words(), encoder, progress).astype(np.float16)
    write_atomically(TABLE_FILE, safetensors.numpy.save({"embeddings": table}, _table_identity(encoder)))


def _table_identity(encoder: Encoder) -> dict[str, str]:
    captions = "\n".join(caption for word in built_in_words() for caption in word.captions)
    return {"format": "1", "model": encoder.fingerprint, "captions": hashlib.sha256(captions.encode()).hexdigest()}


def direction_of(text: str, vocabulary: Vocabulary, encoder: Encoder) -> Array:
    """The direction for a user's own idea: the vocabulary's if it has the word, since its captions are richer."""
    wanted = " ".join(text.split()).casefold()
    if not wanted:
        raise DiscodError("An idea to check is empty.")
    for word, direction in zip(vocabulary.words, vocabulary.directions, strict=True):
        if word.label.casefold() == wanted:
            return unit(direction)
    return unit(unit(embed_texts([wanted, f"a photo of {wanted}"], encoder).mean(0)) - vocabulary.centre)
