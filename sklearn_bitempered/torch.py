"""The bi-tempered logistic loss for PyTorch, with the conventions of ``nn.CrossEntropyLoss``."""

import math

from ._validation.parameters import (
    check_choice,
    check_label_smoothing,
    check_t2,
    check_temperatures,
)

try:
    import torch
    from torch import Tensor, nn
except ImportError as error:
    raise ImportError("sklearn_bitempered.torch needs torch: run `pip install torch`.") from error

from ._loss.tensors import can_read, divergence, log_softmax

__all__ = ["BiTemperedLoss", "bi_tempered_logistic_loss", "tempered_softmax"]

_REDUCTIONS = ("mean", "sum", "none")
# A bfloat16 probability is off by up to 0.4% for each rounding, and may since have been widened.
_SUM_TOLERANCE = 2e-2
# float16 rounds a tiny probability by up to this much, which adds up over many classes.
_FLOAT16_UNDERFLOW = 2**-25


class BiTemperedLoss(nn.Module):
    """A replacement for ``nn.CrossEntropyLoss`` that withstands wrong labels.

    At ``t1 = t2 = 1`` the two have the same gradient, unless `weight` is given together with
    distributions. Their values are equal for class indices; for distributions, smoothed labels
    among them, ours is lower by the labels' entropy.

    Parameters
    ----------
    t1 : float
        From 0 to 1. Below 1 the loss is bounded.
    t2 : float
        From 0.3 to 10, and at least `t1`. Above 1 the probabilities have a heavy tail.
    weight : Tensor of shape (n_classes,), default=None
        A weight for each class. A row with a distribution is scaled by its expected class weight,
        where ``nn.CrossEntropyLoss`` weights each class's term.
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
    t1, t2 = check_temperatures(_constant(t1), _constant(t2))
    check_choice(reduction, "reduction", _REDUCTIONS)
    smoothing = check_label_smoothing(_constant(label_smoothing))
    axis = min(1, input.ndim - 1)
    activations = _classes_last(input, axis)
    n_classes, is_indices = activations.shape[-1], target.shape != input.shape
    if weight is not None and weight.shape != (n_classes,):
        raise ValueError(f"weight must have shape ({n_classes},); got {tuple(weight.shape)}.")
    class_weight = activations.new_ones(n_classes) if weight is None else weight.to(activations)

    if is_indices:
        indices, is_kept = _checked_indices(target, activations, ignore_index)
        labels = indices
        row_weight = class_weight.gather(0, indices.flatten()).view_as(is_kept)
        total_weight = (row_weight * is_kept).sum()
        if smoothing:
            labels, row_weight = _smoothed(indices, row_weight, class_weight, smoothing)
        row_weight = (row_weight * is_kept).squeeze(-1)
        if not (can_read(is_kept) and is_kept.all()):
            activations = torch.where(is_kept, activations, 0)  # padding may hold anything
    else:
        labels = _checked_distributions(target.movedim(axis, -1).to(activations.dtype))
        labels = labels * (1 - smoothing) + smoothing / n_classes
        row_weight = (
            (labels * class_weight).sum(-1)
            if weight is not None
            else labels.new_ones(labels.shape[:-1])
        )
        total_weight = row_weight.new_full((), row_weight.numel())

    losses = row_weight * divergence(labels, log_softmax(activations, t2), t1)
    if reduction == "none":
        return losses
    return losses.sum() / total_weight if reduction == "mean" else losses.sum()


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
    t = check_t2(_constant(t), "t")
    dim = min(1, input.ndim - 1) if dim is None else dim
    log_p = log_softmax(_classes_last(input, dim), t)
    return log_p.exp().movedim(-1, dim).to(input.dtype)


def _constant(setting: float) -> float:
    """Return `setting`, by a detour that keeps torch.compile from making it a symbolic number."""
    return math.ldexp(*math.frexp(setting)) if isinstance(setting, float) else setting


def _classes_last(input: Tensor, axis: int) -> Tensor:
    """Move the classes to the last axis, and widen half precision to float32."""
    if input.ndim == 0 or input.shape[axis] < 2 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point with at least 2 classes on axis {max(axis, 0)}; got "
            f"{input.dtype} of shape {tuple(input.shape)}. For one score a row, stack it on zeros."
        )
    return input.movedim(axis, -1).to(torch.promote_types(input.dtype, torch.float32))


def _checked_indices(
    target: Tensor, activations: Tensor, ignore_index: int
) -> tuple[Tensor, Tensor]:
    """Return the indices, with 0 for `ignore_index`, and which rows count, both as columns."""
    if target.shape != activations.shape[:-1] or target.is_floating_point():
        raise ValueError(
            f"target must hold integer class indices of shape {tuple(activations.shape[:-1])}, or "
            f"distributions shaped like input; got {target.dtype} of shape {tuple(target.shape)}."
        )
    is_kept = target.long()[..., None] != ignore_index
    n_classes = activations.shape[-1]
    indices = target.long()[..., None] * is_kept
    if can_read(indices) and ((indices < 0) | (indices >= n_classes)).any():
        raise ValueError(
            f"Class indices must be in the range 0 to {n_classes - 1}, or ignore_index; got values "
            f"from {int(indices.min())} to {int(indices.max())}."
        )
    return indices, is_kept


def _smoothed(
    indices: Tensor, given_weight: Tensor, class_weight: Tensor, smoothing: float
) -> tuple[Tensor, Tensor]:
    """Return labels and row weights. Weighting each share gives cross_entropy's gradient."""
    given, spread = given_weight * (1 - smoothing), class_weight * smoothing / class_weight.numel()
    row_weight = given + spread.sum()
    divisor = torch.where(row_weight > 0, row_weight, 1)
    return (spread / divisor).scatter_add(-1, indices, given / divisor), row_weight


def _checked_distributions(rows: Tensor) -> Tensor:
    if can_read(rows):
        tolerance = _SUM_TOLERANCE + rows.shape[-1] * _FLOAT16_UNDERFLOW
        if not (((rows.sum(-1) - 1).abs() <= tolerance).all() and (rows >= 0).all()):
            raise ValueError(
                "A target shaped like input must sum to 1 over the classes, with no negative "
                "entry. Normalise it, or pass class indices."
            )
    return rows
