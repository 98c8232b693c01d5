"""Linear probes: logistic regressions on the embeddings, with a tuned penalty."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from discod.arrays import Array, Indices
from discod.bias.classified import Classified
from discod.bias.ensemble import Ensemble
from discod.bias.groups import ConceptSplit, cells_of, sides_of
from discod.bias.mitigation import equal_weights
from discod.stats.folds import held_out

_INVERSE_PENALTIES = (100.0, 10.0, 1000.0, 1.0)  # the first wins a tie; unit embeddings are short, so they are large
_NEVER = -1e6  # the score of a class with no image to learn from


@dataclass(frozen=True, eq=False)
class Probe:
    """Each class weighs alike; if it is balanced, each pair of a class and a found group does."""

    splits: Sequence[ConceptSplit]
    is_balanced: bool
    is_cropped: bool
    inverse_penalty: float = _INVERSE_PENALTIES[0]

    def fit(self, images: Classified) -> Ensemble:
        ensemble = Ensemble.empty(self.splits, images.embeddings.shape[1], images.scores.shape[1])
        ensemble, present = replace(ensemble, is_cropped=self.is_cropped), np.unique(images.labels)
        ensemble.offsets[0], ensemble.offsets[0, present] = _NEVER, 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore"):  # of slow convergence, and of classes with one image
                model = LogisticRegression(C=self.inverse_penalty, max_iter=300)
                view = images.crops if self.is_cropped else images.embeddings
                model.fit(view, images.labels, sample_weight=self._weights(images))
            scored = present[-len(model.coef_) :]  # of two classes, only the second
            ensemble.linear[scored], ensemble.offsets[0, scored] = model.coef_, model.intercept_
        return ensemble

    def tuned(self, images: Classified, folds: Indices) -> "Probe":
        def accuracy(probe: Probe) -> float:
            right = np.zeros(len(folds))
            for unseen in held_out(folds):
                right[unseen] = images[unseen].answers_of(probe.fit(images[~unseen])) == images.labels[unseen]
            return float(right @ self._weights(images))

        return max((replace(self, inverse_penalty=value) for value in _INVERSE_PENALTIES), key=accuracy)

    def _weights(self, images: Classified) -> Array:
        sides = sides_of(self.splits if self.is_balanced else (), images.embeddings)
        return equal_weights(cells_of(images.labels, sides))
