"""Train a linear model on a stream by the steps of online_newton.py, in place."""

import math
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._loss.kernels import run_tiles, working_dtype
from .._utils.data.rows import Rows, class_totals
from .._utils.jit import pointer_to
from .columns import Columns, column_sums, refuse_overflow
from .drift import SHRINK_FACTOR, count_far_cells, follow_columns, stream_columns
from .epochs import kernel_rows
from .fitted import FittedNetwork, NetworkFit
from .model import Network
from .online_newton import learn_rows
from .settings import Settings
from .stream import blank_fit, stream_alpha
from .stream_state import StreamState
from .training import layer_sizes, scaled_loss

# This many rows of a batch show where a column's typical cells lie.
TESTED_ROWS = 20
# The intercepts carry no penalty, but the first rows must not move them without limit.
INTERCEPT_ALPHA = 0.3
# With alpha=0, a weight that no row has touched would have no precision.
MIN_ALPHA = 1e-6
# A column that adds this much to a typical row's activation drowns out all the others.
SWAMPING_ACTIVATION = 30


def continue_newton(settings: Settings, rows: Rows, previous: NetworkFit | None) -> NetworkFit:
    """Learn each row once. This changes the arrays of `previous`, but only after the last check."""
    previous = previous or blank_fit(settings, rows)
    dtype = working_dtype(previous.network.layers[0][0].dtype, rows.n_classes, settings.t2)
    network = Network(layer_sizes(settings, rows), settings.activation, dtype)
    previous.network.check_sizes(network)
    X, labels, weights = rows.take(slice(None))
    if rows.is_sparse and 2 * X.nnz >= math.prod(X.shape):  # full columns learn faster if centred
        X = X.toarray()
    # An unbounded loss cannot ignore rows that overflow, and nor can a model that knows nothing.
    if settings.t1 == 1 or not previous.rows_seen:
        largest = float(np.abs(X.data if issparse(X) else X, dtype=float).max(initial=0))
        refuse_overflow(largest * largest, dtype)

    stream = previous.stream.copy()
    stream.pop("scaling", None)  # the stream goes on from the weights that predict
    weight_seen = previous.weight_seen + rows.total_weight
    rows_seen = previous.rows_seen + rows.n_rows
    row_weight = weight_seen / rows_seen
    if "curvature" not in stream:
        stream["curvature"], stream["origin"] = (
            _after_fit(settings, previous, network)
            if "spread" in stream
            else _first_guess(settings, X, network, row_weight)
        )
    if "is_ruled_out" in stream:
        previous = previous.with_classes_restored(class_totals(rows) > 0)
        stream["is_ruled_out"] = previous.stream["is_ruled_out"]

    loss = scaled_loss(settings, rows)
    order = np.random.default_rng(rows_seen).permutation(rows.n_rows)  # a batch may be sorted
    state = *previous.network.layers[0], stream["curvature"], stream["origin"]
    with np.errstate(over="ignore"):
        coefs, intercepts, curvature, origin = (
            np.require(array, dtype, ("C", "W", "A")) for array in state
        )
        if not issparse(X) and (stale := _stale_columns(stream, rows, X, previous)).any():
            # The other weights were learnt beside the stale ones, and so only serve as a start.
            coefs[stale] = 0
            curvature[:], origin[:] = _first_guess(settings, X, network, row_weight)
            intercepts[:] = -origin @ coefs
            stream["is_alpha_chosen"] = False
        alpha = stream_alpha(settings, rows, stream, previous)
        losses_a_row = max(1, rows.n_tags)
        losses, shares = loss.row_losses(labels, weights, 1.0, dtype, losses_a_row)
        learn_rows(
            coefs, intercepts, curvature, origin, max(alpha, MIN_ALPHA * row_weight),
            INTERCEPT_ALPHA * row_weight if settings.fit_intercept else np.inf, row_weight,
            loss.output_scale, order, *kernel_rows(network, X), losses_a_row,
            pointer_to(run_tiles, dtype), losses.arguments,
        )  # fmt: skip
    stream["curvature"], stream["origin"] = curvature, origin
    loss_curve = previous.loss_curve
    loss_curve.append(float(shares @ losses.collect()) / rows.total_weight)
    layers = [(coefs, intercepts)]
    fitted = FittedNetwork(layers, settings.activation, loss.t1, loss.t2, rows.n_tags > 0)
    return NetworkFit(fitted, alpha, loss_curve, weight_seen, rows_seen, stream)


