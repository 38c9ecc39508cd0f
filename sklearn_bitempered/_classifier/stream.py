"""What the two kinds of stream share: how they begin, and their penalty."""

import math
from itertools import pairwise

import numpy as np

from .._loss.kernels import working_dtype
from .._utils.data.rows import Rows
from .columns import measure_columns
from .drift import stream_columns
from .fitted import FittedNetwork, NetworkFit
from .settings import Settings
from .stream_state import StreamState
from .training import layer_sizes

# alpha="auto" is the prior under which a linear model's activations have this variance. It waits
# for this many rows, and is 1 until then.
PRIOR_VARIANCE, ROWS_FOR_ALPHA = 3, 10


def blank_fit(settings: Settings, rows: Rows) -> NetworkFit:
    """Return the fit of a stream that has seen no rows yet. Its weights are 0."""
    dtype = working_dtype(rows.dtype, rows.n_classes, settings.t2)
    shapes = pairwise(layer_sizes(settings, rows))
    layers = [(np.zeros(shape, dtype), np.zeros(shape[1], dtype)) for shape in shapes]
    network = FittedNetwork(layers, settings.activation, settings.t1, settings.t2)
    return NetworkFit(network, np.nan, [], 0.0, 0, {})


def stream_alpha(
    settings: Settings, rows: Rows, stream: StreamState, previous: NetworkFit, cap: float = math.inf
) -> float:
    """Return alpha. "auto" is decided once there are enough rows, and noted in `stream`.

    It is at most `cap` times the mean weight of a row.
    """
    if settings.alpha is not None:
        stream["is_alpha_chosen"] = False
        return settings.alpha
    if stream.get("is_alpha_chosen"):
        return previous.alpha
    n_rows = previous.rows_seen + rows.n_rows
    row_weight = (previous.weight_seen + rows.total_weight) / n_rows
    if "spread" in stream and n_rows >= ROWS_FOR_ALPHA:
        columns = stream_columns(stream)
    elif rows.n_rows >= ROWS_FOR_ALPHA:  # Newton steps keep no statistics of sparse rows
        columns = measure_columns(rows, np.dtype(float), settings.fit_intercept)
    else:
        return row_weight
    stream["is_alpha_chosen"] = True
    return row_weight * min(columns.total_variance / PRIOR_VARIANCE, cap)
