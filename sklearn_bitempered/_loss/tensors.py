"""The tempered softmax and the divergence in PyTorch, with the classes on the last axis.

With q = t - 1, `gap` the distance of an activation below its row's maximum, and `level` the
largest log p of the row, log p = level - log1p(q gap e^(q level)) / q. The level lies between
-log K and 0, so float32 holds it where the usual normaliser, up to K^q / q, would overflow. The
`escort` distribution is p^t / sum(p^t).

Ordinary tensors go through autograd Functions, which work in blocks and have analytic gradients.
Compiled and transformed code gets plain operations instead: torch.compile refuses a Function
with a forward-mode rule, and nested forward modes silently drop that rule's own derivative.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

# Entries for each thread in a block of rows, so that its temporaries stay in the cache.
BLOCK_SIZE = 2**18
# Caps the solver's longest steps: e^60 times any number of classes is still finite in float32.
MAX_EXPONENT = 60
# Up to this t, log_t avoids expm1, whose derivative rounds small powers to 0. That costs two bits.
FAR_FROM_ONE = 0.75
# Well above a half, so that even after rounding only the top class can have so large an escort.
DOMINANT_SHARE = 0.75


def log_softmax(activations: Tensor, t: float) -> Tensor:
    """Return log p, with a finite number in place of log 0 so that 0 log 0 = 0."""
    if _is_ordinary(activations):
        return _LogSoftmax.apply(activations, t)
    return _traceable_log_softmax(activations, t)


def divergence(labels: Tensor, log_p: Tensor, t1: float) -> Tensor:
    """Return each row's loss. `labels` are distributions, or indices on a last axis of length 1."""
    if _is_ordinary(log_p) and _is_ordinary(labels) and not labels.requires_grad:
        return _Divergence.apply(labels, log_p, t1).squeeze(-1)
    return _divergence(labels, log_p, t1).squeeze(-1)


def can_read(values: Tensor) -> bool:
    """Say whether Python can branch on `values` without stalling a device or breaking a graph."""
    if values.device.type != "cpu" or _is_capturing():
        return False
    try:
        bool(values.new_zeros(()))
    except RuntimeError:  # batched by vmap
        return False
    return True


def _is_capturing() -> bool:
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def _is_ordinary(values: Tensor) -> bool:
    if _is_capturing():
        return False
    try:
        values.data_ptr()
    except RuntimeError:  # torch.func's wrappers have no storage
        return False
    return forward_ad.unpack_dual(values).tangent is None


