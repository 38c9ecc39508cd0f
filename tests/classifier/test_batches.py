"""The minibatch kernel takes the steps that the objective's own gradient calls for."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from sklearn_bitempered import BiTemperedClassifier
from sklearn_bitempered._classifier.activations import ACTIVATIONS, activate
from sklearn_bitempered._classifier.epochs import run_epoch
from sklearn_bitempered._classifier.fit import settings_for
from sklearn_bitempered._classifier.model import Network
from sklearn_bitempered._classifier.objective import NetworkLoss, Objective
from sklearn_bitempered._classifier.solvers.minibatch import new_state
from sklearn_bitempered._loss.scaled import ScaledLoss
from sklearn_bitempered._utils.data.rows import Rows

N_ROWS, BATCH_SIZE, RATE = 107, 3, 0.01  # two chunks of batches, and a short last batch


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "function"),
    [("relu", lambda x: x.clip(0)), ("tanh", np.tanh), ("logistic", expit), ("identity", np.copy)],
)
def test_activations_match_numpy(name, function, dtype):
    sizes = np.r_[0, np.geomspace(1e-20, 50, 200), 1e30]
    values = np.c_[sizes, -sizes].astype(dtype)
    expected = function(values.astype(np.longdouble))
    activate(values, np.zeros(2, dtype), ACTIVATIONS.index(name))
    assert_allclose(values, expected.astype(float), rtol=4 * np.finfo(dtype).eps)


def plain_epoch(objective, X, labels, weights, parameters, units, solver):
    """Adam as Kingma and Ba give it, or Nesterov's momentum, on the gradient that L-BFGS uses."""
    order = np.random.default_rng([0, 0]).permutation(N_ROWS)
    velocity, square = np.zeros((2, len(parameters)))
    for step, start in enumerate(range(0, N_ROWS, BATCH_SIZE), start=1):
        at = order[start : start + BATCH_SIZE]
        rows = Rows(X[at], labels[at], weights[at], objective.rows.n_classes)
        gradient = Objective(objective.loss, rows, 0)(parameters)[1]
        gradient *= weights[at].mean() / weights.mean()
        n_weights = objective.loss.network.n_weights
        gradient[:n_weights] += objective.penalty * parameters[:n_weights]
        gradient *= units
        if solver == "adam":
            velocity = 0.9 * velocity + 0.1 * gradient
            square = 0.999 * square + 0.001 * gradient**2
            correction = np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
            direction = correction * velocity / (np.sqrt(square) + 1e-8)
        else:
            velocity = 0.9 * velocity + gradient
            direction = 0.9 * velocity + gradient
        parameters = parameters - RATE * units * direction
    return parameters


@pytest.mark.parametrize("solver", ["adam", "sgd"])
@pytest.mark.parametrize(
    ("hidden", "activation", "kind", "layout"),
    [
        ((), "relu", "two classes", "dense"),
        ((), "relu", "classes", "sparse"),
        ((), "relu", "tags", "sparse, shifted"),
        ((7,), "relu", "classes", "dense, shifted"),
        ((7,), "tanh", "tags", "dense"),
        ((7, 4), "logistic", "soft", "sparse, shifted"),
        ((7, 4), "identity", "two classes", "sparse, no intercept"),
    ],
)
def test_an_epoch_equals_plain_steps(hidden, activation, kind, layout, solver):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 5)) * (rng.random((N_ROWS, 5)) < 0.6)
    labels, n_classes, n_outputs = {
        "two classes": (rng.integers(2, size=N_ROWS), 2, 1),
        "classes": (rng.integers(3, size=N_ROWS), 3, 3),
        "soft": (rng.dirichlet(np.ones(3), N_ROWS), 3, 3),
        "tags": (rng.random((N_ROWS, 4)) < 0.3, 2, 4),
    }[kind]
    shift = rng.normal(size=5) if "shifted" in layout else None
    sizes = 5, *hidden, n_outputs
    network = Network(sizes, activation, X.dtype, "no intercept" not in layout, shift)
    tag_weights = rng.uniform(0.5, 2, (2, 4)) if kind == "tags" else None
    loss = NetworkLoss(network, ScaledLoss(n_classes, 0.4, 2.5, 0.1, tag_weights))
    X = sparse.csr_array(X) if "sparse" in layout else X
    weights = rng.uniform(0.2, 2, N_ROWS)
    objective = Objective(loss, Rows(X, labels, weights, n_classes), 0.03)
    parameters = rng.normal(size=network.n_parameters) / 3
    units = rng.uniform(0.5, 2, network.n_parameters)
    expected = plain_epoch(objective, X, labels, weights, parameters, units, solver)

    settings = settings_for(BiTemperedClassifier(solver=solver).get_params(), objective.rows)
    state = new_state(len(parameters), X.dtype, seed=0)
    run_epoch(
        replace(settings, batch_size=BATCH_SIZE), objective, parameters, state,
        learning_rate=RATE, step_sizes=units, mean_weight=weights.mean(),
        decay_rates=objective.decay_rates(parameters, RATE * units),
    )  # fmt: skip
    assert state["n_steps"] == 36
    assert_allclose(parameters, expected, atol=1e-9)
