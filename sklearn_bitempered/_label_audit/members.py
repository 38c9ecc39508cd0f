"""The classifiers that an audit fits: the user's, or a default list that suits the table."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.naive_bayes import ComplementNB
from sklearn.pipeline import make_pipeline

from .._classifier import BiTemperedClassifier
from .._cv import BiTemperedClassifierCV
from .._data.folds import Fold
from . import views
from .encoded_table import EncodedTable
from .inputs import AuditInput

# A table of so many rows gets a second hidden layer, and one penalty in place of a search.
LARGE_ROWS = 10_000
# To bound the time, an MLP's epochs add up to this many rows, but it always gets MIN_EPOCHS.
MLP_ROWS, MIN_EPOCHS = 4_000_000, 4
# On a large table the first layer has about so many weights, unless its classes need more units.
MLP_WEIGHTS, UNITS_A_CLASS = 12_000, 16
# A table of fewer rows gets no trees, which could hardly split it.
MIN_TREE_ROWS = 50
# Boosting grows a tree for each class. With more classes than this, or more classes times columns,
# a forest takes its place.
MAX_BOOSTED_CLASSES, MAX_BOOSTED_WEIGHTS = 7, 1000
# A forest stores every class's share in every leaf, and takes no more classes or bytes than these.
MAX_FOREST_CLASSES, FOREST_BYTES, FOREST_TREES = 100, 1_500_000, 30


class Member(NamedTuple):
    name: str
    estimator: Any  # unfitted
    # For a default member, what the first step of its Pipeline makes of the table.
    encoded: Any = None
    # Trees learn uneven noise as if it were the truth, so they only help to predict.
    measures_noise: bool = True
    # A BiTemperedClassifierCV of MLPs is fitted once, with the audit's folds as its own.
    shares_folds: bool = False
    # The weights of the first default member, which is linear, give the reasons on a sheet.
    gives_reasons: bool = False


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


def default_members(
    table: EncodedTable, given: AuditInput, folds: list[Fold], seed: int
) -> list[Member]:
    """Choose the members by what the table holds, and their capacity by its rows."""
    # Views pick outputs by position, which suits only this fit of the encoder.
    encoder, n_rows = FrozenEstimator(table.encoder), len(table.counted)
    for_linear = views.for_linear_model(table)
    steps = [encoder, *for_linear.steps] if for_linear else [table.encoder]
    pipeline = make_pipeline(*steps, linear_model())
    members = [Member("a linear model", pipeline, table.X, gives_reasons=True)]
    codes, n_classes = given.corrected.codes, len(given.data.classes)
    if not np.ptp(codes[table.counted]):  # the answers have left a single class
        return members
    if for_words := views.for_naive_bayes(table):
        pipeline = make_pipeline(encoder, *for_words.steps, ComplementNB())
        members.append(Member("naive Bayes", pipeline, table.X, measures_noise=False))
    if for_mlp := views.for_mlp(table):
        pipeline = make_pipeline(
            encoder, *for_mlp.steps, mlp(n_rows, for_mlp.width, n_classes, seed)
        )
        members.append(Member("an MLP", pipeline, table.X, shares_folds=True))
    for_trees = views.for_trees(table, seed)
    if for_trees and n_rows >= MIN_TREE_ROWS and n_classes <= MAX_FOREST_CLASSES:
        if n_classes <= MAX_BOOSTED_CLASSES and n_classes * for_trees.width <= MAX_BOOSTED_WEIGHTS:
            name, trees = "boosted trees", boosting(n_rows, _can_hold_out(given, folds), seed)
        else:
            name, trees = "a forest", forest(for_trees.width, n_classes, seed)
        pipeline = make_pipeline(encoder, *for_trees.steps, trees)
        members.append(Member(name, pipeline, table.X, measures_noise=False))
    return members


def linear_model() -> BiTemperedClassifier:
    """Return the linear member. A tighter `tol` would take long, and hardly change the blend."""
    return BiTemperedClassifier(tol=1e-2, random_state=0)


def mlp(n_rows: int, n_columns: int, n_classes: int, seed: int) -> BiTemperedClassifierCV:
    """Return the MLP member. Its probabilities gain little from a search over temperatures."""
    model = BiTemperedClassifierCV(
        temperatures=((0.5, 1.5),),
        hidden_layer_sizes=(100,),
        ensemble_size=5,
        class_weight=None,
        random_state=seed,
    )
    if n_rows < LARGE_ROWS:
        return model
    n_units = int(np.clip(max(MLP_WEIGHTS // n_columns, UNITS_A_CLASS * n_classes), 32, 128))
    n_units -= n_units % 16  # whole vectors are faster
    return model.set_params(
        hidden_layer_sizes=(n_units, min(n_units, 64)),
        alphas=(2.0,),
        max_iter=max(MIN_EPOCHS, MLP_ROWS // n_rows),
        tol=1e-3,
    )


def boosting(n_rows: int, stops_early: bool, seed: int) -> HistGradientBoostingClassifier:
    """Return boosted trees. They are small and see only some columns, to learn little noise."""
    return HistGradientBoostingClassifier(
        learning_rate=0.15,
        max_iter=200 if stops_early else min(100, int(np.sqrt(n_rows))),
        max_leaf_nodes=int(np.clip(np.sqrt(n_rows) / 6, 8, 64)),
        max_features=0.6,
        l2_regularization=5,
        early_stopping=stops_early,
        tol=1e-4,
        random_state=seed,
    )


def _can_hold_out(given: AuditInput, folds: list[Fold]) -> bool:
    """Return whether boosting can stop on a tenth of each class, which ignores any groups."""
    codes, parts = given.corrected.codes, (given.data.counted, *(rows for rows, _ in folds))
    counts = [np.bincount(codes[np.unique(given.stand_ins[rows])]) for rows in parts]
    return given.groups is None and all(1 not in n and n.sum() >= 10 * len(n) for n in counts)


def forest(n_columns: int, n_classes: int, seed: int) -> ExtraTreesClassifier:
    """Return a forest of at most FOREST_BYTES. A node takes 64 bytes, and 8 for each class."""
    return ExtraTreesClassifier(
        FOREST_TREES,
        min_samples_leaf=2,
        max_leaf_nodes=FOREST_BYTES // (FOREST_TREES * 2 * (64 + 8 * n_classes)),
        max_features=min(20, max(1, round(0.3 * n_columns))),
        random_state=seed,
    )
