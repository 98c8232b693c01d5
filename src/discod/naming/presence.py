"""The presence classifier: does this image show this phrase? Every count, list of files and check comes from it.

One logistic regression reads the whole image's `features`. For things and places, a second one reads its regions:

- `best_region`, `mean_region`: the highest and the mean cosine of the regions with the phrase.
- `margin`: the best region's cosine, less that of the common thing that fits that region best.
- `mention`: as for the whole image, but not for places, since "water bird" must not lend a forest any water.
- `whole`: the first regression's logit, where the phrase is akin to the subject. It tells look-alikes apart.
- `commonness`: how well the phrase's best region fits an everyday photo.

The rest of the set has no say. A mixture fitted to a set's scores gains a little F1, but assumes that some images
have the word, and loses the rare ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from discod.arrays import Array, Mask, unit
from discod.encoders.regions import RegionModel
from discod.inputs.embedded import Regions
from discod.naming.calibration import Calibration, weigh
from discod.naming.features import ATTRIBUTE, PERSON, SUBJECT, UNLISTED, FeatureExtractor, Measures, log_scaled
from discod.settings import LIKELY
from discod.vocabulary.phrasebook import Idea
from discod.vocabulary.table import Vocabulary
from discod.vocabulary.words import OBJECT, SURROUNDINGS, WHO

_OF_ANY = ("centred_score", "kind_lag", "lag", "likeness")
# The measures that count for each sort of word. A weight is named "SORT MEASURE", and a sort's offset "SORT".
MEASURES = {
    SUBJECT: (*_OF_ANY, "mention"),
    ATTRIBUTE: (*_OF_ANY, "mention", "score"),
    UNLISTED: (*_OF_ANY, "score"),
    PERSON: ("centred_score", "people", "lead"),
}
BEST_REGION, REGION_SCALE = "best_region", 10  # the scale brings cosines to about 1, as the other features are
_USUAL_REGION_WEIGHT = 2.0  # for the heat maps of an encoder that has none of its own
# What can be in one part of a picture. What people do, who they seem to be, and how the picture looks are judged on the
# whole, which cross-validates better: see benchmarks/fit_presence.py.
_LOCAL_KINDS = (OBJECT, "occupation", "detail", "appearance", "place", "scene")
_ALL_AROUND = ("indoors", "outdoors", "landscape", "room", "workplace", "weather")  # places that no one region is
_AKIN, _AKIN_SPREAD = 0.6, 0.15  # of the feature `likeness`, from which a word is akin to the photo's subject
_CHUNK = 256  # images; each is scored against all phrases, and each of its regions against the common things
MAX_DOUBT = 0.16  # at which nine in ten counts of held-out sources are within 0.15 of the true share
MAX_DOUBT_IF_FOUND = 0.25  # for a word that a search chose for these images, which is evidence too
_MIN_MARGIN = 0.1


@dataclass(frozen=True, eq=False)
class PresenceClassifier:
    phrases: Vocabulary  # the built-in ones
    calibration: Calibration
    region_model: RegionModel | None = None

    @cached_property
    def extractor(self) -> FeatureExtractor:
        typical = self.calibration.typical_image or [0.0] * self.phrases.embeddings.shape[1]
        return FeatureExtractor(self.phrases, np.array(typical, np.float32))

    @cached_property
    def _common_things(self) -> Array:
        common = np.flatnonzero(self.phrases.is_core & self.phrases.is_subject).tolist()
        return unit(self.phrases.only(common).directions)

    def probabilities(self, images: Array, ideas: Sequence[Idea], regions: Regions | None = None) -> Array:
        """Return the probabilities [images, ideas], for arrays that may lie on disk."""
        return expit(self.logits(images, ideas, regions))

    def logits(self, images: Array, ideas: Sequence[Idea], regions: Regions | None = None) -> Array:
        """Return their logits. An idea has that of its likeliest sense."""
        if not ideas:
            return np.zeros((len(images), 0), np.float32)
        firsts = np.cumsum([0, *(len(idea.words) for idea in ideas[:-1])])
        of_any = np.maximum.reduceat(self._logits(images, self.senses(ideas), regions)[1], firsts, axis=1)
        return np.where([idea.is_negated for idea in ideas], -of_any, of_any)

    def senses(self, ideas: Sequence[Idea]) -> Vocabulary:
        words = [word for idea in ideas for word in idea.words]
        return Vocabulary(words, np.vstack([idea.embeddings for idea in ideas]), self.phrases.centres)

    def directions_of(self, idea: Idea) -> Array:
        """Return [senses, width], of unit length."""
        return unit(self.senses([idea]).directions)

    def probabilities_of_words(self, images: Array, words: Vocabulary) -> Array:
        """Return [images, words], each in its one sense."""
        return expit(self._logits(images, words, regions=None)[0])

    def both_probabilities(self, images: Array, words: Vocabulary, regions: Regions | None) -> tuple[Array, Array]:
        """Return the same twice: by the whole vector, and with the regions, if there are any."""
        by_whole, with_regions = self._logits(images, words, regions)
        return expit(by_whole), expit(with_regions)

    def _logits(self, images: Array, words: Vocabulary, regions: Regions | None) -> tuple[Array, Array]:
        by_whole, with_regions, local = [], [], is_local(words)
        for start in range(0, len(images), _CHUNK):
            rows = slice(start, start + _CHUNK)
            measures = self.extractor.measures(unit(images[rows].astype(np.float32)), words)
            by_whole.append(logits := self.log_odds(measures, words))
            if regions is not None and self.region_model and local.any():
                features = self.region_features(regions[rows], words, measures, logits)
                logits = np.where(local, weigh(features, self.region_model.weights), logits)
            with_regions.append(logits)
        return np.concatenate(by_whole), np.concatenate(with_regions)

    def region_features(self, regions: Regions, words: Vocabulary, measures: Measures, whole_logits: Array) -> Measures:
        """Return the features of the classifier that sees regions, each [images, words]."""
        assert self.region_model
        directions = unit(words.directions)
        cosines, ones = self.region_model.cosines(regions, directions), np.ones_like(measures["mention"])
        # "Water bird" names the water too, which must not count around a duck on dry land.
        is_around = np.array([word.kind in SURROUNDINGS for word in words.words])
        # A violin's region is near "guitar" too, and is told by the common thing that fits it still better.
        rivals = self.region_model.cosines(regions, self._common_things).max(2)  # [images, regions]
        margins = cosines.max(1) - np.take_along_axis(rivals, cosines.argmax(1), axis=1)
        # The whole vector tells a photo's subject from its look-alikes, and is blind to all else in the photo.
        is_of_subject = expit((measures["likeness"] - _AKIN) / _AKIN_SPREAD)
        return {
            "constant": ones,
            BEST_REGION: cosines.max(1) * REGION_SCALE,
            "margin": margins * REGION_SCALE,
            "mean_region": cosines.mean(1) * REGION_SCALE,
            "mention": (measures["mention"] - log_scaled(np.zeros(1))) * ~is_around,
            "whole": is_of_subject * ~is_around * whole_logits / 4,
            "commonness": ones * (directions @ self.region_model.commonness),
        }

    def heat(self, logits: Array, cosines: Array) -> Array:
        """Return probabilities [images, places] from each image's logit and its places' cosines with the word.

        A place gets the probability that its image would have if that place were its best. So an image's peak is the
        image's own probability, and an image that lacks the word stays cold.
        """
        weight = self.region_model.weights[BEST_REGION] if self.region_model else _USUAL_REGION_WEIGHT
        return expit(logits[:, None] - weight * REGION_SCALE * (cosines.max(1, keepdims=True) - cosines))

    def log_odds(self, measures: Measures, words: Vocabulary) -> Array:
        """[images, words]"""
        sorts, weights = self.extractor.sorts(words), self.calibration.seen
        total = np.zeros(measures["score"].shape, np.float32)
        for sort, names in MEASURES.items():
            columns = np.flatnonzero(sorts == sort)
            total[:, columns] = weights[sort] + sum(weights[f"{sort} {n}"] * measures[n][:, columns] for n in names)
        return total


@dataclass(frozen=True, eq=False)
class Predictions:
    """Which images of each set show one idea."""

    probabilities: Sequence[Array]  # for each set, [images]
    is_trusted: bool  # whether anyone has measured how good such probabilities are

    @cached_property
    def shown(self) -> list[Mask]:
        return [probabilities > LIKELY for probabilities in self.probabilities]

    @cached_property
    def coverage(self) -> list[float]:
        return [float(shown.mean()) for shown in self.shown]

    def is_sure(self, max_doubt: float = MAX_DOUBT) -> bool:
        return self.is_trusted and all(can_count(probabilities, max_doubt) for probabilities in self.probabilities)

    def max_coverage_outside(self, position: int) -> float:
        return max(self.coverage[:position] + self.coverage[position + 1 :])

    def leads_in(self, position: int) -> bool:
        """Whether a set has clearly more of it than any other."""
        here, elsewhere = self.coverage[position], self.max_coverage_outside(position)
        return here - elsewhere >= _MIN_MARGIN or here > 2 * elsewhere

    def seen_in(self, position: int) -> float:
        """The probability that a set shows it. Some image of a large set always seems to, so it takes several."""
        probabilities = self.probabilities[position]
        return float(np.sort(probabilities)[-math.ceil(len(probabilities) ** 0.5 / 2)])


def is_local(words: Vocabulary) -> Mask:
    """Return the words that regions are asked about. The commonest sports are listed as objects, and are none."""
    is_in_part = [
        word.kind in _LOCAL_KINDS
        and word.label not in _ALL_AROUND
        and not any(parent.split()[-1] == "sport" for parent in word.parents)
        for word in words.words
    ]
    return np.array(is_in_part) & ~words.marked(WHO)


def can_count(probabilities: Array, max_doubt: float = MAX_DOUBT) -> Mask:
    """For [images, ...]: whether few of the predictions are expected to be wrong."""
    return np.minimum(probabilities, 1 - probabilities).mean(0) <= max_doubt
