"""The searches that a calibration is fitted on: pairs with known answers, and variations in which little is right."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array
from discod.encoders.embed import embed_set
from discod.encoders.protocol import Encoder
from discod.errors import DiscodError
from discod.evaluation.answers import ROLES, Pair
from discod.evaluation.ideas import absent_ideas
from discod.evaluation.pairs import files_of
from discod.inputs.read import table_of
from discod.naming.namer import Namer
from discod.naming.ranking import Question, questions, view_of
from discod.naming.shortlist import words_for
from discod.progress import Progress
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import Word

_SMALL_SETS, _OUTLIER_SHARE = (4, 13), 0.35
_WRONG_TERMS = 10  # in a user's list
_VARIATION_WEIGHT = 0.5


@dataclass(frozen=True)
class Case:
    pair: Pair
    sets: list[Array]
    weight: float


@dataclass(frozen=True, eq=False)
class Trial:
    case: Case
    vocabulary: Vocabulary
    questions: list[Question]
    roles: Sequence[int]  # that are scored, as positions in ROLES
    weight: float
    has_answer: bool = True

    def is_right(self, word: int, role: int) -> bool:
        return self.has_answer and self.case.pair.is_right(self.vocabulary.words[word].label, role)


def embed_pairs(pairs: Sequence[Pair], encoder: Encoder, progress: Progress) -> list[Case]:
    """A source weighs as the root of its number of pairs, as thousands from one tell less than dozens from many."""
    files = {given: files_of(given) for given in dict.fromkeys(given for pair in pairs for given in pair.sets)}
    embedded = embed_set(
        table_of(list({file: 0 for listed in files.values() for file in listed}), "pairs"), encoder, progress
    )
    rows = {picture.source: row for picture, row in zip(embedded.pictures, np.array(embedded.embeddings), strict=True)}
    sizes = Counter(pair.source for pair in pairs)
    scale = len(pairs) / sum(size**0.5 for size in sizes.values())

    def case(pair: Pair) -> Case:
        sets = [np.array([rows[file] for file in files[given] if file in rows]) for given in pair.sets]
        if not all(map(len, sets)):
            raise DiscodError(f"No readable image in a set of the pair {pair.name}.")
        return Case(pair, sets, scale / sizes[pair.source] ** 0.5)

    return list(map(case, pairs))


def trials_of(number: int, cases: Sequence[Case], namer: Namer) -> Iterator[Trial]:
    """The pair itself comes first. Some pairs are made small, or get outliers, as users' sets are."""
    case, generator = cases[number], np.random.default_rng(number)
    sets, roles = case.sets, [role for role in range(len(ROLES)) if case.pair.accepted[role]]
    if number % 3 == 1:
        sets = [generator.permutation(images)[: generator.integers(*_SMALL_SETS)] for images in sets]
    elif number % 6 == 2:
        outliers = (cases[n].sets[0] for n in generator.integers(len(cases), size=2))
        sets = [
            np.vstack([own, other[: generator.integers(int(_OUTLIER_SHARE * len(own)) + 1)]])
            for own, other in zip(sets, outliers, strict=True)
        ]
    yield (plain := _trial(case, sets, roles, namer))
    if number % 4 == 3:
        yield _with_users_list(plain, has_answers=number % 20 != 3, generator=generator)

    if number % 10 == 0 and len(case.sets[0]) >= 4:  # the sets differ by chance alone
        yield replace(
            _trial(case, np.array_split(generator.permutation(case.sets[0]), 2), [1, 2], namer), has_answer=False
        )
    elif number % 20 == 3 and (strangers := [other for other in cases if _are_unrelated(case.pair, other.pair)]):
        sets = [case.sets[0], strangers[generator.integers(len(strangers))].sets[1]]  # nothing is shared
        yield replace(_trial(case, sets, [0], namer), has_answer=False)
    elif number % 20 == 7:  # only a user's words are searched, and all are wrong
        words = list(map(Word, absent_ideas(case.pair, _WRONG_TERMS, generator)))
        yield replace(
            _trial(case, sets, roles, replace(namer, book=namer.book.with_users_words(words, True))), has_answer=False
        )


def _trial(case: Case, sets: Sequence[Array], roles: Sequence[int], namer: Namer) -> Trial:
    """Only the words that can be an answer are kept, or thousands of trials would not fit in memory."""
    vocabulary = words_for(sets, namer.book)
    asked = questions([view_of(images, vocabulary, namer.presence) for images in sets], vocabulary)
    eligible = np.flatnonzero(np.any([question.eligible for question in asked], axis=0)).tolist()
    kept = sorted({word for position in eligible for word in (position, *vocabulary.ancestors[position])})
    return Trial(case, vocabulary.only(kept), [question.only(kept) for question in asked], roles, case.weight)


def _with_users_list(trial: Trial, has_answers: bool, generator: np.random.Generator) -> Trial:
    """The wrong terms come from the phrases nearest to the sets, as those of a specialist's list would."""
    vocabulary = trial.vocabulary
    subjects = np.flatnonzero(vocabulary.is_subject & vocabulary.is_allowed).tolist()
    wrong = [word for word in subjects if not any(trial.is_right(word, role) for role in trial.roles)]
    listed = generator.permutation(wrong)[:_WRONG_TERMS].tolist()
    for role, images in enumerate(trial.case.sets, 1) if has_answers else ():
        right = [word for word in subjects if trial.is_right(word, role)]
        nearest = sorted(right, key=lambda word: -images.mean(0) @ vocabulary.embeddings[word])[:3]
        listed += generator.permutation(nearest)[:1].tolist()
    users = frozenset(vocabulary.words[word].key for word in listed)
    return replace(trial, vocabulary=replace(vocabulary, users=users), weight=trial.weight * _VARIATION_WEIGHT)


def _are_unrelated(first: Pair, second: Pair) -> bool:
    words, others = ({word for listed in pair.accepted for word in listed} for pair in (first, second))
    return first.source != second.source and words.isdisjoint(others)
