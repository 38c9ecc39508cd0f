import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

import sklearn_bitempered as bt

torch = pytest.importorskip("torch")

from torch._dynamo.testing import CompileCounterWithBackend  # noqa: E402
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap  # noqa: E402
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

from sklearn_bitempered.torch import (  # noqa: E402
    BiTemperedBinaryLoss,
    BiTemperedLoss,
    bi_tempered_logistic_loss,
    tempered_sigmoid,
    tempered_softmax,
)

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
TEMPERATURES = [(1, 1), (0.5, 1), (0.8, 1.2), (0.2, 4), (0.3, 0.6)]


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def value_and_gradient(criterion, activations, target):
    activations = activations.clone().requires_grad_()
    loss = criterion(activations, target)
    return loss.detach(), torch.autograd.grad(loss.sum(), activations)[0]


def transformed_value_and_gradient(criterion, activations, target):
    """torch.func takes another path through the code than `backward` does."""
    return torch.func.grad_and_value(criterion)(activations, target)[::-1]


def central_differences(function, x, step=1e-5):
    moves = step * torch.eye(x.numel(), dtype=x.dtype).reshape(-1, *x.shape)
    slopes = torch.stack([function(x + move) - function(x - move) for move in moves], -1)
    return slopes.reshape(slopes.shape[:-1] + x.shape) / (2 * step)


class DtypeRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.dtypes.add(result.dtype)
        return result


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("activations", "labels", "t1", "t2"), reference.CASES)
def test_matches_high_precision(activations, labels, t1, t2, device):
    proba, loss, gradient = reference.evaluate(activations, labels, t1, t2)
    a, y = (torch.tensor(v, dtype=torch.float64, device=device) for v in (activations, labels))
    ours, slope = value_and_gradient(BiTemperedLoss(t1, t2), a, y)
    assert_allclose(tempered_softmax(a, t2).cpu(), proba, rtol=0, atol=1e-13)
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
    assert_allclose(tempered_softmax(torch.tensor(activations), t), proba, rtol=0, atol=1e-12)
    with_fixed_steps = vmap(partial(tempered_softmax, t=t))(torch.tensor(activations))
    assert_allclose(with_fixed_steps, proba, rtol=0, atol=1e-12)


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
        ([[0.0, 1]], [[0.5, 0.45]], "sum to 1"),
        ([[0.0, 1]], [[1.5, -0.5]], "no negative"),
        ([[0.0]], [0], "at least 2 classes"),
    ],
)
def test_bad_input_is_named(activations, target, message):
    with pytest.raises(ValueError, match=message):
        BiTemperedLoss(0.5, 2)(torch.tensor(activations), torch.tensor(target))
    with pytest.raises(ValueError, match=message):
        grad(BiTemperedLoss(0.5, 2))(torch.tensor(activations), torch.tensor(target))


@pytest.mark.parametrize(("activations", "labels", "t1", "t2"), reference.CASES)
def test_indices_and_transforms_match_high_precision(activations, labels, t1, t2):
    _, loss, gradient = reference.evaluate(activations, labels, t1, t2)
    a, y = (torch.tensor(v, dtype=torch.float64) for v in (activations, labels))
    tolerance = 1e-11 * np.abs(gradient).max() + 1e-80  # the reference resolves no less
    for target in [y, y.argmax()] if y.max() == 1 else [y]:
        for differentiate in (value_and_gradient, transformed_value_and_gradient):
            ours, slope = differentiate(BiTemperedLoss(t1, t2), a, target)
            assert_allclose(ours, loss, rtol=1e-12, atol=1e-13)
            assert_allclose(slope, gradient, rtol=0, atol=tolerance)


