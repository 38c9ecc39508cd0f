"""The bi-tempered logistic loss for PyTorch, with the conventions of PyTorch's own losses."""

import math

from ._utils.validation.parameters import (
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

__all__ = [
    "BiTemperedBinaryLoss",
    "BiTemperedLoss",
    "bi_tempered_logistic_loss",
    "tempered_sigmoid",
    "tempered_softmax",
]

_REDUCTIONS = ("mean", "sum", "none")
# A bfloat16 probability is off by up to 0.4% for each rounding, and may since have been widened.
_SUM_TOLERANCE = 2e-2
# float16 rounds a tiny probability by up to this much, which adds up over many classes.
_FLOAT16_UNDERFLOW = 2**-25


class _TemperedLoss(nn.Module):
    """The settings that both losses have."""

    weight: Tensor | None

    def __init__(self, t1: float, t2: float, weight: Tensor | None, reduction: str) -> None:
        super().__init__()
        self.t1, self.t2 = check_temperatures(t1, t2)
        self.register_buffer("weight", weight)
        self.reduction = check_choice(reduction, "reduction", _REDUCTIONS)

    def extra_repr(self) -> str:
        """Show the temperatures when the module is printed."""
        return f"t1={self.t1}, t2={self.t2}"


class BiTemperedLoss(_TemperedLoss):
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
        super().__init__(t1, t2, weight, reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = check_label_smoothing(label_smoothing)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """Compute :func:`bi_tempered_logistic_loss` with this module's settings."""
        return bi_tempered_logistic_loss(
            input, target, self.t1, self.t2, weight=self.weight, ignore_index=self.ignore_index,
            reduction=self.reduction, label_smoothing=self.label_smoothing,
        )  # fmt: skip


class BiTemperedBinaryLoss(_TemperedLoss):
    """A replacement for ``nn.BCEWithLogitsLoss`` that withstands wrong labels.

    Each activation is a two-class problem of its own, so the input may have any shape, such as a
    column for each tag. At ``t1 = t2 = 1`` the two have the same gradient. Their values are equal
    for targets of 0 and 1; for those in between, ours is lower by the targets' entropy.

    Parameters
    ----------
    t1, t2 : float
        As in :class:`BiTemperedLoss`.
    weight : Tensor, default=None
        Multiplies each entry's loss. It is broadcast to the shape of the target.
    reduction : {"mean", "sum", "none"}, default="mean"
        "mean" divides by the number of entries, whatever their weights.
    pos_weight : Tensor, default=None
        The weight of the positive class, such as one for each tag. It is broadcast likewise.

    Examples
    --------
    >>> import torch
    >>> from sklearn_bitempered.torch import BiTemperedBinaryLoss
    >>> criterion = BiTemperedBinaryLoss(0.5, 1.5)
    >>> criterion(torch.tensor([20.0]), torch.tensor([0.0])).round(decimals=2)
    tensor(1.8100)
    """

    pos_weight: Tensor | None

    def __init__(
        self,
        t1: float,
        t2: float,
        *,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
    ) -> None:
        super().__init__(t1, t2, weight, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        """Compute the loss of the activations `input`, for a `target` from 0 to 1 of that shape."""
        t1, t2 = check_temperatures(_constant(self.t1), _constant(self.t2))
        activations = _beside_zeros(input)
        positive = _checked_binary_target(target, input).to(activations.dtype)
        negative = 1 - positive
        if self.pos_weight is not None:
            positive = positive * _broadcast(self.pos_weight, positive, "pos_weight")
        # Weighting each class's share gives the gradient of BCEWithLogitsLoss at (1, 1).
        weight = negative + positive
        labels = torch.stack([negative, positive], -1) / _nonzero(weight)[..., None]
        if self.weight is not None:
            weight = weight * _broadcast(self.weight, weight, "weight")
        losses = weight * divergence(labels, log_softmax(activations, t2), t1)
        return _reduced(losses, losses.numel(), self.reduction)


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
        A distribution of all zeros marks a row that adds nothing to the loss or the gradient.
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
    else:
        labels, is_kept = _checked_distributions(target.movedim(axis, -1).to(activations.dtype))
        labels = labels * (1 - smoothing) + smoothing / n_classes
        row_weight = (
            (labels * class_weight).sum(-1, keepdim=True)
            if weight is not None
            else labels.new_ones(is_kept.shape)
        )
        total_weight = row_weight.new_full((), row_weight.numel())

    if not (can_read(is_kept) and is_kept.all()):
        activations = torch.where(is_kept, activations, 0)  # padding may hold anything
    row_weight = (row_weight * is_kept).squeeze(-1)
    losses = row_weight * divergence(labels, log_softmax(activations, t2), t1)
    return _reduced(losses, total_weight, reduction)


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


def tempered_sigmoid(activations: Tensor, t: float) -> Tensor:
    """Turn activations into the probabilities that the binary loss with ``t2 = t`` fits.

    Parameters
    ----------
    activations : Tensor
        Of any shape.
    t : float
        From 0.3 to 10. At 1 this is the sigmoid.

    Returns
    -------
    Tensor
        The probability of the positive class, with the shape and dtype of `activations`.
    """
    return tempered_softmax(_beside_zeros(activations), t, -1)[..., 1].to(activations.dtype)


def _reduced(losses: Tensor, total_weight: Tensor | int, reduction: str) -> Tensor:
    if reduction == "none":
        return losses
    return losses.sum() / total_weight if reduction == "mean" else losses.sum()


def _nonzero(divisor: Tensor) -> Tensor:
    return torch.where(divisor > 0, divisor, 1)


def _constant(setting: float) -> float:
    """Return `setting`, by a detour that keeps torch.compile from making it a symbolic number."""
    return math.ldexp(*math.frexp(setting)) if isinstance(setting, float) else setting


def _classes_last(input: Tensor, axis: int) -> Tensor:
    """Move the classes to the last axis, and widen half precision to float32."""
    if input.ndim == 0 or input.shape[axis] < 2 or not input.is_floating_point():
        raise ValueError(
            f"input must be floating-point with at least 2 classes on axis {max(axis, 0)}; got "
            f"{input.dtype} of shape {tuple(input.shape)}. "
            "For one score a row, use BiTemperedBinaryLoss or tempered_sigmoid."
        )
    return input.movedim(axis, -1).to(torch.promote_types(input.dtype, torch.float32))


def _beside_zeros(input: Tensor) -> Tensor:
    """Return the two classes' activations [0, a], on a new last axis."""
    if not input.is_floating_point():
        raise ValueError(f"The activations must be floating-point; got {input.dtype}.")
    return _classes_last(torch.stack([torch.zeros_like(input), input], -1), -1)


def _checked_binary_target(target: Tensor, input: Tensor) -> Tensor:
    if target.shape != input.shape:
        raise ValueError(
            f"target must have the shape of input, {tuple(input.shape)}; got "
            f"{tuple(target.shape)}. Reshape one of them, as with squeeze(-1)."
        )
    if can_read(target) and not ((target >= 0) & (target <= 1)).all():
        raise ValueError("target must lie between 0 and 1. Write the negative class as 0.")
    return target


def _broadcast(weight: Tensor, like: Tensor, name: str) -> Tensor:
    """Refuse a weight that would silently add axes to the loss."""
    try:
        return weight.to(like).expand_as(like)
    except RuntimeError:
        raise ValueError(
            f"{name} has the shape {tuple(weight.shape)}, which does not broadcast to the "
            f"target's {tuple(like.shape)}."
        ) from None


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
    divisor = _nonzero(row_weight)
    return (spread / divisor).scatter_add(-1, indices, given / divisor), row_weight


def _checked_distributions(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows, and as a column which of them count: those that are not all zeros."""
    sums = rows.sum(-1, keepdim=True)
    is_kept = sums != 0
    if can_read(rows):
        tolerance = _SUM_TOLERANCE + rows.shape[-1] * _FLOAT16_UNDERFLOW
        if not ((((sums - 1).abs() <= tolerance) | ~is_kept).all() and (rows >= 0).all()):
            raise ValueError(
                "A target shaped like input must sum to 1 over the classes, with no negative "
                "entry. Normalise it, or pass class indices. For several tags a row, use "
                "BiTemperedBinaryLoss."
            )
    return rows, is_kept
