"""The classifiers that an audit fits: the user's, or a default list that suits the table."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from .._classifier import BiTemperedClassifier
from .._utils.threads import openmp_threads_for
from .cross_fit import FittedModel
from .table_checks import EncodedTable

# Boosting grows a tree for each class, so it would take most of the time beyond these.
MAX_BOOSTED_CLASSES, MAX_BOOSTED_WEIGHTS = 7, 700
# Trees need rows to split, and a forest stores every class's share in every leaf.
MIN_TREE_ROWS, MAX_FOREST_CLASSES = 50, 100


class Member(NamedTuple):
    name: str
    estimator: Any  # unfitted; a default one is a Pipeline that starts with the table's encoder
    # Trees learn uneven noise as if it were the truth, so they only help to predict.
    measures_noise: bool = True
    # Whether the folds' models predict new rows together, in place of one fitted to all rows.
    is_bagged: bool = False


def user_member(estimator: Any) -> Member:
    name = type(estimator).__name__
    lacking = [method for method in ("fit", "get_params") if not hasattr(estimator, method)]
    if lacking or isinstance(estimator, type):
        raise ValueError(
            f"estimator must be a scikit-learn classifier, such as LogisticRegression(); got "
            f"{estimator!r}, which lacks {' and '.join(lacking) or 'its brackets'}."
            + ("" if hasattr(estimator, "predict_proba") else " It needs predict_proba too.")
        )
    if not hasattr(estimator, "predict_proba"):
        raise ValueError(
            f"estimator needs predict_proba, which {name} lacks. Pass a classifier, if need be "
            "wrapped in CalibratedClassifierCV."
        )
    return Member(name, estimator)


def default_members(table: EncodedTable, n_classes: int, seed: int) -> list[Member]:
    """Choose the members by the table's shape. Over 1,000 numbers get only the linear model."""
    members = [Member("a linear model", make_pipeline(table.encoder, linear_model()))]
    if table.is_wide:
        return members
    mlp = linear_model().set_params(t2=1.5, hidden_layer_sizes=(100,), random_state=seed)
    members.append(Member("an MLP", make_pipeline(table.encoder, mlp), is_bagged=True))
    n_rows, kept = len(table.counted), np.flatnonzero(table.roles != "step")
    if n_rows < MIN_TREE_ROWS:
        return members
    no_steps = ColumnTransformer([("kept", "passthrough", kept)]).set_output(transform="default")
    trees = {}
    if n_classes <= MAX_FOREST_CLASSES:
        trees["a forest"] = forest(n_rows, len(kept), seed)
    if n_classes <= MAX_BOOSTED_CLASSES and n_classes * len(kept) <= MAX_BOOSTED_WEIGHTS:
        trees["boosted trees"] = boosting(seed)
    for name, model in trees.items():
        # Columns that are picked by position suit only this fit of the encoder.
        pipeline = make_pipeline(FrozenEstimator(table.encoder), no_steps, model)
        members.append(Member(name, pipeline, measures_noise=False))
    return members


def linear_model() -> BiTemperedClassifier:
    return BiTemperedClassifier(alpha="auto", random_state=0)


def forest(n_rows: int, n_columns: int, seed: int) -> ExtraTreesClassifier:
    """Leaves grow with the table, and a split tries at most 20 columns, which bounds the cost."""
    return ExtraTreesClassifier(
        min_samples_leaf=max(3, n_rows // 1000),
        max_features=min(20, max(1, round(0.3 * n_columns))),
        random_state=seed,
    )


def boosting(seed: int) -> HistGradientBoostingClassifier:
    """Small trees on half the columns are slow to learn wrong labels."""
    return HistGradientBoostingClassifier(
        max_leaf_nodes=8, max_features=0.5, l2_regularization=5, max_bins=63, random_state=seed
    )


def with_encoder(member: Member, model: FittedModel) -> FittedModel:
    """Put a default member's first step before a model that was fitted to the encoded table."""
    steps = getattr(model.estimator, "steps", [("one_class", model.estimator)])
    return model._replace(estimator=Pipeline([member.estimator.steps[0], *steps]))


def predict_members(models: list[FittedModel], X: Any, n_classes: int) -> list[np.ndarray]:
    """Return each default Pipeline's probabilities, of shape (n_rows, n_classes).

    The table is encoded once. In float32, a row's result would depend on its place in the batch.
    """
    X = models[0].estimator[0].transform(X).astype(np.float64)
    with openmp_threads_for(X.shape[0]):
        return [m._replace(estimator=m.estimator[1:]).predict_proba(X, n_classes) for m in models]


@contextmanager
def own_settings(n_rows: int) -> Iterator[None]:
    """Fit our own models without the user's routing, and without advice on their parameters."""
    with (
        config_context(enable_metadata_routing=False),
        warnings.catch_warnings(action="ignore", category=UserWarning),
        openmp_threads_for(n_rows),
    ):
        yield
