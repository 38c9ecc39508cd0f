import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, log_softmax

from sklearn_bitempered import (
    bi_tempered_binary_logistic_loss,
    bi_tempered_logistic_loss,
    bi_tempered_logistic_loss_and_gradient,
    exp_t,
    log_t,
    tempered_sigmoid,
    tempered_softmax,
)

activation_rows = arrays(
    float, st.tuples(st.integers(1, 5), st.integers(2, 40)), elements=st.floats(-1e6, 1e6)
)
temperatures = st.tuples(st.floats(0, 1), st.floats(0.3, 10)).filter(lambda t: t[0] <= t[1])


@pytest.mark.parametrize(("activations", "labels", "t1", "t2"), reference.CASES)
def test_matches_high_precision(activations, labels, t1, t2):
    proba, loss, gradient = reference.evaluate(activations, labels, t1, t2)
    for dtype, tolerance in ((np.float64, 1e-13), (np.float32, 1e-5)):
        a = np.array(activations, dtype)
        assert_allclose(tempered_softmax(a, t2), proba, rtol=0, atol=tolerance)
        for form in [labels] + [np.argmax(labels)] * (max(labels) == 1):
            ours, slope = bi_tempered_logistic_loss_and_gradient(a, form, t1, t2)
            assert ours.dtype == slope.dtype == dtype
            assert_allclose(ours, loss, rtol=tolerance, atol=tolerance)
            assert_allclose(
                slope, gradient, rtol=0, atol=10 * tolerance * np.abs(gradient).max() + 1e-50
            )


@pytest.mark.parametrize("t", [-2, 0, 0.5, 1 - 1e-9, 1, 1 + 1e-9, 4])
def test_log_t_and_exp_t_match_high_precision(t):
    for x in (1e-8, 0.3, 1, 7):
        assert log_t(x, t) == pytest.approx(float(reference.log_t(x, t)), rel=1e-13)
    for x in (-30, -0.2, 0, 0.3):
        assert exp_t(x, t) == pytest.approx(float(reference.exp_t(x, t)), rel=1e-13)


def test_log_t_and_exp_t_at_their_edges():
    assert [log_t(0, t) for t in (0.5, 1, 2)] == [-2, -np.inf, -np.inf]
    assert [exp_t(-3, 0.5), exp_t(1, 2), exp_t(5, 2)] == [0, np.inf, np.inf]
    assert log_t(np.float32([2]), 0.5).dtype == exp_t(np.float32([2]), 0.5).dtype == np.float32


@given(activation_rows, st.floats(0.3, 10), st.sampled_from([np.float32, np.float64]))
def test_softmax_is_an_ordered_distribution(activations, t, dtype):
    activations, tolerance = activations.astype(dtype), 200 * np.finfo(dtype).eps
    proba = tempered_softmax(activations, t)
    assert (proba >= 0).all()
    assert_allclose(proba.sum(axis=1), 1, rtol=0, atol=tolerance)
    ordered = np.take_along_axis(proba, activations.argsort(axis=1), axis=1)
    assert (np.diff(ordered, axis=1) >= -tolerance).all()


@given(activation_rows, temperatures)
def test_loss_is_bounded_and_its_gradient_sums_to_zero(activations, temperatures):
    t1, t2 = temperatures
    labels = np.zeros(len(activations), int)
    loss, gradient = bi_tempered_logistic_loss_and_gradient(activations, labels, t1, t2)
    assert np.isfinite(loss).all()
    assert (loss >= 0).all()
    assert (loss * (1 - t1) <= 1 + 1e-12).all()
    assert_allclose(gradient.sum(axis=1), 0, atol=1e-12)


@given(activation_rows.map(lambda a: a / 1e5), temperatures)
def test_loss_vanishes_at_the_models_own_probabilities(activations, temperatures):
    proba = tempered_softmax(activations, temperatures[1])
    assert_allclose(bi_tempered_logistic_loss(activations, proba, *temperatures), 0, atol=1e-12)


