"""The features by which a word is ranked as a shared or a distinct concept. docs/method.md lists them.

A word's rank is their weighted sum. No weight belongs to one word.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from discod.arrays import Array, Indices, Mask, logistic, softmax, unit
from discod.naming.profile import profile
from discod.naming.shortlist import jobs_without_signs, under
from discod.naming.shows import Judge
from discod.naming.sighting import COSINE_SCALE, Measures, log_scaled
from discod.vocabulary.built_in import all_words, phrase_counts
from discod.vocabulary.grammar import stems
from discod.vocabulary.table import Vocabulary, most_among
from discod.vocabulary.words import CAPTIONS, EVERYDAY, OBJECT, USUAL, WHO

_CANDIDATES = 100  # for each question
_LEAST_EFFECT = 0.1  # Cohen's d; far above what rounding can give to two copies of one set
_LEAST_SHIFT = 0.05
_LEAST_VARIANCE = {"score": 0.02, "log_odds": 0.2}  # within a set; one image alone has none


@dataclass(frozen=True, eq=False)
class SetView:
    """How one set's images bear on each word."""

    of_images: Measures  # each [images, words]
    of_set: Measures  # each [words]

    def only(self, rows: Indices) -> "SetView":
        return replace(self, of_images={name: values[rows] for name, values in self.of_images.items()})

    @cached_property
    def means(self) -> Measures:
        log_odds = self.of_images["log_odds"]
        means = {name: values.mean(0) for name, values in self.of_images.items()}
        return means | self.of_set | {"low_odds": np.quantile(log_odds, 0.2, axis=0).clip(-10, 10) / 4}

    @cached_property
    def variances(self) -> Measures:
        return {name: self.of_images[name].var(0) + least for name, least in _LEAST_VARIANCE.items()}


@dataclass(frozen=True, eq=False)
class Question:
    """Which word is shared, or which sets one set apart?"""

    features: Measures  # each [words], without those of the wording
    eligible: Mask
    support: Measures  # each [words], for the confidence alone

    def only(self, words: Sequence[int]) -> "Question":
        features, support = (
            {name: values[words] for name, values in of.items()} for of in (self.features, self.support)
        )
        return Question(features, self.eligible[words], support)


def view_of(images: Array, vocabulary: Vocabulary, judge: Judge) -> SetView:
    measures, rivalry = judge.observer.measures(images, vocabulary), profile(images, vocabulary)
    log_odds = judge.log_odds(measures, vocabulary)
    of_images = {name: measures[name] for name in ("score", "centred_score", "kind_lag", "lag", "mention", "likeness")}
    of_images |= {
        "log_odds": log_odds,
        "chance": logistic(log_odds),
        "log_chance": log_scaled(logistic(log_odds)),
        "mentioned": np.exp(2 * measures["mention"]),
        "presence": log_scaled(rivalry.presence),
        "choice": rivalry.choice,
        "salience": rivalry.salience,
    }
    of_kind = rivalry.cosines - rivalry.mean_score  # a mood suits no photo of steel, whichever mood it is
    kind_fit = of_kind - of_kind[vocabulary.is_subject].mean()
    return SetView(of_images, {"surplus": rivalry.surplus * COSINE_SCALE, "kind_fit": kind_fit * COSINE_SCALE})


def questions(views: Sequence[SetView], vocabulary: Vocabulary) -> list[Question]:
    """The shared one, then one for each set."""
    least = {name: np.min([view.means[name] for view in views], axis=0) for name in views[0].means}
    allowed = vocabulary.is_allowed & ~jobs_without_signs(np.max([v.means["chance"] for v in views], 0), vocabulary)
    directions = unit(vocabulary.directions)
    gist = unit(softmax(least["log_odds"].clip(-10, 10) + 2 * least["mention"]) @ directions)
    common = {
        "under_shared": most_among(least["chance"] * ~vocabulary.is_broad, vocabulary.ancestors),
        "like_shared": directions @ gist * 3,
    }
    distinct = [_distinct(views, chosen, common, allowed, vocabulary) for chosen in range(len(views))]
    return [_shared(views, least, allowed & ~vocabulary.marked(USUAL), vocabulary), *distinct]