def _by_blocks(function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
    """Apply a function of rows. Only the CPU gains from taking a few rows at a time."""
    size = BLOCK_SIZE * torch.get_num_threads()
    if tensors[0].device.type != "cpu" or max(tensor.numel() for tensor in tensors) <= size:
        return function(*tensors)
    matrices = [tensor.reshape(-1, tensor.shape[-1]) for tensor in tensors]
    n_rows = len(matrices[0])
    step = max(1, size // max(matrix.shape[1] for matrix in matrices))
    # A second backward pass through many slices would copy the whole matrix for each.
    step = n_rows if torch.is_grad_enabled() else step
    for start in range(0, n_rows, step):
        block = function(*(matrix[start : start + step] for matrix in matrices))
        if start == 0:
            result = block.new_empty(*tensors[0].shape[:-1], block.shape[1])
        result.view(n_rows, -1)[start : start + step] = block
    return result


def _log_zero(like: Tensor) -> float:
    return torch.finfo(like.dtype).min / 16  # stays finite when multiplied by a temperature


def _power(logarithm: Tensor, exponent: float) -> Tensor:
    """Return exp(exponent * logarithm) by exp2. On a CPU exp can be far slower, as on underflow."""
    return (logarithm * (exponent / math.log(2))).exp2()


def _log_t(logarithm: Tensor, t: float) -> Tensor:
    if t <= FAR_FROM_ONE:
        return (_power(logarithm, 1 - t) - 1) / (1 - t)
    return logarithm if t == 1 else torch.expm1((1 - t) * logarithm) / (1 - t)


def _scaled(gap: Tensor, level: Tensor, q: float) -> Tensor:
    """Return q gap e^(q level), by two factors because their product can underflow."""
    root = _power(level, q / 2)
    scaled = gap * root * (q * root)
    return scaled.clamp(min=-1) if q < 0 else scaled


def _solved_log_softmax(activations: Tensor, t: float) -> Tensor:
    if t == 1:
        log_p = activations.log_softmax(-1)
    else:
        q, gap = t - 1, activations.amax(-1, keepdim=True) - activations
        level = _solve_level(gap, t)
        log_p = _scaled(gap, level, q).log1p_().mul_(-1 / q).add_(level)
    return log_p.clamp_min_(_log_zero(log_p))


def _solve_level(gap: Tensor, t: float) -> Tensor:
    """Return the level at which each row's p sums to 1, by Halley's method as in `kernels`."""
    q = t - 1
    uniform = -gap.new_full((), gap.shape[-1]).log()

    def moved(level: Tensor, step: Tensor) -> Tensor:
        return (level - step.clamp(min=-1).log1p() / q).clamp(max=0).maximum(uniform)

    level = moved(uniform, -_scaled(gap.mean(-1, keepdim=True), uniform, q))  # Jensen's bound
    # The error after such a step is its cube, which is below rounding. For t < 1 the kink where a
    # probability reaches 0 slows the convergence.
    small_step = torch.finfo(gap.dtype).eps ** (2 / 3 if t < 1 else 1 / 3) / (1 + t)
    can_stop_early = can_read(gap)
    # The limit is 25% above the most iterations that were seen, for activations of any scale.
    for _ in range(8 if t < 1 else math.ceil(3 + 1.8 * t)):
        step = _halley_step(gap, level, t)
        level = moved(level, q * step)
        if can_stop_early and not (step.abs() > small_step).any():
            break
    return level


def _halley_step(gap: Tensor, level: Tensor, t: float) -> Tensor:
    """Return the normaliser's step toward log_t(sum p) = 0, times e^(q level)."""
    q = t - 1
    scaled = _scaled(gap, level, q)
    terms = scaled.log1p().mul_(-1 / (q * math.log(2))).exp2_()  # p / e^level
    base = scaled.add_(1)
    if q < 0:
        base.clamp_min_(torch.finfo(gap.dtype).tiny)  # no 0 / 0 where p = 0
    mass = terms.sum(-1, keepdim=True)
    slope = terms.div_(base).sum(-1, keepdim=True)
    bend = terms.div_(base).sum(-1, keepdim=True)
    excess = (q * (mass.log() + level)).clamp(max=MAX_EXPONENT).expm1() / q
    newton = excess * (mass / slope)
    damping = t / 2 * (excess - newton * (bend / slope))
    return torch.where(damping.abs() < 0.5, newton / (1 + damping), newton)


def _traceable_log_softmax(activations: Tensor, t: float) -> Tensor:
    """Return log p by operations that can be differentiated in any mode, bypassing the solver."""
    if t == 1:
        log_p = activations.log_softmax(-1).clone()
        log_p.detach().clamp_min_(_log_zero(log_p))  # a ruled-out label keeps its gradient
        return log_p
    q = t - 1
    log_p = _solved_log_softmax(activations.detach(), t)
    level = log_p.amax(-1, keepdim=True)
    is_zero = log_p <= _log_zero(log_p)
    p = _power(log_p, 1)
    escort = (t * log_p).softmax(-1)
    sensitivity = _power(log_p - level, q).masked_fill(is_zero, 0)
    # From here on `move` and `change` are 0 in value, and carry the derivatives.
    move = _scaled((activations.detach() - activations).masked_fill(is_zero, 0), level, q)
    # A dominant class's derivatives would cancel, so all moves are measured relative to its own.
    is_dominant = escort > DOMINANT_SHARE
    move = (move - move.where(is_dominant, 0).sum(-1, keepdim=True)).masked_fill(is_dominant, 0)
    # This makes the first derivative exact. Each Newton step then turns n exact orders into 2n + 1.
    move = move - (escort * move).sum(-1, keepdim=True)
    for _ in range(2):
        change = torch.log1p(sensitivity * move) / -q
        excess = (p * change.expm1()).sum(-1, keepdim=True)
        move = move + q * excess / (p * sensitivity * _power(change, t)).sum(-1, keepdim=True)
    return log_p - torch.log1p(sensitivity * move) / q


def _divergence(labels: Tensor, log_p: Tensor, t1: float) -> Tensor:
    # At t1 = 1 these sum to 1, so their derivatives would add nothing but rounding errors.
    p_power = _power(log_p.detach() if t1 == 1 else log_p, 2 - t1)
    if not labels.is_floating_point():
        return (p_power.sum(-1, keepdim=True) - 1) / (2 - t1) - _log_t(log_p.gather(-1, labels), t1)
    log_t_y = _log_t(torch.where(labels > 0, labels, 1).log(), t1)
    y_power = labels * (1 + (1 - t1) * log_t_y)
    terms = labels * (log_t_y - _log_t(log_p, t1)) - (y_power - p_power) / (2 - t1)
    return terms.sum(-1, keepdim=True)


class _LogSoftmax(torch.autograd.Function):
    generate_vmap_rule = True  # for a call inside vmap on tensors that it does not batch

    @staticmethod
    def forward(activations: Tensor, t: float) -> Tensor:
        return _by_blocks(lambda rows: _solved_log_softmax(rows, t), activations)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, float], output: Tensor) -> None:
        ctx.t = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        def pull_back(slopes: Tensor, log_p: Tensor) -> Tensor:
            # d log p_i / d a_j = p_i^(t - 1) (delta_ij - escort_j), and 0 where p_i = 0.
            escort = (ctx.t * log_p).softmax(-1)
            if ctx.t < 1:
                is_zero = log_p <= _log_zero(log_p)
                slopes = slopes.masked_fill(is_zero, 0)
                log_p = log_p.masked_fill(is_zero, 0)
            if ctx.t != 1:
                slopes = slopes * _power(log_p, ctx.t - 1)
            # Project twice: one pass loses digits for a class that holds most of the escort.
            for _ in range(2):
                slopes = (escort * -slopes.sum(-1, keepdim=True)).add_(slopes)
            return slopes

        return _by_blocks(pull_back, gradient, *ctx.saved_tensors), None


