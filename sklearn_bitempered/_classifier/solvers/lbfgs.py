"""L-BFGS with a preconditioner that may be rebuilt on the way, which SciPy's does not take."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import daxpy

from .stopping import Iterate

# Twice the usual history: a stored pair costs little compared with a pass over the rows.
HISTORY_SIZE = 20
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


class _Point(NamedTuple):
    parameters: np.ndarray
    value: float
    gradient: np.ndarray


class _Pair(NamedTuple):
    """A correction pair, usually written (s, y)."""

    step: np.ndarray  # s, the change in the parameters
    change: np.ndarray  # y, the change in the gradient
    curvature: float  # s'y


def lbfgs(
    function: Function,
    start: np.ndarray,
    precondition: Preconditioner,
    rebuild_at: Callable[[np.ndarray], Preconditioner],
    first_rebuild: float,
    tol: Callable[[int], float],
    epsilon: float,
) -> Iterator[Iterate]:
    """Yield each iterate, until the predicted decrease is below `tol(n_steps)**2` times the value.

    That test does not depend on the units of the parameters. `epsilon` is the precision of
    `function`. The preconditioner is rebuilt after `first_rebuild` steps, then ever more rarely.
    """
    point = _Point(start, *function(start))
    next_rebuild = first_rebuild
    pairs: deque[_Pair] = deque(maxlen=HISTORY_SIZE)
    direction = -precondition(point.gradient)
    n_steps = 0
    while True:
        noise = SUM_ROUNDING * epsilon * max(point.value, 1)
        found = _line_search(function, point, direction, noise)
        if found is None and not pairs:
            # A failed line search means convergence if the predicted decrease is near rounding.
            is_flat = -(point.gradient @ direction) <= 100 * noise
            yield Iterate(point.parameters, point.value, "converged" if is_flat else "stalled")
            return
        if found is None:
            pairs.clear()
            direction = -precondition(point.gradient)
            continue

        step, change = found.parameters - point.parameters, found.gradient - point.gradient
        if (curvature := float(step @ change)) > 0:
            pairs.append(_Pair(step, change, curvature))
        point, n_steps = found, n_steps + 1
        if n_steps >= next_rebuild:
            precondition = rebuild_at(point.parameters)
            next_rebuild = REBUILD_SPACING * n_steps
        direction = _direction(point.gradient, pairs, precondition)
        # Gradients can detect a smaller decrease than values can, but only down to epsilon / 100.
        negligible = max(tol(n_steps) ** 2, epsilon / 100) * max(point.value, SMALLEST_VALUE)
        if -(point.gradient @ direction) <= negligible:
            yield Iterate(point.parameters, point.value, "converged")
            return
        yield Iterate(point.parameters, point.value)


def minimise(
    function: Function, start: np.ndarray, precondition: Preconditioner, tol: float, epsilon: float
) -> np.ndarray:
    """Return where `lbfgs` ends, with one preconditioner and one tolerance throughout."""
    path = lbfgs(
        function, start, precondition, lambda _: precondition, np.inf, lambda _: tol, epsilon
    )
    return deque(path, maxlen=1)[0].parameters


def _direction(
    gradient: np.ndarray, pairs: deque[_Pair], precondition: Preconditioner
) -> np.ndarray:
    """Return the search direction by the two-loop recursion. `daxpy` avoids temporary arrays."""
    direction, shares = -gradient, []
    for pair in reversed(pairs):
        shares.append(pair.step @ direction / pair.curvature)
        direction = daxpy(pair.change, direction, a=-shares[-1])
    direction = precondition(direction)
    if pairs:
        direction *= pairs[-1].curvature / (pairs[-1].change @ precondition(pairs[-1].change))
    for pair, share in zip(pairs, reversed(shares), strict=True):
        direction = daxpy(pair.step, direction, a=share - pair.change @ direction / pair.curvature)
    return direction


def _line_search(
    function: Function, start: _Point, direction: np.ndarray, noise: float
) -> _Point | None:
    """Find a point that meets the Wolfe conditions, or failing that any that is lower."""
    slope = float(start.gradient @ direction)
    if not slope < 0:
        return None
    low, high, length, best = 0.0, np.inf, 1.0, None
    for _ in range(MAX_LINE_SEARCH_TRIALS):
        parameters = start.parameters + length * direction
        point = _Point(parameters, *function(parameters))
        rise = point.value - start.value
        new_slope = float(point.gradient @ direction)
        # Where the values differ by no more than rounding, the slopes are more reliable.
        is_lower = rise <= WOLFE_DECREASE * length * slope or (
            abs(rise) <= noise and new_slope < -slope / 2
        )
        if is_lower and np.isfinite(new_slope):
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
