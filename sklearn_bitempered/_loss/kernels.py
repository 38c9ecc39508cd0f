"""Compiled kernels for the tempered softmax, the bi-tempered logistic loss and its gradient.

The loss is from Amid, Warmuth, Anil and Koren (NeurIPS 2019). For one row with activations a and a
label distribution y over K classes, with all sums over the classes:

    log_t(x) = (x^(1 - t) - 1) / (1 - t)
    p        = (1 + q (normaliser + gap))^(-1 / q),   q = t2 - 1,   gap = max(a) - a
    loss     = sum[y (log_t1(y) - log_t1(p)) - (y^(2 - t1) - p^(2 - t1)) / (2 - t1)]
    gradient = w - p^t2 sum(w) / sum(p^t2),   w = (p - y) p^(t2 - t1)

p is 0 where its base is not positive, which needs t2 < 1. The normaliser is the one value at which
sum(p) = 1. It has no closed form unless t2 = 1, so it is found by Halley's method. Powers go
through log1p and expm1, which stay accurate as either temperature nears 1.

Callers pass C-contiguous activations of shape (n_rows, K), or (n_rows, 1) for the two classes
[0, a]. Rows are transposed, TILE at a time, into scratch arrays with the rows on the last axis. So
each inner loop runs across rows, and vectorises for any K. The stages reuse that scratch space:

                    `tiles`, of shape (4, K, TILE)      `lanes`, of shape (5, TILE)
                    0     1      2         3            0           1          2 to 4
    _load_gaps      gap                                 normaliser  (scratch)  (scratch)
    _solve          gap   log p  p         p^q          normaliser  step       sums
    _differentiate  y     w      gradient  p^t2         loss        row scale  sums

The file has three parts: exp and log1p that vectorise, the stages and `run_tiles`, which chains
them, and the Python entry points `softmax` and `RowLosses`.
"""

import math
from functools import lru_cache
from itertools import product
from threading import get_ident
from typing import Any

import numpy as np
from numba.extending import overload, register_jitable
from scipy.special import boxcox

from .._utils.jit import (
    OPTIONS,
    Indices,
    Matrix,
    OutMatrix,
    OutMatrix32,
    OutStack,
    OutStack32,
    OutVector,
    Real,
    Vector,
    kernel,
    use_widest_vectors,
)

# Rows in a tile: a whole number of cache lines, but not a power of two, or a row's classes would
# all map to the same cache set. Two tiles just hold a batch of 200.
TILE = 112
# From this many classes, copies go along the caller's rows, which the processor then prefetches.
LONG_ROW = 8
MAX_NORMALISER_STEPS = 40
CACHE_LINE = 64  # in bytes
# The solver sums terms as small as K^(-2 t2), so float32 serves only while K^t2 is below this.
FLOAT32_LIMIT = 1e15
INLINED: Any = OPTIONS | {"forceinline": True}

# ln 2 in two parts; the first is short enough for its product with any exponent to be exact.
LN2_HIGH = 355 / 512
LN2_LOW = -2.1219444005469058e-4


def _float_format(numba_type: Any) -> tuple[Any, Any, int, int]:
    """Return the float type, the integer type of its width, its mantissa bits and its bias."""
    real, integer = (np.float32, np.int32) if numba_type.bitwidth == 32 else (np.float64, np.int64)
    info: Any = np.finfo(real)
    return real, integer, info.nmant, info.maxexp - 1


@register_jitable(**INLINED)
def _polynomial(x: Any, coefficients: Any) -> Any:
    """Evaluate an even number of coefficients, highest first, in pairs to halve the latency."""
    square = x * x
    total = coefficients[0] * x + coefficients[1]
    for term in range(2, len(coefficients), 2):
        total = total * square + (coefficients[term] * x + coefficients[term + 1])
    return total


def split_exp(x: Any) -> Any:
    """Return (scale, rest) with exp(x) = scale * (1 + rest), from which expm1 follows too.

    libm's exp and log are calls, which a loop cannot vectorise; these polynomials inline. The
    bodies of this and `_log1p` run only under NUMBA_DISABLE_JIT.
    """
    return (np.exp(x), 0) if x < -1 else (1, np.expm1(x))


