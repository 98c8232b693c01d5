"""The searches that a calibration is fitted on: pairs with known answers, and variations in which little is right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from discod.arrays import Array
from discod.evaluation.answers import ROLES, Pair
from discod.naming.shortlist import with_composed, words_for
from discod.vocabulary.phrasebook import Phrasebook
from discod.vocabulary.table import Vocabulary

_WRONG_TERMS = 10  # in a user's list
_VARIATION_WEIGHT = 0.5
_TWIN_WORDS, _TWIN_STEP = 5, 0.33


@dataclass(frozen=True)
class Case:
    pair: Pair
    sets: list[Array]
    weight: float


@dataclass(frozen=True)
class Trial:
    sets: Sequence[Array]
    vocabulary: Vocabulary
    roles: Sequence[int]  # that are scored, as positions in ROLES
    is_right: Callable[[str, int], bool]
    weight: float


def plain_trial(case: Case, book: Phrasebook) -> Trial:
    roles = [role for role in range(len(ROLES)) if case.pair.accepted[role]]
    vocabulary = with_composed(words_for(case.sets, book), case.sets, book)
    return Trial(case.sets, vocabulary, roles, case.pair.is_right, case.weight)


def trials_with_users_words(number: int, plain: Trial) -> Iterator[Trial]:
    """For every other pair, a user's list of words. One list in five lacks the answer."""
    if number % 2:
        yield _with_users_list(plain, has_answers=number % 10 != 3, seed=number)


def twin_trials(plain: Trial) -> Iterator[Trial]:
    """Where subjects are the answer: the same pair with its subjects drawn together, like near twins.

    Known answers are mostly for easy pairs. Without these, the fit would prefer any word that separates well.
    """
    vocabulary, means = plain.vocabulary, [images.mean(0) for images in plain.sets]
    subjects = np.flatnonzero(vocabulary.is_subject)
    nearest = [subjects[np.argsort(-vocabulary.embeddings[subjects] @ mean)[:_TWIN_WORDS]] for mean in means]
    if all(plain.is_right(vocabulary.words[words[0]].label, role) for role, words in enumerate(nearest, 1)):
        basis = np.linalg.qr(vocabulary.directions[np.concatenate(nearest)].T)[0]
        step = _TWIN_STEP * basis @ (basis.T @ (means[1] - means[0]))
        sets = [plain.sets[0] + step, plain.sets[1] - step]
        yield replace(plain, sets=sets, roles=[1, 2], weight=plain.weight * _VARIATION_WEIGHT)


def unanswerable_trials(number: int, plain: Trial, cases: Sequence[Case], book: Phrasebook) -> Iterator[Trial]:
    """One of four ways to have no answer, in turn."""
    case = cases[number]
    generator, weight, kind = np.random.default_rng(number), case.weight * _VARIATION_WEIGHT, number % 4
    if kind == 0:  # the vocabulary lacks the right subjects
        words = enumerate(plain.vocabulary.words)
        kept = [position for position, word in words if not (word.is_subject and _is_an_answer(word.label, plain))]
        yield replace(plain, vocabulary=plain.vocabulary.only(kept), weight=weight)
    elif kind == 1:  # only a user's words are searched, and all are wrong
        trial = _with_users_list(plain, has_answers=False, seed=number)
        yield replace(trial, vocabulary=trial.vocabulary.excluding(~trial.vocabulary.is_users), weight=weight / 2)
    elif kind == 2 and len(case.sets[0]) >= 4:  # the sets differ by chance alone
        halves = np.array_split(generator.permutation(case.sets[0]), 2)
        yield Trial(halves, words_for(halves, book), [1, 2], _never, 2 * weight)
    elif kind == 3 and (strangers := [other for other in cases if _are_unrelated(case.pair, other.pair)]):
        sets = [case.sets[0], strangers[generator.integers(len(strangers))].sets[1]]  # nothing is shared
        yield Trial(sets, words_for(sets, book), [0], _never, 2 * weight)


def _with_users_list(trial: Trial, has_answers: bool, seed: int) -> Trial:
    """The wrong terms come from the phrases nearest to the sets, as those of a specialist's list would."""
    generator, vocabulary = np.random.default_rng(seed), trial.vocabulary
    subjects = np.flatnonzero(vocabulary.is_subject & vocabulary.is_allowed).tolist()
    wrong = [position for position in subjects if not _is_an_answer(vocabulary.words[position].label, trial)]
    listed = generator.permutation(wrong)[:_WRONG_TERMS].tolist()
    for role, images in enumerate(trial.sets, 1) if has_answers else ():
        right = [position for position in subjects if trial.is_right(vocabulary.words[position].label, role)]
        nearest = sorted(right, key=lambda position: -images.mean(0) @ vocabulary.embeddings[position])[:3]
        listed += generator.permutation(nearest)[:1].tolist()
    users = frozenset(vocabulary.words[position].key for position in listed)
    return replace(trial, vocabulary=replace(vocabulary, users=users), weight=trial.weight * _VARIATION_WEIGHT)


def _is_an_answer(label: str, trial: Trial) -> bool:
    return any(trial.is_right(label, role) for role in trial.roles)


def _are_unrelated(first: Pair, second: Pair) -> bool:
    words, others = ({word for listed in pair.accepted for word in listed} for pair in (first, second))
    return first.source != second.source and words.isdisjoint(others)


def _never(_label: str, _role: int) -> bool:
    return False