def _stale_columns(stream: StreamState, rows: Rows, X: np.ndarray, fit: NetworkFit) -> np.ndarray:
    """Return a mask of the columns whose weights were learnt in other units; (n_features,).

    Steps cannot mend those: a bounded loss ignores a swamped row, and a shrunken cell is too small
    for its precision. A column that only trends, such as a date, is followed by the steps.
    """
    # `measure_columns` would share the rows among threads, whose set-up slows a small batch.
    first = X[0].astype(float)
    offset, square = column_sums(X, rows.weights / rows.total_weight, first)
    if not np.isfinite(square).all():  # the batch overflows, so wait for the next
        return np.zeros(rows.n_features, bool)
    latest = Columns(first + offset, np.sqrt(np.maximum(square - offset**2, 0)))
    if "spread" not in stream:
        stream["centre"], stream["spread"] = latest
    tested = X[:TESTED_ROWS]
    n_far = count_far_cells(tested, stream_columns(stream)) * (len(X) / len(tested))
    has_drifted = follow_columns(stream, latest, n_far, rows.n_rows, fit.rows_seen)
    if not has_drifted.any():
        return has_drifted
    ((coefs, _),) = fit.network.layers
    effects = np.abs(X - stream["origin"]).mean(axis=0) * np.abs(coefs).max(axis=1)
    # A fall in the spread would be no proof, since one stray cell can have inflated it.
    curvature = stream["curvature"].mean(axis=1)
    sizes = SHRINK_FACTOR * np.hypot(*stream_columns(stream))
    has_shrunk = sizes**2 * curvature[-1] < fit.alpha + curvature[:-1]
    return has_drifted & (has_shrunk | (effects > SWAMPING_ACTIVATION))


def _first_guess(
    settings: Settings, X: Any, network: Network, row_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a new stream's `curvature` and `origin`. Medians keep stray cells out of both."""
    n_features, n_outputs = network.sizes
    curvature, origin = np.zeros((n_features + 1, n_outputs), network.dtype), np.zeros(n_features)
    if not issparse(X):
        with np.errstate(over="ignore"):
            first = X[:TESTED_ROWS].astype(float)
            origin += settings.fit_intercept * np.median(first, axis=0)
            # A column in large units starts as if it were standardised.
            squares = np.median(np.abs(first - origin), axis=0) ** 2
            curvature[:-1] = row_weight * np.maximum(squares - 1, 0)[:, None]
    return curvature, origin


def _after_fit(
    settings: Settings, fit: NetworkFit, network: Network
) -> tuple[np.ndarray, np.ndarray]:
    """Return the diagonal of a fit's summed Hessian, and the columns' centre."""
    stream, k, n_outputs = fit.stream, fit.network.n_classes, network.sizes[1]
    # A fit that has not measured its mean curvature counts with the highest, and so moves least.
    mass = fit.weight_seen * np.broadcast_to(stream.get("mass", (k - 1) / k**2), n_outputs)
    if "is_ruled_out" in stream:  # nothing is known of a class that had no weight
        is_known = ~stream["is_ruled_out"]
        mass = mass * (is_known if n_outputs > 1 else is_known.all())
    curvature = np.outer(np.r_[stream["spread"] ** 2, 1], mass)
    return curvature, settings.fit_intercept * stream["centre"]
