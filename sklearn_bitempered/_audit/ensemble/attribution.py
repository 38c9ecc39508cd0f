"""Find the cells and words that move the linear model between a row's label and its rival."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.pipeline import Pipeline

from ..._classifier.estimator import BiTemperedClassifier
from ..._utils.data.blocks import blocks, row_width
from ..review.reasons import Reasons
from ..review.record import Record
from .cross_fit import FittedModel
from .encoded_table import EncodedTable
from .feature_subsets import output_gains

# A row keeps this many reasons for each of the two classes, and none under this share of the first.
N_REASONS = 3
MIN_REASON_SHARE = 0.3

# The positions of some rows, each with a linear model that did not see them.
Unseen = Iterable[tuple[np.ndarray, FittedModel]]
# What is needed of the training table, each of shape (n_outputs,): the means, from which a cell's
# contribution is measured, and the gains, by which the outputs are scaled before the linear model.
Baseline = tuple[np.ndarray, np.ndarray]


def find_baseline(table: EncodedTable) -> Baseline:
    means = table.X[table.sample].mean(axis=0)
    return means.astype(np.float32), output_gains(table).astype(np.float32)


def tag_reasons(table: EncodedTable, models: Unseen, record: Record) -> Reasons:
    """Only the most doubtful cells get reasons: as many as there are rows."""
    n_rows = table.X.shape[0]
    labels = record.labels
    rows, tags = np.divmod(np.arange(len(labels)), len(labels) // n_rows)
    support = record.first_proba[np.arange(len(labels)), labels]
    doubtful = np.argsort(support, kind="stable")[:n_rows]
    # Here class 0 is the lack of a tag, and the tags are the classes from 1.
    unseen = [
        (doubtful[np.isin(rows[doubtful], test)], model._replace(columns=1 + model.columns))
        for test, model in models
    ]
    given = (1 + tags) * labels
    found = find_reasons(table, find_baseline(table), unseen, given, 1 + tags - given)
    return found._replace(rival=(1 - labels).astype(np.int8))


def find_reasons(
    table: EncodedTable, baseline: Baseline, models: Unseen, labels: np.ndarray, others: np.ndarray
) -> Reasons:
    """`labels` and `others` are the two classes to compare, for each row or each cell of tags."""
    means, gains = baseline
    cells_a_row = len(labels) // table.X.shape[0]
    features, by_feature = _group_outputs(table)
    n_centred = 0 if table.is_wide else int((features.word == "").sum())
    found = np.full((len(labels), 2, N_REASONS), -1, np.int32)
    width = n_centred + row_width(table.X)
    for tested, (model, columns) in models:
        model = model[-1] if isinstance(model, Pipeline) else model
        if not isinstance(model, BiTemperedClassifier):  # its rows had a single class
            continue
        own = model.coefs_[0]  # with two classes, only the second has weights
        weights = np.zeros((len(own), 1 + max(labels.max(), others.max(), *columns)), np.float32)
        weights[:, columns[-own.shape[1] :]] = own * gains[:, None]
        usual = (by_feature.T @ (means[:, None] * weights))[:n_centred].T
        for rows in (tested[block] for block in blocks(len(tested), width)):
            X = table.X[rows // cells_a_row]
            label = labels[rows]
            rival = others[rows]
            of_cell = np.repeat(np.arange(len(rows)), np.diff(X.indptr))
            X.data *= weights[X.indices, rival[of_cell]] - weights[X.indices, label[of_cell]]
            pulls = X @ by_feature
            centred = pulls[:, :n_centred].toarray() - (usual[rival] - usual[label])
            pulls = hstack([csr_array(centred), pulls[:, n_centred:]], "csr")
            found[rows] = np.stack([_strongest(-pulls), _strongest(pulls)], axis=1)
    # Only the words that are some row's reason are stored.
    used = np.flatnonzero(np.bincount(found[found >= 0], minlength=1))
    numbers = np.full(len(features) + 1, -1, np.min_scalar_type(-len(used) - 1))
    numbers[used] = np.arange(len(used))
    names = (features[name].iloc[used].tolist() for name in ("column", "word"))
    return Reasons(others.astype(np.int32), numbers[found], *names)


def _group_outputs(table: EncodedTable) -> tuple[pd.DataFrame, csr_array]:
    """Return each feature's `column` and `word`, and a 0/1 matrix of (n_outputs, n_features).

    The whole cells come first. Free text counts by its words, as their pieces tell a reader little.
    """
    words = table.outputs.term
    outputs = pd.DataFrame({"column": table.outputs.source, "word": words}, dtype=object)
    is_free_text = outputs.column.isin(set(table.outputs.source[words != ""])).to_numpy()
    outputs = pd.concat([outputs[~is_free_text], outputs[words != ""]])
    is_first = ~outputs.duplicated().to_numpy()  # a column's outputs are adjacent
    places = outputs.index.to_numpy(np.int32), np.cumsum(is_first, dtype=np.int32) - 1
    ones = np.ones(len(outputs), np.float32)
    return outputs[is_first], csr_array((ones, places), (len(words), is_first.sum()))


def _strongest(pulls: csr_array) -> np.ndarray:
    """Return the columns of each row's largest entries above 0, or -1; (n_rows, N_REASONS)."""
    sizes = np.diff(pulls.indptr)
    values = np.append(pulls.data, 0)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    found = np.full((len(sizes), N_REASONS), -1)
    least = MIN_REASON_SHARE * np.maximum.reduceat(values, pulls.indptr[:-1]).clip(0)
    for column in found.T:
        top = np.maximum.reduceat(values, pulls.indptr[:-1])
        places = np.flatnonzero(values[:-1] == np.where(top > least, top, np.nan)[rows])
        places = places[np.diff(rows[places], prepend=-1) > 0]  # the first of a tie
        column[rows[places]] = pulls.indices[places]
        values[places] = 0
    return found