def test_temperatures_of_one_give_the_logistic_loss():
    rng = np.random.default_rng(0)
    a, y = 20 * rng.normal(size=(300, 7)), rng.integers(7, size=300)
    expected = -log_softmax(a, axis=1)[np.arange(300), y]
    assert_allclose(bi_tempered_logistic_loss(a, y, 1, 1), expected, atol=1e-13)
    assert_allclose(tempered_sigmoid(a, 1), expit(a), rtol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("t2", [0.3, 1, 1.5, 10])
def test_extremes_stay_finite(dtype, t2):
    largest = np.finfo(dtype).max
    many = np.random.default_rng(0).normal(size=(3, 30_000)).astype(dtype)
    for a in (np.array([[largest, -largest, 0]], dtype), many):
        loss, gradient = bi_tempered_logistic_loss_and_gradient(a, np.ones(len(a)), 0.2, t2)
        assert np.isfinite(loss).all()
        assert np.isfinite(gradient).all()
        assert_allclose(tempered_softmax(a, t2).sum(axis=1, dtype=float), 1, atol=2e-4)


def test_binary_is_two_classes_with_a_zero_activation():
    a, soft = np.linspace(-9, 9, 12).reshape(3, 4), np.linspace(0, 1, 12).reshape(3, 4)
    pairs = np.stack([0 * a, a], axis=-1)
    assert_allclose(tempered_sigmoid(a, 2), tempered_softmax(pairs, 2)[..., 1])
    for y in (soft, soft > 0.5):
        assert_allclose(
            bi_tempered_binary_logistic_loss(a, y, 0.4, 2, label_smoothing=0.1),
            bi_tempered_logistic_loss(pairs, np.stack([1 - y, y], -1), 0.4, 2, label_smoothing=0.1),
        )


def test_smoothing_spreads_over_the_other_classes():
    a = [0.5, -1, 2]
    expected = bi_tempered_logistic_loss(a, [0.1, 0.8, 0.1], 0.5, 2)
    for labels in (1, [0, 1, 0]):
        assert_allclose(bi_tempered_logistic_loss(a, labels, 0.5, 2, label_smoothing=0.2), expected)


def test_layout_does_not_matter_and_input_is_untouched():
    a = np.random.default_rng(0).integers(-9, 9, size=(2, 150, 4)).astype(float)
    y, original = np.ones((2, 150), np.uint8), a.copy()
    a.flags.writeable = False
    expected = [bi_tempered_logistic_loss(row, 1, 0, 2) for row in a[1]]
    for form in (a, np.asfortranarray(a), a.astype(">f8"), a.astype(np.int8), a.tolist()):
        assert_allclose(bi_tempered_logistic_loss(form, y, 0, 2)[1], expected, atol=1e-14)
    assert_array_equal(a, original)
    assert bi_tempered_logistic_loss(np.empty((0, 3)), [], 0.5, 2).shape == (0,)


@pytest.mark.parametrize(
    ("activations", "labels", "t1", "t2", "message"),
    [
        ([[0, np.nan]], [0], 0.5, 2, "NaN"),
        ([[0, np.inf]], [0], 0.5, 2, "infinity"),
        ([[0, 1j]], [0], 0.5, 2, "real numbers"),
        ([[0]], [0], 0.5, 2, "at least 2 classes"),
        ([[0, 1]], [2], 0.5, 2, "range 0 to 1"),
        ([[0, 1]], [-1], 0.5, 2, "range 0 to 1"),
        ([[0, 1]], [0.5], 0.5, 2, "integers"),
        ([[0, 1]], [np.nan], 0.5, 2, "NaN"),
        ([[0, 1]], [0, 1, 1], 0.5, 2, "shape"),
        ([[0, 1]], [[0.5, 0.6]], 0.5, 2, "sum to 1"),
        ([[0, 1]], [[-0.5, 1.5]], 0.5, 2, "negative"),
        ([[0, 1]], [0], 1.1, 2, "0 <= t1 <= 1"),
        ([[0, 1]], [0], np.nan, 2, "t1"),
        ([[0, 1]], [0], 0.1, 0.2, "0.3 <= t2 <= 10"),
        ([[0, 1]], [0], 0.9, 0.5, "t1 <= t2"),
    ],
)
def test_bad_input_is_named(activations, labels, t1, t2, message):
    with pytest.raises(ValueError, match=message):
        bi_tempered_logistic_loss(activations, labels, t1, t2)


def test_other_functions_name_bad_input():
    with pytest.raises(ValueError, match="labels > 0"):
        bi_tempered_binary_logistic_loss([0, 1], [-1, 1], 0.5, 2)
    with pytest.raises(ValueError, match="negative"):
        log_t(-1, 0.5)
    with pytest.raises(ValueError, match="finite"):
        exp_t(1, np.inf)


@pytest.mark.parametrize("t", [0.3, 0.7, 1.05, 2, 4, 10])
@pytest.mark.parametrize("n_classes", [2, 10, 300])
def test_the_solver_converges_on_rows_of_any_spread(t, n_classes):
    rng, shape = np.random.default_rng(1), (200, n_classes)
    spread = 10 ** rng.uniform(-3, 3 + max(0, t - 1) * np.log10(n_classes), (200, 1))
    for kind in rng.standard_cauchy(shape), rng.random(shape) < 0.2, -rng.lognormal(0, 8, shape):
        activations = kind * spread
        proba = tempered_softmax(activations, t)
        assert_allclose(proba.sum(axis=1), 1, rtol=0, atol=1e-12)
        # The largest probability gives the normaliser, and the definition then gives the rest.
        gaps = activations - activations.max(axis=1, keepdims=True)
        expected = exp_t(gaps + log_t(proba.max(axis=1, keepdims=True), t), t)
        assert_allclose(proba, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("t", [0.3, 0.35])
def test_the_solver_does_not_cycle_among_the_kinks(t):
    # About one such row in 3,000 sends Halley's method from one end of the bracket to the other.
    rng = np.random.default_rng(0)
    gaps = 10 ** (rng.uniform(0, 2, (20_000, 1)) + rng.normal(size=(20_000, 300)))
    gaps[:, 0] = 0
    assert_allclose(tempered_softmax(-gaps, t).sum(axis=1), 1, rtol=0, atol=1e-12)