@pytest.mark.parametrize(
    "transform",
    [lambda f: vmap(grad(f)), jacfwd, jacrev, hessian, lambda f: vmap(jacfwd(jacfwd(f)))],
    ids=["per-sample", "jacfwd", "jacrev", "hessian", "forward twice"],
)
@pytest.mark.parametrize("smoothing", [0, 0.2])
def test_transforms_follow_cross_entropy(transform, smoothing):
    activations, indices = torch.randn(4, 3).double(), torch.tensor([2, -100, 0, 1])
    weight, distributions = torch.rand(3).double(), torch.randn(4, 3).double().softmax(1)
    for target, class_weight in (indices, weight), (distributions, None):
        options = {"weight": class_weight, "label_smoothing": smoothing, "reduction": "sum"}
        torch.testing.assert_close(
            transform(BiTemperedLoss(1, 1, **options))(activations, target),
            transform(torch.nn.CrossEntropyLoss(**options))(activations, target),
        )


@pytest.mark.parametrize(("t1", "t2"), TEMPERATURES)
@pytest.mark.parametrize("kind", ["indices", "smoothed", "distributions", "softmax"])
def test_transforms_match_finite_differences(t1, t2, kind):
    x = torch.tensor([[0.3, -4, 0.9], [1, 2, 0], [-1, 0.5, -torch.inf]], dtype=torch.float64)
    target = torch.rand_like(x).softmax(1) if kind == "distributions" else torch.tensor([1, 7, 0])
    if t1 == 1:
        x = x.clamp(min=-9)  # or the loss is unbounded
    criterion = BiTemperedLoss(
        t1, t2, weight=torch.rand(3), ignore_index=7, reduction="sum",
        label_smoothing=0.2 * (kind == "smoothed"),
    )  # fmt: skip

    def loss(a, y=target):
        return tempered_softmax(a, t2)[..., 0].sum() if kind == "softmax" else criterion(a, y)

    close = partial(torch.testing.assert_close, rtol=0, atol=1e-8)
    first = central_differences(loss, x)
    close(vmap(grad(loss))(x, target), first)
    close(jacfwd(loss)(x), first)
    close(jvp(loss, (x,), (first,)), (loss(x), first.square().sum()))
    second = central_differences(lambda a: value_and_gradient(loss, a, target)[1], x)
    for transformed in hessian(loss), jacfwd(jacfwd(loss)), jacrev(jacfwd(loss)):
        close(transformed(x), second)
    close(torch.autograd.functional.hessian(loss, x, vectorize=True), second)


def test_fourth_derivatives_and_dual_tensors():
    x, target = torch.randn(3, dtype=torch.float64), torch.tensor(1)
    loss = partial(BiTemperedLoss(0.5, 2), target=target)
    third = jacrev(hessian(loss))
    torch.testing.assert_close(jacfwd(third)(x), central_differences(third, x))
    assert torch.autograd.gradcheck(loss, x.requires_grad_(), check_forward_ad=True)


def test_vmap_over_targets_alone():
    activations, targets = torch.randn(4, 3), torch.randint(3, (5, 4))
    loss = partial(BiTemperedLoss(0.5, 2), activations)
    torch.testing.assert_close(vmap(loss)(targets), torch.stack([loss(y) for y in targets]))


def test_a_smoothed_label_on_a_masked_class_follows_cross_entropy():
    activations, target = torch.tensor([[0, 1, -torch.inf]]), torch.tensor([0])
    theirs = grad(torch.nn.CrossEntropyLoss(label_smoothing=0.1))(activations, target)
    for differentiate in (value_and_gradient, transformed_value_and_gradient):
        loss, ours = differentiate(BiTemperedLoss(1, 1, label_smoothing=0.1), activations, target)
        assert loss.isfinite()
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("form", ["module", "function"])
def test_one_compiled_graph_serves_all_shapes(form):
    def function(activations, scores):
        return bi_tempered_logistic_loss(activations, scores.softmax(1), 0.5, 1.0)

    criterion = BiTemperedLoss(0.8, 1.1, label_smoothing=0.1) if form == "module" else function
    torch.compiler.reset()
    counter = CompileCounterWithBackend("aot_eager")
    compiled = torch.compile(criterion, dynamic=True, fullgraph=True, backend=counter)
    compilations = set()
    for shape in (4, 5), (7, 3), (2, 20):
        activations = torch.randn(shape)
        target = torch.randint(3, shape[:1]) if form == "module" else torch.randn(shape)
        ours = value_and_gradient(compiled, activations, target)
        torch.testing.assert_close(ours, value_and_gradient(criterion, activations, target))
        compilations.add(counter.frame_count)
    assert len(compilations) == 1  # none after the first call


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("n_classes", [3, 1000, 1_350_000])  # float16 rounds 1 / 1.35e6 down by 3%
def test_a_teachers_half_precision_probabilities_are_accepted(dtype, n_classes):
    activations = torch.randn(2, n_classes) * torch.tensor([[0], [3]])
    target = activations.to(dtype).softmax(1).float()
    assert BiTemperedLoss(1, 1)(activations, target).abs() < 0.1
    with pytest.raises(ValueError, match="sum to 1"):
        BiTemperedLoss(1, 1)(activations, 1.2 * target)


