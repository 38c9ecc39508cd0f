"""Set a problem up, and run a solver on it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from .._loss.kernels import working_dtype
from .._loss.scaled import ScaledLoss
from .._utils.data.rows import Rows, RowSource, class_totals, weight_of_a_row
from .auto_alpha import AlphaChoice, choose_alpha
from .callbacks import UNOBSERVED, Observer
from .columns import Columns, measure_columns
from .epochs import batch_threads, run_epoch
from .fitted import FittedNetwork
from .model import Network
from .moments import cheap_pivots, measure_moments
from .objective import NetworkLoss, Objective
from .outliers import Bounds, ColumnSummary, measure_inlier_columns
from .preconditioners import plan_rebuilds
from .relevance import RelevanceObjective
from .settings import RARE_SHARE, Settings
from .solvers.lbfgs import Descent, lbfgs
from .solvers.minibatch import new_state
from .solvers.orthant import OrthantDescent
from .solvers.stopping import EarlyStopping, Iterate, Plateau, Result, run_in_step
from .start import log_odds, starting_point

# Early stopping scores an exponential moving average of the weights, with this decay for each step.
# An epoch of few steps has little noise to average out, so its decay is capped.
AVERAGE_DECAY, MAX_EPOCH_DECAY = 0.98, 0.9
# With alpha="auto", L-BFGS also stops if it predicts a decrease of under this share of the penalty
# term. The weights are then within about 2% of the minimum, and alpha is far less certain.
NEGLIGIBLE_SHARE = 5e-4
# Under an L1 penalty, an MLP with no weights is a local minimum, and new networks lie close to it.
# So L-BFGS takes this many steps before that penalty begins.
STEPS_BEFORE_L1 = 10


class Problem(NamedTuple):
    """One network to train, with its training rows and any holdout."""

    loss: NetworkLoss
    columns: Columns
    start: np.ndarray
    rows: RowSource
    holdout: Rows | None
    seed: int
    alpha: float
    l1_ratio: float
    bounds: Bounds | None  # cells beyond these are outliers; None if there are no outliers
    choice: AlphaChoice | None  # what choosing alpha has found out, if it was "auto"

    def objective(self, rows: RowSource) -> Objective:
        return Objective.of(self.loss, rows, self.alpha / rows.total_weight, self.l1_ratio)


def summarise_columns(settings: Settings, rows: RowSource) -> ColumnSummary:
    """Measure the columns in the dtype of the fit. Under a bounded loss, leave outliers out."""
    dtype = working_dtype(rows.dtype, rows.n_classes, settings.t2)
    if settings.t1 == 1:  # an unbounded loss does not ignore outliers
        return ColumnSummary(measure_columns(rows, dtype, settings.fit_intercept), None)
    return measure_inlier_columns(rows, dtype, settings.fit_intercept)


def make_problem(
    settings: Settings,
    rows: RowSource,
    summary: ColumnSummary,
    start: FittedNetwork | None,
    holdout: Rows | None,
    seed: int,
    choice: AlphaChoice | None = None,
) -> Problem:
    """Build the loss, choose alpha if it is "auto", and find the starting point.

    Networks that train side by side share the `choice` that the first has made.
    """
    columns, bounds = summary
    loss = build_loss(settings, columns, rows)
    alpha = settings.alpha
    parameters = starting_point(loss, rows, columns, start, seed)
    if alpha is None:
        choice = choice or automatic_alpha(settings, rows, summary)
        alpha = choice.alpha_at(settings.l1_ratio)
        if settings.is_preconditioned and not (start or holdout or settings.l1_ratio):
            parameters = choice.parameters
        elif settings.hidden_layer_sizes and settings.fit_intercept and not (start or rows.n_tags):
            shares = class_totals(rows) / rows.total_weight
            # From 0, the hidden units would first be spent on learning that a class is rare.
            if shares.min() < RARE_SHARE * shares.max():
                intercepts = log_odds(shares, has_tags=False)
                parameters[-len(intercepts) :] = intercepts
    if bounds is not None and not settings.is_preconditioned:
        # Outliers make the loss too steep for steps of a fixed size, so they are clipped.
        rows = rows.edited(bounds.clip)
        holdout = holdout and holdout.edited(bounds.clip)
    return Problem(
        loss, columns, parameters, rows, holdout, seed, alpha, settings.l1_ratio, bounds, choice
    )


def automatic_alpha(settings: Settings, rows: RowSource, summary: ColumnSummary) -> AlphaChoice:
    """Choose alpha on a linear model of the rows, and adapt it if the real model is an MLP."""
    columns, bounds = summary
    loss = build_loss(replace(settings, hidden_layer_sizes=(), solver="lbfgs"), columns, rows)
    ceiling = settings.max_alpha
    if settings.hidden_layer_sizes:
        # An MLP may find signal that a linear model misses, so alpha is capped where the prior
        # still allows activations of variance 1.
        ceiling = min(ceiling, columns.total_variance)
    # Outliers may be typos that hide the signal, or be the signal, so try both dropped and clipped.
    variants = [rows] if bounds is None else [rows.edited(bounds.drop), rows.edited(bounds.clip)]
    choices = (choose_alpha(loss, variant, columns, ceiling) for variant in variants)
    choice = min(choices, key=lambda choice: choice.alpha)
    if not settings.hidden_layer_sizes:
        return choice._replace(alpha=choice.alpha * choice.unit)
    # Copies have been merged, so equal rows are alike by nature. Their dispersion is then the
    # linear model's misfit, which an MLP is there to remove.
    unit = choice.unit
    if choice.has_few_distinct_rows:
        unit = weight_of_a_row(rows.total_weight, rows.n_rows)
    # An MLP's output scales with the product of two layers' weights, hence the square root.
    return choice._replace(alpha=math.sqrt(choice.alpha) * unit, unit=unit)


def build_loss(settings: Settings, columns: Columns, rows: RowSource) -> NetworkLoss:
    sizes = layer_sizes(settings, rows)
    # Subtracting the centre slows every pass, and the linear preconditioner corrects for it anyway.
    is_shifted = not columns.is_centred
    if settings.is_preconditioned and not settings.l1_ratio:
        is_shifted = columns.is_far_from_zero and not rows.is_sparse
    shift = columns.centre if is_shifted else None
    dtype = columns.centre.dtype
    network = Network(sizes, settings.activation, dtype, settings.fit_intercept, shift)
    return NetworkLoss(network, scaled_loss(settings, rows))


def layer_sizes(settings: Settings, rows: RowSource) -> tuple[int, ...]:
    n_outputs = rows.n_tags or (rows.n_classes if rows.n_classes > 2 else 1)
    return rows.n_features, *settings.hidden_layer_sizes, n_outputs


def scaled_loss(settings: Settings, rows: RowSource) -> ScaledLoss:
    return ScaledLoss(
        rows.n_classes, settings.t1, settings.t2, settings.label_smoothing, settings.tag_weights
    )


def train(
    settings: Settings, problems: list[Problem], observer: Observer[list[Result]]
) -> list[Result]:
    """Minimise the objective, or with holdouts return the iterate that does best on them.

    Several problems, such as one for each fold, advance in step and share one stopping point.
    """
    if settings.logistic_patience:
        problems = _after_logistic_fit(settings, problems)
    first = problems[0]
    holdout_weight = sum(each.holdout.total_weight for each in problems if each.holdout)
    rule = None
    if holdout_weight:
        rule = EarlyStopping(settings.holdout_tol, settings.n_iter_no_change, settings.holdout_tie)
    if settings.solver == "lbfgs":
        threads = first.rows.parallel()
        runs = [(_lbfgs_iterates(settings, each), each) for each in problems]
    else:
        threads = batch_threads(settings, first.loss.network, first.rows.n_rows)
        runs = [(_epochs(settings, each, averages=bool(rule)), each) for each in problems]
    with threads as run:  # L-BFGS shares out the rows instead of the runs, and gets None here
        advance = partial(run or map, partial(_advance, settings, holdout_weight), runs)
        return run_in_step(advance, settings.max_iter, rule, observer, settings.verbose)


def _after_logistic_fit(settings: Settings, problems: list[Problem]) -> list[Problem]:
    """Return the problems, starting from where the logistic loss does best on their holdouts.

    A bounded loss would give up a rare class before the network has learnt where it lies.
    """
    easier = [problem._replace(loss=problem.loss.logistic()) for problem in problems]
    patience = settings.logistic_patience
    first = replace(settings, n_iter_no_change=patience, logistic_patience=0, verbose=0)
    pairs = zip(problems, train(first, easier, UNOBSERVED), strict=True)
    return [problem._replace(start=result.parameters) for problem, result in pairs]


def _advance(
    settings: Settings, total_weight: float, task: tuple[Iterator[Iterate], Problem]
) -> Iterate:
    """Return a run's next iterate, with its share of the mean loss on all holdouts."""
    run, problem = task
    with np.errstate(all="ignore"):
        iterate = next(run)
        if problem.holdout is None:
            return iterate
        measure = problem.loss.sharpened_mean if settings.is_holdout_given else problem.loss.mean
        loss = measure(iterate.parameters, problem.holdout)
    return iterate._replace(holdout_loss=loss * problem.holdout.total_weight / total_weight)


