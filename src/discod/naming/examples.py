"""Correct a phrase with example images, or do without one: the paper's stage 2, in the encoder's space."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from discod.arrays import Array, Mask, unit

# These were chosen on ../shared/wild. Query expansion, whitening and manifold ranking gained nothing.
PENALTY = 0.05  # on the residual's squared length
ANCHOR = 0.6  # the weight of all the searched images, as a share of the examples'
_MIN_WEIGHT = 3  # of all the examples; one or two count as much as three do
_MAX_LOGIT = 4  # of the phrase, so that examples can overrule it
_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class Residual:
    """A linear correction to a phrase's logits."""

    centre: Array
    direction: Array
    offset: float

    @classmethod
    def fit(
        cls, examples: Array, are_like: Mask, of_examples: Array, others: Array, of_others: Array | None
    ) -> "Residual":
        """Return the ridge logistic regression on the examples, with the phrase's logits as an offset.

        `others` are some of the searched images. They hold the result to the phrase, as the paper's synthetic images
        hold a concept to its word. Without a phrase, `of_others` is None and they stand for what is not wanted.
        """
        centre = unit(others).mean(0)
        rows = unit(unit(np.vstack([examples, others])) - centre).astype(np.float64)
        offsets = _softened(np.concatenate([of_examples, np.zeros(len(others)) if of_others is None else of_others]))
        anchors = np.zeros(len(others)) if of_others is None else expit(offsets[len(examples) :])
        targets, total = np.concatenate([are_like, anchors]), max(len(examples), _MIN_WEIGHT)
        weights = np.repeat([total / len(examples), ANCHOR * total / len(others)], [len(examples), len(others)])

        def loss(values: Array) -> tuple[float, Array]:
            direction, logits = values[1:], offsets + values[0] + rows @ values[1:]
            slopes = weights * (expit(logits) - targets)
            value = weights @ (np.logaddexp(0, logits) - targets * logits) + PENALTY * direction @ direction
            return float(value), np.concatenate([[slopes.sum()], slopes @ rows + 2 * PENALTY * direction])

        fitted = minimize(loss, np.zeros(1 + rows.shape[1]), jac=True, method="L-BFGS-B").x
        return cls(centre, fitted[1:].astype(np.float32), float(fitted[0]))

    def applied_to(self, logits: Array, images: Array) -> Array:
        """Return the corrected logits, for embeddings that may lie on disk."""
        chunks = (unit(images[start : start + _CHUNK].astype(np.float32)) for start in range(0, len(images), _CHUNK))
        residuals = np.concatenate([unit(chunk - self.centre) @ self.direction for chunk in chunks])
        return _softened(logits) + self.offset + residuals


def _softened(logits: Array) -> Array:
    return _MAX_LOGIT * np.tanh(logits / _MAX_LOGIT)
