"""Train without the empty columns of a sparse table, as HashingVectorizer leaves them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.dataset import Dataset
from .fitted import NetworkFit

# Dropping columns copies X, which pays only if at least this many, and half of all, are empty.
MIN_EMPTY_COLUMNS = 1000


class FilledColumns(NamedTuple):
    is_filled: np.ndarray  # (n_columns,)

    @classmethod
    def of(cls, data: Dataset) -> FilledColumns | None:
        """Return None if too few columns are empty in the rows that count."""
        X = data.X
        if not issparse(X) or X.shape[1] <= MIN_EMPTY_COLUMNS:
            return None
        is_filled = np.zeros(X.shape[1], bool)
        is_filled[(X if data.weights.all() else X[data.counted]).indices] = True
        n_filled = np.count_nonzero(is_filled)
        is_worthwhile = n_filled and X.shape[1] - n_filled >= max(MIN_EMPTY_COLUMNS, n_filled)
        return cls(is_filled) if is_worthwhile else None

    def narrow(self, data: Dataset) -> Dataset:
        return data.with_columns(np.flatnonzero(self.is_filled))

    def widen(self, fit: NetworkFit) -> NetworkFit:
        """Return a fit to the narrow table as one to the whole, with zeros for the rest."""
        (weights, intercepts), *later = fit.network.layers
        network = replace(fit.network, layers=[(self._expand(weights), intercepts), *later])
        stream = fit.stream.copy()
        stream["centre"] = self._expand(stream["centre"])
        stream["spread"] = self._expand(stream["spread"])
        return replace(fit, network=network, stream=stream)

    def _expand(self, values: np.ndarray) -> np.ndarray:
        whole = np.zeros((len(self.is_filled), *values.shape[1:]), values.dtype)
        whole[self.is_filled] = values
        return whole
