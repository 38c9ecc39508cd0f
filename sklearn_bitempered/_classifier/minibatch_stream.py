"""Train on a stream with Adam or SGD. Its rows come a batch at a time, as in `partial_fit`."""

from copy import deepcopy
from typing import Any

import numpy as np

from .._loss.kernels import working_dtype
from .._utils.data.rows import Rows, class_totals, weight_of_a_row
from .._utils.validation.parameters import draw_seed
from .columns import Columns
from .drift import WINDOW_ROWS, clip_batch, follow_columns
from .epochs import batch_threads, run_epoch
from .fitted import FittedNetwork, NetworkFit
from .objective import Objective
from .outliers import measure_inlier_columns
from .settings import Settings
from .solvers.minibatch import new_state
from .solvers.stopping import refuse_divergence
from .start import starting_point
from .stream_state import StreamState, standing_alpha
from .training import automatic_alpha, build_loss, summarise_columns

# alpha="auto" waits for a batch of this many rows, and meanwhile uses LogisticRegression's.
ROWS_FOR_ALPHA, INTERIM_ALPHA = 20, 1.0
# A small batch shows too little signal, which would leave the whole stream with too large an alpha.
# So alpha exceeds the interim one by at most this much for each row of that batch.
ALPHA_PER_ROW = 0.01
# An MLP takes full steps on a batch of FULL_STEP_ROWS rows, or of as many as each step has had so
# far. That counts at most MEMORY_STEPS steps, and an earlier `fit` as one.
FULL_STEP_ROWS, MEMORY_STEPS = 200, 64


def continue_minibatches(
    settings: Settings, rows: Rows, previous: NetworkFit | None, random_state: Any
) -> NetworkFit:
    """Train for one epoch on `rows`. `previous` is not changed, so it is intact after an error."""
    stream = StreamState()
    start, loss_curve, weight_seen, rows_seen = None, [], rows.total_weight, 0
    dtype = rows.dtype
    if previous is not None:
        if "is_ruled_out" in previous.stream:
            previous = previous.with_classes_restored(class_totals(rows) > 0)
        start = previous.network
        stream = deepcopy(previous.stream)
        loss_curve = previous.loss_curve
        weight_seen, rows_seen = weight_seen + previous.weight_seen, previous.rows_seen
        dtype = start.layers[0][0].dtype
        stream.pop("scaling", None)  # the stream goes on from the weights that predict
    dtype = working_dtype(dtype, rows.n_classes, settings.t2)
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
        share = rows.total_weight / weight_seen
        moved = follow_columns(stream, columns, rows, rows_seen, share, settings)
        # Rescale the weights too, or a column that has grown would dominate the others.
        factors = columns.step_scale / moved.step_scale
        if rows_seen >= WINDOW_ROWS:  # only scale them down: a column that shrank may grow back
            is_moved = moved.spread != columns.spread
            factors = np.where(is_moved, np.minimum(factors, 1), 1)
        first_weights = loss.network.layers(parameters)[0][0]
        first_weights *= factors[:, None]
        columns = moved
        stream["centre"], stream["spread"] = moved
        loss = build_loss(settings, columns, rows)
    alpha = _stream_alpha(settings, rows, stream, previous.alpha if previous else np.nan)
    learning_rate = settings.learning_rate
    if settings.hidden_layer_sizes and rows_seen:
        # Adam's step is as long for one row as for many, so a few rows would undo a network.
        usual_rows = rows_seen / min(stream["n_steps"] + 1, MEMORY_STEPS)
        learning_rate *= min(1, rows.n_rows / min(FULL_STEP_ROWS, usual_rows))
    rows_seen += rows.n_rows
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
    return NetworkFit(network, alpha, [*loss_curve, value], weight_seen, rows_seen, stream)


def _stream_alpha(settings: Settings, rows: Rows, stream: StreamState, last: float) -> float:
    """Return alpha. "auto" is decided on the first batch that suffices, and noted in `stream`."""
    if (alpha := standing_alpha(stream, settings.alpha, last)) is not None:
        return alpha
    interim = INTERIM_ALPHA * weight_of_a_row(rows.total_weight, rows.n_rows)
    if rows.n_rows < ROWS_FOR_ALPHA or np.all(rows.labels == rows.labels[0]):
        return interim
    stream["is_alpha_chosen"] = True
    choice = automatic_alpha(settings, rows, summarise_columns(settings, rows))
    return min(choice.alpha_at(settings.l1_ratio), interim + ALPHA_PER_ROW * rows.total_weight)
