"""Fit networks to checked rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._data.rows import Rows, RowSource, class_totals, hard_labels, sum_by_class
from .._solvers.stopping import Result
from .._validation.parameters import is_auto
from .._validation.weights import check_some_weight, check_tag_weight
from .columns import measure_columns
from .diagnostics import diagnose
from .empty_columns import FilledColumns
from .fitted import FittedNetwork, NetworkFit
from .outliers import Survey
from .recalibration import find_scaling
from .settings import SMALL_DATA, Settings, resolve_settings
from .span import Span, suits_span
from .training import Problem, pose, survey, train

# A table of up to SMALL_DATA rows can hardly spare a holdout, so N_GUIDES networks trained on folds
# (the guides) choose the stopping epoch. On at most FEW_ROWS they cannot tell epochs apart.
FEW_ROWS, N_GUIDES = 50, 4
# A class under both RARE_SHARE of the largest and RARE_ROWS is learnt late, and hardly shows in the
# holdout loss. So early stopping waits RARE_PATIENCE times as long, and lets it rise by RARE_TIE.
RARE_SHARE, RARE_ROWS, RARE_PATIENCE, RARE_TIE = 0.1, 200, 3, 0.02


def fit_dataset(
    params: Mapping[str, Any], data: Dataset, seed: int, start: FittedNetwork | None = None
) -> NetworkFit:
    """Do all that BiTemperedClassifier's `params` ask: weight classes, hold rows out, and fit."""
    if start is None and (filled := FilledColumns.of(data)):
        return filled.widen(fit_dataset(params, filled.narrow(data), seed))
    data = data.weighted_by(params["class_weight"])
    check_some_weight(data.weights.sum())
    rows = data.rows()
    rng = np.random.default_rng(seed)
    settings = settings_for(params, rows)
    is_our_choice = is_auto(params["early_stopping"])
    if is_our_choice and start is None and _needs_guides(settings, rows):
        guides = [(data.rows(kept), data.rows(held)) for kept, held in data.deal(N_GUIDES, rng)]
        settings = _lenient_if_rare(settings, rows)
        return fit_in_step(settings, [(rows, None), *guides], data.classes, seed)[0]
    if settings.early_stopping:
        kept, held = data.hold_out(settings.validation_fraction, rng)
        if len(held):
            settings = _lenient_if_rare(settings, rows) if is_our_choice else settings
            rows, holdout = data.rows(kept), data.rows(held)
            return fit_network(
                settings, rows, data.classes, start=start, holdout=holdout, seed=seed
            )
        if not is_our_choice:
            raise ValueError(
                "There are too few rows in each class to hold any out. Set early_stopping=False, "
                "or raise validation_fraction."
            )
    return fit_network(settings, rows, data.classes, start=start, seed=seed)


def _needs_guides(settings: Settings, rows: Rows) -> bool:
    has_epochs = bool(settings.hidden_layer_sizes) and settings.solver != "lbfgs"
    return has_epochs and FEW_ROWS < rows.n_rows <= SMALL_DATA


def _lenient_if_rare(settings: Settings, rows: Rows) -> Settings:
    counts = sum_by_class(hard_labels(rows.labels), np.ones(rows.n_rows), rows.n_classes)
    if counts[counts > 0].min(initial=np.inf) >= min(RARE_SHARE * counts.max(), RARE_ROWS):
        return settings
    patience = RARE_PATIENCE * settings.n_iter_no_change
    return replace(settings, n_iter_no_change=patience, holdout_tie=RARE_TIE)


def settings_for(
    params: Mapping[str, Any], rows: RowSource, *, streaming: bool = False
) -> Settings:
    shape = {"n_rows": rows.n_rows, "n_features": rows.n_features, "n_classes": rows.n_classes}
    settings = resolve_settings(params, **shape, streaming=streaming)
    if not rows.n_tags:
        return settings
    factors = check_tag_weight(params["class_weight"], class_totals(rows), rows.total_weight)
    return replace(settings, tag_weights=factors)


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
        # No outlier search here: the coordinates are triangular, and the diagonal would look wild.
        inner = Survey(measure_columns(span.rows, span.rows.dtype, settings.fit_intercept), None)
        problem = pose(settings, span.rows, inner, start and span.project(start), None, seed)
        fit = _finish(settings, problem, train(settings, [problem])[0], classes)
        network = span.lift(fit.network, columns.centre.dtype)
        return replace(fit, network=network, stream=fit.stream | columns._asdict())
    problem = pose(settings, rows, surveyed, start, holdout, seed)
    return _finish(settings, problem, train(settings, [problem])[0], classes)


def fit_in_step(
    settings: Settings, splits: Sequence[tuple[Rows, Rows | None]], classes: np.ndarray, seed: int
) -> list[NetworkFit]:
    """Fit a network to each (training, holdout) split, and stop all at the best epoch overall."""
    problems: list[Problem] = []
    for number, (rows, holdout) in enumerate(splits):
        shared = replace(settings, alpha=problems[0].alpha) if problems else settings
        problems.append(pose(shared, rows, survey(settings, rows), None, holdout, seed + number))
    finished = zip(problems, train(settings, problems), strict=True)
    return [_finish(settings, problem, result, classes) for problem, result in finished]


def _finish(
    settings: Settings, problem: Problem, result: Result, classes: np.ndarray
) -> NetworkFit:
    stream = problem.columns._asdict() | {"is_alpha_chosen": settings.alpha is None}
    if settings.alpha is None and not settings.hidden_layer_sizes:
        result, stream["scaling"] = _rescaled(problem, result)
    return NetworkFit(
        FittedNetwork.publish(problem.loss, result.parameters),
        problem.alpha,
        result.loss_curve,
        problem.rows.total_weight,
        problem.rows.n_rows,
        stream,
        diagnose(settings, problem, result, classes),
    )


def _rescaled(problem: Problem, result: Result) -> tuple[Result, tuple[float, np.ndarray] | None]:
    """Mend an underconfident linear fit. Also return any slope and shifts of its activations."""
    tame = problem.rows.edited(problem.fence.drop) if problem.fence else problem.rows
    with np.errstate(all="ignore"):
        found = find_scaling(problem.objective(tame), result.parameters, problem.columns.step_scale)
    if found is None:
        return result, None
    parameters = found.slope * result.parameters
    parameters[problem.loss.network.n_weights :] += found.shifts
    scaling = float(found.slope), problem.loss.scaled.output_scale * found.shifts
    return result._replace(parameters=parameters), scaling