@pytest.mark.parametrize(
    ("n_classes", "t1", "t2"), [(5, 0.3, 0.5), (100, 0.5, 10), (32_000, 0, 4), (32_000, 1, 10)]
)
@pytest.mark.parametrize("differentiate", [value_and_gradient, transformed_value_and_gradient])
def test_float32_stays_float32_and_accurate(n_classes, t1, t2, differentiate):
    spread = torch.logspace(0, min(36, (t2 - 1) * np.log10(n_classes)), 4)[:, None]
    activations, indices = spread * torch.randn(4, n_classes), torch.arange(4)
    activations[1:, -1] = -torch.inf
    exact = activations.double().numpy().clip(min=-1e300)
    scale = n_classes ** ((t2 - t1) / 2)  # keeps the gradient clear of underflow

    def criterion(a, y):
        return scale * bi_tempered_logistic_loss(a, y, t1, t2, reduction="sum")

    p, y = bt.tempered_softmax(exact, t2), np.eye(4, n_classes)
    w = (p - y) * p ** (t2 - t1)
    gradient = scale * (w - p**t2 * (w.sum(1) / (p**t2).sum(1))[:, None])
    top = np.arange(n_classes) == p.argmax(1, keepdims=True)
    gradient[top] = -gradient.sum(1, where=~top)  # the formula cancels there, even in float64
    for target in indices, torch.eye(4, n_classes):
        with DtypeRecorder() as recorder:
            proba = tempered_softmax(activations, t2)
            _, slope = differentiate(criterion, activations, target)
        assert torch.float32 in recorder.dtypes and torch.float64 not in recorder.dtypes
        assert_allclose(proba, p, rtol=2e-5, atol=1e-9)
        assert (np.abs(slope.numpy() - gradient).max(1) <= 2e-4 * np.abs(gradient).max(1)).all()


@pytest.mark.parametrize("differentiate", [value_and_gradient, transformed_value_and_gradient])
@pytest.mark.parametrize(("activations", "t1"), [([0, -3, -1e17], 1), ([0, -1e17, -3e17], 0.5)])
def test_float32_gradient_survives_cancellation(activations, t1, differentiate):
    _, _, gradient = reference.evaluate(activations, [0, 0, 1], t1, 10)
    _, ours = differentiate(BiTemperedLoss(t1, 10), torch.tensor(activations), torch.tensor(2))
    assert_allclose(ours, gradient, rtol=1e-4)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_many_blocks_of_rows_match_single_rows(smoothing, monkeypatch):
    monkeypatch.setattr("sklearn_bitempered._loss.tensors.BLOCK_SIZE", 20)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    activations, target = torch.randn(5, 6, 2, dtype=torch.float64), torch.randint(6, (5, 2))
    activations[0], target[0] = torch.nan, -100
    criterion = BiTemperedLoss(0.5, 2, reduction="none", label_smoothing=smoothing)
    torch.testing.assert_close(
        criterion(activations, target), vmap(vmap(criterion, (1, 0)))(activations, target)
    )
    for check in (torch.autograd.gradcheck, torch.autograd.gradgradcheck):
        assert check(
            partial(criterion, target=target), activations.requires_grad_(), fast_mode=True
        )


