"""The loss from its definition in 100 digits, by bisection and numerical differentiation."""

import numpy as np
from mpmath import mp, mpf


def log_t(x, t):
    with mp.workdps(100):
        x, t = mpf(x), mpf(t)
        return mp.log(x) if t == 1 else (x ** (1 - t) - 1) / (1 - t)


def exp_t(x, t):
    with mp.workdps(100):
        x, t = mpf(x), mpf(t)
        return mp.exp(x) if t == 1 else max(mpf(0), 1 + (1 - t) * x) ** (1 / (1 - t))


def _softmax(activations, t):
    low = max(activations)
    high = low - log_t(1 / mpf(len(activations)), t)
    for _ in range(240):
        middle = (low + high) / 2
        is_too_low = sum(exp_t(a - middle, t) for a in activations) > 1
        low, high = (middle, high) if is_too_low else (low, middle)
    return [exp_t(a - high, t) for a in activations]


def _loss(p, labels, t1):
    def potential(x):  # the loss is this convex function's Bregman divergence
        return x * log_t(x, t1) + (1 - x ** (2 - t1)) / (2 - t1) if x else 1 / (2 - t1)

    pairs = zip(labels, p, strict=True)
    return sum(potential(y) - potential(q) - log_t(q, t1) * (y - q) for y, q in pairs)


def evaluate(activations, labels, t1, t2):
    """Return the probabilities, the loss and the gradient of one row, as floats."""
    with mp.workdps(100):
        a, y = [mpf(float(v)) for v in activations], [mpf(float(v)) for v in labels]
        t1, t2, step = mpf(t1), mpf(t2), mpf(10) ** -20
        p = _softmax(a, t2)
        loss, gradient = _loss(p, y, t1), []
        for i in range(len(a)):
            moved = [v + step * (i == j) for j, v in enumerate(a)]
            gradient.append((_loss(_softmax(moved, t2), y, t1) - loss) / step)
        return np.array(p, float), float(loss), np.array(gradient, float)


CASES = [
    ([0.3, -1.2, 2.0], [0, 1, 0], 0.5, 1.5),
    ([0.3, -1.2, 2.0], [0.2, 0.5, 0.3], 0.8, 1.2),
    ([0.3, -1.2, 2.0], [1, 0, 0], 1, 1),
    ([0.3, -1.2, 2.0], [1, 0, 0], 1 - 1e-9, 1 + 1e-9),
    ([0.3, -1.2, 2.0], [0.5, 0.5, 0], 1 - 1e-9, 1 - 1e-9),
    ([0.3, -1.2, 2.0], [0, 1, 0], 1, 4),
    ([30, -12, 200, 7], [0, 0, 0, 1], 0.2, 4),
    ([0, -1e9, -2e9], [1, 0, 0], 0, 10),
    ([0, 0.1, -9], [0, 0, 1], 0.3, 0.3),
    ([0, 0.5, -1], [0.1, 0.6, 0.3], 0, 0.6),
    ([0, -800], [0, 1], 1, 1),
    ([0, -800], [0, 1], 0.5, 1),
    ([0, -800], [1, 0], 1, 2),
    ([1e8, 1e8], [1, 0], 0.5, 1.5),
]
