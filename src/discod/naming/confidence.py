"""The measures of whether a label is right. Its confidence is a logistic function of their weighted sum."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from discod.arrays import Array, softmax
from discod.naming.profile import Profile
from discod.naming.ranking import COSINE_SCALE, Measures, effect_size, log_scaled, weigh
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary

_MOST_IMAGES = 20  # no larger set was calibrated on, and more images make a wrong word no truer


def confidence_measures(
    listed: Sequence[int],
    ranked: Sequence[int],
    scores: Array,
    profiles: Sequence[Profile],
    chosen: int | None,
    vocabulary: Vocabulary,
) -> Measures:
    """For each listed word. `ranked` holds its rivals too; `chosen` is its set, or None for a shared word."""
    words, is_subject = list(listed), vocabulary.is_subject[list(listed)]
    showing = profiles if chosen is None else [profiles[chosen]]

    def least(of_set: Callable[[Profile], Array]) -> Array:
        return np.min([of_set(seen) for seen in showing], axis=0)

    agrees = np.array([[same_meaning(word, rival, vocabulary) for rival in ranked] for word in words])
    agreement = np.clip(agrees @ softmax(scores[list(ranked)]), 1e-6, 1 - 1e-6)
    subjects = least(lambda seen: seen.cosines) * vocabulary.is_subject
    measures = {
        "constant": np.ones(len(words)),
        "is_subject": is_subject * 1.0,
        "rank_score": scores[words] / 10,
        "lead": np.tanh(np.log(agreement / (1 - agreement)) / 6),
        "subject_score": is_subject * least(lambda seen: seen.scores[:, words].mean(0)) * COSINE_SCALE,
        "attribute_surplus": ~is_subject * least(lambda seen: seen.surplus[words]) * COSINE_SCALE,
        "presence": log_scaled(least(lambda seen: seen.presence[:, words].mean(0))),
        "choice": log_scaled(least(lambda seen: seen.choice[:, words].mean(0))),
        "lead_of_excluded": is_subject * (subjects.max() - (subjects * vocabulary.is_allowed).max()) * COSINE_SCALE,
    }
    if chosen is None:
        return measures
    inside, others = profiles[chosen], [seen for position, seen in enumerate(profiles) if position != chosen]
    gap = np.min([inside.mean_score[words] - other.mean_score[words] for other in others], axis=0)
    effect = np.min([effect_size(inside, other, words) for other in others], axis=0)
    images = min(_MOST_IMAGES, *(len(seen.scores) for seen in profiles))
    return measures | {"gap": np.tanh(gap * COSINE_SCALE), "significance": np.tanh(effect * images**0.5 / 8)}


def chance(measures: Measures, weights: Mapping[str, float]) -> Array:
    return (1 + np.tanh(weigh(measures, weights) / 2)) / 2
