"""Fit networks to checked rows."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np

from .._utils.data.copies import with_copies_marked
from .._utils.data.dataset import Dataset
from .._utils.data.rows import Rows, RowSource, class_totals, hard_labels, sum_by_class
from .._utils.validation.parameters import is_auto
from .._utils.validation.weights import check_some_weight, check_tag_weight
from .auto_alpha import AlphaChoice
from .callbacks import UNOBSERVED, Observer
from .columns import Columns, measure_columns
from .diagnostics import diagnose
from .empty_columns import FilledColumns
from .fitted import FittedNetwork, NetworkFit
from .objective import Objective
from .outliers import ColumnSummary
from .recalibration import find_scaling
from .settings import RARE_SHARE, SMALL_DATA, Settings, resolve_settings
from .solvers.stopping import Result
from .span import Span, suits_span
from .stream_state import StreamState
from .training import Problem, make_problem, summarise_columns, train
from .weightless_classes import WeightedClasses

# A table of up to SMALL_DATA rows can hardly spare a holdout. So an MLP trains on all of it, beside
# this many fold models, and stops at the epoch where their held-out loss is lowest.
N_STOPPING_FOLDS = 4
# On fewer rows than this, the held-out loss is too noisy to choose an epoch.
MIN_FOLD_STOPPING_ROWS = 51
# A rare class of under RARE_ROWS rows is learnt late, and hardly shows in the holdout loss. So
# early stopping then waits RARE_PATIENCE times as long, and prefers a later epoch whose loss is
# within RARE_TIE of the lowest.
RARE_ROWS, RARE_PATIENCE, RARE_TIE = 200, 3, 0.02


def fit_dataset(
    params: Mapping[str, Any],
    data: Dataset,
    seed: int,
    start: FittedNetwork | None = None,
    observer: Observer[NetworkFit] = UNOBSERVED,
) -> NetworkFit:
    """Do all that BiTemperedClassifier's `params` ask: weight classes, hold rows out, and fit."""
    if start is None and (filled := FilledColumns.of(data)):
        observer = observer.through(filled.widen)
        return filled.widen(fit_dataset(params, filled.narrow(data), seed, None, observer))
    data = data.weighted_by(params["class_weight"])
    check_some_weight(data.weights.sum())
    if not (weighted := WeightedClasses.of(data)):
        return _fit_weighted(params, data, seed, start, observer)
    start = start and weighted.narrow_network(start)
    observer = observer.through(weighted.widen)
    return weighted.widen(_fit_weighted(params, weighted.narrow(data), seed, start, observer))


def _fit_weighted(
    params: Mapping[str, Any],
    data: Dataset,
    seed: int,
    start: FittedNetwork | None,
    observer: Observer[NetworkFit],
) -> NetworkFit:
    """Choose the rows that decide when to stop, if any, and fit."""
    settings = settings_for(params, rows := data.rows())
    is_automatic = is_auto(params["early_stopping"])
    is_automatic_mlp = settings.hidden_layer_sizes and (is_automatic or settings.alpha is None)
    if settings.early_stopping or is_automatic_mlp:
        data = with_copies_marked(data)
        if data.originals is not None:  # merging them leaves fewer rows
            settings = settings_for(params, rows := data.rows())
    training, holdout = rows, None
    if data.holdout:
        holdout = _users_holdout(data.holdout, is_automatic or settings.early_stopping)
        settings = replace(settings, is_holdout_given=True)
    elif is_automatic and start is None and _stops_by_folds(settings, rows):
        # The first network sees all rows and is the result. The fold models only decide its epoch.
        dealt = data.deal(N_STOPPING_FOLDS, np.random.default_rng(seed))
        folds = [(data.rows(kept), data.rows(held)) for kept, held in dealt]
        settings = suited_to_rare_classes(settings, rows, is_new=True)
        first: Observer[list[NetworkFit]] = observer.through(itemgetter(0))
        return fit_in_step(settings, [(rows, None), *folds], data.classes, seed, first)[0]
    elif settings.early_stopping:
        kept, held = data.hold_out(settings.validation_fraction, np.random.default_rng(seed))
        if len(held):
            training, holdout = data.rows(kept), data.rows(held)
        elif not is_automatic:
            raise ValueError(
                "There are too few rows in each class to hold any out. Set early_stopping=False, "
                "or raise validation_fraction."
            )
    if holdout and is_automatic:
        settings = suited_to_rare_classes(settings, rows, is_new=start is None)
    return fit_network(
        settings, training, data.classes, start=start, holdout=holdout, seed=seed, observer=observer
    )


def _users_holdout(holdout: Dataset, may_stop_early: bool) -> Rows:
    if not may_stop_early:
        raise ValueError(
            "X_val and y_val decide when to stop, but early_stopping is False. Set it to 'auto', "
            "or leave them out."
        )
    if not holdout.weights.any():
        raise ValueError("y_val has only classes whose weight is 0. Add rows of the other classes.")
    return holdout.rows()


def _stops_by_folds(settings: Settings, rows: Rows) -> bool:
    has_epochs = bool(settings.hidden_layer_sizes) and settings.solver != "lbfgs"
    return has_epochs and MIN_FOLD_STOPPING_ROWS <= rows.n_rows <= SMALL_DATA


