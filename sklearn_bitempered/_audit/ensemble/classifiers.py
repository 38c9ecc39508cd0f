"""The classifiers of the default models, with a capacity that suits the number of rows."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from ..._classifier.estimator import BiTemperedClassifier
from ..._classifier.search.estimator import BiTemperedClassifierCV

# A table of this many rows gets a second hidden layer and longer steps of boosting. A noisy segment
# is sought in no more rows.
LARGE_ROWS = 10_000
# To bound the time, an MLP's epochs add up to this many rows, but it always gets MIN_EPOCHS.
MLP_ROWS = 4_000_000
MIN_EPOCHS = 4
# On a large table the first layer has about this many weights, unless its classes need more units.
MLP_WEIGHTS = 12_000
UNITS_A_CLASS = 16
# Only the final boosted trees predict new rows, so only they are worth short steps.
FINAL_LEARNING_RATE = 0.1
# A forest stores every class's share in every leaf, and takes no more bytes than these.
FOREST_BYTES = 1_500_000
FOREST_TREES = 30


def linear_model() -> BiTemperedClassifier:
    """Return the linear model. A tighter `tol` would take long, and hardly change the blend."""
    return BiTemperedClassifier(tol=1e-2, random_state=0)


def mlp(n_rows: int, n_columns: int, n_classes: int, seed: int) -> BiTemperedClassifierCV:
    """Return the audit's MLP. Its probabilities gain little from a search over temperatures."""
    model = BiTemperedClassifierCV(
        temperatures=((0.5, 1.5),),
        hidden_layer_sizes=(100,),
        ensemble_size=5,
        random_state=seed,
    )
    if n_rows < LARGE_ROWS:
        return model
    n_units = int(np.clip(max(MLP_WEIGHTS // n_columns, UNITS_A_CLASS * n_classes), 32, 128))
    n_units -= n_units % 16  # whole vectors are faster
    return model.set_params(
        hidden_layer_sizes=(n_units, min(n_units, 64)),
        max_iter=max(MIN_EPOCHS, MLP_ROWS // n_rows),
        tol=1e-3,
    )


def tag_mlp(n_rows: int, seed: int) -> BiTemperedClassifier:
    """Return an MLP whose tags share their hidden units, so it knows what a linear model cannot."""
    return BiTemperedClassifier(
        hidden_layer_sizes=(100,),
        max_iter=max(MIN_EPOCHS, MLP_ROWS // n_rows),
        tol=1e-3,
        n_iter_no_change=6,
        random_state=seed,
    )


def boosting(n_rows: int, stops_early: bool, seed: int) -> HistGradientBoostingClassifier:
    """Return the folds' boosted trees. They are small for their rows, to learn little noise."""
    # Longer steps save time, but on a small table they rank the wrong labels worse.
    stride = 1 if n_rows < LARGE_ROWS else 2
    return HistGradientBoostingClassifier(
        learning_rate=0.15 * stride,
        max_iter=(200 if stops_early else min(100, int(np.sqrt(n_rows)))) // stride,
        max_leaf_nodes=int(np.clip(n_rows**0.75 / 44, 8, 128)),
        max_features=0.6,
        l2_regularization=5 * stride,
        early_stopping=stops_early,
        n_iter_no_change=10 // stride,
        tol=1e-4 * stride,
        random_state=seed,
    )


def final_boosting(model: HistGradientBoostingClassifier, n_rounds: float) -> Any:
    """Return trees with short steps and no holdout, that go as far as `model` in `n_rounds`."""
    return clone(model).set_params(
        learning_rate=FINAL_LEARNING_RATE,
        max_iter=round(n_rounds * model.learning_rate / FINAL_LEARNING_RATE),
        early_stopping=False,
    )


def forest(n_columns: int, n_classes: int, seed: int) -> ExtraTreesClassifier:
    """Return a forest of at most FOREST_BYTES. A node takes 64 bytes, and 8 for each class."""
    return ExtraTreesClassifier(
        FOREST_TREES,
        min_samples_leaf=2,
        max_leaf_nodes=FOREST_BYTES // (FOREST_TREES * 2 * (64 + 8 * n_classes)),
        max_features=min(20, max(1, round(0.3 * n_columns))),
        random_state=seed,
    )
