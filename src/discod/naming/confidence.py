"""The features of whether a label is right. Its confidence is a logistic function of their weighted sum.

They are a `constant`; its `rank_score`, `chance` and `centred_score`; `lead_of_meaning`, the margin of it and its
synonyms over the words that mean something else; whether the sets are `technical`, as scans are; and for a distinct
word its `gap` and the `significance` of its scores. Three other signs of a wrong word gained nothing in
cross-validation: the best phrase's cosine, the share of the difference that it explains, and the paper's joint score.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from discod.arrays import Array
from discod.naming.features import Measures
from discod.naming.ranking import Question
from discod.vocabulary.relations import same_meaning
from discod.vocabulary.table import Vocabulary


def confidence_features(
    listed: list[int], ranked: Sequence[int], scores: Array, question: Question, vocabulary: Vocabulary
) -> Measures:
    """For each listed word. `ranked` holds its rivals too."""
    agrees = np.array([[same_meaning(word, rival, vocabulary) for rival in ranked] for word in listed])
    share = (agrees @ softmax(scores[list(ranked)], axis=-1)).clip(1e-6, 1 - 1e-6)
    return {
        "constant": np.ones(len(listed)),
        "rank_score": scores[listed] / 10,
        "lead_of_meaning": np.tanh(np.log(share / (1 - share)) / 6),
        **{name: values[listed] for name, values in question.support.items()},
    }
