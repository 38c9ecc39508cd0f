"""Fit networks to checked rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.dataset import Dataset
from .._inputs.parameters import is_auto
from .._inputs.rows import Rows, RowSource, split_holdout
from .._inputs.weights import check_some_weight
from .._solvers.stopping import Result
from .diagnostics import diagnose
from .fitted import FittedNetwork, NetworkFit
from .settings import Settings, resolve_settings
from .span import Span, suits_span
from .training import Problem, pose, survey, train


def fit_dataset(
    params: Mapping[str, Any], data: Dataset, seed: int, start: FittedNetwork | None = None
) -> NetworkFit:
    """Do all that BiTemperedClassifier's `params` ask: weight classes, hold rows out, and fit."""
    data = data.weighted_by(params["class_weight"])
    check_some_weight(data.weights.sum())
    rows, holdout = data.rows(), None
    settings = settings_for(params, rows)
    if settings.early_stopping:
        rng, fraction = np.random.default_rng(seed), settings.validation_fraction
        kept, held = split_holdout(data.codes, data.counted, fraction, rng)
        if len(held):
            rows, holdout = data.rows(kept), data.rows(held)
        elif not is_auto(params["early_stopping"]):
            raise ValueError(
                "There are too few rows in each class to hold any out. Set early_stopping=False, "
                "or raise validation_fraction."
            )
    return fit_network(settings, rows, data.classes, start=start, holdout=holdout, seed=seed)


def settings_for(
    params: Mapping[str, Any], rows: RowSource, *, streaming: bool = False
) -> Settings:
    shape = {"n_rows": rows.n_rows, "n_features": rows.n_features, "n_classes": rows.n_classes}
    return resolve_settings(params, **shape, streaming=streaming)


def fit_network(
    settings: Settings,
    rows: RowSource,
    classes: np.ndarray,
    *,
    start: FittedNetwork | None = None,
    holdout: Rows | None = None,
    seed: int = 0,
) -> NetworkFit:
    surveyed = survey(settings, rows)
    if settings.is_preconditioned and holdout is None and suits_span(rows, surveyed):
        assert isinstance(rows, Rows)
        columns = surveyed.columns
        span = Span(rows, columns.centre)
        fit = fit_network(settings, span.rows, classes, start=start and span.project(start))
        network = span.lift(fit.network, columns.centre.dtype)
        return replace(fit, network=network, stream=fit.stream | columns._asdict())
    problem = pose(settings, rows, surveyed, start, holdout, seed)
    return _finish(settings, problem, train(settings, [problem])[0], classes)


def fit_in_step(
    settings: Settings, splits: list[tuple[Rows, Rows]], classes: np.ndarray, seed: int
) -> list[NetworkFit]:
    """Fit a network to each split, all to the one epoch that is best over all their holdouts."""
    problems = [
        pose(settings, rows, survey(settings, rows), None, holdout, seed + number)
        for number, (rows, holdout) in enumerate(splits)
    ]
    finished = zip(problems, train(settings, problems), strict=True)
    return [_finish(settings, problem, result, classes) for problem, result in finished]


def _finish(
    settings: Settings, problem: Problem, result: Result, classes: np.ndarray
) -> NetworkFit:
    return NetworkFit(
        FittedNetwork.publish(problem.loss, result.parameters),
        problem.alpha,
        result.loss_curve,
        problem.rows.total_weight,
        problem.rows.n_rows,
        problem.columns._asdict() | {"is_alpha_chosen": settings.alpha is None},
        diagnose(settings, problem, result, classes),
    )
