"""The measures of whether a label is right. Its confidence is a logistic function of their weighted sum."""

from collections.abc import Mapping, Sequence

import numpy as np

from discod.arrays import Array, softmax
from discod.discovery.profile import Profile
from discod.discovery.ranking import COSINE_SCALE, Measures, effect_size, log_scaled, weigh
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary


def confidence_measures(
    listed: Sequence[int],
    ranked: Sequence[int],
    scores: Array,
    profiles: Sequence[Profile],
    chosen: int | None,
    vocabulary: Vocabulary,
) -> Measures:
    """For each listed word. `ranked` holds its rivals too; `chosen` is its set, or None for a shared word."""
    words, probabilities = list(listed), softmax(scores[list(ranked)])
    inside = profiles if chosen is None else [profiles[chosen]]
    is_subject = vocabulary.is_subject[words]
    agreement = [probabilities @ [same_meaning(word, rival, vocabulary) for rival in ranked] for word in words]
    best = np.min([seen.cosines[vocabulary.is_subject].max() for seen in inside])
    cosines = np.min([seen.cosines[words] for seen in inside], axis=0)
    measures = {
        "constant": np.ones(len(words)),
        "is_first": (np.arange(len(words)) == 0) * 1.0,
        "is_subject": is_subject * 1.0,
        "score": scores[words] / 10,
        "agreement": np.array(agreement),
        "subject_cosine": is_subject * cosines * COSINE_SCALE,
        "subject_lag": is_subject * (cosines - best) * COSINE_SCALE,
        "attribute_surplus": ~is_subject * np.min([seen.surplus[words] for seen in inside], 0) * COSINE_SCALE,
        "presence": log_scaled(np.min([seen.presence[:, words].mean(0) for seen in inside], axis=0)),
    }
    if chosen is None:
        spread = np.ptp([seen.cosines[words] for seen in profiles], axis=0)
        return measures | {"unevenness": spread * COSINE_SCALE}
    own_scores = profiles[chosen].scores[:, words]
    others = [seen.scores[:, words] for position, seen in enumerate(profiles) if position != chosen]
    gap = np.min([own_scores.mean(0) - other.mean(0) for other in others], axis=0)
    effect = np.min([effect_size(own_scores, other) for other in others], axis=0)
    return measures | {"gap": np.tanh(gap * COSINE_SCALE), "contrast": np.tanh(effect / 2)}


def chance(measures: Measures, weights: Mapping[str, float]) -> Array:
    return (1 + np.tanh(weigh(measures, weights) / 2)) / 2
