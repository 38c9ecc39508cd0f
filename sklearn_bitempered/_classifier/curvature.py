"""The curvature of one row's loss, from which the approximations of the Hessian are built.

The loss is not convex, so its Hessian is replaced by the generalised Gauss-Newton matrix, which is
positive semi-definite. For one row with probabilities p over K classes, that of the scaled loss in
the outputs is

    G = (I - e 1') diag(h) (I - 1 e'),   h = (K p)^(2 t2 - t1) / K,   e = p^t2 / sum(p^t2)

where e is called the escort distribution. At t1 = t2 = 1, G is the softmax's diag(p) - p p'. A
row's curvature c is the mean non-zero eigenvalue of G, which is trace(G) / (K - 1). Two classes
have one output, whose curvature is half the trace. Each tag counts as two classes.

`outputs` have the shape (n_rows, n_outputs).
"""

import math

import numpy as np

from .._loss import kernels
from .._loss.scaled import ScaledLoss

# Keeps the Hessian invertible when the classes are separable.
MIN_CURVATURE = 1e-6
# Powers of probabilities are cut off at this logarithm, well within float32's range.
MIN_LOG_POWER = -60


def class_curvatures(loss: ScaledLoss, outputs: np.ndarray) -> np.ndarray:
    """Return h, of shape (n_rows, n_classes)."""
    log_relative = _log_relative(loss, outputs).astype(outputs.dtype, copy=False)
    powers = np.exp((2 * loss.t2 - loss.t1) * log_relative)
    return np.maximum(powers, MIN_CURVATURE) / loss.n_classes


def weighted_curvatures(
    loss: ScaledLoss, outputs: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return each row's c times its share of the weight; (n_rows, n_tags), or else (n_rows, 1).

    `outputs` may have a single row, which then stands for all.
    """
    k = loss.n_classes
    shares = shares[:, None]
    if loss.tag_weights is not None:
        shares = shares * loss.cell_weights(labels)
    trace = _trace(loss, outputs.reshape(len(outputs) * shares.shape[1], -1))
    trace = trace.reshape(len(outputs), -1)
    return shares * (np.maximum(trace, MIN_CURVATURE) / max(2, k - 1))


def _trace(loss: ScaledLoss, outputs: np.ndarray) -> np.ndarray:
    """Return trace(G), which is the sum over the classes of h (1 - 2 e + |e|^2); (n_rows,)."""
    k, t1, t2 = loss.n_classes, loss.t1, loss.t2
    ones = np.ones(k, np.float32)
    if t1 == t2 == 1:  # then h = e = p
        return 1 - np.square(kernels.softmax(outputs, 1.0)) @ ones
    log_relative = _log_relative(loss, outputs)
    # The shift keeps the powers within float32's range, and cancels when they are normalised.
    escort = np.exp(t2 * (log_relative - math.log(k) / 2))
    escort /= (escort @ ones)[:, None]
    spread = 1 - 2 * escort + ((escort * escort) @ ones)[:, None]
    return (np.exp((2 * t2 - t1) * log_relative.astype(outputs.dtype)) * spread) @ ones / k


def _log_relative(loss: ScaledLoss, outputs: np.ndarray) -> np.ndarray:
    """Return log(K p) in float32. That is precise enough, and the factor K keeps it in range."""
    log_relative = loss.log_proba(outputs) + math.log(loss.n_classes)
    return np.maximum(log_relative, MIN_LOG_POWER / loss.t2).astype(np.float32, copy=False)
