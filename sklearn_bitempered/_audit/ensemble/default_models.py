"""Choose the default members by what the table holds."""

import numpy as np
from sklearn.naive_bayes import ComplementNB

from ..._utils.data.folds import Fold
from . import classifiers
from . import feature_subsets as views
from .base_model import BoostedMember, DefaultMember, SearchMember
from .inputs import AuditInput

# A table of fewer rows gets no trees, which could hardly split it.
MIN_TREE_ROWS = 50
# Boosting grows a tree for each class. With more classes than this, or more classes times columns,
# a forest takes its place, up to its own limit.
MAX_BOOSTED_CLASSES = 7
MAX_BOOSTED_WEIGHTS = 1000
MAX_FOREST_CLASSES = 100


def label_members(given: AuditInput, folds: list[Fold]) -> list[DefaultMember]:
    table = given.table
    assert table
    n_rows = len(table.counted)
    k = len(given.data.classes)
    members = [_linear(views.for_linear_model(table))]
    if not np.ptp(given.corrected.codes[table.counted]):  # the answers have left a single class
        return members
    if view := views.for_naive_bayes(table):
        members.append(DefaultMember("naive Bayes", view, ComplementNB(), measures_noise=False))
    if view := views.for_mlp(table):
        mlp = classifiers.mlp(n_rows, view.width, k, given.seed)
        members.append(SearchMember("an MLP", view, mlp))
    # On many rows, trees are deep enough to single a level out, and fewer columns are faster.
    view = views.for_trees(table, given.seed, is_one_hot=n_rows < classifiers.LARGE_ROWS)
    if not view or n_rows < MIN_TREE_ROWS or k > MAX_FOREST_CLASSES:
        return members
    if k <= MAX_BOOSTED_CLASSES and k * view.width <= MAX_BOOSTED_WEIGHTS:
        trees = classifiers.boosting(n_rows, _can_hold_out(given, folds), given.seed)
        return [*members, BoostedMember("boosted trees", view, trees, measures_noise=False)]
    trees = classifiers.forest(view.width, k, given.seed)
    return [*members, DefaultMember("a forest", view, trees, measures_noise=False)]


def tag_members(given: AuditInput) -> list[DefaultMember]:
    assert given.table
    members = [_linear(views.for_linear_model(given.table))]
    if view := views.for_tag_mlp(given.table):
        mlp = classifiers.tag_mlp(len(given.data.codes), given.seed)
        members.append(DefaultMember("an MLP", view, mlp))
    return members


def _linear(view: views.View) -> DefaultMember:
    return DefaultMember("a linear model", view, classifiers.linear_model(), is_linear=True)


def _can_hold_out(given: AuditInput, folds: list[Fold]) -> bool:
    """Return whether boosting can stop on a tenth of each class, which ignores any groups."""
    codes = given.corrected.codes
    is_used = given.is_first_copy
    parts = given.data.counted, *(rows for rows, _ in folds)
    counts = [np.bincount(codes[rows[is_used[rows]]]) for rows in parts]
    return given.groups is None and all(1 not in n and n.sum() >= 10 * len(n) for n in counts)
