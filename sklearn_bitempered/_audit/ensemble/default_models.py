"""Choose the default models by what the table holds."""

import numpy as np
from sklearn.naive_bayes import ComplementNB

from ..._utils.data.folds import Fold
from . import classifiers, feature_subsets
from .base_model import BoostedTrees, DefaultModel, SearchedMLP
from .inputs import AuditInput

# A table of fewer rows gets no trees, which could hardly split it.
MIN_TREE_ROWS = 50
# Boosting grows a tree for each class. With more classes than this, or more classes times columns,
# a forest takes its place, up to its own limit.
MAX_BOOSTED_CLASSES = 7
MAX_BOOSTED_WEIGHTS = 1000
MAX_FOREST_CLASSES = 100


def default_models(given: AuditInput, folds: list[Fold]) -> list[DefaultModel]:
    table = given.table
    assert table
    n_rows = len(table.counted)
    k = len(given.data.classes)
    seed = given.seed
    outputs = feature_subsets.for_linear_model(table)
    linear = DefaultModel("a linear model", outputs, classifiers.linear_model(), is_linear=True)
    base_models = [linear]
    if given.record.tags:
        if features := feature_subsets.for_tag_mlp(table):
            base_models.append(DefaultModel("an MLP", features, classifiers.tag_mlp(n_rows, seed)))
        return base_models
    if not np.ptp(given.corrected.codes[table.counted]):  # the answers have left a single class
        return base_models
    if features := feature_subsets.for_naive_bayes(table):
        bayes = DefaultModel("naive Bayes", features, ComplementNB(), measures_noise=False)
        base_models.append(bayes)
    if features := feature_subsets.for_mlp(table):
        mlp = classifiers.mlp(n_rows, features.width, k, seed)
        base_models.append(SearchedMLP("an MLP", features, mlp))
    features = feature_subsets.for_trees(table, seed)
    if not features or n_rows < MIN_TREE_ROWS or k > MAX_FOREST_CLASSES:
        return base_models
    if k <= MAX_BOOSTED_CLASSES and k * features.width <= MAX_BOOSTED_WEIGHTS:
        trees = classifiers.boosting(n_rows, _can_hold_out(given, folds), seed)
        return [*base_models, BoostedTrees("boosted trees", features, trees, measures_noise=False)]
    trees = classifiers.forest(features.width, k, seed)
    return [*base_models, DefaultModel("a forest", features, trees, measures_noise=False)]


def _can_hold_out(given: AuditInput, folds: list[Fold]) -> bool:
    """Return whether boosting can stop on a tenth of each class, which ignores any groups."""
    codes = given.corrected.codes
    is_used = given.is_first_copy
    parts = given.data.counted, *(rows for rows, _ in folds)
    counts = [np.bincount(codes[rows[is_used[rows]]]) for rows in parts]
    return given.groups is None and all(1 not in n and n.sum() >= 10 * len(n) for n in counts)
