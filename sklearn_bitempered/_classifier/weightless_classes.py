"""Train without the classes whose rows all weigh 0, and then give them next to no probability.

Left in the objective, such a class would send its intercept toward minus infinity, slowly under a
heavy tail. It would also change the loss's scale, so that a weight of 0 would not remove a row.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import boxcox

from .._utils.data.dataset import Dataset
from .._utils.data.rows import classes_to_fit
from .fitted import FittedNetwork, NetworkFit, as_activations, as_outputs

# The highest probability that such a class gets.
RULED_OUT_PROBA = 1e-12
# A very heavy tail would need a lower score for that than float32 holds.
LOWEST_SCORE = -1e30


class WeightedClasses(NamedTuple):
    has_weight: np.ndarray  # (n_classes,)

    @classmethod
    def of(cls, data: Dataset) -> WeightedClasses | None:
        """Return None if every class has a weight, or if the labels are tags."""
        if data.tags is not None:
            return None
        has_weight = data.class_totals > 0
        return None if has_weight.all() else cls(has_weight)

    @property
    def is_fitted(self) -> np.ndarray:
        return classes_to_fit(self.has_weight)

    def narrow(self, data: Dataset) -> Dataset:
        return data.with_classes(self.is_fitted)

    def narrow_network(self, network: FittedNetwork) -> FittedNetwork:
        last = (
            as_outputs(as_activations(part)[..., self.is_fitted]) for part in network.layers[-1]
        )
        return network.with_last_layer(*last)

    def widen(self, fit: NetworkFit) -> NetworkFit:
        """Return a fit to the narrow data as one to all the classes.

        A weightless class gets the mean score of the others, plus log_t2(RULED_OUT_PROBA). That
        bounds its probability on any row, since the normaliser is at least the highest score.
        """
        weights, intercepts = map(self._expand, fit.network.layers[-1])
        gap = max(boxcox(RULED_OUT_PROBA, 1 - fit.network.t2), LOWEST_SCORE)
        intercepts[~self.has_weight] += gap
        network = fit.network.with_last_layer(as_outputs(weights), as_outputs(intercepts))
        is_ruled_out = ~self.has_weight
        is_ruled_out[self.is_fitted] |= fit.stream.get("is_ruled_out", False)
        stream = fit.stream | {"is_ruled_out": is_ruled_out}
        if scaling := stream.get("scaling"):
            slope, shifts = scaling
            stream["scaling"] = slope, as_outputs(self._expand(shifts))
        if self.has_weight.sum() == 1:  # the model is constant, so its warnings and alpha are void
            fit = replace(fit, diagnostics=())
            stream["is_alpha_chosen"] = False
        return replace(fit, network=network, stream=stream)

    def _expand(self, outputs: np.ndarray) -> np.ndarray:
        """Return a column for every class, given the outputs of the narrow fit on the last axis."""
        own = as_activations(outputs)[..., self.has_weight[self.is_fitted]]
        whole = own.mean(axis=-1, keepdims=True).repeat(len(self.has_weight), axis=-1)
        whole[..., self.has_weight] = own
        return whole
