"""Set a problem up, run a solver on it, and decide when to stop."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ._columns import Columns
from ._curvature import rebuilds, shared_preconditioner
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


class Problem(NamedTuple):
    """One network to train, with the rows that it learns from and those that it is judged on."""

    loss: NetworkLoss
    columns: Columns
    start: np.ndarray
    rows: RowSource
    holdout: Rows | None
    seed: int


class Result(NamedTuple):
    parameters: np.ndarray
    loss_curve: list[float]
    verdict: str | None


def build_loss(
    settings: Settings, columns: Columns, n_classes: int, is_sparse: bool
) -> NetworkLoss:
    sizes = len(columns.centre), *settings.hidden_layer_sizes, n_classes if n_classes > 2 else 1
    # Subtracting the centre slows every pass, and the linear preconditioner centres by algebra.
    is_shifted = not columns.is_centred
    if settings.is_preconditioned:
        is_shifted = columns.is_far_from_zero and not is_sparse
    shift = columns.centre if is_shifted else None
    network = Network(
        sizes, settings.activation, columns.centre.dtype, settings.fit_intercept, shift
    )
    return NetworkLoss(network, settings.t1, settings.t2, settings.label_smoothing)


def train(settings: Settings, problems: list[Problem]) -> list[Result]:
    """Minimise the objective, or with holdouts return the iterate that does best on them.

    Several problems, the folds of a search, advance in step and share one stopping point.
    """
    solve = _lbfgs_iterates if settings.solver == "lbfgs" else _epochs
    runs = zip(*(solve(settings, problem) for problem in problems), strict=False)
    values: list[list[float]] = []
    plateau, verdict = _Plateau(), None
    best = [problem.start for problem in problems]
    # A minibatch is too small to share out, so there BLAS keeps its own threads.
    threads = problems[0].rows.parallel() if settings.solver == "lbfgs" else nullcontext()
    with threads, np.errstate(all="ignore"):
        for iterates in islice(runs, settings.max_iter):
            for iterate in iterates:
                refuse_divergence(iterate.parameters, iterate.value)
            values.append([iterate.value for iterate in iterates])
            latest, verdict = [iterate.parameters for iterate in iterates], iterates[0].verdict
            progress = f"Iteration {len(values)}: objective {np.mean(values[-1]):.6f}"
            if problems[0].holdout is None:
                best = latest
            else:
                score = _holdout_loss(problems, latest)
                best = latest if score < plateau.lowest + HOLDOUT_TIE else best
                progress += f", holdout loss {score:.6f}"
                if plateau.update(score, 1e-4) >= settings.n_iter_no_change:
                    verdict = "converged"
            if settings.verbose:
                print(progress, flush=True)
            if verdict:
                break
    curves = np.transpose(values).tolist()
    return [Result(*pair, verdict) for pair in zip(best, curves, strict=True)]


def _holdout_loss(problems: list[Problem], parameters: list[np.ndarray]) -> float:
    total, weight = 0.0, 0.0
    for problem, point in zip(problems, parameters, strict=True):
        assert problem.holdout is not None
        total += problem.holdout.total_weight * problem.loss.mean(point, problem.holdout)
        weight += problem.holdout.total_weight
    return total / weight


class _Plateau:
    def __init__(self) -> None:
        self.lowest, self.length = math.inf, 0

    def update(self, value: float, margin: float) -> int:
        """Return how many values in a row have failed to beat the lowest by `margin`."""
        self.length = 0 if value < self.lowest - margin else self.length + 1
        self.lowest = min(self.lowest, value)
        return self.length


def _lbfgs_iterates(settings: Settings, problem: Problem) -> Iterator[Iterate]:
    loss, columns, start, rows, _, _ = problem
    objective, network = Objective(loss, rows, settings.alpha / rows.total_weight), loss.network
    epsilon = float(np.finfo(network.dtype).eps)
    if network.is_linear:
        first, schedule = shared_preconditioner(objective, start), rebuilds(objective, columns)
        return lbfgs(objective, start, first, *schedule, settings.tol, epsilon)
    scale = partial(np.multiply, objective.step_sizes(columns.step_scale) ** 2)
    return lbfgs(objective, start, scale, lambda _: scale, math.inf, settings.tol, epsilon)


def _epochs(settings: Settings, problem: Problem) -> Iterator[Iterate]:
    loss, columns, start, rows, holdout, seed = problem
    assert isinstance(rows, Rows)
    objective, dtype = Objective(loss, rows, settings.alpha / rows.total_weight), loss.network.dtype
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
        if holdout is not None:
            average = parameters + (average - parameters) * AVERAGE_DECAY ** (
                rows.n_rows / settings.batch_size
            )
            yield Iterate(average, value)
            continue
        n_flat = plateau.update(value, settings.tol)
        # On a plateau the batches' noise is what is left, and shorter steps average it out.
        if n_flat and n_flat % (settings.n_iter_no_change // 4 + 1) == 0:
            learning_rate /= 2
        yield Iterate(
            parameters, value, "converged" if n_flat >= settings.n_iter_no_change else None
        )


def refuse_divergence(parameters: np.ndarray, value: float) -> None:
    if not (math.isfinite(value) and np.isfinite(parameters).all()):
        raise ValueError(
            "Training diverged: the loss or the weights are no longer finite. Lower "
            "learning_rate_init, or scale X, for example with StandardScaler."
        )