@overload(split_exp, jit_options=INLINED)
def _split_exp_for(x: Any) -> Any:
    real, integer, mantissa_bits, bias = _float_format(x)
    # exp(r) = 1 + r + r^2 (1 / 2! + r / 3! + ...), and here |r| is below 0.35.
    n_terms = 12 if real is np.float64 else 6
    series = tuple(real(1 / math.factorial(n + 2)) for n in reversed(range(n_terms)))
    # Adding this constant rounds a float to an integer, and leaves that integer plus the exponent
    # bias in the low bits. Shifting those into the exponent field then gives the power of 2.
    rounder = real(1.5 * 2**mantissa_bits + bias)
    lowest, log2_e = real(-bias * math.log(2)), real(1 / math.log(2))
    ln2_high, ln2_low = real(LN2_HIGH), real(LN2_LOW)

    def compiled(x: Any) -> Any:
        x = lowest if x < lowest else x  # where the scale becomes exactly 0
        # Range reduction: x = exponent * ln 2 + reduced, with |reduced| at most ln(2) / 2.
        rounded = x * log2_e + rounder
        exponent = rounded - rounder
        reduced = x - exponent * ln2_high - exponent * ln2_low
        rest = reduced + reduced * reduced * _polynomial(reduced, series)
        return integer(real(rounded).view(integer) << mantissa_bits).view(real), rest

    return compiled


def _log1p(x: Any) -> Any:
    """Return log(1 + x), for a finite x > -1."""
    return np.log1p(x)


@overload(_log1p, jit_options=INLINED)
def _log1p_for(x: Any) -> Any:
    real, integer, mantissa_bits, bias = _float_format(x)
    one, two, ln2 = real(1), real(2), real(math.log(2))
    root_half_bits = int(real(math.sqrt(0.5)).view(integer))
    carry = int(one.view(integer)) - root_half_bits
    mantissa_mask = 2**mantissa_bits - 1
    # AVX2 cannot convert 64-bit integers, so the exponent is read as the low bits of a float.
    holder_bits = int(real(2**mantissa_bits).view(integer))
    holder = real(2**mantissa_bits + bias)
    # log(mantissa) = 2 atanh(r) = r (2 + 2 r^2 / 3 + 2 r^4 / 5 + ...), and here r^2 is below 0.03.
    n_terms = 10 if real is np.float64 else 4
    series = tuple(real(2 / (2 * n + 1)) for n in reversed(range(n_terms)))

    def compiled(x: Any) -> Any:
        # 1 + x = 2^exponent * mantissa, with the mantissa between sqrt(1/2) and sqrt(2).
        bits = integer(real(one + x).view(integer) + carry)
        exponent = integer((bits >> mantissa_bits) | holder_bits).view(real) - holder
        mantissa = integer((bits & mantissa_mask) + root_half_bits).view(real)
        fraction = x if exponent == 0 else mantissa - one
        ratio = fraction / (two + fraction)
        return exponent * ln2 + ratio * _polynomial(ratio * ratio, series)

    return compiled


@register_jitable(**INLINED)
def _huge(like: Any) -> Any:
    """Return the cap on gaps in this array's dtype. Any temperature times it is still finite."""
    return like.dtype.type(np.finfo(like.dtype).max / 16)


