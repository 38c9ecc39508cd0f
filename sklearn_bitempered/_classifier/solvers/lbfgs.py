"""L-BFGS with a preconditioner that may be rebuilt on the way, which SciPy's does not take."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy, ddot

from .stopping import Iterate

# The usual number of correction pairs. With a preconditioner, more save hardly any steps.
HISTORY_SIZE = 10
# Each trial at least halves the bracket, so this many exhaust any useful step.
MAX_LINE_SEARCH_TRIALS = 30
# The usual Wolfe constants for quasi-Newton methods (Nocedal and Wright).
WOLFE_DECREASE, WOLFE_CURVATURE = 1e-4, 0.9
# The rounding error of a sum over rows, in multiples of the machine epsilon.
SUM_ROUNDING = 16
# Separable rows drive the value toward 0, where a relative test would never be met.
SMALLEST_VALUE = 1e-4
# The curvature changes most in the first steps, so each rebuild waits this many times as long.
REBUILD_SPACING = 3

Function = Callable[[np.ndarray], tuple[float, np.ndarray]]
Preconditioner = Callable[[np.ndarray], np.ndarray]


class Point(NamedTuple):
    parameters: np.ndarray
    value: float
    gradient: np.ndarray


class Pair(NamedTuple):
    """A correction pair, usually written (s, y)."""

    step: np.ndarray  # s, the change in the parameters
    change: np.ndarray  # y, the change in the gradient
    curvature: float  # s'y


class Descent:
    """The state of L-BFGS, which a caller advances step by step.

    `epsilon` is the precision of `function`, which returns a value and a gradient.
    """

    def __init__(
        self, function: Function, start: np.ndarray, precondition: Preconditioner, epsilon: float
    ) -> None:
        self.function, self.precondition, self.epsilon = function, precondition, epsilon
        self.point = Point(start, *function(start))
        self.pairs: deque[Pair] = deque(maxlen=HISTORY_SIZE)
        self.direction: np.ndarray | None = None  # found when it is first needed

    @property
    def predicted_decrease(self) -> float:
        return -ddot(self.point.gradient, self._aim())

    @property
    def noise(self) -> float:
        return SUM_ROUNDING * self.epsilon * max(self.point.value, 1)

    def is_within(self, tol: float, negligible: float = 0.0) -> bool:
        """Return whether the predicted decrease is below `tol**2` times the value, or `negligible`.

        That test does not depend on the units of the parameters.
        """
        # Gradients can detect a smaller decrease than values can, but only down to epsilon / 100.
        relative = max(tol**2, self.epsilon / 100) * max(self.point.value, SMALLEST_VALUE)
        return self.predicted_decrease <= max(relative, negligible)

    def step(self) -> bool:
        """Take one step, or return False if none lowers the value."""
        while (found := self._line_search()) is None:
            if not self.pairs:
                return False
            self.restart(self.precondition)
        last, self.point, self.direction = self.point, found, None
        self._remember(found.parameters - last.parameters, found.gradient - last.gradient)
        return True

    def run(self, tol: float) -> np.ndarray:
        """Take at least one step, and more until within `tol`. Return the parameters."""
        while self.step() and not self.is_within(tol):
            pass
        return self.point.parameters

    def use(self, precondition: Preconditioner) -> None:
        self.precondition, self.direction = precondition, None

    def restart(self, precondition: Preconditioner) -> None:
        self.pairs.clear()
        self.use(precondition)

    def raise_penalty(self, function: Function, rise: float, n_weights: int) -> None:
        """Go on with `function`, which adds rise / 2 |parameters[:n_weights]|^2 to the last one.

        That term's effect on the value, the gradient and the pairs is known, so nothing is lost.
        """
        parameters, value, gradient = self.point
        gradient[:n_weights] += rise * parameters[:n_weights]
        value += rise / 2 * float(parameters[:n_weights] @ parameters[:n_weights])
        self.function, self.point = function, Point(parameters, value, gradient)
        self.direction = None
        for _ in range(len(self.pairs)):
            step, change, _ = self.pairs.popleft()
            change[:n_weights] += rise * step[:n_weights]
            self._remember(step, change)

    def _remember(self, step: np.ndarray, change: np.ndarray) -> None:
        if (curvature := ddot(step, change)) > 0:
            self.pairs.append(Pair(step, change, curvature))

    def _aim(self) -> np.ndarray:
        if self.direction is None:
            self.direction = two_loop(self.point.gradient, self.pairs, self.precondition)
        return self.direction

    def _line_search(self) -> Point | None:
        """Find a point that meets the Wolfe conditions, or failing that any that is lower."""
        start, direction = self.point, self._aim()
        slope = ddot(start.gradient, direction)
        if not slope < 0:
            return None
        low, high, length, best = 0.0, np.inf, 1.0, None
        for _ in range(MAX_LINE_SEARCH_TRIALS):
            parameters = start.parameters + length * direction
            point = Point(parameters, *self.function(parameters))
            rise = point.value - start.value
            new_slope = ddot(point.gradient, direction)
            # Where the values differ by no more than rounding, the slopes are more reliable.
            is_lower = rise <= WOLFE_DECREASE * length * slope or (
                abs(rise) <= self.noise and new_slope < -slope / 2
            )
            if is_lower and math.isfinite(new_slope):
                if new_slope >= WOLFE_CURVATURE * slope:
                    return point
                low, best = length, point if rise < 0 else best
                length = min(4 * length, (low + high) / 2)
            else:
                high, excess = length, rise - slope * length
                # Go to the parabola's lowest point, but cut the bracket by 2 to 10 times.
                parabola = -slope * length / (2 * excess) if 0 < excess < np.inf else 0.1
                length = low + (high - low) * min(max(parabola, 0.1), 0.5)
        return best


def two_loop(
    gradient: np.ndarray, pairs: Sequence[Pair], precondition: Preconditioner
) -> np.ndarray:
    """Return L-BFGS's direction, by the two-loop recursion. BLAS is quicker to call than NumPy."""
    direction, shares = -gradient, []
    for step, change, curvature in reversed(pairs):
        shares.append(ddot(step, direction) / curvature)
        direction = daxpy(change, direction, a=-shares[-1])
    direction = precondition(direction)
    if pairs:
        _, change, curvature = pairs[-1]
        direction *= curvature / (change @ precondition(change))
    for (step, change, curvature), share in zip(pairs, reversed(shares), strict=True):
        direction = daxpy(step, direction, a=share - ddot(change, direction) / curvature)
    return direction


def lbfgs(
    descent: Descent,
    tol: Callable[[int], float],
    rebuild_at: Callable[[np.ndarray], Preconditioner] | None = None,
    first_rebuild: float = math.inf,
    negligible: float = 0.0,
) -> Iterator[Iterate]:
    """Yield each iterate, until it is within `tol(n_steps)` or predicts a `negligible` decrease.

    The preconditioner is rebuilt after `first_rebuild` steps, then ever more rarely.
    """
    next_rebuild = first_rebuild
    n_steps = 0
    while descent.step():
        parameters, value, _ = descent.point
        n_steps += 1
        if descent.is_within(tol(n_steps), negligible):
            yield Iterate(parameters, value, "converged")
            return
        yield Iterate(parameters, value)
        if rebuild_at and n_steps >= next_rebuild:
            descent.use(rebuild_at(parameters))
            next_rebuild = REBUILD_SPACING * n_steps
    # A failed line search means convergence if the predicted decrease is near rounding.
    is_flat = descent.predicted_decrease <= 100 * descent.noise
    yield Iterate(*descent.point[:2], "converged" if is_flat else "stalled")
