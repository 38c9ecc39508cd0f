"""The penalty of a default MLP, which learns how much each input matters.

In automatic relevance determination, each input's weights have a Gaussian prior of their own, and
an input whose weights stay small gets a narrower one. Here that update runs before each epoch:

    size_j    = |w_j| * scale_j,   for input j's row w_j of the first layer
    reference = sqrt(sum(size^4) / sum(size^2)),   a typical size of the inputs that are in use
    alpha_j   = alpha * strength * (reference / size_j)^exponent

The evidence rule has an exponent of 2, from which an input that was dropped too early never
returns. At 1, this is a group lasso whose strength follows the weights: it grows if a few inputs
carry the signal, and stays small if all do.
"""

from dataclasses import dataclass

import numpy as np

from .objective import Objective

# A network with this many weights for each row gets the full strength. With more rows, useless
# inputs do little harm, and a strong penalty would drop those that matter only in combination.
WEIGHTS_A_ROW, MAX_STRENGTH = 3, 3.0
# With fewer rows than this for each input, as in texts, the sizes are mostly noise. The exponent
# then falls in proportion, toward a plain L2 penalty.
ROWS_FOR_EACH_INPUT = 5
# The later layers' share of alpha. The first layer does most of the regularising.
LATER_LAYERS = 0.3


@dataclass(frozen=True, eq=False, kw_only=True)
class RelevanceObjective(Objective):
    """An objective whose L2 penalty differs by input. Only the minibatch solvers can use it."""

    column_scale: np.ndarray  # (n_features,)
    n_rows: float  # counts independent labels, so copies and survey weights do not add to it
    min_size: float  # the length of a step, which cannot bring the weights any nearer to 0

    def penalty_value(self, parameters: np.ndarray) -> float:
        first, *later = (_squared_norms(w) for w, _ in self.loss.network.layers(parameters))
        later_sum = LATER_LAYERS * sum(squares.sum() for squares in later)
        return self.penalty / 2 * float((self._factors(first) * first).sum() + later_sum)

    def decay_rates(self, parameters: np.ndarray, resolution: np.ndarray) -> np.ndarray:
        network = self.loss.network
        factors = self._factors(_squared_norms(network.layers(parameters)[0][0]))
        rates = np.zeros_like(parameters)
        (first, _), *later = network.layers(rates)
        first[:] = (self.penalty * factors).astype(rates.dtype)[:, None]
        for weights, _ in later:
            weights[:] = self.penalty * LATER_LAYERS
        return rates

    def _factors(self, squared_norms: np.ndarray) -> np.ndarray:
        """Return each input's multiple of alpha. Both arrays have the shape (n_features,)."""
        sizes = np.maximum(np.sqrt(squared_norms) * self.column_scale, self.min_size)
        reference = np.sqrt((sizes**4).sum() / (sizes**2).sum())
        weights_a_row = self.loss.network.n_weights / self.n_rows
        strength = MAX_STRENGTH * min(1, weights_a_row / WEIGHTS_A_ROW) ** 2
        exponent = min(1, self.n_rows / (ROWS_FOR_EACH_INPUT * len(sizes)))
        return strength * (reference / sizes) ** exponent


def _squared_norms(weights: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", weights, weights)
