"""An estimator's parameters, checked, and with each "auto" decided."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._loss.scaled import ScaledLoss
from .._utils.validation.parameters import (
    check_choice,
    check_count,
    check_hidden_layer_sizes,
    check_label_smoothing,
    check_number,
    check_temperatures,
    check_verbose,
    is_auto,
    refuse_erasing_smoothing,
)
from .activations import ACTIVATIONS

# Up to this many rows make a single batch, and are too few to spare a holdout.
TINY_DATA = 200
# Holdout losses this close are a tie, which the later epoch wins. With noisy labels, the later
# one tends to be more accurate on the true classes.
HOLDOUT_TIE = 0.001
# With over SMALL_DATA rows or alpha="auto", a linear model uses COARSE_TOL and stops within about
# 1e-4 of the optimum, far less than the sampling error. Otherwise L-BFGS uses FINE_TOL.
SMALL_DATA, FINE_TOL, COARSE_TOL = 1000, 1e-3, 4e-3
# A bounded loss can fall slowly for many steps as it learns row after row, so a loose tolerance
# would stop too early. After this many steps, the coarse tolerance shrinks as 1 / n_steps.
COARSE_STEPS = 40
# The cap on alpha="auto" if there are over twice as many columns as rows. Without it, alpha would
# grow until the weights vanish and only the intercepts predict.
MAX_WIDE_ALPHA = 100.0
# A class is rare if it has under this share of the largest class's rows.
RARE_SHARE = 0.1


@dataclass(frozen=True)
class Settings:
    t1: float
    t2: float
    hidden_layer_sizes: tuple[int, ...]
    activation: str
    alpha: float | None  # None means "auto": it is chosen from the rows, up to `max_alpha`
    max_alpha: float
    l1_ratio: float
    learns_relevance: bool  # whether each input gets a penalty of its own; see relevance.py
    fit_intercept: bool
    solver: str
    label_smoothing: float
    max_iter: int
    tol: float
    starts_coarse: bool  # whether L-BFGS may stop at COARSE_TOL; see `tol_after`
    holdout_tol: float
    batch_size: int
    learning_rate: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    verbose: int
    holdout_tie: float = HOLDOUT_TIE  # as in EarlyStopping
    logistic_patience: int = 0  # of a first fit at t1 = t2 = 1, which 0 leaves out
    is_holdout_given: bool = False  # as X_val and y_val, whose labels may be cleaner than y
    tag_weights: np.ndarray | None = None  # as in ScaledLoss

    @property
    def is_preconditioned(self) -> bool:
        return self.solver == "lbfgs" and not self.hidden_layer_sizes

    def tol_after(self, n_steps: int) -> float:
        """Return L-BFGS's tolerance at this step."""
        return max(self.tol, self.starts_coarse * COARSE_TOL * min(1, COARSE_STEPS / n_steps))


def resolve_settings(
    params: Mapping[str, Any],
    *,
    n_rows: int,
    n_features: int,
    n_classes: int | None,
    streaming: bool = False,
) -> Settings:
    """Check BiTemperedClassifier's `params`. `n_classes` is None before any label is read."""

    def given_or(name: str, automatic: Any) -> Any:
        return automatic if is_auto(params[name]) else params[name]

    t1, t2 = check_temperatures(params["t1"], params["t2"])
    hidden = check_hidden_layer_sizes(params["hidden_layer_sizes"])
    check_choice(params["solver"], "solver", ("auto", "lbfgs", "sgd", "adam"))
    check_choice(params["early_stopping"], "early_stopping", ("auto", True, False))
    check_choice(params["warm_start"], "warm_start", (True, False))
    solver = given_or("solver", "adam" if hidden or streaming else "lbfgs")
    is_tiny = n_rows <= TINY_DATA
    batch_size = n_rows if is_tiny else min(200, max(32, n_rows // 16))
    batch_size = check_count(given_or("batch_size", max(1, batch_size)), "batch_size")
    max_iter = 2000 if solver == "lbfgs" or is_tiny else 500
    learning_rate = _automatic_learning_rate(
        solver, n_features, hidden, ScaledLoss(n_classes or 2, t1, t2)
    )
    alpha = None if is_auto(params["alpha"]) else _check_alpha(params["alpha"])
    is_default_penalty = alpha is None and is_auto(params["l1_ratio"])
    l1_ratio = check_number(given_or("l1_ratio", 0), "l1_ratio", 0, 1)
    needs_precision = n_rows <= SMALL_DATA and alpha is not None
    smoothing = check_label_smoothing(params["label_smoothing"])
    if n_classes:
        refuse_erasing_smoothing(smoothing, n_classes)
    return Settings(
        t1=t1,
        t2=t2,
        hidden_layer_sizes=hidden,
        activation=check_choice(params["activation"], "activation", ACTIVATIONS),
        alpha=alpha,
        max_alpha=MAX_WIDE_ALPHA if n_features > 2 * n_rows else math.inf,
        l1_ratio=l1_ratio,
        learns_relevance=bool(hidden) and solver != "lbfgs" and is_default_penalty,
        fit_intercept=bool(check_choice(params["fit_intercept"], "fit_intercept", (True, False))),
        solver=solver,
        label_smoothing=smoothing,
        max_iter=check_count(given_or("max_iter", max_iter), "max_iter"),
        tol=check_number(given_or("tol", FINE_TOL if solver == "lbfgs" else 1e-4), "tol", 0),
        starts_coarse=is_auto(params["tol"]) and not (hidden or l1_ratio) and not needs_precision,
        holdout_tol=check_number(given_or("tol", 1e-4), "tol", 0),
        batch_size=batch_size,
        learning_rate=check_number(
            given_or("learning_rate_init", learning_rate), "learning_rate_init", 0, strict=True
        ),
        early_stopping=bool(given_or("early_stopping", bool(hidden) and not is_tiny)),
        validation_fraction=check_number(
            params["validation_fraction"], "validation_fraction", 0, 1, strict=True
        ),
        n_iter_no_change=check_count(params["n_iter_no_change"], "n_iter_no_change"),
        verbose=check_verbose(params["verbose"]),
    )


def _check_alpha(alpha: Any) -> float:
    if isinstance(alpha, str):
        raise ValueError(f"alpha must be 'auto' or a number of at least 0; got {alpha!r}.")
    return check_number(alpha, "alpha", 0)


def _automatic_learning_rate(
    solver: str, n_features: int, hidden: tuple[int, ...], loss: ScaledLoss
) -> float:
    rate = 0.03 if solver == "sgd" else 0.015
    if not hidden:
        return rate
    if solver == "adam":  # it moves every weight about equally, so wide layers need short steps
        rate = min(rate, max(0.001, 0.15 / max(n_features, *hidden) ** 0.5))
    # A very heavy tail makes the loss very steep at the class boundary, so long steps overshoot.
    return rate / min(10, max(1, (loss.output_scale / 30) ** 0.5))
