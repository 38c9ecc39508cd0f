"""Rate each annotator against an audit's probabilities of the true classes."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from .record import Record


def rate_annotators(record: Record, true_proba: np.ndarray) -> pd.DataFrame:
    """Return a row for each annotator. `true_proba` has the shape (n_rows, n_classes)."""
    names = record.annotator_names or []
    rows, annotators, labels = np.hstack(list(filter(None, (record.votes, record.idle_votes))))
    proba = np.nan_to_num(true_proba)
    shape = len(names), proba.shape[1]
    # For each annotator and true class, the expected number of its rows, and of the right votes.
    seen = csr_array((np.ones(len(rows)), (annotators, rows)), (len(names), len(proba))) @ proba
    right = csr_array((proba[rows, labels], (annotators, labels)), shape).toarray()
    is_present = seen.any(axis=0)
    seen, right = seen[:, is_present], right[:, is_present]
    # One typical label more keeps an annotator of a single row from looking perfect.
    accuracy = (right.sum(axis=1) + right.sum() / seen.sum()) / (seen.sum(axis=1) + 1)
    share = 1 / seen.shape[1]
    recall = (right + share * right.sum(axis=0) / seen.sum(axis=0)) / (seen + share)
    is_rated = record.has_verdict & seen.any(axis=1)
    n_labels = np.bincount(annotators, minlength=len(names))
    columns = {
        "n_labels": n_labels,
        "accuracy": np.where(is_rated, accuracy, np.nan),
        "balanced_accuracy": np.where(is_rated, recall.mean(axis=1), np.nan),
        "coverage": n_labels / len(proba),
    }
    return pd.DataFrame(columns, names)
