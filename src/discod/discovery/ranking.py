"""Score every word as a shared or a distinct concept: a weighted sum of a few measures.

No weight belongs to a word or to a kind of attribute. benchmarks/fit_ranking.py fits and cross-validates them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from discod.arrays import Array
from discod.discovery.profile import Profile
from discod.vocabulary.table import Vocabulary

Weights = Mapping[str, float]

SHARED_WEIGHTS: Weights = {
    "least_presence": 2.7,
    "least_steadiness": 2.4,
    "least_score": 1.5,
    "least_surplus": 1.9,
    "most_surplus": 0.9,
    "most_attribute_presence": 4.0,
    "most_attribute_salience": 2.6,
    "is_broad": -6.3,
}
DISTINCT_WEIGHTS: Weights = {
    "presence": 3.7,
    "steadiness": 4.8,
    "surplus": 3.7,
    "others_presence": -2.5,
    "others_surplus": -2.6,
    "contrast": 4.2,
    "length": -4.7,
    "is_subject": 0.7,
    "is_broad": -5.8,
}

# These bring every measure to about the range 0 to 1, so that one penalty suits all weights in the fit.
_COSINE_SCALE = 30
_LENGTH_SCALE = 3
_LEAST_SPREAD = 0.005  # of scores within a set; one image alone has none


def shared_measures(profiles: Sequence[Profile], vocabulary: Vocabulary) -> dict[str, Array]:
    """A shared word must hold in the set where it is weakest. An attribute must also stand out in one of them."""
    presence = np.array([_log(own.presence.mean(0)) for own in profiles])  # [sets, words]
    surplus = np.array([own.surplus for own in profiles]) * _COSINE_SCALE
    is_attribute = ~vocabulary.is_subject
    return {
        "least_presence": presence.min(0),
        "least_steadiness": np.min([_log(own.presence).mean(0) for own in profiles], axis=0),
        "least_score": np.min([own.scores.mean(0) for own in profiles], axis=0) * _COSINE_SCALE,
        "least_surplus": surplus.min(0),
        "most_surplus": surplus.max(0),
        "most_attribute_presence": is_attribute * presence.max(0),
        "most_attribute_salience": is_attribute * np.max([_log(own.salience.mean(0)) for own in profiles], axis=0),
        "is_broad": vocabulary.is_broad * 1.0,
    }


def distinct_measures(own: Profile, others: Sequence[Profile], vocabulary: Vocabulary) -> dict[str, Array]:
    """A distinct word must hold in its own set, and fail in the other set where it is strongest."""
    return {
        "presence": _log(own.presence.mean(0)),
        "steadiness": _log(own.presence).mean(0),
        "surplus": own.surplus * _COSINE_SCALE,
        "others_presence": np.max([_log(other.presence.mean(0)) for other in others], axis=0),
        "others_surplus": np.max([other.surplus for other in others], axis=0) * _COSINE_SCALE,
        "contrast": np.tanh(np.min([effect_size(own.scores, other.scores) for other in others], axis=0)),
        "length": vocabulary.lengths * _LENGTH_SCALE,
        "is_subject": vocabulary.is_subject * 1.0,
        "is_broad": vocabulary.is_broad * 1.0,
    }


def effect_size(own: Array, other: Array) -> Array:
    """Cohen's d for each column."""
    return (own.mean(0) - other.mean(0)) / np.sqrt((own.var(0) + other.var(0)) / 2 + _LEAST_SPREAD**2)


def weigh(measures: Mapping[str, Array], weights: Weights) -> Array:
    return np.sum([weight * measures[name] for name, weight in weights.items()], axis=0)


def _log(probability: Array) -> Array:
    return np.log(probability + 0.003) / 3
