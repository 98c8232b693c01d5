"""Which words a search may answer with."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from discod.arrays import unit
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary, direction_of

log = logging.getLogger("discod")

_NEAREST = 40
_SYNONYM_COSINE = 0.62


def steered(vocabulary: Vocabulary, about: Sequence[str], ignore: Sequence[str], encoder: Encoder) -> Vocabulary:
    allowed = np.full(len(vocabulary.words), not about)
    for topic in about:
        allowed[_words_about(topic, vocabulary, encoder)] = True
    for text in ignore:
        allowed[_words_like(text, vocabulary, encoder)] = False
    if not allowed.any():
        raise DiscodError("--about and --ignore leave no word to search.")
    return replace(vocabulary, excluded=frozenset(np.flatnonzero(~allowed).tolist()))


def _forms(text: str) -> set[str]:
    if not (wanted := " ".join(text.split()).casefold()):
        raise DiscodError("A word for --about or --ignore is empty.")
    spelt = wanted.replace("color", "colour").replace("gray", "grey")
    return {wanted, spelt, spelt.removesuffix("s"), spelt.removesuffix("es")}


def _named(text: str, vocabulary: Vocabulary) -> list[int]:
    forms = _forms(text)
    return [index for index, word in enumerate(vocabulary.words) if word.label.casefold() in forms]


def _words_about(topic: str, vocabulary: Vocabulary, encoder: Encoder) -> list[int]:
    """A kind's words, or those under a wider word, or else those nearest in meaning."""
    forms, wider = _forms(topic), set(_named(topic, vocabulary))
    of_kind = [index for index, word in enumerate(vocabulary.words) if word.kind in forms]
    if words := of_kind or [index for index, chain in enumerate(vocabulary.ancestors) if wider & set(chain)]:
        return words
    log.warning("%r is no kind of word or wider word; searching the %d words nearest to it.", topic, _NEAREST)
    cosines = unit(vocabulary.embeddings - vocabulary.centre) @ direction_of(topic, vocabulary, encoder)
    return np.argsort(-cosines, kind="stable")[:_NEAREST].tolist()


def _words_like(text: str, vocabulary: Vocabulary, encoder: Encoder) -> list[int]:
    """A word with its synonyms and narrower words, or a whole kind."""
    words, forms = vocabulary.words, _forms(text)
    if of_kind := [index for index, word in enumerate(words) if word.kind in forms]:
        return of_kind
    if named := _named(text, vocabulary):
        return [index for index in range(len(words)) if any(same_meaning(index, own, vocabulary) for own in named)]
    cosines = unit(vocabulary.embeddings - vocabulary.centre) @ direction_of(text, vocabulary, encoder)
    return [
        index for index, word in enumerate(words) if cosines[index] > _SYNONYM_COSINE or forms & set(word.label.split())
    ]
