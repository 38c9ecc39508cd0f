"""Train on a stream with Adam or SGD. Its rows come a batch at a time, as in `partial_fit`."""

from copy import deepcopy
from typing import Any

import numpy as np

from .._loss.kernels import working_dtype
from .._utils.data.rows import Rows, class_totals
from .._utils.validation.parameters import draw_seed
from .columns import Columns
from .drift import WINDOW_ROWS, clip_batch, count_far_by_blocks, follow_columns, stream_columns
from .epochs import batch_threads, run_epoch
from .fitted import FittedNetwork, NetworkFit
from .objective import Objective
from .outliers import measure_inlier_columns
from .settings import Settings
from .solvers.minibatch import new_state
from .solvers.stopping import refuse_divergence
from .start import starting_point
from .stream import blank_fit, stream_alpha
from .stream_state import StreamState
from .training import build_loss

# These solvers divide alpha by the weight seen so far, so a large one would flatten the model in
# its first steps. So alpha="auto" exceeds 1 by at most this much for each row seen.
ALPHA_PER_ROW = 0.01
# An MLP takes full steps on a batch of FULL_STEP_ROWS rows, or of as many as each step has had so
# far. That counts at most MEMORY_STEPS steps, and an earlier `fit` as one.
FULL_STEP_ROWS, MEMORY_STEPS = 200, 64


def continue_minibatches(
    settings: Settings, rows: Rows, previous: NetworkFit | None, random_state: Any
) -> NetworkFit:
    """Train for one epoch on `rows`. `previous` is not changed, so it is intact after an error."""
    if previous and "is_ruled_out" in previous.stream:
        previous = previous.with_classes_restored(class_totals(rows) > 0)
    start = previous.network if previous else None
    previous = previous or blank_fit(settings, rows)
    dtype = working_dtype(previous.network.layers[0][0].dtype, rows.n_classes, settings.t2)
    weight_seen, rows_seen = previous.weight_seen + rows.total_weight, previous.rows_seen
    stream = deepcopy(previous.stream)
    stream.pop("scaling", None)  # the stream goes on from the weights that predict
    stream.pop("curvature", None)  # it is large, and the stream keeps this solver from now on
    if "spread" not in stream:
        summary = measure_inlier_columns(rows, dtype, settings.fit_intercept)
        stream["centre"], stream["spread"] = summary.columns
    columns = Columns(stream["centre"].astype(dtype), stream["spread"])
    if not settings.fit_intercept:
        columns = Columns(0 * columns.centre, np.hypot(*columns))
    loss = build_loss(settings, columns, rows)
    if stream.get("solver") != settings.solver or stream["velocity"].dtype != dtype:
        stream |= new_state(loss.network.n_parameters, dtype, draw_seed(random_state))
        stream["solver"] = settings.solver
    parameters = starting_point(loss, rows, columns, start, stream["seed"]).astype(dtype)
    if rows_seen:
        moved = _moved_columns(settings, rows, stream, columns, rows_seen)
        # Rescale the weights too, or a column that has grown would dominate the others.
        factors = columns.step_scale / moved.step_scale
        if rows_seen >= WINDOW_ROWS:  # only scale them down: a column that shrank may grow back
            is_moved = moved.spread != columns.spread
            factors = np.where(is_moved, np.minimum(factors, 1), 1)
        first_weights = loss.network.layers(parameters)[0][0]
        first_weights *= factors[:, None]
        columns = moved
        loss = build_loss(settings, columns, rows)
    learning_rate = settings.learning_rate
    if settings.hidden_layer_sizes and rows_seen:
        # Adam's step is as long for one row as for many, so a few rows would undo a network.
        usual_rows = rows_seen / min(stream["n_steps"] + 1, MEMORY_STEPS)
        learning_rate *= min(1, rows.n_rows / min(FULL_STEP_ROWS, usual_rows))
    rows_seen += rows.n_rows
    alpha = stream_alpha(settings, rows, stream, previous, cap=1 + ALPHA_PER_ROW * rows_seen)
    rows = clip_batch(rows, columns, is_bounded=settings.t1 < 1)
    objective = Objective.of(loss, rows, alpha / weight_seen, settings.l1_ratio)
    step_sizes = objective.step_sizes(columns.step_scale).astype(dtype)
    with batch_threads(settings, loss.network, rows.n_rows), np.errstate(all="ignore"):
        value = run_epoch(
            settings, objective, parameters, stream, learning_rate=learning_rate,
            step_sizes=step_sizes, mean_weight=weight_seen / rows_seen,
            decay_rates=objective.decay_rates(parameters, settings.learning_rate * step_sizes),
        )  # fmt: skip
    refuse_divergence(parameters, value)
    refuse_divergence(stream["mean_square"], value)  # if infinite, Adam would never move again
    network = FittedNetwork.publish(loss, parameters)
    return NetworkFit(network, alpha, [*previous.loss_curve, value], weight_seen, rows_seen, stream)


def _moved_columns(
    settings: Settings, rows: Rows, stream: StreamState, columns: Columns, rows_seen: int
) -> Columns:
    """Return the centres and spreads after this batch, and keep them in `stream`."""
    stream["centre"], stream["spread"] = columns
    try:
        latest = measure_inlier_columns(rows, columns.centre.dtype, settings.fit_intercept).columns
    except ValueError:  # the batch overflows, so keep the old statistics
        if settings.t1 == 1:  # but an unbounded loss cannot ignore such rows
            raise
        return columns
    follow_columns(stream, latest, count_far_by_blocks(rows, columns), rows.n_rows, rows_seen)
    return stream_columns(stream)
