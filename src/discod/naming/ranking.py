"""The features by which a word is ranked. Its rank is their weighted sum, and no weight belongs to one word.

A calibration stores the weights by these names. `chance` is the presence classifier's probability.

For a shared word:
- `chance`, `centred_score`, `mention`: their means in the set where they are lowest.
- `mentioned`: the logarithm of the mean mention, which tells a word that all images imply from one that some do.
- `presence`, `kind_fit`: its log-probability among the rivals of its kind; how well that kind suits the sets.
- `most_log_chance`: the mean log-probability in the set where it is highest.
- `narrower_holds`: the probability of its best narrower word in every set, so that "food" gives way to "cake".

For a distinct word:
- `lag`, `choice`: its mean margin in the set; its probability among the rivals of its kind.
- `others_score`, `others_attribute_chance`: its score and its probability in the other set where they are highest.
- `effect`, `attribute_shift`: Cohen's d of its log-odds; how far its score moves, against the word that moves most.
- `under_others`: the probability that the other sets show one of its wider words.

For both:
- `low_odds`, `gap`: the log-odds that four fifths of the images reach; the difference in mean probability.
- `is_core`, `is_everyday`, `is_broad`, `is_who`, `is_users`: its marks, and whether it is the user's.
- `extra_words`, `commonness`, `kind`: its length; how many built-in phrases hold it; an offset for its kind.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from discod.arrays import Array, Indices, Mask
from discod.naming.features import COSINE_SCALE, Measures, is_technical, log_scaled
from discod.naming.presence import PresenceClassifier
from discod.naming.profile import profile
from discod.naming.shortlist import jobs_without_signs
from discod.vocabulary.built_in import all_words, phrase_counts
from discod.vocabulary.grammar import stems
from discod.vocabulary.table import Vocabulary, max_among
from discod.vocabulary.words import CAPTIONS, EVERYDAY, OBJECT, USUAL, WHO

_CANDIDATES = 100  # for each question
_MIN_EFFECT = 0.1  # Cohen's d; far above what rounding can give to two copies of one set
_MIN_SHIFT = 0.05
_MAX_IMAGES = 20  # more make a wrong word no truer
_MIN_VARIANCE = {"score": 0.02, "log_odds": 0.2}  # within a set; one image alone has none


@dataclass(frozen=True, eq=False)
class SetView:
    """How one set's images bear on each word."""

    of_images: Measures  # each [images, words]
    kind_fit: Array  # [words]

    def only(self, rows: Indices) -> "SetView":
        return replace(self, of_images={name: values[rows] for name, values in self.of_images.items()})

    @cached_property
    def means(self) -> Measures:
        log_odds = self.of_images["log_odds"]
        means = {name: values.mean(0) for name, values in self.of_images.items()}
        return means | {"low_odds": np.quantile(log_odds, 0.2, axis=0).clip(-10, 10) / 4}

    @cached_property
    def variances(self) -> Measures:
        return {name: self.of_images[name].var(0) + least for name, least in _MIN_VARIANCE.items()}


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


def view_of(images: Array, vocabulary: Vocabulary, presence: PresenceClassifier) -> SetView:
    measures, rivalry = presence.extractor.measures(images, vocabulary), profile(images, vocabulary)
    log_odds = presence.log_odds(measures, vocabulary)
    of_images = {name: measures[name] for name in ("score", "centred_score", "lag", "mention", "technical_lag")} | {
        "log_odds": log_odds,
        "chance": expit(log_odds),
        "log_chance": log_scaled(expit(log_odds)),
        "mentioned": np.exp(2 * measures["mention"]),  # undoes `log_scaled`, to take the mean first
        "presence": log_scaled(rivalry.presence),
        "choice": rivalry.choice,
    }
    of_kind = rivalry.cosines - rivalry.mean_score  # a mood suits no photo of steel, whichever mood it is
    return SetView(of_images, (of_kind - of_kind[vocabulary.is_subject].mean()) * COSINE_SCALE)


