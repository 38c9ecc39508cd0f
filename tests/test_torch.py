import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

import sklearn_bitempered as bt

torch = pytest.importorskip("torch")

from sklearn_bitempered.torch import (  # noqa: E402
    BiTemperedLoss,
    bi_tempered_logistic_loss,
    tempered_softmax,
)

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def value_and_gradient(criterion, activations, target):
    activations = activations.clone().requires_grad_()
    loss = criterion(activations, target)
    return loss.detach(), torch.autograd.grad(loss.sum(), activations)[0]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("activations", "labels", "t1", "t2"), reference.CASES)
def test_matches_high_precision(activations, labels, t1, t2, device):
    proba, loss, gradient = reference.evaluate(activations, labels, t1, t2)
    a, y = (torch.tensor(v, dtype=torch.float64, device=device) for v in (activations, labels))
    ours, slope = value_and_gradient(BiTemperedLoss(t1, t2), a, y)
    assert_allclose(tempered_softmax(a, t2).cpu(), proba, atol=1e-13)
    assert_allclose(ours.cpu(), loss, rtol=1e-12, atol=1e-13)
    assert_allclose(slope.cpu(), gradient, rtol=0, atol=1e-11 * np.abs(gradient).max())


@pytest.mark.parametrize("t", [0.3, 0.7, 1.05, 2, 4, 10])
@pytest.mark.parametrize("n_classes", [2, 10, 300])
def test_both_solvers_converge_on_rows_of_any_spread(t, n_classes):
    rng, shape = np.random.default_rng(0), (200, n_classes)
    scale = 10 ** rng.uniform(-3, 3 + max(0, t - 1) * np.log10(n_classes), (200, 1))
    kinds = rng.standard_cauchy(shape), rng.random(shape) < 0.2, -rng.lognormal(0, 8, shape)
    activations = np.vstack([kind * scale for kind in kinds])
    proba = bt.tempered_softmax(activations, t)
    assert_allclose(proba.sum(axis=1), 1, rtol=0, atol=1e-12)
    assert_allclose(tempered_softmax(torch.tensor(activations), t), proba, atol=1e-12)


@pytest.mark.parametrize("shape", [(4,), (6, 4), (4, 4, 4, 2)])
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_indices_follow_cross_entropy(shape, reduction, weighted, smoothing):
    activations = torch.randn(shape, dtype=torch.float64)
    target = torch.randint(4, shape[:1] + shape[2:] if len(shape) > 1 else ())
    if target.ndim:
        target[0] = -100
    weight = torch.tensor([0.5, 1, 2, 3], dtype=torch.float64) if weighted else None
    options = {"weight": weight, "reduction": reduction, "label_smoothing": smoothing}
    ours = value_and_gradient(BiTemperedLoss(1, 1, **options), activations, target)
    theirs = value_and_gradient(torch.nn.CrossEntropyLoss(**options), activations, target)
    torch.testing.assert_close(ours[1], theirs[1])
    if not smoothing:
        torch.testing.assert_close(ours[0], theirs[0])


def test_distributions_lack_the_entropy_and_take_the_expected_weight():
    activations, target = torch.randn(5, 3, 2), torch.randn(5, 3, 2).softmax(1)
    ours = value_and_gradient(BiTemperedLoss(1, 1), activations, target)
    theirs = value_and_gradient(torch.nn.CrossEntropyLoss(), activations, target)
    torch.testing.assert_close(
        ours, (theirs[0] - torch.special.entr(target).sum(1).mean(), theirs[1])
    )
    weight = torch.tensor([1.0, 2, 5])
    plain = bi_tempered_logistic_loss(activations, target, 0.5, 2, reduction="none")
    expected = (plain * (target * weight[:, None]).sum(1)).mean()
    torch.testing.assert_close(BiTemperedLoss(0.5, 2, weight=weight)(activations, target), expected)


@pytest.mark.parametrize(("t1", "t2"), [(1, 1), (0.5, 1), (0.2, 4), (1, 1.3), (0.3, 0.6)])
def test_gradcheck(t1, t2):
    activations = (2 * torch.randn(4, 5, dtype=torch.float64)).requires_grad_()
    scores = torch.randn(4, 5, dtype=torch.float64, requires_grad=True)
    criterion = BiTemperedLoss(t1, t2, reduction="none")
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(lambda a, s: criterion(a, s.softmax(1)), (activations, scores))
        assert check(lambda a: criterion(a, torch.arange(4)), activations)
        assert check(lambda a: tempered_softmax(a, t2, dim=0), activations)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize(("t1", "t2"), [(1, 1), (0.5, 4), (1, 10), (0.3, 0.5)])
def test_half_precision_and_masked_classes_stay_finite(dtype, t1, t2, device):
    activations = torch.tensor([[6e4, -6e4, 0], [0, 1, -torch.inf]], dtype=dtype, device=device)
    target = torch.tensor([1, 0], device=device)
    loss, gradient = value_and_gradient(BiTemperedLoss(t1, t2), activations, target)
    assert loss.isfinite() and gradient.isfinite().all()
    assert (gradient.dtype, gradient.device.type) == (dtype, device)
    assert tempered_softmax(activations, t2)[1, 2] == 0


def test_no_value_leaves_the_device():
    activations, target = torch.empty(4, 3, device="meta"), torch.empty(4, dtype=int, device="meta")
    criterion = BiTemperedLoss(0.5, 2, weight=torch.ones(3)).to("meta")
    assert value_and_gradient(criterion, activations, target)[1].device.type == "meta"


@pytest.mark.parametrize(
    ("activations", "target", "message"),
    [
        ([[0.0, 1]], [2], "range 0 to 1"),
        ([[0.0, 1]], [1.0], "integer class indices"),
        ([[0.0, 1]], [[0.5, 0.6]], "sum to 1"),
        ([[0.0]], [0], "at least 2 classes"),
    ],
)
def test_bad_input_is_named(activations, target, message):
    with pytest.raises(ValueError, match=message):
        BiTemperedLoss(0.5, 2)(torch.tensor(activations), torch.tensor(target))
