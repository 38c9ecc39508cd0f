"""Run solvers, and decide when to stop and which iterate to keep."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..callbacks import Observer


class Iterate(NamedTuple):
    parameters: np.ndarray
    value: float
    status: str | None = None  # "converged" or "stalled" ends the run
    holdout_loss: float = 0.0  # this run's part of the mean loss over all runs' holdouts


class Result(NamedTuple):
    parameters: np.ndarray
    loss_curve: list[float]
    status: str | None  # as in Iterate, or "stopped" by a callback; None at the limit of steps
    holdout_curve: list[float] | None


class EarlyStopping(NamedTuple):
    """Stop unless the holdout loss falls by `margin` within `patience` iterations."""

    margin: float
    patience: int
    tie: float  # losses this close to the lowest are a tie, which the later iterate wins


class Plateau:
    """Counts the iterations since a value last made progress."""

    def __init__(self) -> None:
        self.lowest, self.length = math.inf, 0

    def update(self, value: float, margin: float) -> int:
        """Return how many values in a row have failed to beat the lowest by `margin`."""
        self.length = 0 if value < self.lowest - margin else self.length + 1
        self.lowest = min(self.lowest, value)
        return self.length


def run_in_step(
    advance: Callable[[], Iterable[Iterate]],
    max_iter: int,
    holdout: EarlyStopping | None,
    observer: Observer[list[Result]],
    verbose: int,
) -> list[Result]:
    """Return each run's last iterate, or the iterates that together do best on the holdout.

    Each call of `advance` takes a step in every run.
    """
    values: list[list[float]] = []
    scores: list[float] = []
    best: list[np.ndarray] = []
    plateau = Plateau()
    status = None

    def results() -> list[Result]:
        pairs = zip(best, np.transpose(values).tolist(), strict=True)
        return [Result(*pair, status, scores.copy() if holdout else None) for pair in pairs]

    while not status and len(values) < max_iter:
        observer.begin_step()
        iterates = list(advance())
        for iterate in iterates:
            refuse_divergence(iterate.parameters, iterate.value)
        values.append([iterate.value for iterate in iterates])
        scores.append(score := float(sum(iterate.holdout_loss for iterate in iterates)))
        if not (holdout and best) or score < plateau.lowest + holdout.tie:
            best = [iterate.parameters for iterate in iterates]
        status = iterates[0].status
        remark = ""
        if holdout:
            remark = f", holdout loss {score:.6f}"
            if plateau.update(score, holdout.margin) >= holdout.patience:
                status = "converged"
        if verbose:
            report_iteration(len(values), float(np.mean(values[-1])), remark)
        if observer.end_step(results):
            status = "stopped"
    return results()


def report_iteration(number: int, value: float, remark: str = "") -> None:
    print(f"Iteration {number}: objective {value:.6f}{remark}", flush=True)


def refuse_divergence(parameters: np.ndarray, value: float) -> None:
    if not (math.isfinite(value) and np.isfinite(parameters).all()):
        raise ValueError(
            "Training diverged: the loss or the weights are no longer finite. Lower "
            "learning_rate_init, or scale X, for example with StandardScaler."
        )