def questions(views: Sequence[SetView], vocabulary: Vocabulary) -> list[Question]:
    """The shared one, then one for each set."""
    probabilities = np.array([view.means["chance"] for view in views])
    allowed = vocabulary.is_allowed & ~jobs_without_signs(probabilities.max(0), vocabulary)
    distinct = [_distinct(views, chosen, allowed, vocabulary) for chosen in range(len(views))]
    return [_shared(views, allowed & ~vocabulary.marked(USUAL), vocabulary), *distinct]


def _shared(views: Sequence[SetView], allowed: Mask, vocabulary: Vocabulary) -> Question:
    """A shared word must hold in the set where it is weakest."""
    least = {name: np.min([view.means[name] for view in views], axis=0) for name in views[0].means}
    features = {name: least[name] for name in ("centred_score", "mention", "low_odds", "presence", "chance")} | {
        "mentioned": np.log(least["mentioned"]) / 2,
        "kind_fit": ~vocabulary.is_subject * np.min([view.kind_fit for view in views], axis=0),
        "most_log_chance": np.max([view.means["log_chance"] for view in views], axis=0),
        "gap": np.ptp([view.means["chance"] for view in views], axis=0),
        "narrower_holds": max_among(least["chance"] * allowed, vocabulary.narrower),
    }
    support = {name: least[name] for name in ("chance", "centred_score")} | _technical(views, vocabulary)
    return Question(features, _best(least["log_odds"] / 4 + least["centred_score"] / 3, allowed, vocabulary), support)


def _distinct(views: Sequence[SetView], chosen: int, allowed: Mask, vocabulary: Vocabulary) -> Question:
    """A distinct word must hold in the chosen set, and fail in the other set where it is strongest."""
    view, others = views[chosen], [*views[:chosen], *views[chosen + 1 :]]
    inside, is_attribute = view.means, ~vocabulary.is_subject
    outside = {name: np.max([other.means[name] for other in others], axis=0) for name in ("chance", "score")}

    def effect(name: str) -> Array:
        spreads = np.sqrt([(view.variances[name] + other.variances[name]) / 2 for other in others])
        return np.min((inside[name] - [other.means[name] for other in others]) / spreads, axis=0)

    gap, shift = inside["chance"] - outside["chance"], inside["score"] - outside["score"]
    shift = shift / (np.abs(shift).max() + _MIN_SHIFT)  # against the word that moves most, however alike the sets are
    under_others = max_among(outside["chance"] * ~vocabulary.is_broad, vocabulary.ancestors)
    if vocabulary.users:  # a user's phrase has the wider words of the words in it
        under_others = np.maximum(under_others, vocabulary.is_users * vocabulary.max_of_parts(under_others))
    features = {
        "low_odds": inside["low_odds"],
        "lag": inside["lag"],
        "choice": log_scaled(inside["choice"]),
        "others_score": outside["score"],
        "others_attribute_chance": is_attribute * log_scaled(outside["chance"]),
        "gap": gap,
        "under_others": under_others,
        "effect": np.tanh(effect("log_odds") / 2),
        "attribute_shift": is_attribute * shift,
    }
    images = min(_MAX_IMAGES, *(len(each.of_images["score"]) for each in views))
    support = {name: inside[name] for name in ("chance", "centred_score")} | _technical(views, vocabulary)
    support |= {"gap": gap, "significance": np.tanh(effect("score") * images**0.5 / 8)}
    promise = inside["log_odds"].clip(-10, 10) / 4 + shift + 2 * features["effect"]
    return Question(features, _best(promise, allowed & (effect("score") > _MIN_EFFECT), vocabulary), support)


def _technical(views: Sequence[SetView], vocabulary: Vocabulary) -> Measures:
    """On scans the nearest word is often a metaphor: a retina is a planet. Details and a user's words suit scans."""
    margins = np.min([view.means["technical_lag"] for view in views], axis=0)
    return {"technical": is_technical(margins) * ~(vocabulary.is_users | vocabulary.of_kind("detail"))}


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