def _shared(views: Sequence[SetView], least: Measures, allowed: Mask, vocabulary: Vocabulary) -> Question:
    """A shared word must hold in the set where it is weakest."""
    shift = np.ptp([view.means["score"] for view in views], axis=0)
    features = {name: least[name] for name in ("centred_score", "kind_lag", "mention", "low_odds", "presence", "chance")} | {
        "mentioned": np.log(least["mentioned"]) / 2,
        "choice": log_scaled(least["choice"]),
        "salience": log_scaled(least["salience"]),
        "kind_fit": ~vocabulary.is_subject * least["kind_fit"],
        "most_log_chance": np.max([view.means["log_chance"] for view in views], axis=0),
        "gap": np.ptp([view.means["chance"] for view in views], axis=0),
        "shift": shift / (shift.max() + _LEAST_SHIFT),
        "narrower_holds": most_among(least["chance"] * allowed, vocabulary.narrower),
    }
    support = {name: least[name] for name in ("chance", "centred_score", "lag")} | {"shift": features["shift"]}
    return Question(features, _best(least["log_odds"] / 4 + least["centred_score"] / 3, allowed, vocabulary), support)


def _distinct(
    views: Sequence[SetView], chosen: int, common: Measures, allowed: Mask, vocabulary: Vocabulary
) -> Question:
    """A distinct word must hold in the chosen set, and fail in the other set where it is strongest."""
    view, others = views[chosen], [*views[:chosen], *views[chosen + 1 :]]
    inside, is_attribute, is_who = view.means, ~vocabulary.is_subject, vocabulary.marked(WHO)
    is_of_people = under(["person"], vocabulary)
    outside = {name: np.max([other.means[name] for other in others], axis=0) for name in inside}

    def effect(name: str) -> Array:
        spreads = [np.sqrt((view.variances[name] + other.variances[name]) / 2) for other in others]
        return np.min(
            [(inside[name] - other.means[name]) / spread for other, spread in zip(others, spreads, strict=True)], 0
        )

    gap, shift = inside["chance"] - outside["chance"], inside["score"] - outside["score"]
    shift = shift / (np.abs(shift).max() + _LEAST_SHIFT)  # against the word that moves most, however alike the sets are
    features = common | {
        "low_odds": inside["low_odds"],
        "lag": inside["lag"],
        "surplus": inside["surplus"],
        "choice": log_scaled(inside["choice"]),
        "attribute_mention": is_attribute * inside["mention"],
        "others_score": outside["score"],
        "others_likeness": outside["likeness"],
        "others_mentioned": np.log(outside["mentioned"]) / 2,
        "others_attribute_score": is_attribute * outside["centred_score"],
        "others_attribute_chance": is_attribute * log_scaled(outside["chance"]),
        "gap": gap,
        "under_others": most_among(outside["chance"] * ~vocabulary.is_broad, vocabulary.ancestors),
        # Where a sport is played by women, "woman" sets it apart as well as its name does, and says less.
        "who_beside_subject": is_who * gap.max(where=vocabulary.is_subject & ~is_of_people, initial=0),
        "narrower_gap": most_among(gap, vocabulary.narrower),
        "effect": np.tanh(effect("log_odds") / 2),
        "attribute_shift": is_attribute * shift,
    }
    images = min(20, *(len(each.of_images["score"]) for each in views))  # more make a wrong word no truer
    support = {name: inside[name] for name in ("chance", "centred_score", "lag")} | {
        "gap": gap,
        "significance": np.tanh(effect("score") * images**0.5 / 8),
    }
    promise = inside["log_odds"].clip(-10, 10) / 4 + shift + 2 * features["effect"]
    return Question(features, _best(promise, allowed & (effect("score") > _LEAST_EFFECT), vocabulary), support)


def _best(promise: Array, allowed: Mask, vocabulary: Vocabulary) -> Mask:
    order = np.argsort(-promise, kind="stable")
    return allowed & (vocabulary.is_users | np.isin(np.arange(len(order)), order[allowed[order]][:_CANDIDATES]))


def wording(vocabulary: Vocabulary) -> Measures:
    """How likely a word is to be said at all. A user's word is spared these, and counts more in a shorter list."""
    is_subject, is_users, counts = vocabulary.is_subject, vocabulary.is_users, phrase_counts()
    rarity = np.log(max(len(all_words()) / max(len(vocabulary.users), 1), 1)) / np.log(len(all_words()))
    return {
        "is_broad": vocabulary.is_broad * 1.0,
        "is_core": (is_subject & (vocabulary.is_core | is_users)) * 1.0,
        "is_everyday": (is_subject & (vocabulary.marked(EVERYDAY) | is_users)) * 1.0,
        "is_who": vocabulary.marked(WHO) * 1.0,
        "is_users": is_users * rarity,
        "extra_words": ~is_users * (vocabulary.word_counts - 1.0),
        "commonness": ~is_users * np.log1p([counts[stems(word.label)] for word in vocabulary.words]) / 3,
        # Each kind has its own captions, which shift all its words' measures alike.
        **{f"kind {kind}": vocabulary.of_kind(kind) * 1.0 for kind in CAPTIONS if kind != OBJECT},
    }
