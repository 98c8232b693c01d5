"""Stage 1 by search: rank real words for each concept, and keep the shared concept out of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from discod.arrays import Array, Mask, unit
from discod.naming.calibration import Calibration, Weights, weigh
from discod.naming.confidence import confidence_features
from discod.naming.features import Measures
from discod.naming.ranking import Question, wording
from discod.settings import LIKELY
from discod.vocabulary.built_in import phrase_counts
from discod.vocabulary.grammar import stems
from discod.vocabulary.relations import LIST_LENGTH, contains, without_synonyms
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import WHO

NOTABLE = 0.25  # the least confidence of a shared concept that is worth a headline
_RIVALS = 30
_NEARLY = 1.0  # in the logarithm of odds
_LARGE_EFFECT = np.tanh(0.8 / 2)  # Cohen's d of 0.8, on the scale of the feature
_SAME_IDEA_COSINE = 0.75
_WORTH_LISTING = 0.05  # the least confidence of a word after the first


@dataclass(frozen=True)
class Ranking:
    """The answer to one question, with what the fit of a calibration needs."""

    confidences: dict[int, float]  # by position in the vocabulary, best first
    listed: list[int]  # with the unlikely words too
    evidence: Measures  # of the listed words

    @property
    def words(self) -> list[int]:
        return list(self.confidences)


def search(asked: Sequence[Question], vocabulary: Vocabulary, calibration: Calibration) -> list[Ranking]:
    """An answer to each question: the shared one, then one for each set."""
    plainness = wording(vocabulary)

    def rank(position: int, barred: Mask) -> Ranking:
        question, weights = asked[position], (calibration.shared, calibration.shared_confidence)
        weights = (calibration.distinct, calibration.distinct_confidence) if position else weights
        scores = weigh(question.features | plainness, weights[0])
        return _rank(scores, question.eligible & vocabulary.is_allowed & ~barred, question, weights[1], vocabulary)

    is_who = vocabulary.marked(WHO)

    def rank_distinct(position: int, notable: int | None) -> Ranking:
        """Where the sets are two kinds of one thing, those kinds go before who takes part: "beam" before "woman"."""
        is_leak = _says_no_more_than(notable, vocabulary)
        found = rank(position, is_leak)
        if found.words and is_who[who := found.words[0]] and (other := rank(position, is_leak | is_who)).words:
            (first, confidence), *rest = other.confidences.items()
            if confidence >= LIKELY and notable in vocabulary.ancestors[first]:
                second = min(confidence, found.confidences[who])
                rest = [(word, min(second, value)) for word, value in rest[: LIST_LENGTH - 2]]
                return replace(other, confidences=dict([(first, confidence), (who, second), *rest]))
        return found

    def rank_all(not_shared: Mask) -> tuple[Ranking, int | None, list[Ranking]]:
        shared = rank(0, not_shared)
        notable = next((word for word in shared.words[:1] if shared.confidences[word] >= NOTABLE), None)
        return shared, notable, [rank_distinct(position, notable) for position in range(1, len(asked))]

    shared, notable, distinct = rank_all(np.zeros(len(vocabulary.words), bool))
    not_shared = _rivals_of_own_words(distinct, asked[1:], vocabulary)
    if notable is not None and not_shared[notable]:  # it names one of the sets, and is now free to be that set's word
        shared, notable, distinct = rank_all(not_shared)
    not_shared[[word for ranking in distinct for word in ranking.words[:1]]] = True
    if not_shared[shared.words].any():
        shared = rank(0, not_shared)
    _drop_runners_up_of_other_lists(shared, distinct, notable is not None)
    return [shared, *distinct]


def _rivals_of_own_words(distinct: Sequence[Ranking], asked: Sequence[Question], vocabulary: Vocabulary) -> Mask:
    """Return the words that are untrue of a set: its own word is another kind of the same thing, and they fit it worse.

    The encoder sees "tennis" in every photo of table tennis too, so a word's probabilities do not show that.
    """
    is_rival = np.zeros(len(vocabulary.words), bool)
    for ranking, question in zip(distinct, asked, strict=True):
        for own in (word for word in ranking.words[:1] if ranking.confidences[word] >= NOTABLE):
            parents = {word for word in vocabulary.parents_of(own) if not vocabulary.is_broad[word]}
            is_lower = vocabulary.is_subject & (question.features["effect"] < -_LARGE_EFFECT)
            for word in np.setdiff1d(np.flatnonzero(is_lower), vocabulary.ancestors[own]).tolist():
                is_rival[word] |= not parents.isdisjoint(vocabulary.parents_of(word))
    return is_rival


def _rank(scores: Array, eligible: Mask, question: Question, weights: Weights, vocabulary: Vocabulary) -> Ranking:
    order = np.argsort(-scores, kind="stable")
    ranked = order[eligible[order]][:_RIVALS].tolist()
    if not (listed := without_synonyms(_plainest_first(ranked, scores, vocabulary), vocabulary)):
        return Ranking({}, [], {})
    evidence = confidence_features(listed, ranked, scores, question, vocabulary)
    # A fit has no weights for the confidence yet.
    probabilities = np.minimum.accumulate(expit(weigh(evidence, weights))).tolist() if weights else [1.0] * len(listed)
    likely = {word: value for word, value in zip(listed, probabilities, strict=True) if value >= _WORTH_LISTING}
    return Ranking(likely or {listed[0]: probabilities[0]}, listed, evidence)


def _plainest_first(ranked: list[int], scores: Array, vocabulary: Vocabulary) -> list[int]:
    """Of the words that rank nearly as well, a part of the best phrase, or a kind of it that is said more often.

    So "skydiving" goes before "formation skydiving", and "square" before "rectangle".
    """
    if not ranked or vocabulary.is_users[best := ranked[0]]:  # the user chose that wording
        return ranked

    def is_plainer(word: int) -> bool:
        uses, others = (phrase_counts()[stems(vocabulary.words[n].label)] for n in (word, best))
        is_part = vocabulary.stem_sets[word] < vocabulary.stem_sets[best]
        return is_part or (best in vocabulary.ancestors[word] and uses > others)

    return [word for word in ranked if scores[word] >= scores[best] - _NEARLY and is_plainer(word)][:1] + ranked


def _says_no_more_than(shared: int | None, vocabulary: Vocabulary) -> Mask:
    """The shared concept, the words in it, the words above it, and its other forms: "gymnast" for "gymnastics"."""
    words = range(len(vocabulary.words))
    if shared is None:
        return np.zeros(len(words), bool)
    leaks = unit(vocabulary.directions) @ unit(vocabulary.directions[shared]) > _SAME_IDEA_COSINE
    for word in np.flatnonzero(leaks).tolist():
        leaks[word] = shared not in vocabulary.ancestors[word] and not contains(word, shared, vocabulary)
    leaks |= [contains(shared, word, vocabulary) for word in words]
    leaks[vocabulary.ancestors[shared]] = True
    return leaks


def _drop_runners_up_of_other_lists(shared: Ranking, distinct: Sequence[Ranking], shared_is_notable: bool) -> None:
    """No word is both shared and distinct. It stays where it is the more likely to be right."""
    for ranking in distinct:
        for word in set(shared.words) & set(ranking.words):
            stays_distinct = word == ranking.words[0] or ranking.confidences[word] >= shared.confidences[word]
            if stays_distinct and word != shared.words[0]:
                del shared.confidences[word]
            elif not stays_distinct and shared_is_notable:
                del ranking.confidences[word]
