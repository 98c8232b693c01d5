"""The words that say what a class is. They are never a bias or a shortcut, however well they mark its mistakes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from discod.arrays import Array, Indices, Mask, unit
from discod.naming.presence import PresenceClassifier
from discod.settings import LIKELY
from discod.vocabulary.table import Key, Vocabulary
from discod.vocabulary.words import SURROUNDINGS, WHO

_OF_THE_PICTURE = ("quality", "overlay", "style", "lighting")
_SHORTEST_ENDING = 4  # letters; "landbird" ends in a word, but "carpet" is no "pet"
_SEEN_IN, _MIN_MARGIN = 0.8, 0.5  # shares of a class's images, for a word to stand in for its name
_AKIN_COSINE, _RELATED_COSINE = 0.25, 0.1  # between a word's direction and a class name's
_PARTS = 0.4  # the lead of a class's mean score over the mean of all classes, in standard deviations
_MOVES_WITH, _RIVAL_MOVES_WITH = 0.45, 0.2  # the correlation of their scores within the classes


@dataclass(frozen=True)
class ClassWords:
    named: Mask  # [words]: the names, their kinds and their wider words
    kinds: Indices  # the narrowest objects below the classes: for "waterbird", every bird
    subjects: Indices  # the objects that the classes' names end in: for "waterbird", bird
    are_things: bool  # which can stand anywhere, as scenes cannot


@dataclass(frozen=True, eq=False)
class Classes:
    """The classes' names, and some of their images."""

    names: Sequence[str]
    vectors: Array  # [classes, width], of the names
    images: Array
    labels: Indices
    seen: Mapping[int, list[Key]] = field(default_factory=dict)  # the objects that nearly all a class's images show

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        vectors: Array | None,
        images: Array,
        labels: Indices,
        presence: PresenceClassifier,
        words: Vocabulary,
    ) -> "Classes":
        """Names such as "0" have no `vectors`. The word that best tells each class from the others stands in."""
        shown = presence.probabilities_of_words(images, words) > LIKELY
        shown &= ~_of_kinds(words, *SURROUNDINGS, *_OF_THE_PICTURE)
        is_object = words.is_subject & ~words.is_broad & ~words.marked(WHO)
        names, stand_ins, seen = list(names), np.zeros((len(names), images.shape[1]), np.float32), {}
        for label in np.unique(labels).tolist():
            shares = shown[labels == label].mean(0)
            seen[label] = [words.words[word].key for word in np.flatnonzero((shares >= _SEEN_IN) & is_object)]
            leads = shares - shown[labels != label].sum(0) / max(np.sum(labels != label), 1)
            if vectors is None and leads[word := (leads + is_object / 10).argmax()] >= _MIN_MARGIN:
                names[label], stand_ins[label] = words.words[word].label, words.directions[word]
        return cls(names, stand_ins if vectors is None else vectors, images, labels, seen)

    def words_in(self, vocabulary: Vocabulary) -> ClassWords:
        roots, wider, subjects, is_thing = self._named(vocabulary)
        named = np.array([bool(roots.intersection([word, *chain])) for word, chain in enumerate(vocabulary.ancestors)])
        parents = {chain[0] for chain in vocabulary.ancestors if chain}
        kinds = [word for word in np.flatnonzero(named & vocabulary.is_subject) if word not in parents]
        named &= ~vocabulary.marked(WHO)  # "woman" is no kind of nurse, though both are kinds of person
        for word in roots | wider:
            named[[word, *vocabulary.ancestors[word]]] = True
        return ClassWords(named, np.array(kinds, np.intp), np.array(sorted(subjects), np.intp), all(is_thing))

    def meaning_in(self, vocabulary: Vocabulary) -> Mask:
        """The words that name the classes or only restate them. What lies around a thing is no part of it."""
        found = self.words_in(vocabulary)
        return found.named | self._restating(vocabulary) & ~(found.are_things & _of_kinds(vocabulary, *SURROUNDINGS))

    def never_meant(self, vocabulary: Vocabulary) -> Mask:
        """How a picture was taken, and what lies around a thing."""
        around = self.words_in(vocabulary).are_things & _of_kinds(vocabulary, *SURROUNDINGS)
        return around | _of_kinds(vocabulary, "quality", "overlay", "lighting")

    def name_cosines(self, vocabulary: Vocabulary) -> Array:
        """How near each word is to what sets any class's name apart."""
        return np.abs(unit(vocabulary.directions) @ unit(self.vectors - self.vectors.mean(0)).T).max(1)

    def _named(self, vocabulary: Vocabulary) -> tuple[set[int], set[int], set[int], list[bool]]:
        spellings = [_terms(word.label) for word in vocabulary.words]
        by_spelling: dict[str, list[int]] = {}
        for word, spelling in enumerate(spellings):
            by_spelling.setdefault("".join(spelling), []).append(word)
        roots, wider, subjects, is_thing = set(), set(), set[int](), []
        for label, terms in enumerate(map(_terms, self.names)):
            named = by_spelling.get("".join(terms), [])
            attributes = [] if named else _attributes(terms, spellings, vocabulary)
            heads = named or _heads(terms, spellings, vocabulary)
            seen = [vocabulary.positions[key] for key in self.seen.get(label, ()) if key in vocabulary.positions]
            things = heads or ([] if attributes else seen)
            subjects.update(word for word in heads if vocabulary.is_subject[word])
            is_thing.append(bool(things) and not any(vocabulary.words[word].kind in SURROUNDINGS for word in things))
            if attributes:  # "blond person": the hair makes the class, so the kinds of person remain possible biases
                roots.update(attributes)
                wider.update(heads)
            elif named:  # a corgi taken for a terrier is a look-alike, so the parent word and its kinds are banned too
                roots.update(named)
                above = (parent for word in named for parent in vocabulary.ancestors[word][:1])
                roots.update(parent for parent in above if vocabulary.is_subject[parent] > vocabulary.is_broad[parent])
            else:
                roots.update(things)
        return roots, wider, subjects, is_thing

    def _restating(self, vocabulary: Vocabulary) -> Mask:
        """The word "dark-haired" parts blond people from the others, and within each class it rises as "blond" falls.

        Who is shown, and how the picture was taken, may do both too. That is the bias itself.
        """
        names, directions = unit(self.vectors - self.vectors.mean(0)), unit(vocabulary.directions)
        means = np.zeros_like(names)
        for label in np.unique(self.labels):
            means[label] = self.images[self.labels == label].mean(0)
        within = self.images - means[self.labels]
        scores, leads = directions @ within.T, means - means[np.unique(self.labels)].mean(0)
        by_class = unit(scores) @ unit(names @ within.T).T  # [words, classes]
        parts = np.sign(by_class) * (directions @ leads.T) >= _PARTS * scores.std(1, keepdims=True)
        moves, may_move = np.abs(by_class).max(1), vocabulary.marked(WHO) | _of_kinds(vocabulary, *_OF_THE_PICTURE)
        name_cosines = self.name_cosines(vocabulary)
        # A thing that is unrelated in words moves the classes' scores only by standing in the picture.
        is_stranger = vocabulary.is_subject & (name_cosines < _RELATED_COSINE)
        restates = ((np.abs(by_class) >= _MOVES_WITH) & parts).any(1) & ~may_move & ~is_stranger
        restates |= (is_akin := name_cosines >= _AKIN_COSINE)
        # Other answers to the same question need less: "red-haired", but not "wearing glasses".
        answers = [vocabulary.words[word] for word in np.flatnonzero(is_akin & ~vocabulary.is_subject)]
        terms = {(word.kind, term[:_SHORTEST_ENDING]) for word in answers for term in _terms(word.label)[1:]}
        is_worded_alike = [
            any((word.kind, term[:_SHORTEST_ENDING]) in terms for term in _terms(word.label)[1:])
            for word in vocabulary.words
        ]
        is_rival = _of_kinds(vocabulary, *{word.kind for word in answers}) & (moves >= _RIVAL_MOVES_WITH)
        return restates | ((is_rival | is_worded_alike) & ~may_move & ~_of_kinds(vocabulary, *SURROUNDINGS))


def _of_kinds(vocabulary: Vocabulary, *kinds: str) -> Mask:
    return np.array([word.kind in kinds for word in vocabulary.words])


def _terms(text: str) -> list[str]:
    return [re.sub(r"(ie|e)?s*$|y$", "", term) or term for term in re.findall(r"[^\W_]+", text.casefold())]


def _attributes(terms: list[str], spellings: list[list[str]], vocabulary: Vocabulary) -> list[int]:
    return [
        word
        for word, spelling in enumerate(spellings)
        if spelling
        and set(spelling) <= set(terms)
        and not vocabulary.is_subject[word]
        and vocabulary.words[word].kind not in SURROUNDINGS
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