@register_jitable(**OPTIONS)
def _load_gaps(rows: Any, scale: Any, highest: float, tiles: Any, lanes: Any) -> None:
    """Fill the tile of gaps to each row's maximum, and start each normaliser below its root.

    `rows` has the shape (at most width, K or 1), and is multiplied by `scale`. `highest` is the
    normaliser of equal activations. A short tile is padded with zeros, whose results go unread.
    """
    use_widest_vectors()
    width = lanes.shape[1]
    real = tiles.dtype.type
    n_classes, huge = tiles.shape[1], _huge(tiles)
    gap, normaliser, top, total = tiles[0], lanes[0], lanes[1], lanes[2]
    if len(rows) < width or rows.shape[1] < n_classes:
        for k in range(n_classes):
            for i in range(width):
                gap[k, i] = 0
    # A single column is the second of two classes, and the first stays 0.
    given = gap[n_classes - rows.shape[1] :]
    if len(given) < LONG_ROW:
        for k in range(len(given)):
            for i in range(len(rows)):
                given[k, i] = rows[i, k]
    else:
        for i in range(len(rows)):
            for k in range(len(given)):
                given[k, i] = rows[i, k]
    for i in range(width):
        top[i], total[i] = gap[0, i], 0
    for k in range(n_classes):
        for i in range(width):
            top[i] = gap[k, i] if gap[k, i] > top[i] else top[i]
    for k in range(n_classes):
        for i in range(width):
            distance = (top[i] - gap[k, i]) * scale
            gap[k, i] = huge if distance > huge else distance
            total[i] += gap[k, i]
    for i in range(width):
        bound = real(highest) - total[i] / real(n_classes)  # by Jensen's inequality
        normaliser[i] = bound if bound > 0 else real(0)


@register_jitable(**OPTIONS)
def _solve(t2: float, highest: float, tolerance: float, tiles: Any, lanes: Any) -> None:
    """Move the normaliser close to its root, and leave the last step, not yet taken, in `step`.

    Halley's method runs on log_t2(sum p) = 0, which is nearly linear in the normaliser. For t2 < 1
    it can cycle among the kinks where a probability reaches 0, so Newton's method is used instead,
    which cannot cycle because the function is then convex.
    """
    use_widest_vectors()
    width = lanes.shape[1]
    real = tiles.dtype.type
    zero, half, one, log_of_zero = real(0), real(0.5), real(1), -_huge(tiles)
    t, q = real(t2), real(t2 - 1)
    inverse_q = one / q
    gap, log_p, p, p_to_q = tiles[0], tiles[1], tiles[2], tiles[3]
    normaliser, step, mass, slope, bend = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    small_step = real(tolerance / (1 + t2))
    was_settled = False
    for _ in range(MAX_NORMALISER_STEPS):
        for k in range(len(gap)):
            if q == 0:
                for i in range(width):
                    log_p[k, i], p_to_q[k, i] = -(normaliser[i] + gap[k, i]), one
                continue
            for i in range(width):
                x = q * (normaliser[i] + gap[k, i])
                log_p[k, i], p_to_q[k, i] = -inverse_q * _log1p(x), one / (one + x)
            if q < 0:
                for i in range(width):
                    if q * (normaliser[i] + gap[k, i]) <= -one:
                        log_p[k, i], p_to_q[k, i] = log_of_zero, zero
        # mass = sum(p). Its derivatives in the normaliser are -slope and t2 * bend.
        for i in range(width):
            mass[i] = slope[i] = bend[i] = zero
        for k in range(len(gap)):
            for i in range(width):
                scale, rest = split_exp(log_p[k, i])
                p[k, i] = scale * rest + scale
            for i in range(width):
                value, factor = p[k, i], p_to_q[k, i]
                mass[i] += value
                slope[i] += value * factor
                bend[i] += value * factor * factor
        for i in range(width):
            step[i] = _log1p(mass[i] - one)
        # `step` now holds log(mass). Below it becomes (mass^q - 1) / q, and then the real step.
        if q == 0:  # that step is exact
            return
        for i in range(width):
            scale, rest = split_exp(q * step[i])
            step[i] = (scale * rest + (scale - one)) * inverse_q
        n_unsettled = 0
        for i in range(width):
            inverse_slope = one / slope[i]
            newton = step[i] * mass[i] * inverse_slope
            # Halley's correction. Where it is large, far from the root, Newton's step is safer.
            damping = half * t * (step[i] - newton * bend[i] * inverse_slope)
            step[i] = newton / (one + damping) if q > 0 and abs(damping) < half else newton
            n_unsettled += abs(step[i]) > small_step * (one + q * normaliser[i])
        # For t2 < 1 no Taylor series takes the last step, so one more iteration does.
        if n_unsettled == 0 and (q > 0 or was_settled):
            return
        was_settled = n_unsettled == 0
        for i in range(width):
            moved = normaliser[i] + step[i]
            normaliser[i] = zero if moved < 0 else real(highest) if moved > real(highest) else moved


