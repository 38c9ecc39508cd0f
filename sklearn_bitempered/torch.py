"""The bi-tempered logistic loss for PyTorch, with the conventions of ``nn.CrossEntropyLoss``."""

from __future__ import annotations

import math
from typing import Any

from ._inputs.parameters import check_choice, check_label_smoothing, check_t2, check_temperatures
from ._loss.kernels import FLOAT32_REACH

try:
    import torch
    from torch import Tensor, nn
except ImportError as error:
    raise ImportError("sklearn_bitempered.torch needs torch: run `pip install torch`.") from error

__all__ = ["BiTemperedLoss", "bi_tempered_logistic_loss", "tempered_softmax"]

_REDUCTIONS = ("mean", "sum", "none")


class BiTemperedLoss(nn.Module):
    """A replacement for ``nn.CrossEntropyLoss`` that withstands wrong labels.

    At ``t1 = t2 = 1`` the two have the same gradient. Their values are equal for class indices;
    for distributions, smoothed labels among them, ours is lower by the labels' entropy.

    Parameters
    ----------
    t1 : float
        From 0 to 1. Below 1 the loss is bounded.
    t2 : float
        From 0.3 to 10, and at least `t1`. Above 1 the probabilities have a heavy tail.
    weight : Tensor of shape (n_classes,), default=None
        A weight for each class. A row with a distribution gets its expected class weight.
    ignore_index : int, default=-100
        Rows with this class index add nothing to the loss or the gradient.
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" divides by the rows' total class weight for indices, and by their number for
        distributions.
    label_smoothing : float, default=0.0
        The share of the label that is spread evenly over all classes, the given one included.

    Examples
    --------
    >>> import torch
    >>> from sklearn_bitempered.torch import BiTemperedLoss
    >>> criterion = BiTemperedLoss(0.5, 1.5)
    >>> criterion(torch.tensor([[0.0, 20.0]]), torch.tensor([0])).round(decimals=2)
    tensor(1.8100)
    """

    weight: Tensor | None

    def __init__(
        self,
        t1: float,
        t2: float,
        *,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.t1, self.t2 = check_temperatures(t1, t2)
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.reduction = check_choice(reduction, "reduction", _REDUCTIONS)
        self.label_smoothing = check_label_smoothing(label_smoothing)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """Compute :func:`bi_tempered_logistic_loss` with this module's settings."""
        return bi_tempered_logistic_loss(
            input, target, self.t1, self.t2, weight=self.weight, ignore_index=self.ignore_index,
            reduction=self.reduction, label_smoothing=self.label_smoothing,
        )  # fmt: skip

    def extra_repr(self) -> str:
        """Show the temperatures when the module is printed."""
        return f"t1={self.t1}, t2={self.t2}"


def bi_tempered_logistic_loss(
    input: Tensor,
    target: Tensor,
    t1: float,
    t2: float,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Compute the bi-tempered logistic loss, as ``F.cross_entropy`` does the logistic one.

    Parameters
    ----------
    input : Tensor of shape (n_classes,), (n, n_classes) or (n, n_classes, ...)
        Activations. Minus infinity rules a class out.
    target : Tensor
        Class indices, shaped like `input` without its class axis, or distributions shaped like it.
    t1, t2, weight, ignore_index, reduction, label_smoothing
        As in :class:`BiTemperedLoss`.

    Returns
    -------
    Tensor
        The loss. Half-precision input gives float32, as under autocast, so that sums stay finite.
    """
    t1, t2 = check_temperatures(t1, t2)
    check_choice(reduction, "reduction", _REDUCTIONS)
    smoothing, axis = check_label_smoothing(label_smoothing), min(1, input.ndim - 1)
    activations = _classes_last(input, axis, t2)
    n_classes, is_indices = activations.shape[-1], target.shape != input.shape
    if weight is not None and weight.shape != (n_classes,):
        raise ValueError(f"weight must have shape ({n_classes},); got {tuple(weight.shape)}.")
    class_weight = activations.new_ones(n_classes) if weight is None else weight.to(activations)

    if is_indices:
        labels = _one_hot(target, activations, ignore_index)
        is_kept = labels.sum(-1, keepdim=True)
        total_weight = (labels * class_weight).sum()
        # Weighting each class's share of a smoothed label is what gives cross_entropy's gradient.
        labels = (labels * (1 - smoothing) + is_kept * (smoothing / n_classes)) * class_weight
        row_weight = labels.sum(-1)
        labels = labels / torch.where(row_weight > 0, row_weight, 1)[..., None]
        activations = torch.where(is_kept > 0, activations, 0)  # padding may hold anything
    else:
        labels = _checked_distributions(target.movedim(axis, -1)).to(activations.dtype)
        labels = labels * (1 - smoothing) + smoothing / n_classes
        row_weight = (
            (labels * class_weight).sum(-1)
            if weight is not None
            else labels.new_ones(labels.shape[:-1])
        )
        total_weight = row_weight.new_full((), row_weight.numel())

    losses = row_weight * _divergence(labels, _TemperedLogSoftmax.apply(activations, t2), t1)
    if reduction != "none":
        losses = losses.sum() / total_weight if reduction == "mean" else losses.sum()
    return losses.to(torch.promote_types(input.dtype, torch.float32))


def tempered_softmax(input: Tensor, t: float, dim: int | None = None) -> Tensor:
    """Turn activations into the probabilities that the loss with ``t2 = t`` fits.

    Parameters
    ----------
    input : Tensor
        Activations.
    t : float
        From 0.3 to 10. At 1 this is the softmax.
    dim : int, default=None
        The axis of the classes. By default it is 1 as in the loss, or 0 for a vector.

    Returns
    -------
    Tensor
        Probabilities with the shape and dtype of `input`.
    """
    t, dim = check_t2(t, "t"), min(1, input.ndim - 1) if dim is None else dim
    log_p = _TemperedLogSoftmax.apply(_classes_last(input, dim, t), t)
    return log_p.exp().movedim(-1, dim).to(input.dtype)


def _classes_last(input: Tensor, axis: int, t2: float) -> Tensor:
    """Move the classes to the last axis, in a dtype with the range that the solver needs."""
    if input.ndim == 0 or input.shape[axis] < 2 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point with at least 2 classes on axis {max(axis, 0)}; got "
            f"{input.dtype} of shape {tuple(input.shape)}. For one score a row, stack it on zeros."
        )
    is_wide = input.dtype == torch.float64 or input.shape[axis] ** t2 >= FLOAT32_REACH
    return input.movedim(axis, -1).to(torch.float64 if is_wide else torch.float32)


def _can_inspect(values: Tensor) -> bool:
    """Reading values elsewhere would stall the device or break a compiled graph."""
    return values.device.type == "cpu" and not torch.compiler.is_compiling()


def _one_hot(target: Tensor, activations: Tensor, ignore_index: int) -> Tensor:
    """Return one-hot rows, and rows of zeros for `ignore_index`."""
    if target.shape != activations.shape[:-1] or target.is_floating_point():
        raise ValueError(
            f"target must hold integer class indices of shape {tuple(activations.shape[:-1])}, or "
            f"distributions shaped like input; got {target.dtype} of shape {tuple(target.shape)}."
        )
    is_kept, n_classes = target.long()[..., None] != ignore_index, activations.shape[-1]
    indices = target.long()[..., None] * is_kept
    if _can_inspect(indices) and ((indices < 0) | (indices >= n_classes)).any():
        raise ValueError(
            f"Class indices must be in the range 0 to {n_classes - 1}, or ignore_index; got values "
            f"from {int(indices.min())} to {int(indices.max())}."
        )
    return torch.zeros_like(activations).scatter(-1, indices, is_kept.to(activations.dtype))


def _checked_distributions(rows: Tensor) -> Tensor:
    if _can_inspect(rows):
        tolerance = 1e-4 if rows.element_size() > 2 else 2e-2
        if not (((rows.double().sum(-1) - 1).abs() <= tolerance).all() and (rows >= 0).all()):
            raise ValueError(
                "A target shaped like input must sum to 1 over the classes, with no negative "
                "entry. Normalise it, or pass class indices."
            )
    return rows


def _log_t(logarithm: Tensor, t: float) -> Tensor:
    return logarithm if t == 1 else torch.expm1((1 - t) * logarithm) / (1 - t)


def _divergence(y: Tensor, log_p: Tensor, t1: float) -> Tensor:
    log_y = torch.where(y > 0, y, 1).log()
    powers = y * torch.exp((1 - t1) * log_y) - torch.exp((2 - t1) * log_p)
    return (y * (_log_t(log_y, t1) - _log_t(log_p, t1)) - powers / (2 - t1)).sum(-1)


def _log_probabilities(distance: Tensor, q: float) -> Tensor:
    return -torch.log1p((q * distance).clamp(min=-1)) / q


class _TemperedLogSoftmax(torch.autograd.Function):
    """log p along the last axis. The backward pass is analytic, not a replay of the solver."""

    generate_vmap_rule = True

    @staticmethod
    def forward(activations: Tensor, t: float) -> Tensor:
        lowest = torch.finfo(activations.dtype).min / 16  # stands for log 0, so that 0 log 0 = 0
        if t == 1:
            return activations.log_softmax(-1).clamp(min=lowest)
        q, gap = t - 1, activations.amax(-1, keepdim=True) - activations
        if_uniform = math.expm1(q * math.log(gap.shape[-1])) / q
        normaliser = (if_uniform - gap.mean(-1, keepdim=True)).clamp(min=0)
        # The kernel's Halley iteration. Testing for convergence would stall the device, so the
        # count is fixed, a quarter above the most that rows of any spread were seen to need.
        for _ in range(8 if t < 1 else math.ceil(3 + 1.8 * t)):
            distance = normaliser + gap
            p = _log_probabilities(distance, q).exp()
            p_to_q = 1 / (1 + q * distance).clamp(min=1e-30)
            mass, slope, bend = torch.stack([p, p * p_to_q, p * p_to_q * p_to_q]).sum(
                -1, keepdim=True
            )
            excess = torch.expm1(q * mass.log()) / q
            newton = excess * mass / slope
            damping = t / 2 * (excess - newton * bend / slope)
            step = torch.where(damping.abs() < 0.5, newton / (1 + damping), newton)
            normaliser = (normaliser + step).clamp(0, if_uniform)
        return _log_probabilities(normaliser + gap, q).clamp(min=lowest)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, float], output: Tensor) -> None:
        ctx.t = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # d log p_i / d a_j = p_i^(t - 1) (delta_ij - escort_j), and 0 where p_i = 0.
        (log_p,) = ctx.saved_tensors
        is_possible = log_p > torch.finfo(log_p.dtype).min / 16
        w = gradient * torch.exp((ctx.t - 1) * log_p * is_possible) * (is_possible | (ctx.t == 1))
        escort = (ctx.t * log_p).softmax(-1)
        slopes = w - escort * w.sum(-1, keepdim=True)
        # That cancels for a class that holds most of the escort, but the slopes sum to 0.
        is_dominant = escort > 0.75
        balance = -torch.where(is_dominant, 0, slopes).sum(-1, keepdim=True)
        return torch.where(is_dominant, balance, slopes), None
