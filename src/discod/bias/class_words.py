"""The words that say what a class is. They never count as a bias, however well they mark its mistakes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Indices, Mask
from discod.naming.profile import profile
from discod.vocabulary.table import Vocabulary

_SURROUNDINGS = ("place", "background", "scene")  # a "water bird" is not water
_SHORTEST_ENDING = 4  # letters; "landbird" ends in a word, but "carpet" is no "pet"
_SEEN_IN = 0.8
_MOST_IMAGES = 200
_AKIN_COSINE = 0.4


@dataclass(frozen=True)
class ClassWords:
    """The words that name the classes, their kinds and their ancestors."""

    banned: Mask  # [words]
    kinds: Indices  # the narrowest banned objects: for "waterbird", every bird
    subjects: Indices  # the objects that the classes' names end in: for "waterbird", bird
    is_object: Mask  # [classes]: whether the class is a thing, which can stand anywhere, and not a scene


def find_class_words(classes: Sequence[str], embeddings: Array, labels: Indices, vocabulary: Vocabulary) -> ClassWords:
    spellings = [_terms(word.label) for word in vocabulary.words]
    by_spelling: dict[str, list[int]] = {}
    for word, spelling in enumerate(spellings):
        by_spelling.setdefault("".join(spelling), []).append(word)
    roots, wider, subjects, is_object = set(), set(), set[int](), []
    for position, name in enumerate(classes):
        terms = _terms(name)
        named = by_spelling.get("".join(terms), [])
        traits = [] if named else _traits(terms, spellings, vocabulary)
        heads = named or _heads(terms, spellings, vocabulary)
        things = heads or ([] if traits else _seen(embeddings[labels == position][:_MOST_IMAGES], vocabulary))
        subjects.update(word for word in heads if vocabulary.is_subject[word])
        is_object.append(bool(things) and not any(vocabulary.words[word].kind in _SURROUNDINGS for word in things))
        if traits:  # "blond person": the hair makes the class, so the kinds of person remain possible biases
            roots.update(traits)
            wider.update(heads)
        elif named:  # a corgi taken for a terrier is a look-alike, so the parent word and its kinds are banned too
            roots.update(named)
            parents = (parent for word in named for parent in vocabulary.ancestors[word][:1])
            roots.update(parent for parent in parents if vocabulary.is_subject[parent] > vocabulary.is_broad[parent])
        else:
            roots.update(things)

    banned = np.array([bool(roots.intersection([word, *chain])) for word, chain in enumerate(vocabulary.ancestors)])
    parents_of_any = {chain[0] for chain in vocabulary.ancestors if chain}
    kinds = [word for word in np.flatnonzero(banned & vocabulary.is_subject) if word not in parents_of_any]
    for word in roots | wider:
        banned[[word, *vocabulary.ancestors[word]]] = True
    for word in (word for word in roots if not vocabulary.is_subject[word]):
        cosines = vocabulary.directions @ vocabulary.directions[word] / vocabulary.lengths / vocabulary.lengths[word]
        banned |= cosines > _AKIN_COSINE
    return ClassWords(banned, np.array(kinds, np.intp), np.array(sorted(subjects), np.intp), np.array(is_object))


def _terms(text: str) -> list[str]:
    return [re.sub(r"(ie|e)?s*$|y$", "", term) or term for term in re.findall(r"[^\W_]+", text.casefold())]


def _traits(terms: list[str], spellings: list[list[str]], vocabulary: Vocabulary) -> list[int]:
    return [
        word
        for word, spelling in enumerate(spellings)
        if spelling
        and set(spelling) <= set(terms)
        and not vocabulary.is_subject[word]
        and vocabulary.words[word].kind not in _SURROUNDINGS
    ]


def _heads(terms: list[str], spellings: list[list[str]], vocabulary: Vocabulary) -> list[int]:
    """The object that a name ends in, the longest if there are several."""
    name = "".join(terms)
    endings = {
        word: "".join(spelling)
        for word, spelling in enumerate(spellings)
        if spelling and vocabulary.is_subject[word] and name.endswith("".join(spelling))
    }
    fitting = [word for word in endings if len(endings[word]) >= _SHORTEST_ENDING or spellings[word] == terms[-1:]]
    return sorted(fitting, key=lambda word: -len(endings[word]))[:1]


def _seen(images: Array, vocabulary: Vocabulary) -> list[int]:
    """For a name that says nothing, such as "0": the objects that nearly all its images show."""
    if not len(images):
        return []
    is_seen = profile(images, vocabulary).leads.mean(0) >= _SEEN_IN
    return np.flatnonzero(is_seen & vocabulary.is_subject & ~vocabulary.is_broad).tolist()