@register_jitable(**OPTIONS)
def _take_last_step(t2: float, tiles: Any, lanes: Any) -> None:
    """Update log p, p and p^q for the step that `_solve` left, without another exp or log.

    For t2 > 1 this is a second-order Taylor series, and for t2 = 1 it is exact. For t2 < 1 the step
    is already negligible.
    """
    use_widest_vectors()
    width = lanes.shape[1]
    real = tiles.dtype.type
    half, one, t, q = real(0.5), real(1), real(t2), real(t2 - 1)
    log_p, p, p_to_q, step, mass = tiles[1], tiles[2], tiles[3], lanes[1], lanes[2]
    for k in range(len(p)):
        if q == 0:
            for i in range(width):
                log_p[k, i] -= step[i]
                p[k, i] /= mass[i]
        elif q > 0:
            for i in range(width):
                change = step[i] * p_to_q[k, i]
                log_p[k, i] -= change * (one - half * q * change)
                p[k, i] *= one - change * (one - half * t * change)
                p_to_q[k, i] *= one - q * change * (one - q * change)


@register_jitable(**OPTIONS)
def _differentiate(t1: float, tiles: Any, lanes: Any) -> None:
    """Put the gradient in place of p, and the terms of the loss that depend on p in `lanes[0]`.

    The caller has put y in place of the gaps, and a factor for each row's gradient in `lanes[1]`.
    """
    use_widest_vectors()
    width = lanes.shape[1]
    real = tiles.dtype.type
    one, s, inverse_power = real(1), real(1 - t1), real(1 / (2 - t1))
    inverse_s = one / s
    target, log_p, p, p_to_q = tiles[0], tiles[1], tiles[2], tiles[3]
    terms, w, p_to_t2 = p, log_p, p_to_q  # each overwrites what it is made from
    loss, row_scale, sum_w, sum_p_to_t2, others = lanes[0], lanes[1], lanes[2], lanes[3], lanes[4]
    for i in range(width):
        loss[i] = sum_w[i] = sum_p_to_t2[i] = 0
    for k in range(len(p)):
        for i in range(width):
            value, y, logarithm, factor = p[k, i], target[k, i], log_p[k, i], p_to_q[k, i]
            scale, rest = split_exp(s * logarithm)
            p_to_s = scale * rest + scale
            log_t1 = logarithm if s == 0 else (scale * rest + (scale - one)) * inverse_s
            terms[k, i] = value * p_to_s * inverse_power - y * log_t1
            w[k, i] = (value - y) * p_to_s * factor
            p_to_t2[k, i] = value * factor
        for i in range(width):
            loss[i] += terms[k, i]
            sum_w[i] += w[k, i]
            sum_p_to_t2[i] += p_to_t2[k, i]
    for i in range(width):
        sum_w[i] /= sum_p_to_t2[i]  # now sum(w) / sum(p^t2)
        sum_p_to_t2[i] *= real(0.75)  # now the threshold of the next loop
        others[i] = 0
    # For a class that holds over 3/4 of sum(p^t2), the formula loses digits to cancellation. The
    # gradient sums to 0, so that class gets minus the sum of the others instead.
    for k in range(len(p)):
        for i in range(width):
            power = p_to_t2[k, i]
            slope = (w[k, i] - power * sum_w[i]) * row_scale[i]
            p[k, i] = slope
            others[i] -= real(0) if power > sum_p_to_t2[i] else slope
    for k in range(len(p)):
        for i in range(width):
            slope, balance = p[k, i], others[i]
            p[k, i] = balance if p_to_t2[k, i] > sum_p_to_t2[i] else slope


