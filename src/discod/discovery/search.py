"""Stage 1 by search: rank real words for each concept, then keep the concepts from leaking into each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.discovery.profile import profile
from discod.discovery.ranking import (
    DISTINCT_WEIGHTS,
    SHARED_WEIGHTS,
    Weights,
    distinct_measures,
    shared_measures,
    weigh,
)
from discod.discovery.vocabulary import Vocabulary
from discod.discovery.words import USUAL
from discod.encoders.protocol import Array

LIST_LENGTH = 5
_CANDIDATES = 100
_SYNONYM_COSINE = 0.62
_NOTABLE_COSINE = 0.078  # the least mean cosine between a set's images and a word that is true of it
# After the first, a word is listed only if it ran the first close, or if enough images bear it out.
_CLOSE_MARGIN = 3.0
_LEAST_SUPPORT = 0.6


@dataclass(frozen=True)
class Found:
    """Positions in the vocabulary, best first."""

    shared: list[int]
    distinct: list[list[int]]
    shared_is_notable: bool


def search(
    sets: Sequence[Array],
    vocabulary: Vocabulary,
    shared_weights: Weights = SHARED_WEIGHTS,
    distinct_weights: Weights = DISTINCT_WEIGHTS,
) -> Found:
    profiles = [profile(images, vocabulary) for images in sets]
    coverage = np.array([own.shown.mean(0) for own in profiles])  # [sets, words]
    fits = np.array([own.scores.mean(0) / vocabulary.lengths >= _NOTABLE_COSINE for own in profiles])
    shared_scores = weigh(shared_measures(profiles, vocabulary), shared_weights)
    candidates = [word for word in _best(shared_scores, vocabulary) if vocabulary.words[word].mark != USUAL]
    shared = _shortlist(candidates, shared_scores, coverage.min(0) * fits.all(0), vocabulary)
    is_notable = bool(shared) and bool(fits[:, shared[0]].all())

    distinct = []
    for position, own in enumerate(profiles):
        measures = distinct_measures(own, [other for other in profiles if other is not own], vocabulary)
        scores = weigh(measures, distinct_weights)
        candidates = [word for word in _best(scores, vocabulary) if measures["contrast"][word] >= 0]
        if is_notable:
            candidates = [word for word in candidates if not _implies(shared[0], word, vocabulary)]
            candidates[1:] = [word for word in candidates[1:] if word not in shared]
        support = fits[position] * (coverage[position] - np.delete(coverage, position, axis=0).max(0))
        distinct.append(_shortlist(candidates, scores, support, vocabulary))
    shared[1:] = [word for word in shared[1:] if not any(word in words for words in distinct)]
    return Found(shared, distinct, is_notable)


def _shortlist(ranked: list[int], scores: Array, support: Array, vocabulary: Vocabulary) -> list[int]:
    close = [word for word in ranked if scores[ranked[0]] - scores[word] < _CLOSE_MARGIN]
    return different_ideas(
        close + [word for word in ranked[len(close) :] if support[word] >= _LEAST_SUPPORT], vocabulary
    )


def different_ideas(ranked: Sequence[int], vocabulary: Vocabulary) -> list[int]:
    kept: list[int] = []
    for word in ranked:
        if len(kept) < LIST_LENGTH and not any(same_idea(word, other, vocabulary) for other in kept):
            kept.append(word)
    return kept


def _best(scores: Array, vocabulary: Vocabulary) -> list[int]:
    return vocabulary.answers[np.argsort(-scores[vocabulary.answers], kind="stable")[:_CANDIDATES]].tolist()


def _implies(shared: int, word: int, vocabulary: Vocabulary) -> bool:
    """Whether `word` repeats the shared word: with "pepper" shared, "vegetable" and "bell pepper" are leaks."""
    return word in vocabulary.ancestors[shared] or _terms(shared, vocabulary) <= _terms(word, vocabulary)


def same_idea(first: int, second: int, vocabulary: Vocabulary) -> bool:
    """Whether one word is a kind of the other, contains it, or is its synonym."""
    if _implies(first, second, vocabulary) or _implies(second, first, vocabulary):
        return True
    lengths = vocabulary.lengths[first] * vocabulary.lengths[second]
    return bool(vocabulary.directions[first] @ vocabulary.directions[second] > _SYNONYM_COSINE * lengths)


def _terms(word: int, vocabulary: Vocabulary) -> set[str]:
    return {term.removesuffix("s") for term in vocabulary.words[word].label.casefold().split()}
