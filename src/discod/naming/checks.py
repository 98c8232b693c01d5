"""Test the user's ideas against the sets: is each seen in a set, and does it set that set apart?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discod.arrays import Array
from discod.changes.samples import Samples
from discod.naming.confidence import chance
from discod.naming.profile import profile
from discod.naming.ranking import COSINE_SCALE, Measures, kind_fit, log_scaled
from discod.records.comparison import LIKELY
from discod.stats.auc import separation, set_and_rest
from discod.stats.corrections import holm
from discod.stats.permutation import LEVEL, PERMUTATIONS, permutation_p_value
from discod.vocabulary.calibration import Calibration
from discod.vocabulary.phrasebook import Idea, Phrasebook, thinned
from discod.vocabulary.table import ASKED


@dataclass(frozen=True, eq=False)
class CheckedIdea:
    label: str
    direction: Array
    strongest_in: int
    separation: float
    p_value: float | None
    adjusted_p_value: float | None
    seen: float

    @property
    def holds(self) -> bool:
        return self.seen >= LIKELY and self.adjusted_p_value is not None and self.adjusted_p_value <= LEVEL


def run_checks(
    ideas: Sequence[Idea], samples: Samples, book: Phrasebook, calibration: Calibration, seed: int
) -> list[CheckedIdea]:
    if not ideas:
        return []
    sets = samples.embeddings
    scores = [[images @ idea.direction for images in sets] for idea in ideas]
    separations = np.array(
        [[separation(*set_and_rest(rows, chosen)) for chosen in range(len(sets))] for rows in scores]
    )
    strongest = separations.argmax(1).tolist()
    seen = {chosen: chance(seen_measures(sets[chosen], ideas, book), calibration.seen) for chosen in set(strongest)}
    # The least p-value must stay within the level when it is multiplied by the number of checks.
    count = max(PERMUTATIONS, round(4 * len(ideas) / LEVEL))
    p_values = [
        permutation_p_value([values[:, None] for values in rows], np.random.default_rng(seed), samples.units, count)
        for rows in scores
    ]
    adjusted = p_values if None in p_values else holm([p_value or 0.0 for p_value in p_values])
    return [
        CheckedIdea(
            idea.text,
            idea.direction,
            chosen,
            separations[n, chosen].item(),
            p_values[n],
            adjusted[n],
            float(seen[chosen][n]),
        )
        for n, (idea, chosen) in enumerate(zip(ideas, strongest, strict=True))
    ]


def seen_measures(images: Array, ideas: Sequence[Idea], book: Phrasebook) -> Measures:
    """For each idea, how it fares against the best phrases for one set. The other sets play no part."""
    images = thinned(images)
    vocabulary = book.shortlist([images])
    best = (images @ vocabulary.embeddings[vocabulary.is_subject].T).max(1, keepdims=True)  # [images, 1]
    for_ideas = [word for idea in ideas for word in idea.words]
    vocabulary = vocabulary.with_words(for_ideas, np.vstack([idea.embeddings for idea in ideas]), ASKED)
    seen = profile(images, vocabulary)
    mention = np.minimum(vocabulary.holds.gather(seen.presence), 1).mean(0)
    fit = kind_fit(seen, vocabulary)

    def measures_of(idea: Idea) -> dict[str, float]:
        entries = [vocabulary.positions[word.key] for word in idea.words]
        attributes = [entry for entry in entries if not vocabulary.is_subject[entry]]
        cosines = images @ idea.embeddings.T  # [images, entries]
        lags = (cosines - best).max(1)
        as_attribute = max(attributes, key=mention.__getitem__, default=None)
        return {
            "constant": 1.0,
            "cosine": cosines.mean(0).max() * COSINE_SCALE,
            "lag": lags.mean() * COSINE_SCALE,
            "upper_lag": np.quantile(lags, 0.8) * COSINE_SCALE,
            "score": (images @ idea.direction).mean() * COSINE_SCALE / 3,
            "mention": log_scaled(mention[entries].max()).item(),
            "is_attribute": float(as_attribute is not None),
            "attribute_presence": 0.0 if as_attribute is None else log_scaled(mention[as_attribute]).item(),
            "attribute_surplus": 0.0 if as_attribute is None else seen.surplus[as_attribute] * COSINE_SCALE,
            "kind_fit": 0.0 if as_attribute is None else fit[as_attribute],
        }

    rows = list(map(measures_of, ideas))
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}
