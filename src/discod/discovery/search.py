"""Stage 1 by search: rank real words for each concept, then keep the concepts from leaking into each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.discovery.profile import profile
from discod.discovery.ranking import (
    DISTINCT_WEIGHTS,
    SHARED_WEIGHTS,
    Weights,
    distinct_measures,
    shared_measures,
    weigh,
)
from discod.vocabulary.relations import implies, same_meaning
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import USUAL

LIST_LENGTH = 5
_CANDIDATES = 100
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
            candidates = [word for word in candidates if not implies(shared[0], word, vocabulary)]
            candidates[1:] = [word for word in candidates[1:] if word not in shared]
        support = fits[position] * (coverage[position] - np.delete(coverage, position, axis=0).max(0))
        distinct.append(_shortlist(candidates, scores, support, vocabulary))
    shared[1:] = [word for word in shared[1:] if not any(word in words for words in distinct)]
    return Found(shared, distinct, is_notable)


def _shortlist(ranked: list[int], scores: Array, support: Array, vocabulary: Vocabulary) -> list[int]:
    close = [word for word in ranked if scores[ranked[0]] - scores[word] < _CLOSE_MARGIN]
    return without_synonyms(
        close + [word for word in ranked[len(close) :] if support[word] >= _LEAST_SUPPORT], vocabulary
    )


def without_synonyms(ranked: Sequence[int], vocabulary: Vocabulary) -> list[int]:
    kept: list[int] = []
    for word in ranked:
        if len(kept) < LIST_LENGTH and not any(same_meaning(word, other, vocabulary) for other in kept):
            kept.append(word)
    return kept


def _best(scores: Array, vocabulary: Vocabulary) -> list[int]:
    return vocabulary.answers[np.argsort(-scores[vocabulary.answers], kind="stable")[:_CANDIDATES]].tolist()