class _Divergence(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(labels: Tensor, log_p: Tensor, t1: float) -> Tensor:
        return _by_blocks(lambda *rows: _divergence(rows[0], rows[1], t1), labels, log_p)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: Tensor) -> None:
        ctx.t1 = inputs[2]
        ctx.save_for_backward(*inputs[:2])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor, None]:
        def pull(log_p: Tensor) -> Tensor:
            # p^(1 - t1), set to 0 where its square underflows: subnormals would slow the network.
            negligible = math.sqrt(torch.finfo(log_p.dtype).tiny)
            return torch.threshold(_power(log_p, 1 - ctx.t1), negligible, 0)

        def pull_back(scale: Tensor, labels: Tensor, log_p: Tensor) -> Tensor:
            # d loss / d log p = p^(2 - t1) - y p^(1 - t1), without the first term at t1 = 1.
            p_power = torch.zeros_like(log_p) if ctx.t1 == 1 else _power(log_p, 2 - ctx.t1)
            if labels.is_floating_point():
                return scale * (p_power - labels * pull(log_p))
            at_label = scale * pull(log_p.gather(-1, labels))
            return (scale * p_power).scatter_add_(-1, labels, -at_label)

        return None, _by_blocks(pull_back, gradient, *ctx.saved_tensors), None
