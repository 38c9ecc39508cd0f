"""Orthant-wise L-BFGS, which minimises a smooth function plus an L1 term, and gives exact zeros.

Within an orthant, where no weight changes its sign, the L1 term is smooth too. So each step

1. fixes the weights that are 0 and whose gradient is too small to overcome the L1 term;
2. finds the L-BFGS direction for the free weights, from the pseudo-gradient, which is the
   subgradient of least norm;
3. backtracks along that direction, and sets to 0 each weight that would leave the orthant.

This is the method known as OWL-QN, with the curvature pairs restricted to the free weights. A group
of weights under a group lasso is treated as one weight, whose sign is the group's direction.
"""

import numpy as np

from ..objective import Objective
from .lbfgs import MAX_LINE_SEARCH_TRIALS, WOLFE_DECREASE, Descent, Pair, Point, two_loop


class OrthantDescent(Descent):
    """A `Descent` whose points hold the whole objective, and the gradient of its smooth part.

    The preconditioner must leave the fixed weights alone, so it is diagonal: the vector `scales`.
    """

    def __init__(self, objective: Objective, start: np.ndarray, scales: np.ndarray) -> None:
        self.objective, self.network, self.scales = objective, objective.loss.network, scales
        self.weights = slice(self.network.n_weights)
        super().__init__(self._evaluate, start, scales.__mul__, self.network.epsilon)

    @property
    def predicted_decrease(self) -> float:
        return -float(self._aim() @ self.pseudo_gradient)

    def _evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = self.objective(parameters)
        return value + self.objective.l1_value(parameters), gradient

    def _find_orthant(self) -> None:
        """Set `pseudo_gradient`, and `orthant`: weights that point into it, or 0 where fixed."""
        self.pseudo_gradient, strength = self.point.gradient.copy(), self.objective.l1_penalty
        weights, slopes = self.point.parameters[self.weights], self.pseudo_gradient[self.weights]
        norms = self.network.group_norms(weights)
        # At 0 the L1 term opposes the gradient, and cancels it if it can.
        opposed = -slopes / np.maximum(self.network.group_norms(slopes), strength)
        slopes += strength * np.divide(weights, norms, out=opposed, where=norms > 0)
        slopes[(norms == 0) & (np.abs(slopes) < 1e-12 * strength)] = 0  # rounding
        self.orthant = np.where(norms > 0, weights, -slopes)

    def _aim(self) -> np.ndarray:
        if self.direction is not None:
            return self.direction
        self._find_orthant()
        is_free = np.ones(self.network.n_parameters, bool)
        is_free[self.weights] = self.network.group_norms(self.orthant) > 0
        free = np.flatnonzero(is_free)
        restricted = ((pair.step[free], pair.change[free]) for pair in self.pairs)
        pairs = [Pair(step, change, step @ change) for step, change in restricted]
        pairs = [pair for pair in pairs if pair.curvature > 0]
        self.direction = np.zeros(len(is_free))
        if len(free):
            precondition = self.scales[free].__mul__
            self.direction[free] = two_loop(self.pseudo_gradient[free], pairs, precondition)
        return self.direction

    def _line_search(self) -> Point | None:
        """Return the first point along the projected path that is lower by enough, if any."""
        for n_halvings in range(MAX_LINE_SEARCH_TRIALS):
            parameters = self.point.parameters + self._aim() / 2**n_halvings
            weights = parameters[self.weights]
            weights[self.network.group_sums(weights * self.orthant) <= 0] = 0
            expected = self.pseudo_gradient @ (parameters - self.point.parameters)
            if expected < 0:
                point = Point(parameters, *self.function(parameters))
                if point.value - self.point.value <= WOLFE_DECREASE * expected:
                    return point
        return None
