"""The measures by which a word is ranked as a shared or a distinct concept. docs/method.md explains them.

A word's rank is their weighted sum. No weight belongs to a word, or to one kind of subject or attribute.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from discod.arrays import Array
from discod.naming.profile import Profile
from discod.vocabulary.built_in import all_words
from discod.vocabulary.table import COMPOSED, Vocabulary
from discod.vocabulary.words import EVERYDAY, OBJECT, USUAL

Measures = dict[str, Array]  # each [words]

# These bring every measure to about the range 0 to 1, so that one penalty suits all weights in the fit.
COSINE_SCALE = 30
LENGTH_SCALE = 3
_LEAST_SPREAD = 0.005  # of scores within a set; one image alone has none


def shared_measures(profiles: Sequence[Profile], as_distinct: Array, vocabulary: Vocabulary) -> Measures:
    """A shared word must hold in the set where it is weakest. It may be what the best distinct phrases have in common.

    `as_distinct` is [sets, words]: each word's probability of being that set's distinct concept.
    """
    is_subject, is_attribute = vocabulary.is_subject, ~vocabulary.is_subject
    steadiness = np.min([log_scaled(seen.presence).mean(0) for seen in profiles], axis=0)
    mention = np.min([log_scaled(_mention(seen.presence, vocabulary)).mean(0) for seen in profiles], axis=0)
    return _wording(vocabulary) | {
        "is_distinct": vocabulary.by_wording(as_distinct).max(0),
        "in_distinct_phrases": log_scaled(_mention(as_distinct, vocabulary).min(0)),
        "above_distinct_phrases": is_subject
        * log_scaled(_mention(vocabulary.covers.gather(as_distinct), vocabulary).min(0)),
        "least_steadiness": steadiness,
        "least_attribute_steadiness": is_attribute * steadiness,
        "least_mention": mention,
        "least_subject_mention": is_subject * mention,
        "least_subject_choice": is_subject * log_scaled(np.min([seen.choice.mean(0) for seen in profiles], axis=0)),
        "least_surplus": np.min([seen.surplus for seen in profiles], axis=0) * COSINE_SCALE,
        "least_cosine": np.min([seen.cosines for seen in profiles], axis=0) * COSINE_SCALE,
        "most_mention": np.max([log_scaled(_mention(seen.choice, vocabulary)).mean(0) for seen in profiles], axis=0),
        "most_attribute_presence": is_attribute * log_scaled(np.max([seen.mean_presence for seen in profiles], 0)),
        "most_attribute_salience": is_attribute * log_scaled(np.max([seen.salience.mean(0) for seen in profiles], 0)),
    }


def distinct_measures(profiles: Sequence[Profile], vocabulary: Vocabulary) -> list[Measures]:
    """For each set."""
    in_all = np.min([_mention(seen.mean_presence, vocabulary) for seen in profiles], axis=0)
    common = _wording(vocabulary) | {
        "is_usual": vocabulary.marked(USUAL) * 1.0,
        # "Yellow chair" is two ideas, of which one is shared. "Field hockey" is one.
        "repeats_shared": vocabulary.of_kind(OBJECT) * vocabulary.most_of_parts(in_all),
    }
    return [common | _contrasts(profiles, chosen, vocabulary) for chosen in range(len(profiles))]


def _contrasts(profiles: Sequence[Profile], chosen: int, vocabulary: Vocabulary) -> Measures:
    """A distinct word must hold in the chosen set, and fail in the other set where it is strongest."""
    inside, others = profiles[chosen], [*profiles[:chosen], *profiles[chosen + 1 :]]
    is_subject, is_attribute = vocabulary.is_subject, ~vocabulary.is_subject
    presence, steadiness = log_scaled(inside.mean_presence), log_scaled(inside.presence).mean(0)
    effect = np.min([effect_size(inside, other) for other in others], axis=0)
    best = np.argmax(np.where(is_subject, inside.surplus, -np.inf))
    best_gap = min(inside.cosines[best] - other.cosines[best] for other in others)
    return {
        "subject_mention": is_subject * log_scaled(_mention(inside.presence, vocabulary)).mean(0),
        "attribute_lag": is_attribute * (inside.cosines - inside.cosines[best]) * COSINE_SCALE,
        # Where the subjects differ, many attributes differ with them, and say little.
        "attribute_beside_subject": is_attribute * np.tanh(best_gap * COSINE_SCALE),
        "steadiness": steadiness,
        "attribute_steadiness": is_attribute * steadiness,
        "attribute_presence": is_attribute * presence,
        "subject_choice": is_subject * log_scaled(inside.choice.mean(0)),
        "surplus": inside.surplus * COSINE_SCALE,
        "kind_fit": kind_fit(inside, vocabulary),
        "others_presence": log_scaled(np.max([other.mean_presence for other in others], axis=0)),
        "others_surplus": np.max([other.surplus for other in others], axis=0) * COSINE_SCALE,
        "contrast": np.tanh(effect),
        "strong_contrast": np.tanh(effect / 3),
    }


def _wording(vocabulary: Vocabulary) -> Measures:
    """How likely a word is to be said at all. A user's word is spared these, and counts more in a shorter list."""
    is_subject, is_users = vocabulary.is_subject, vocabulary.is_users
    is_listed, is_composed = is_subject & ~is_users, vocabulary.coming_from(COMPOSED) * 1.0
    rarity = np.log(max(len(all_words()) / max(len(vocabulary.users), 1), 1)) / np.log(len(all_words()))
    return {
        "is_subject": is_subject * 1.0,
        "is_broad": vocabulary.is_broad * 1.0,
        "is_core": (is_subject & (vocabulary.is_core | is_users)) * 1.0,
        "is_everyday": (is_subject & (vocabulary.marked(EVERYDAY) | is_users)) * 1.0,
        "is_users": is_users * rarity,
        "is_composed_noun": is_composed * vocabulary.of_kind(OBJECT),
        "is_composed_verb": is_composed * ~vocabulary.of_kind(OBJECT),
        "extra_words": is_listed * (vocabulary.word_counts - 1.0),
        "length": np.where(is_users, vocabulary.lengths.mean(), vocabulary.lengths) * LENGTH_SCALE,
    }


def kind_fit(seen: Profile, vocabulary: Vocabulary) -> Array:
    """How well the captions of a word's kind fit the set, whatever the word: a mood suits no photo of steel."""
    of_centre = seen.cosines - seen.mean_score
    return (of_centre - of_centre[vocabulary.is_subject].mean()) * COSINE_SCALE


def _mention(probabilities: Array, vocabulary: Vocabulary) -> Array:
    """What counts for "fixing a bike" counts for "fixing" and for "bike"."""
    return np.minimum(vocabulary.holds.gather(probabilities), 1)


def effect_size(inside: Profile, outside: Profile, words: Sequence[int] | slice = slice(None)) -> Array:
    """Cohen's d for each word."""
    variance = (inside.variance[words] + outside.variance[words]) / 2
    return (inside.mean_score[words] - outside.mean_score[words]) / np.sqrt(variance + _LEAST_SPREAD**2)


def weigh(measures: Mapping[str, Array], weights: Mapping[str, float]) -> Array:
    return np.sum([weights.get(name, 0) * values for name, values in measures.items()], axis=0)


def log_scaled(probability: Array) -> Array:
    return np.log(probability + 0.003) / 3
