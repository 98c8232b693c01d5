"""Ridge regression in which each row is scored by the fit without it, or members would only confirm themselves."""

import numpy as np

from discod.arrays import Array


class Ridge:
    def __init__(self, rows: Array, penalty: float) -> None:
        self.centre = rows.mean(0)
        self._centred = centred = rows - self.centre
        if len(rows) < rows.shape[1]:
            self._solved = np.linalg.inv(centred @ centred.T + penalty * np.eye(len(rows), dtype=rows.dtype)) @ centred
        else:
            self._solved = centred @ np.linalg.inv(
                centred.T @ centred + penalty * np.eye(rows.shape[1], dtype=rows.dtype)
            )
        self._leverage = (self._solved * centred).sum(1) + 1 / len(rows)

    def fit(self, targets: Array) -> tuple[Array, Array, Array]:
        """For targets of [..., rows]: the weights, the offsets, and each row's prediction by the fit without it."""
        mean = targets.mean(-1, keepdims=True)
        weights = (targets - mean) @ self._solved
        errors = targets - mean - weights @ self._centred.T
        return weights, mean[..., 0] - weights @ self.centre, targets - errors / (1 - self._leverage)
