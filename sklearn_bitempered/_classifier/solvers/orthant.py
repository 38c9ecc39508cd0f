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
from .lbfgs import (
    MAX_LINE_SEARCH_TRIALS,
    WOLFE_DECREASE,
    Descent,
    Pair,
    Point,
    Preconditioner,
    two_loop,
)


class OrthantDescent(Descent):
    """A `Descent` whose points hold the whole objective and its pseudo-gradient.

    `precondition` must be diagonal, so that it leaves the fixed weights alone.
    """

    def __init__(
        self, objective: Objective, start: np.ndarray, precondition: Preconditioner
    ) -> None:
        self.objective, self.network = objective, objective.loss.network
        self.weights = slice(self.network.n_weights)
        super().__init__(self._evaluate, start, precondition, self.network.epsilon)
        self.smooth_gradient = self.latest_smooth_gradient

    def step(self) -> bool:
        while (found := self._backtrack()) is None:
            if not self.pairs:
                return False
            self.restart(self.precondition)
        change = self.latest_smooth_gradient - self.smooth_gradient
        self._remember(found.parameters - self.point.parameters, change)
        self.point, self.smooth_gradient, self.direction = found, self.latest_smooth_gradient, None
        return True

    def _evaluate(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, self.latest_smooth_gradient = self.objective(parameters)
        gradient, strength = self.latest_smooth_gradient.copy(), self.objective.l1_penalty
        weights, slopes = parameters[self.weights], gradient[self.weights]
        norms = self.network.group_norms(weights)
        # At 0 the L1 term opposes the gradient, and cancels it if it can.
        opposed = -slopes / np.maximum(self.network.group_norms(slopes), strength)
        slopes += strength * np.divide(weights, norms, out=opposed, where=norms > 0)
        slopes[(norms == 0) & (np.abs(slopes) < 1e-12 * strength)] = 0  # rounding
        return value + self.objective.l1_value(parameters), gradient

    def _orthant(self) -> np.ndarray:
        """Return a vector of weights that points into the next step's orthant; 0 where fixed."""
        weights, slopes = self.point.parameters[self.weights], self.point.gradient[self.weights]
        return np.where(self.network.group_norms(weights) > 0, weights, -slopes)

    def _aim(self) -> np.ndarray:
        if self.direction is not None:
            return self.direction
        is_free = np.ones(self.network.n_parameters, bool)
        is_free[self.weights] = self.network.group_norms(self._orthant()) > 0
        free = np.flatnonzero(is_free)
        restricted = ((pair.step[free], pair.change[free]) for pair in self.pairs)
        pairs = [Pair(step, change, step @ change) for step, change in restricted]
        scales = self.precondition(np.ones(len(is_free)))[free]
        self.direction = np.zeros(len(is_free))
        if len(free):
            self.direction[free] = two_loop(
                self.point.gradient[free],
                [pair for pair in pairs if pair.curvature > 0],
                scales.__mul__,
            )
        return self.direction

    def _backtrack(self) -> Point | None:
        """Return the first point along the projected path that is lower by enough, if any."""
        start, orthant = self.point, self._orthant()
        for n_halvings in range(MAX_LINE_SEARCH_TRIALS):
            parameters = start.parameters + self._aim() / 2**n_halvings
            weights = parameters[self.weights]
            weights[self.network.group_sums(weights * orthant) <= 0] = 0
            expected = start.gradient @ (parameters - start.parameters)
            if expected < 0:
                point = Point(parameters, *self.function(parameters))
                if point.value - start.value <= WOLFE_DECREASE * expected:
                    return point
        return None
