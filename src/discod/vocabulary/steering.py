"""Which words a search may answer with."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Mask, unit
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.vocabulary.grammar import british
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.relations import SYNONYM_COSINE, same_meaning
from discod.vocabulary.table import Vocabulary, direction_of

log = logging.getLogger("discod")

_NEAREST = 200
# A user who asks about actions or places means the phrases for them too.
_ALSO_MEANS = {"action": "activity", "place": "scene"}


@dataclass(frozen=True)
class Steering:
    about: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.about or self.ignore)

    def ignored(self, book: Phrasebook) -> Mask:
        ignored = np.zeros(len(book.vocabulary.words), bool)
        for text in self.ignore:
            ignored[_words_like(text, book.vocabulary, book.encoder)] = True
        return ignored

    def applied_to(self, book: Phrasebook) -> Phrasebook:
        allowed = np.full(len(book.vocabulary.words), not self.about)
        for topic in self.about:
            allowed[_words_about(topic, book.vocabulary, book.encoder)] = True
        allowed &= ~self.ignored(book)
        if not (allowed & book.vocabulary.is_allowed).any():
            raise DiscodError("--about and --ignore leave no word to search.")
        return replace(book, vocabulary=book.vocabulary.excluding(~allowed))

    def allows(self, description: str) -> bool:
        """Whether something that these words describe may be an answer."""
        known = set(description.casefold().split())

        def names_it(text: str) -> bool:
            return any(known >= set(form.split()) for form in _forms(text))

        return (not self.about or any(map(names_it, self.about))) and not any(map(names_it, self.ignore))


def _forms(text: str) -> set[str]:
    if not (wanted := " ".join(text.split()).casefold()):
        raise DiscodError("A word for --about or --ignore is empty.")
    spelt = british(wanted)
    return {wanted, spelt, spelt.removesuffix("s"), spelt.removesuffix("es"), spelt.replace("ities", "ity")}


def _named(text: str, vocabulary: Vocabulary) -> list[int]:
    forms = _forms(text)
    return [position for position, word in enumerate(vocabulary.words) if word.label.casefold() in forms]


def _of_kind(text: str, vocabulary: Vocabulary) -> list[int]:
    forms = _forms(text)
    kinds = forms | {_ALSO_MEANS.get(form) for form in forms}
    return [position for position, word in enumerate(vocabulary.words) if word.kind in kinds]


def _words_about(topic: str, vocabulary: Vocabulary, encoder: Encoder) -> list[int]:
    """A kind's words, or those under a wider word, or else those nearest in meaning."""
    if of_kind := _of_kind(topic, vocabulary):
        return of_kind
    wider = set(_named(topic, vocabulary))
    if below := [position for position, above in enumerate(vocabulary.ancestors) if not wider.isdisjoint(above)]:
        return below
    log.warning("%r is no kind of word or wider word; searching the %d words nearest to it.", topic, _NEAREST)
    cosines = unit(vocabulary.embeddings - vocabulary.centre) @ direction_of(topic, vocabulary, encoder)
    return np.argsort(-cosines, kind="stable")[:_NEAREST].tolist()


def _words_like(text: str, vocabulary: Vocabulary, encoder: Encoder) -> list[int]:
    """A word with its synonyms, its narrower words and the phrases that hold it, or a whole kind."""
    words, forms = vocabulary.words, _forms(text)
    if of_kind := _of_kind(text, vocabulary):
        return of_kind
    if named := _named(text, vocabulary):
        return [other for other in range(len(words)) if any(same_meaning(other, word, vocabulary) for word in named)]
    cosines = unit(vocabulary.embeddings - vocabulary.centre) @ direction_of(text, vocabulary, encoder)
    return [
        position
        for position, word in enumerate(words)
        if cosines[position] > SYNONYM_COSINE or forms & set(word.label.split())
    ]
