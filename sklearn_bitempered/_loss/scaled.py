"""The loss that models train on: K^(1 - t1) L(K^(t2 - 1) f, y), for outputs f and K classes.

The powers of K make the gradient at f = 0 the logistic one at any temperatures, so that one
`alpha` and one step size suit them all.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox

from . import kernels


@dataclass(frozen=True)
class ScaledLoss:
    n_classes: int
    t1: float
    t2: float
    label_smoothing: float = 0.0

    @property
    def output_scale(self) -> float:
        return self.n_classes ** (self.t2 - 1)

    @property
    def value_scale(self) -> float:
        return self.n_classes ** (1 - self.t1)

    @property
    def at_chance(self) -> float:
        """The loss of any row, without smoothing, when all outputs are 0."""
        power = 2 - self.t1
        log_t1 = boxcox(1 / self.n_classes, 1 - self.t1)
        return self.value_scale * float((self.n_classes ** (1 - power) - 1) / power - log_t1)

    def evaluate(
        self, outputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, total_weight: float
    ) -> float:
        """Return these rows' share of the mean loss, and replace `outputs` with its gradient.

        `labels` are positions of shape (n_rows,), or distributions of shape (n_rows, n_classes).
        """
        labels = labels if labels.ndim == 1 else labels.astype(outputs.dtype, copy=False)
        shares = weights * (self.value_scale / total_weight)
        losses = kernels.loss_and_gradient(
            outputs, labels, self.t1, self.t2, self.label_smoothing,
            gradient_scale=(shares * self.output_scale).astype(outputs.dtype),
            gradient=outputs,
            activation_scale=self.output_scale,
        )  # fmt: skip
        return float(shares @ losses)

    def log_proba(self, outputs: np.ndarray) -> np.ndarray:
        return kernels.softmax(outputs * self.output_scale, self.t2, log=True)