def _lbfgs_iterates(settings: Settings, problem: Problem) -> Iterator[Iterate]:
    """Yield L-BFGS's iterates, after those of any easier problem that gives it a good start."""
    start = problem.start
    easier: Iterable[Iterate] = ()
    if problem.bounds is not None and settings.is_preconditioned:
        # From a fit without outliers, the bounded loss can ignore those that the model contradicts.
        easier = _descend(settings, problem, problem.rows.edited(problem.bounds.drop), start)
    elif settings.hidden_layer_sizes and problem.l1_ratio:
        smooth = problem._replace(alpha=problem.alpha * (1 - problem.l1_ratio), l1_ratio=0)
        easier = islice(_descend(settings, smooth, problem.rows, start), STEPS_BEFORE_L1)
    for iterate in easier:
        start = iterate.parameters
        yield iterate._replace(status=None)
    yield from _descend(settings, problem, problem.rows, start)


def _descend(
    settings: Settings, problem: Problem, rows: RowSource, start: np.ndarray
) -> Iterator[Iterate]:
    objective = problem.objective(rows)
    columns = problem.columns
    network = problem.loss.network
    if network.is_linear and not objective.l1_penalty:
        # The logistic fit that chose alpha has measured the moments at its own end.
        if problem.choice and start is problem.choice.parameters:
            moments = problem.choice.moments
        else:
            moments = measure_moments(problem.loss, rows, start, cheap_pivots(rows, columns))
        first = moments.first_guess(objective.penalty)
        is_coarse = problem.choice and settings.starts_coarse
        negligible = NEGLIGIBLE_SHARE * objective.penalty_value(start) if is_coarse else 0.0
        descent = Descent(objective, start, first, network.epsilon)
        return lbfgs(descent, settings.tol_after, *plan_rebuilds(objective, columns), negligible)
    scales = objective.step_sizes(columns.step_scale) ** 2
    if objective.l1_penalty:
        return lbfgs(OrthantDescent(objective, start, scales), settings.tol_after)
    return lbfgs(Descent(objective, start, scales.__mul__, network.epsilon), settings.tol_after)