@kernel
def run_tiles(
    activations: Matrix,
    out: OutMatrix,
    first: int,
    activation_scale: Real,
    t1: float,
    t2: float,
    as_log: bool,
    indices: Indices,
    distributions: Matrix,
    on: Real,
    off: Real,
    gradient_scale: Vector,
    loss: OutVector,
    tiles: OutStack,
    lanes: OutMatrix,
    rough_tiles: OutStack32,
    rough_lanes: OutMatrix32,
) -> None:
    """Fill `out` with p, or log p if `as_log`. If `loss` is not empty, fill it and the gradient.

    The gradient goes in `out`, which may be `activations` itself. `out` has the shape (n_rows, K),
    or (n_rows, 1) for the second class alone. `loss` lacks the terms that depend on y alone.

    The labels are either `indices`, of shape (n_labels,), or `distributions`, of (n_labels, K); the
    other is empty. Label smoothing maps a label's 1 to `on`, and its 0 to `off`. Row i of
    `activations` goes with entry `first + i` of the labels, `gradient_scale` and `loss`, so that a
    minibatch needs no slices of those. The last four arguments come from `_scratch`.
    """
    use_widest_vectors()
    width = lanes.shape[1]
    n_classes = tiles.shape[1]
    # The normaliser lies between 0 and its value for equal activations.
    highest = math.log(n_classes)
    if t2 != 1:
        highest = math.expm1((t2 - 1) * highest) / (t2 - 1)
    # Solve in float32 first: its steps cost a third as much, and leave only one step for float64.
    start_roughly = activations.itemsize == 8 and t2 != 1 and n_classes**t2 < FLOAT32_LIMIT
    rough_tolerance = 0.08
    # A Taylor series takes a step this small with an error below rounding. For t2 < 1 the kink
    # where a probability reaches 0 rules that out, so the solver goes on until no step is left.
    tolerance = 5e-3 if activations.itemsize == 4 else 6e-6
    tolerance *= tolerance if t2 < 1 else 1.0
    result = tiles[1 if as_log else 2, n_classes - out.shape[1] :]

    for start in range(0, len(activations), width):
        rows = slice(start, start + width)
        out_rows = out[rows]
        _load_gaps(activations[rows], activation_scale, highest, tiles, lanes)
        if start_roughly:
            for k in range(n_classes):
                for i in range(width):
                    gap, huge = tiles[0, k, i], _huge(rough_tiles)
                    rough_tiles[0, k, i] = huge if gap > huge else gap
            for i in range(width):
                rough_lanes[0, i] = lanes[0, i]
            _solve(t2, highest, rough_tolerance, rough_tiles, rough_lanes)
            for i in range(width):
                moved = rough_lanes[0, i] + rough_lanes[1, i]
                lanes[0, i] = 0 if moved < 0 else highest if moved > highest else moved
        _solve(t2, highest, tolerance, tiles, lanes)
        _take_last_step(t2, tiles, lanes)

        if len(loss):
            at = first + start
            for k in range(n_classes):
                for i in range(width):
                    tiles[0, k, i] = off
            for i in range(len(out_rows)):
                lanes[1, i] = gradient_scale[at + i]
                if len(indices):
                    tiles[0, indices[at + i], i] = on
                else:
                    for k in range(n_classes):
                        tiles[0, k, i] += (on - off) * distributions[at + i, k]
            _differentiate(t1, tiles, lanes)
            for i in range(len(out_rows)):
                loss[at + i] = lanes[0, i]

        if len(result) < LONG_ROW:
            for k in range(len(result)):
                for i in range(len(out_rows)):
                    out_rows[i, k] = result[k, i]
        else:
            for i in range(len(out_rows)):
                for k in range(len(result)):
                    out_rows[i, k] = result[k, i]


def working_dtype(dtype: Any, n_classes: int, t2: float) -> np.dtype:
    """Return float32 for float32 input where its range suffices, and otherwise float64."""
    is_float32 = dtype.kind == "f" and dtype.itemsize == 4
    return np.dtype(np.float32 if is_float32 and n_classes**t2 < FLOAT32_LIMIT else np.float64)


