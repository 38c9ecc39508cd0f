"""The loss that models train on: K^(1 - t1) L(K^(t2 - 1) f, y), for outputs f and K classes.

The powers of K make the gradient at f = 0 the logistic one at any temperatures, so that one
`alpha` and one step size suit them all.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import boxcox

from . import kernels


@dataclass(frozen=True, eq=False)
class ScaledLoss:
    n_classes: int
    t1: float
    t2: float
    label_smoothing: float = 0.0
    # None unless the labels are tags. Of shape (2, n_tags): each tag's weights for a 0 and for a 1.
    tag_weights: np.ndarray | None = None

    @cached_property
    def output_scale(self) -> float:
        return self.n_classes ** (self.t2 - 1)

    @cached_property
    def value_scale(self) -> float:
        return self.n_classes ** (1 - self.t1)

    @property
    def at_chance(self) -> float:
        """The most that a row can lose, without smoothing, when all outputs are 0."""
        power = 2 - self.t1
        log_t1 = boxcox(1 / self.n_classes, 1 - self.t1)
        loss = self.value_scale * float((self.n_classes ** (1 - power) - 1) / power - log_t1)
        return loss if self.tag_weights is None else loss * self.tag_weights.max(axis=0).sum()

    def evaluate(
        self, outputs: np.ndarray, labels: np.ndarray, weights: np.ndarray, total_weight: float
    ) -> float:
        """Return these rows' share of the mean loss, and replace `outputs` with its gradient.

        `labels` are as in `Block`. With tags, a row's loss is the sum over its tags.
        """
        losses, shares = self.row_losses(labels, weights, total_weight, outputs.dtype)
        outputs = outputs.reshape(len(shares), -1)
        losses.fill(outputs, outputs)
        return float(shares @ losses.collect())

    def row_losses(
        self,
        labels: np.ndarray,
        weights: np.ndarray,
        total_weight: float | np.ndarray,
        dtype: np.dtype,
        rows_a_call: int = kernels.TILE,
    ) -> tuple[kernels.RowLosses, np.ndarray]:
        """Return the unfilled losses and their shares. With tags, each cell counts as a row."""
        weights = weights * (self.value_scale / total_weight)
        if self.tag_weights is not None:
            weights = (weights[:, None] * self.cell_weights(labels)).ravel()
            labels = labels.ravel().astype(np.intp)
        losses = kernels.RowLosses(
            labels if labels.ndim == 1 else labels.astype(dtype, copy=False),
            self.n_classes, self.t1, self.t2, self.label_smoothing,
            gradient_scale=(weights * self.output_scale).astype(dtype, copy=False),
            activation_scale=self.output_scale, rows_a_call=rows_a_call,
        )  # fmt: skip
        return losses, weights

    def cell_weights(self, tags: np.ndarray) -> np.ndarray:
        assert self.tag_weights is not None
        without, with_tag = self.tag_weights
        return without + tags * (with_tag - without)

    def log_proba(self, outputs: np.ndarray) -> np.ndarray:
        return kernels.softmax(outputs * self.output_scale, self.t2, log=True)
