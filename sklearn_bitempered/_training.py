"""Set a problem up, run a solver on it, and decide when to stop."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._columns import Columns
from ._curvature import linear_preconditioner, passes_per_preconditioner
from ._lbfgs import Iterate, lbfgs
from ._minibatch import new_state, run_epoch
from ._network import Network
from ._objective import NetworkLoss, Objective
from ._rows import Rows, RowSource
from ._settings import Settings


# Early stopping scores a running average of the weights, which forgets this fast at each step.
AVERAGE_DECAY = 0.98
# Holdout losses this close are a tie, which the later epoch wins: rare classes are learnt late,
# and hardly show in the loss.
HOLDOUT_TIE = 0.003


class Result(NamedTuple):
    parameters: np.ndarray
    loss_curve: list[float]


def build_loss(settings: Settings, columns: Columns, n_classes: int) -> NetworkLoss:
    sizes = len(columns.centre), *settings.hidden_layer_sizes, n_classes if n_classes > 2 else 1
    # Subtracting the centre slows every pass, and the linear preconditioner centres by algebra.
    is_preconditioned = settings.solver == "lbfgs" and not settings.hidden_layer_sizes
    is_shifted = columns.is_far_from_zero if is_preconditioned else columns.centre.any()
    shift = columns.centre if is_shifted else None
    network = Network(sizes, settings.activation, columns.centre.dtype, settings.fit_intercept, shift)
    return NetworkLoss(network, settings.t1, settings.t2, settings.label_smoothing)


def train(
    settings: Settings,
    loss: NetworkLoss,
    columns: Columns,
    start: np.ndarray,
    rows: RowSource,
    holdout: Rows | None,
    seed: int,
) -> Result:
    """Minimise the objective, or with a `holdout` return the iterate that does best on it."""
    objective = Objective(loss, rows, settings.alpha / rows.total_weight)
    if settings.solver == "lbfgs":
        iterates = _lbfgs_iterates(settings, objective, columns, start)
    else:
        assert isinstance(rows, Rows)
        iterates = _epochs(settings, objective, rows, columns, start, seed, holdout is not None)

    curve: list[float] = []
    best, plateau, verdict = start, _Plateau(), None
    # A minibatch is too small to share out, so there BLAS keeps its own threads.
    with rows.parallel() if settings.solver == "lbfgs" else nullcontext(), np.errstate(all="ignore"):
        for parameters, value, verdict in islice(iterates, settings.max_iter):
            refuse_divergence(parameters, value)
            curve.append(value)
            progress = f"Iteration {len(curve)}: objective {value:.6f}"
            if holdout is None:
                best = parameters
            else:
                score = loss.mean(parameters, holdout)
                best = parameters if score < plateau.lowest + HOLDOUT_TIE else best
                progress += f", holdout loss {score:.6f}"
                if plateau.update(score, 1e-4) >= settings.n_iter_no_change:
                    verdict = "converged"
            if settings.verbose:
                print(progress, flush=True)
            if verdict:
                break
    _warn_unless_converged(verdict, settings)
    return Result(best, curve)


class _Plateau:
    def __init__(self) -> None:
        self.lowest, self.length = math.inf, 0

    def update(self, value: float, margin: float) -> int:
        """Return how many values in a row have failed to beat the lowest by `margin`."""
        self.length = 0 if value < self.lowest - margin else self.length + 1
        self.lowest = min(self.lowest, value)
        return self.length


def _lbfgs_iterates(
    settings: Settings, objective: Objective, columns: Columns, start: np.ndarray
) -> Iterator[Iterate]:
    network = objective.loss.network
    epsilon = float(np.finfo(network.dtype).eps)
    if network.is_linear:
        build = partial(linear_preconditioner, objective)
        first_rebuild = 2 * passes_per_preconditioner(objective)
        return lbfgs(objective, start, build, first_rebuild, settings.tol, epsilon)
    scale = partial(np.multiply, objective.step_sizes(columns.step_scale) ** 2)
    return lbfgs(objective, start, lambda _: scale, math.inf, settings.tol, epsilon)


def _epochs(
    settings: Settings,
    objective: Objective,
    rows: Rows,
    columns: Columns,
    start: np.ndarray,
    seed: int,
    has_holdout: bool,
) -> Iterator[Iterate]:
    dtype = objective.loss.network.dtype
    parameters, state = start.astype(dtype), new_state(len(start), dtype, seed)
    step_sizes = objective.step_sizes(columns.step_scale).astype(dtype)
    learning_rate, plateau = settings.learning_rate, _Plateau()
    average = parameters.copy()
    while True:
        value = run_epoch(
            objective, rows, parameters, state,
            solver=settings.solver, learning_rate=learning_rate, step_sizes=step_sizes,
            batch_size=settings.batch_size, mean_weight=rows.total_weight / rows.n_rows,
        )  # fmt: skip
        if has_holdout:
            average = parameters + (average - parameters) * AVERAGE_DECAY ** (rows.n_rows / settings.batch_size)
            yield Iterate(average, value)
            continue
        n_flat = plateau.update(value, settings.tol)
        # On a plateau the batches' noise is what is left, and shorter steps average it out.
        if n_flat and n_flat % (settings.n_iter_no_change // 4 + 1) == 0:
            learning_rate /= 2
        yield Iterate(parameters, value, "converged" if n_flat >= settings.n_iter_no_change else None)


def refuse_divergence(parameters: np.ndarray, value: float) -> None:
    if not (math.isfinite(value) and np.isfinite(parameters).all()):
        raise ValueError(
            "Training diverged: the loss or the weights are no longer finite. Lower "
            "learning_rate_init, or scale X, for example with StandardScaler."
        )


def _warn_unless_converged(verdict: str | None, settings: Settings) -> None:
    if verdict is None:
        problem = (
            f"stopped at max_iter={settings.max_iter} before it converged. Raise max_iter, tol or "
            "alpha."
        )
    elif verdict == "stalled":
        problem = (
            "stalled before it converged: no step lowers the objective. Scale X, raise alpha, "
            "move the temperatures toward 1, or try solver='adam'."
        )
    else:
        return
    warnings.warn(f"The {settings.solver} solver {problem}", ConvergenceWarning, stacklevel=5)
