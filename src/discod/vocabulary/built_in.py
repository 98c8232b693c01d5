"""The built-in words and phrases, and their embeddings by any encoder. See docs/vocabulary.md."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from discod.arrays import Array, unit
from discod.encoders.embed import embed_texts
from discod.encoders.protocol import Encoder
from discod.files import write_atomically
from discod.progress import Progress, silent
from discod.vocabulary.grammar import runs, stems
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.word_lists import read_words
from discod.vocabulary.words import CENTRED_ON, Word, merged

DATA = Path(__file__).parent / "data"
# The core words, as a tree: every attribute, and common objects. Audits, captions and heat maps use these alone.
CORE_FILE = DATA / "words.txt"
# All words in the order of the table's rows, the core first: label, kind, mark and wider words, between tabs.
PHRASES_FILE = DATA / "phrases.tsv"
TABLE_FILE = DATA / "phrases.safetensors"


@cache
def core_words() -> tuple[Word, ...]:
    return tuple(word._replace(is_core=True) for word in read_words(CORE_FILE))


@cache
def all_words() -> tuple[Word, ...]:
    rows = (line.split("\t") for line in PHRASES_FILE.read_text(encoding="utf-8").splitlines())
    core = len(core_words())
    return tuple(
        Word(label, kind, tuple(parents), mark, row < core) for row, (label, kind, mark, *parents) in enumerate(rows)
    )


@cache
def phrase_counts() -> Counter[tuple[str, ...]]:
    """For a run of stems, how many phrases hold it. Plain words are in many."""
    return Counter(run for word in all_words() for run in set(runs(stems(word.label))))


def load_vocabulary(
    encoder: Encoder, extra: Sequence[Word] = (), substitute: bool = False, progress: Progress = silent
) -> Vocabulary:
    """The core words and the user's, or with `substitute` the user's alone."""
    core = core_words()
    table = shipped_table(len(core)) if has_shipped_table(encoder) else embed_words(core, encoder, progress)
    rows = {word.key: row for word, row in zip(core, table, strict=True)}
    if new := [word for word in extra if word.key not in rows]:
        rows |= zip((word.key for word in new), embed_words(new, encoder, progress), strict=True)
    chosen = {} if substitute else {word.key: word for word in core}
    chosen |= {word.key: word for word in extra if word.parents or word.key not in chosen}
    return Vocabulary(list(chosen.values()), np.stack([rows[key] for key in chosen]), centres_of(table))


def centres_of(table: Array) -> dict[str, Array]:
    """From the rows of the core words, with which every table begins."""
    kinds = np.array([word.kind for word in core_words()])
    return {str(kind): table[: len(kinds)][kinds == CENTRED_ON.get(kind, kind)].mean(0) for kind in np.unique(kinds)}


def embed_words(words: Sequence[Word], encoder: Encoder, progress: Progress = silent) -> Array:
    return embed_captions([word.captions for word in words], encoder, progress)


def embed_captions(captions: Sequence[Sequence[str]], encoder: Encoder, progress: Progress = silent) -> Array:
    """The mean embedding of each list of captions."""
    rows = embed_texts([caption for several in captions for caption in several], encoder, progress)
    return unit(np.add.reduceat(rows, np.cumsum([0, *map(len, captions)])[:-1]))


def has_shipped_table(encoder: Encoder) -> bool:
    return shipped_identity()["model"] == encoder.fingerprint


@cache
def shipped_identity() -> dict[str, str]:
    with safetensors.safe_open(TABLE_FILE, "numpy") as file:
        return file.metadata()


def shipped_table(rows: int | None = None) -> Array:
    """The default encoder's embeddings of all words, or of the first `rows`."""
    with safetensors.safe_open(TABLE_FILE, "numpy") as file:
        table = file.get_slice("levels")[:rows].astype(np.float32)
        table *= file.get_tensor("steps")[:rows, None]
        table += file.get_tensor("mean")
        return table


def write_built_in(phrases: Sequence[Word], encoder: Encoder, progress: Progress = silent) -> None:
    """Rows are stored in 8 bits, as differences from their mean, which is most of each.

    Embedding all words takes a quarter of an hour, so a row whose captions are unchanged is kept.
    """
    words, rows = merged(core_words(), phrases), {}
    if TABLE_FILE.exists() and shipped_identity() == _identity(all_words(), encoder):
        rows = {tuple(word.captions): row for word, row in zip(all_words(), shipped_table(), strict=True)}
    if new := [word for word in words if tuple(word.captions) not in rows]:
        rows |= zip((tuple(word.captions) for word in new), embed_words(new, encoder, progress), strict=True)
    table = np.stack([rows[tuple(word.captions)] for word in words])
    mean = table.mean(0)
    steps = np.abs(table - mean).max(1) / 127
    tensors = {"levels": np.rint((table - mean) / steps[:, None]).astype(np.int8), "steps": steps, "mean": mean}
    lines = ("\t".join([word.label, word.kind, word.mark, *word.parents]) + "\n" for word in words)
    write_atomically(PHRASES_FILE, "".join(lines).encode())
    write_atomically(TABLE_FILE, safetensors.numpy.save(tensors, _identity(words, encoder)))


def _identity(words: Sequence[Word], encoder: Encoder) -> dict[str, str]:
    return {"format": "2", "model": encoder.fingerprint, "captions": captions_digest(words)}


def captions_digest(words: Sequence[Word]) -> str:
    return hashlib.sha256("\n".join(caption for word in words for caption in word.captions).encode()).hexdigest()