@lru_cache(maxsize=8)
def _scratch(n_classes: int, dtype: np.dtype, _thread: int, width: int) -> list[np.ndarray]:
    """Return tiles and lanes in `dtype` and in float32, each at the start of a cache line.

    NumPy's own arrays may start within a line, and then every wide load touches two. Aligning them
    takes as long as the loss of a few hundred rows, so each thread keeps its own.
    """
    raw = np.empty((4 * n_classes + 5) * width * (dtype.itemsize + 4) + CACHE_LINE, np.uint8)
    arrays, start = [], -raw.ctypes.data % CACHE_LINE
    for kind, shape in product((dtype, np.dtype(np.float32)), ((4, n_classes, width), (5, width))):
        arrays.append(np.ndarray(shape, kind, raw, start))
        start += arrays[-1].nbytes
    return arrays


def softmax(activations: np.ndarray, t2: float, *, log: bool = False) -> np.ndarray:
    """Return the tempered softmax of each row, or its logarithm.

    A single column `a` stands for the two classes `[0, a]`.
    """
    n_classes, dtype = max(2, activations.shape[1]), activations.dtype
    out, unused = np.empty((len(activations), n_classes), dtype), np.empty(0, dtype)
    run_tiles(
        activations, out, 0, 1.0, 1.0, t2, log,
        np.empty(0, np.intp), out[:0], 0.0, 0.0, unused, unused,
        *_scratch(n_classes, dtype, get_ident(), TILE),
    )  # fmt: skip
    if log and t2 < 1:
        out[out <= -_huge(out)] = -np.inf
    return out


class RowLosses:
    """The losses of some rows, which `run_tiles` finds for all at once, or a batch at a time.

    `labels` are indices or distributions. Each row's gradient is multiplied by its
    `gradient_scale`, which has the dtype of the activations. Use it on the thread that made it.
    A tile takes as long however few rows fill it, so small calls should give `rows_a_call`.
    """

    def __init__(
        self,
        labels: np.ndarray,
        n_classes: int,
        t1: float,
        t2: float,
        label_smoothing: float,
        gradient_scale: np.ndarray,
        activation_scale: float = 1.0,
        rows_a_call: int = TILE,
    ) -> None:
        dtype = gradient_scale.dtype
        on = 1 - label_smoothing
        off = label_smoothing / (n_classes - 1)
        self._label_terms: Any
        if labels.ndim == 1:
            given = labels, np.empty((0, 0), dtype)
            self._label_terms = _label_term(on, t1) + (n_classes - 1) * _label_term(off, t1)
        else:
            given = np.empty(0, np.intp), labels
            self._label_terms = _label_terms(off + (on - off) * labels, t1).sum(axis=1)
        self._losses = np.empty(len(labels), dtype)
        # The arguments of `run_tiles` that follow `first`. The minibatch kernel passes them on.
        self.arguments = (
            activation_scale, t1, t2, False, *given, on, off, gradient_scale, self._losses,
            *_scratch(n_classes, dtype, get_ident(), min(rows_a_call, TILE)),
        )  # fmt: skip

    def fill(self, activations: np.ndarray, gradient: np.ndarray) -> None:
        """Find all losses, and fill `gradient`, which may be `activations` itself."""
        run_tiles(activations, gradient, 0, *self.arguments)

    def collect(self) -> np.ndarray:
        """Return the losses, of shape (n_rows,). They are completed in place, so call this once."""
        losses = self._losses
        losses += self._label_terms
        return np.maximum(losses, 0, out=losses)  # rounding could leave a perfect row below 0


def _label_terms(y: np.ndarray, t1: float) -> np.ndarray:
    """Return y log_t1(y) - y^(2 - t1) / (2 - t1), the part of the loss that is independent of p."""
    # boxcox(y, 1 - t) is log_t(y). The `where` makes 0 log 0 = 0.
    return y * boxcox(np.where(y > 0, y, 1), 1 - t1) - y ** (2 - t1) / (2 - t1)


@lru_cache
def _label_term(y: float, t1: float) -> float:
    return float(_label_terms(np.array(y, float), t1))