def _epochs(settings: Settings, problem: Problem, *, averages: bool) -> Iterator[Iterate]:
    """Yield an iterate after each epoch. With `averages`, it is the weights' moving average."""
    loss, columns, start, rows, _, seed, *_ = problem
    objective = problem.objective(rows)
    if settings.learns_relevance:
        assert problem.choice
        objective = RelevanceObjective(
            loss, rows, objective.penalty, column_scale=columns.step_scale,
            n_rows=rows.total_weight / problem.choice.unit, min_size=settings.learning_rate,
        )  # fmt: skip
    dtype = loss.network.dtype
    parameters = start.astype(dtype)
    state = new_state(len(start), dtype, seed)
    step_sizes = objective.step_sizes(columns.step_scale).astype(dtype)
    learning_rate = settings.learning_rate
    plateau = Plateau()
    average = parameters.copy()
    decay = min(MAX_EPOCH_DECAY, AVERAGE_DECAY ** (rows.n_rows / settings.batch_size))
    while True:
        value = run_epoch(
            settings, objective, parameters, state, learning_rate=learning_rate,
            step_sizes=step_sizes, mean_weight=rows.total_weight / rows.n_rows,
            decay_rates=objective.decay_rates(parameters, learning_rate * step_sizes),
        )  # fmt: skip
        if averages:
            average = parameters + (average - parameters) * decay
            yield Iterate(average, value)
            continue
        n_flat = plateau.update(value, settings.tol)
        # On a plateau only minibatch noise is left, and shorter steps average it out.
        if n_flat and n_flat % (settings.n_iter_no_change // 4 + 1) == 0:
            learning_rate /= 2
        is_converged = n_flat >= settings.n_iter_no_change
        yield Iterate(parameters, value, "converged" if is_converged else None)
