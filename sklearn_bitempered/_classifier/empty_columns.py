"""Train without the empty columns of a sparse table, as HashingVectorizer leaves them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import issparse

from .._utils.data.dataset import Dataset
from .fitted import NetworkFit


class FilledColumns(NamedTuple):
    is_filled: np.ndarray  # (n_columns,)

    @classmethod
    def of(cls, data: Dataset) -> FilledColumns | None:
        """Return None unless half the columns are empty, which pays for a copy of X."""
        X = data.X
        if not issparse(X):
            return None
        is_filled = np.zeros(X.shape[1], bool)
        is_filled[(X if data.weights.all() else X[data.counted]).indices] = True
        return cls(is_filled) if 0 < np.count_nonzero(is_filled) <= X.shape[1] / 2 else None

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
