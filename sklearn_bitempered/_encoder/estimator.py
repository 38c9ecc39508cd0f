"""A transformer that makes a raw table fit for linear models and networks."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._utils import tables
from .._utils.state import store
from .._utils.stored import Versioned, public
from .._utils.tables import printable
from .._utils.validation.parameters import check_choice
from .columns import fit_table
from .encoding import encode_table
from .fitted import Column, Wide
from .migrations import ENCODER_STEPS
from .outputs import Outputs, describe_split, list_outputs, tabulate_outputs


@public
class TableEncoder(Versioned, TransformerMixin, BaseEstimator):
    """Turn a raw table into a float32 matrix for linear models and networks.

    A number becomes a softly clipped standard score, up to eight steps between its quantiles,
    and a flag if it had missing values. It may be written as "$1,200.50" or "15 km". A date
    becomes such a number, with its local month, weekday and hour. A category becomes one-hot
    columns, and free text or a list up to 30 components of its words. Vectors, and more than 1,000
    numeric columns, get only their scores. The labels are never used. Levels and words of under
    five rows are kept and named only by a digest, except for the levels of a tiny table.

    Parameters
    ----------
    sparse_output : bool, default=False
        If True, the output is a sparse array that keeps every level that repeats, and the tf-idf
        of the words of free text. Wide sparse input within ±1, such as tf-idf, is not rescaled.

    Attributes
    ----------
    columns_ : list of dict
        For each column or calendar part that gives output, in order: its ``position`` in the
        input, its ``kind`` ("number", "date", "duration", "vector" or "category"), its
        ``format``, and what was measured.
    wide_ : dict or None
        With more than 1,000 numeric columns, their ``positions``, ``means`` and ``factors``.
        They come first in the output. Those that stand apart from an embedding are in `columns_`.
    column_names_ : list of str or None
        The unique names by which a frame's columns are found. None after a fit on an array.
    n_features_in_ : int
        The number of input columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the input columns, if all are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_bitempered import TableEncoder
    >>> table = pd.DataFrame(
    ...     {"amount": ["10", "20", "?", "40"], "branch": ["north", "south", "North ", "south"]}
    ... )
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['amount', 'amount_step1', 'amount_step2', 'amount_missing', 'branch=north', 'branch=south']
    >>> encoder.transform(pd.DataFrame({"amount": [30], "branch": ["SOUTH"]})).round(2)
    array([[0.53, 0.5 , 0.25, 0.  , 0.  , 1.  ]], dtype=float32)
    """

    _migrations = ENCODER_STEPS

    columns_: list[Column]
    wide_: Wide | None
    column_names_: list[str] | None
    n_features_in_: int
    _is_sparse: bool

    def __init__(self, *, sparse_output: bool = False) -> None:
        self.sparse_output = sparse_output

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find each column's kind, and measure it.

        Parameters
        ----------
        X : dataframe, array-like or sparse matrix of shape (n_samples, n_features)
            A pandas, polars, Arrow or Dask frame, or rows of numbers, text and dates.
        y : None
            Ignored.

        Returns
        -------
        self : TableEncoder
            The fitted encoder.
        """
        fit_encoder(self, X, keep_empty=True, may_refuse=True)
        return self

    def transform(self, X: Any) -> Any:
        """Encode each row, whatever the others hold.

        Parameters
        ----------
        X : dataframe, array-like or sparse matrix of shape (n_samples, n_features)
            A frame's columns are found by name, and any others are ignored.

        Returns
        -------
        encoded : ndarray or sparse matrix of shape (n_samples, n_features_out)
            Finite float32 values. CSR with `sparse_output`, or for sparse `X` of more than 1,000
            columns.
        """
        check_is_fitted(self)
        table, labels = tables.as_table(X)
        if labels is not None and self.column_names_ is not None:
            were_strings = hasattr(self, "feature_names_in_")
            table = tables.select_named(table, labels, self.column_names_, were_strings)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input. Give the columns that fit was given."
            )
        return encode_table(
            table, self.column_names_, self.columns_, self.wide_, is_sparse=self._is_sparse
        )

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a unique name for each output column, such as ``amount_step2``.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names for the input columns. They must equal `feature_names_in_` if that is set.

        Returns
        -------
        names : ndarray of str objects
            The names, in the order of the output.
        """
        check_is_fitted(self)
        names = self.column_names_ or tables.column_names(range(self.n_features_in_))
        if input_features is not None:
            given = list(input_features)
            if given != list(getattr(self, "feature_names_in_", given)):
                raise ValueError("input_features is not equal to feature_names_in_. Leave it out.")
            if len(given) != len(names):
                raise ValueError(
                    f"input_features should have length equal to the {len(names)} input columns."
                )
            names = tables.column_names(given)
        outputs = list_outputs(self.columns_, self.wide_)
        named = (printable(names[each.position] + each.suffix) for each in outputs)
        return np.array(tables.make_unique(named), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def fit_encoder(encoder: TableEncoder, X: Any, *, keep_empty: bool, may_refuse: bool) -> None:
    """Fit `encoder` in place, with two options that its `fit` does not offer.

    Without `keep_empty`, the empty columns of a wide sparse table give no output. Without
    `may_refuse`, an ambiguous column is a category.
    """
    table, labels = tables.as_table(X)
    names = None if labels is None else tables.column_names(labels)
    is_sparse = bool(check_choice(encoder.sparse_output, "sparse_output", (True, False)))
    columns, wide = fit_table(
        table, names, is_sparse=is_sparse, keep_empty=keep_empty, may_refuse=may_refuse
    )
    encoder.columns_, encoder.wide_, encoder.column_names_ = columns, wide, names
    strings = np.array(labels, dtype=object) if tables.are_strings(labels) else None
    seen = {"n_features_in_": table.shape[1], "feature_names_in_": strings}
    store(encoder, seen | {"_is_sparse": is_sparse})


def describe_outputs(encoder: TableEncoder) -> Outputs:
    """Return the table of what each output column means."""
    return tabulate_outputs(list_outputs(encoder.columns_, encoder.wide_), encoder.column_names_)


def describe_rows(encoder: TableEncoder, output: int, threshold: float, above: bool) -> str:
    """Describe the rows whose `output` is above `threshold`, or else at most that, in their units.

    The output is a score, a level or a flag of a table that is not wide.
    """
    return describe_split(list_outputs(encoder.columns_, None)[output], threshold, above)
