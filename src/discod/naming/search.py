"""Stage 1 by search: rank real words for each concept, and keep the shared concept out of the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array, Mask, softmax, unit
from discod.naming.confidence import chance, confidence_measures
from discod.naming.profile import Profile, profile
from discod.naming.ranking import COSINE_SCALE, Measures, distinct_measures, log_scaled, shared_measures, weigh
from discod.stats.auc import separation, set_and_rest
from discod.vocabulary.calibration import Calibration, Weights
from discod.vocabulary.relations import contains, without_synonyms
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import USUAL

_RIVALS = 60
_NEARLY = 1.0  # in the logarithm of odds
# A subject further behind the best, in cosine, or less often mentioned, is not in the images, even if it separates.
_MOST_LAG, _LEAST_MENTION = 0.09, 0.017
_SAME_IDEA_COSINE = 0.75
_NOTABLE = 0.25  # the least confidence of a shared concept that is worth a headline
_WORTH_LISTING = 0.05  # the least confidence of a word after the first


@dataclass(frozen=True)
class Ranking:
    """The answer to one question, with all that the fit of a calibration needs."""

    confidences: dict[int, float]  # by position in the vocabulary, best first
    measures: Measures
    eligible: Mask
    listed: list[int]  # with the unlikely words too
    evidence: Measures  # of the listed words

    @property
    def words(self) -> list[int]:
        return list(self.confidences)


@dataclass(frozen=True)
class Found:
    shared: Ranking
    distinct: list[Ranking]
    shared_is_notable: bool
    coverage: Array  # [sets, words]


def search(sets: Sequence[Array], vocabulary: Vocabulary, calibration: Calibration) -> Found:
    profiles = [profile(images, vocabulary) for images in sets]
    measures = distinct_measures(profiles, vocabulary)
    eligible = [vocabulary.is_allowed & (of_set["contrast"] > 0) & _fits(of_set, vocabulary) for of_set in measures]
    scores = np.where(eligible, [weigh(of_set, calibration.distinct) for of_set in measures], -np.inf)
    as_distinct = np.array([softmax(row) if row.max() > -np.inf else np.zeros_like(row) for row in scores])

    as_shared = shared_measures(profiles, as_distinct, vocabulary)

    def rank_shared(eligible: Mask) -> Ranking:
        weights = calibration.shared, calibration.shared_confidence
        return _rank(as_shared, eligible & ~vocabulary.marked(USUAL), weights, profiles, None, vocabulary)

    shared = rank_shared(vocabulary.is_allowed)
    notable = next((word for word in shared.words[:1] if shared.confidences[word] >= _NOTABLE), None)

    weights, is_leak = (calibration.distinct, calibration.distinct_confidence), _says_no_more_than(notable, vocabulary)
    distinct = [
        _rank(measures[chosen], eligible[chosen] & ~is_leak, weights, profiles, chosen, vocabulary)
        for chosen in range(len(sets))
    ]
    firsts = [word for ranking in distinct for word in ranking.words[:1]]
    if shared.words and shared.words[0] in firsts:
        shared = rank_shared(vocabulary.is_allowed & ~np.isin(range(len(vocabulary.words)), firsts))
    _drop_runners_up_of_other_lists(shared, distinct, notable is not None)
    coverage = np.array([seen.shown.mean(0) for seen in profiles])
    return Found(shared, distinct, notable is not None and bool(coverage[:, notable].all()), coverage)


def _fits(measures: Measures, vocabulary: Vocabulary) -> Mask:
    is_near = measures["surplus"] > -_MOST_LAG * COSINE_SCALE
    is_mentioned = measures["subject_mention"] > log_scaled(np.array(_LEAST_MENTION))
    return (is_near & is_mentioned) | ~vocabulary.is_subject | vocabulary.is_users


def _rank(
    measures: Measures,
    eligible: Mask,
    weights: tuple[Weights, Weights],
    profiles: Sequence[Profile],
    chosen: int | None,
    vocabulary: Vocabulary,
) -> Ranking:
    scores = weigh(measures, weights[0])
    order = np.argsort(-scores, kind="stable")
    ranked = order[eligible[order]][:_RIVALS].tolist()
    if chosen is not None:
        inside, rest = set_and_rest([seen.scores[:, ranked] for seen in profiles], chosen)
        ranked = [word for word, *sides in zip(ranked, inside.T, rest.T, strict=True) if separation(*sides) > 0.5]
    if not (listed := without_synonyms(_plainest_first(ranked, scores, vocabulary), vocabulary)):
        return Ranking({}, measures, eligible, [], {})
    evidence = confidence_measures(listed, ranked, scores, profiles, chosen, vocabulary)
    chances = np.minimum.accumulate(chance(evidence, weights[1])).tolist()
    likely = {word: value for word, value in zip(listed, chances, strict=True) if value >= _WORTH_LISTING}
    return Ranking(likely or {listed[0]: chances[0]}, measures, eligible, listed, evidence)


def _plainest_first(ranked: list[int], scores: Array, vocabulary: Vocabulary) -> list[int]:
    """A part of the best phrase that ranks nearly as well claims less: "skydiving" for "formation skydiving"."""
    close = (word for word in ranked if scores[word] >= scores[ranked[0]] - _NEARLY)
    parts = [word for word in close if vocabulary.stem_sets[word] < vocabulary.stem_sets[ranked[0]]]
    return parts[:1] + ranked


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
