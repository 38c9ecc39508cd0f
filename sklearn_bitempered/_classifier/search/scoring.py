"""Apply a scikit-learn scorer to a fold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.data.dataset import Dataset
from ..._utils.validation.routing import Metadata, take_rows
from ..._utils.warning_classes import UnweightedScoreWarning
from .candidates import Candidate


@dataclass(frozen=True)
class FoldScorer:
    """Score a fit on some rows. `wrap` makes it the estimator that `scorer` needs."""

    scorer: Callable[..., float]
    wrap: Callable[[Candidate, Any], Any]
    data: Dataset
    params: Metadata

    def __call__(
        self, candidate: Candidate, model: Any, rows: np.ndarray
    ) -> tuple[float, Warning | None]:
        estimator = self.wrap(candidate, model)
        params = take_rows(self.params, rows, len(self.data.codes))
        try:
            return self._score(estimator, rows, params), None
        except TypeError as error:  # scikit-learn has no public way to ask a scorer beforehand
            if "sample_weight" not in str(error) or params.pop("sample_weight", None) is None:
                raise
        warning = UnweightedScoreWarning(
            f"The scoring {self.scorer} does not support sample_weight, so the scores ignore the "
            "weights that the fits use. Pass a scorer that takes them."
        )
        return self._score(estimator, rows, params), warning

    def _score(self, estimator: Any, rows: np.ndarray, params: Metadata) -> float:
        X, codes, classes = self.data.X, self.data.codes, self.data.classes
        try:
            return float(self.scorer(estimator, X[rows], classes[codes[rows]], **params))
        except ValueError as error:
            # Metrics such as log loss refuse a fold that lacks a class, so add rows of weight 0.
            absent = np.setdiff1d(np.arange(len(classes)), codes[rows])
            if not len(absent) or params.keys() - {"sample_weight"}:
                raise
            weights = np.r_[params.get("sample_weight", np.ones(len(rows))), np.zeros(len(absent))]
            X = X[np.r_[rows, np.full(len(absent), rows[0])]]
            y = classes[np.r_[codes[rows], absent]]
            try:
                return float(self.scorer(estimator, X, y, sample_weight=weights))
            except TypeError:
                raise error from None