def test_the_documented_skorch_line_predicts_probabilities():
    pytest.importorskip("skorch")
    page = (Path(__file__).parents[1] / "docs" / "pytorch.md").read_text(encoding="utf-8")
    names = {"network": torch.nn.Linear(2, 3)}
    exec(re.search(r"## skorch.*?```python(.*?)```", page, re.DOTALL)[1], names)
    X, y = torch.randn(30, 2), torch.arange(30) % 3
    net = names["net"].set_params(max_epochs=1, verbose=0).fit(X.numpy(), y.numpy())
    expected = bt.tempered_softmax(net.forward(X).numpy(), net.criterion_.t2)
    assert_allclose(net.predict_proba(X.numpy()), expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("is_soft", [False, True])
def test_the_binary_loss_at_one_and_one_is_pytorchs(device, reduction, is_soft):
    activations = 5 * torch.randn(6, 3, dtype=torch.float64, device=device)
    target = torch.rand_like(activations) if is_soft else torch.rand_like(activations).round()
    weights = {
        "weight": torch.rand(6, 1).double(),
        "pos_weight": torch.tensor([0, 0.5, 7]).double(),
    }
    for options in {}, weights:
        losses = (
            BiTemperedBinaryLoss(1, 1, reduction=reduction, **options),
            torch.nn.BCEWithLogitsLoss(reduction=reduction, **options),
        )
        ours, theirs = (value_and_gradient(each.to(device), activations, target) for each in losses)
        torch.testing.assert_close(ours[is_soft:], theirs[is_soft:])


@pytest.mark.parametrize(("t1", "t2"), TEMPERATURES)
def test_the_binary_loss_and_sigmoid_are_numpys(t1, t2):
    activations = torch.randn(2, 3, 4, dtype=torch.float64)
    target, cells = torch.rand(2, 3, 4) < 0.5, activations.numpy().ravel()
    criterion = BiTemperedBinaryLoss(t1, t2, reduction="none")
    expected = bt.bi_tempered_binary_logistic_loss(cells, 1 * target.numpy().ravel(), t1, t2)
    assert_allclose(criterion(activations, target).ravel(), expected, atol=1e-12)
    assert_allclose(tempered_sigmoid(activations, t2).ravel(), bt.tempered_sigmoid(cells, t2))
    assert torch.autograd.gradcheck(partial(criterion, target=target), activations.requires_grad_())
    assert tempered_sigmoid(torch.tensor(0.0).half(), t2).dtype == torch.float16


def test_the_binary_loss_under_transforms_and_compilation():
    activations, target = torch.randn(5, 3), torch.rand(5, 3)
    criterion = BiTemperedBinaryLoss(0.5, 1.5, reduction="sum", pos_weight=torch.ones(3) * 2)
    expected = value_and_gradient(criterion, activations, target)
    torch.testing.assert_close(vmap(grad(criterion))(activations, target), expected[1])
    compiled = torch.compile(criterion, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(value_and_gradient(compiled, activations, target), expected)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (torch.zeros(4, 1), {}, "shape of input"),
        (-torch.ones(4), {}, "between 0 and 1"),
        (torch.full((4,), torch.nan), {}, "between 0 and 1"),
        (torch.zeros(4), {"weight": torch.ones(4, 1)}, "weight has the shape"),
        (torch.zeros(4), {"pos_weight": torch.ones(3)}, "pos_weight has the shape"),
    ],
)
def test_the_binary_loss_refuses(target, options, message):
    with pytest.raises(ValueError, match=message):
        BiTemperedBinaryLoss(0.5, 2, **options)(torch.zeros(4), target)


@pytest.mark.parametrize("evaluate", [value_and_gradient, transformed_value_and_gradient])
def test_a_row_of_zeros_in_a_dense_target_is_ignored(evaluate):
    activations, target = torch.randn(4, 3), torch.eye(4, 3)
    expected = evaluate(torch.nn.CrossEntropyLoss(), activations, target)
    torch.testing.assert_close(evaluate(BiTemperedLoss(1, 1), activations, target), expected)
    activations[3] = torch.nan
    criterion = BiTemperedLoss(0.5, 2, reduction="sum", label_smoothing=0.1)
    value, gradient = evaluate(criterion, activations, target)
    torch.testing.assert_close(
        (value, gradient[:3]), evaluate(criterion, activations[:3], target[:3])
    )
    assert not gradient[3].any()
