"""The loss that models train on: K^(1 - t1) L(K^(t2 - 1) f, y), for outputs f and K classes.

The powers of K make the gradient at f = 0 the logistic one at any temperatures, so that one
`alpha` and one step size suit them all.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox

from . import kernels


@dataclass(frozen=True, eq=False)
class ScaledLoss:
    n_classes: int
    t1: float
    t2: float
    label_smoothing: float = 0.0
    # For tags, the shape (2, n_tags): the weights of the cells that lack each tag, and that have it
    tag_weights: np.ndarray | None = None

    @property
    def output_scale(self) -> float:
        return self.n_classes ** (self.t2 - 1)

    @property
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
        shares = weights * (self.value_scale / total_weight)
        if self.tag_weights is not None:
            shares = (shares[:, None] * self.cell_weights(labels)).ravel()
            outputs, labels = outputs.reshape(-1, 1), labels.ravel().astype(np.intp)
        labels = labels if labels.ndim == 1 else labels.astype(outputs.dtype, copy=False)
        losses = kernels.loss_and_gradient(
            outputs, labels, self.t1, self.t2, self.label_smoothing,
            gradient_scale=(shares * self.output_scale).astype(outputs.dtype),
            gradient=outputs,
            activation_scale=self.output_scale,
        )  # fmt: skip
        return float(shares @ losses)

    def cell_weights(self, tags: np.ndarray) -> np.ndarray:
        assert self.tag_weights is not None
        without, with_tag = self.tag_weights
        return without + tags * (with_tag - without)

    def log_proba(self, outputs: np.ndarray) -> np.ndarray:
        return kernels.softmax(outputs * self.output_scale, self.t2, log=True)
