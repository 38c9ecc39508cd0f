"""The steps that make each base model's input from the encoder's sparse output.

Users store them, so they are made of scikit-learn's classes alone. The first is always a product
with a fixed matrix, which picks outputs or adds them up, and needs no fit.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sklearn
from scipy.sparse import csr_array, diags_array
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold
from sklearn.preprocessing import FunctionTransformer, TargetEncoder
from sklearn.utils.extmath import safe_sparse_dot

from ..._encoder import MAX_NARROW_COLUMNS, pick_frequent
from .encoded_table import EncodedTable, is_mostly_zeros

# A column whose levels cover a smaller share of the rows is free text or an ID, not a category.
MIN_COVERAGE = 0.25
# Trees tell up to this many levels apart, and for more get the labels' mean by level.
# The means would hide levels that matter only together with another column.
MAX_FEW_LEVELS = 16
# Scores shrink so that, rounded to two decimals, they have fewer values than boosting has bins.
SCORE_SHRINKAGE = 0.4
# Other columns are scaled up until an embedding beside them counts as only this many columns.
EMBEDDING_WEIGHT = 16


class FeatureSubset(NamedTuple):
    """The steps that select and transform a base model's input."""

    fixed: list[Any]  # steps that need no fit, and so run once on all rows
    width: int  # the number of columns after them
    learned: Sequence[Any] = ()  # steps that are fitted to each fold

    def transform(self, table: Any) -> Any:
        return reduce(lambda X, step: step.transform(X), self.fixed, table.X)

    def head(self, table: Any) -> list[Any]:
        """Return the steps from a raw table. The fixed ones suit only this fit of the encoder."""
        return [FrozenEstimator(table.encoder), *self.fixed] if self.fixed else [table.encoder]


def for_linear_model(table: EncodedTable) -> FeatureSubset:
    """Keep all outputs, and multiply each by its gain."""
    gains = output_gains(table)
    if (gains == 1).all():
        return FeatureSubset([], len(gains))
    return FeatureSubset([_product(diags_array(gains), is_dense=False)], len(gains))


def for_tag_mlp(table: EncodedTable) -> FeatureSubset | None:
    """Each step of an MLP moves all its weights, so keep the outputs that are most often filled."""
    commonest = np.sort(np.argsort(-table.counts, kind="stable")[:MAX_NARROW_COLUMNS])
    return _pick(commonest, output_gains(table), is_dense=False)


def for_naive_bayes(table: EncodedTable) -> FeatureSubset | None:
    """Keep the words, or all of a wide table that looks like counts of words."""
    is_word = table.outputs.role == "word"
    if table.is_wide and is_mostly_zeros(table.X) and table.X.min() >= 0:
        is_word[:] = True
    return _pick(np.flatnonzero(is_word), np.ones(len(is_word)), is_dense=False)


def for_mlp(table: EncodedTable) -> FeatureSubset | None:
    """Keep the numbers with their steps, and each category's frequent levels."""
    is_kept = np.isin(table.outputs.role, ["score", "step", "missing", "vector"]) & table.is_used
    for levels in _categories(table):
        is_kept[levels[pick_frequent(table.counts[levels], len(table.counted))]] = True
    if _is_too_wide(table):
        return None
    return _pick(np.flatnonzero(is_kept), output_gains(table), is_dense=True)


def for_trees(table: EncodedTable, seed: int) -> FeatureSubset | None:
    """Keep the numbers without their steps, and all levels.

    A category is one column. Many levels are target-encoded, and a few are numbered by their size.
    """
    few = [levels for levels in _categories(table) if len(levels) <= MAX_FEW_LEVELS]
    many = [levels for levels in _categories(table) if len(levels) > MAX_FEW_LEVELS]
    is_plain = np.isin(table.outputs.role, ["score", "missing", "vector"]) & table.is_used
    # Trees make little of an embedding, and would hardly find the other columns among it.
    is_apart = is_plain & ~table.outputs.is_embedded
    if table.encoder.columns_ and (is_apart.any() or few or many):
        is_plain = is_apart
    elif _is_too_wide(table):
        return None
    plain = np.flatnonzero(is_plain)
    ranked = (levels[np.argsort(table.counts[levels], kind="stable")] for levels in few)
    # Each of these becomes one column that numbers its levels from 1, with 0 for any other value.
    numbered = [*ranked, *many]
    if not (width := len(plain) + len(numbered)):
        return None
    numbers = [np.arange(len(levels)) + 1 for levels in numbered]
    factors = np.concatenate([np.full(len(plain), SCORE_SHRINKAGE), *numbers])
    targets = np.repeat(np.arange(width), [1] * len(plain) + list(map(len, numbered)))
    places = np.array([np.concatenate([plain, *numbered]), targets], np.int32)
    product = _product(csr_array((factors, places), (len(is_plain), width)), is_dense=True)
    if not many:
        return FeatureSubset([product], width)
    levels = "levels", _target_encoder(seed), slice(width - len(many), None)
    encoding = ColumnTransformer([levels], remainder="passthrough").set_output(transform="default")
    return FeatureSubset([product], width, [encoding])


def _is_too_wide(table: EncodedTable) -> bool:
    return table.is_wide or (table.outputs.role == "vector").sum() > MAX_NARROW_COLUMNS


def _categories(table: EncodedTable) -> list[np.ndarray]:
    """Return the positions of each category's outputs."""
    enough = MIN_COVERAGE * len(table.counted)
    categories = table.by_source(np.flatnonzero(table.outputs.role == "category")).values()
    return [levels for levels in categories if table.counts[levels].sum() >= enough]


def output_gains(table: EncodedTable) -> np.ndarray:
    """Return each output's factor, which is 0 if it is unused, and above 1 beside an embedding."""
    is_embedded = table.outputs.is_embedded
    gain = np.sqrt(max(1, is_embedded.sum() / EMBEDDING_WEIGHT))
    return np.where(is_embedded, 1, gain) * table.is_used


def _pick(outputs: np.ndarray, gains: np.ndarray, *, is_dense: bool) -> FeatureSubset | None:
    """Keep the `outputs`, which are positions. `gains` has a factor for every output."""
    if not len(outputs):
        return None
    matrix = diags_array(gains, format="csr")[:, outputs]
    return FeatureSubset([_product(matrix, is_dense=is_dense)], len(outputs))


def _product(matrix: Any, *, is_dense: bool) -> FunctionTransformer:
    """Return a step that multiplies the encoder's output by a sparse (n_outputs, width) matrix."""
    matrix = csr_array(matrix, dtype=np.float32)
    step = FunctionTransformer(safe_sparse_dot, kw_args={"b": matrix, "dense_output": is_dense})
    return step.set_output(transform="default")


def _target_encoder(seed: int) -> TargetEncoder:
    # scikit-learn 1.9 takes its seed through a splitter, which earlier versions refuse.
    if tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9):
        return TargetEncoder(random_state=seed)
    return TargetEncoder(cv=KFold(shuffle=True, random_state=seed))