def suited_to_rare_classes(settings: Settings, rows: Rows, *, is_new: bool) -> Settings:
    """If some class is rare, stop later, and start a new default MLP from the logistic loss."""
    counts = sum_by_class(hard_labels(rows.labels), np.ones(rows.n_rows), rows.n_classes)
    if counts[counts > 0].min(initial=np.inf) >= min(RARE_SHARE * counts.max(), RARE_ROWS):
        return settings
    is_default_mlp = bool(settings.hidden_layer_sizes) and settings.alpha is None
    if is_new and is_default_mlp and settings.t1 < 1 and not rows.n_tags:
        settings = replace(settings, logistic_patience=settings.n_iter_no_change)
    patience = RARE_PATIENCE * settings.n_iter_no_change
    return replace(settings, n_iter_no_change=patience, holdout_tie=RARE_TIE)


def settings_for(
    params: Mapping[str, Any], rows: RowSource, *, streaming: bool = False
) -> Settings:
    """Resolve `params` for rows of this shape. With tags, add the weights of their cells."""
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
    observer: Observer[NetworkFit] = UNOBSERVED,
) -> NetworkFit:
    """Fit one network to `rows`, from `start` if given, and stop it by `holdout` if given."""
    # Each stage of a linear fit would otherwise set up threads of its own.
    with rows.parallel() if settings.is_preconditioned else nullcontext():
        summary = summarise_columns(settings, rows)
        columns = summary.columns
        span = None
        # An L1 penalty would not survive the span's rotation.
        may_rotate = settings.is_preconditioned and not settings.l1_ratio
        if may_rotate and holdout is None and suits_span(rows, summary):
            assert isinstance(rows, Rows)
            span = Span(rows, columns.centre)
            rows = span.rows
            start = start and span.project(start)
            # Skip outlier detection: it would flag the large diagonal of this Cholesky factor.
            summary = ColumnSummary(measure_columns(rows, rows.dtype, settings.fit_intercept), None)
        problem = make_problem(settings, rows, summary, start, holdout, seed)

        def finish(results: list[Result]) -> NetworkFit:
            fit = _finish(settings, problem, results[0], classes, columns)
            dtype = columns.centre.dtype
            return replace(fit, network=span.lift(fit.network, dtype)) if span else fit

        return finish(train(settings, [problem], observer.through(finish)))


def fit_in_step(
    settings: Settings,
    splits: Sequence[tuple[Rows, Rows | None]],
    classes: np.ndarray,
    seed: int,
    observer: Observer[list[NetworkFit]] = UNOBSERVED,
) -> list[NetworkFit]:
    """Fit a network to each (training, holdout) split, and stop all at the best epoch overall."""
    problems: list[Problem] = []
    for number, (rows, holdout) in enumerate(splits):
        choice = problems[0].choice if problems else None
        summary = summarise_columns(settings, rows)
        problems.append(make_problem(settings, rows, summary, None, holdout, seed + number, choice))

    def finish(results: list[Result]) -> list[NetworkFit]:
        pairs = zip(problems, results, strict=True)
        return [_finish(settings, each, result, classes, each.columns) for each, result in pairs]

    return finish(train(settings, problems, observer.through(finish)))


def _finish(
    settings: Settings, problem: Problem, result: Result, classes: np.ndarray, columns: Columns
) -> NetworkFit:
    """Build the fit from a solver's result: rescale it if needed, and collect its warnings.

    `columns` describe X itself. They differ from `problem.columns` if the fit ran in a `Span`.
    """
    stream = StreamState(
        centre=columns.centre, spread=columns.spread, is_alpha_chosen=settings.alpha is None
    )
    if (choice := problem.choice) and not settings.hidden_layer_sizes:
        # Leverages vary most in a small table, and are near 1 in a span.
        is_small = problem.rows.total_weight <= SMALL_DATA * choice.unit
        row_by_row = (is_small and choice.moments.is_whole) or columns is not problem.columns
        result, stream["scaling"] = _rescaled(problem, choice, result, row_by_row)
        stream["mass"] = choice.moments.mass
    return NetworkFit(
        FittedNetwork.publish(problem.loss, result.parameters),
        problem.alpha,
        result.loss_curve,
        problem.rows.total_weight,
        problem.rows.n_rows,
        stream,
        diagnose(settings, problem, result, classes, columns),
        result.holdout_curve,
    )


def _rescaled(
    problem: Problem, choice: AlphaChoice, result: Result, row_by_row: bool
) -> tuple[Result, tuple[float, np.ndarray] | None]:
    """Scale up an underconfident linear fit. Also return the slope and shifts used, or None."""
    inliers = problem.rows.edited(problem.bounds.drop) if problem.bounds else problem.rows
    # Under an L1 penalty too, the leverages are those of the L2 penalty that was chosen.
    objective = Objective(problem.loss, inliers, choice.alpha / inliers.total_weight)
    with np.errstate(all="ignore"):
        found = find_scaling(objective, result.parameters, choice, row_by_row=row_by_row)
    if found is None:
        return result, None
    slope, shifts = float(found[0]), found[1:]
    parameters = slope * result.parameters
    parameters[problem.loss.network.n_weights :] += shifts
    return result._replace(parameters=parameters), (
        slope,
        problem.loss.scaled.output_scale * shifts,
    )
