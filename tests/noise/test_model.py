import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import softmax

from sklearn_bitempered._noise import model as _noise_model


@pytest.mark.parametrize(
    "transition",
    [np.eye(3), 0.55 * np.eye(3) + 0.15, [[0.7, 0.3, 0], [0, 1, 0], [0, 0.1, 0.9]]],
    ids=["clean", "uniform", "one way"],
)
def test_noise_model_recovers_a_known_transition(transition):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(20_000, 3))
    given = softmax(2 * scores + [0.5, 0, 0], axis=1) @ transition
    labels = (rng.random((len(given), 1)) > given.cumsum(axis=1)).sum(axis=1)
    proba = softmax(scores, axis=1)[None]
    model = _noise_model.fit_noise_model(proba, labels, np.ones(len(labels)))
    assert_allclose(model.transition, transition, atol=0.02)
    assert_allclose(model.sharpness, 2, rtol=0.1)


def test_noise_model_gradient(monkeypatch):
    rng, minimize = np.random.default_rng(0), _noise_model.minimize

    def check_then_minimize(function, start, **options):
        point = start + rng.normal(size=len(start)) / 3
        assert_allclose(
            function(point)[1], approx_fprime(point, lambda x: function(x)[0]), atol=1e-4
        )
        return minimize(function, start, **options)

    monkeypatch.setattr(_noise_model, "minimize", check_then_minimize)
    proba = rng.dirichlet(np.ones(3), (2, 50))
    assert _noise_model.fit_noise_model(proba, rng.integers(3, size=50), rng.random(50)).cost > 0
