"""Apply a scikit-learn scorer to a fold."""

from typing import Any

import numpy as np

from ..._utils.data.dataset import Dataset
from ..._utils.validation.routing import Metadata
from ..._utils.warning_classes import UnweightedScoreWarning


def apply_scorer(
    scorer: Any, model: Any, test: Dataset, params: Metadata
) -> tuple[float, Warning | None]:
    """Return the score, and a warning if the scorer could not take the weights."""
    try:
        return _score(scorer, model, test, params), None
    except TypeError as error:  # scikit-learn has no public way to ask a scorer beforehand
        if "sample_weight" not in str(error) or params.pop("sample_weight", None) is None:
            raise
    warning = UnweightedScoreWarning(
        f"The scoring {scorer} does not support sample_weight, so the scores ignore the weights "
        "that the fits use. Pass a scorer that takes them."
    )
    return _score(scorer, model, test, params), warning


def _score(scorer: Any, model: Any, test: Dataset, params: Metadata) -> float:
    X, y = test.X, test.classes[test.codes]
    try:
        return float(scorer(model, X, y, **params))
    except ValueError as error:
        # Metrics such as log loss refuse a fold that lacks a class, so add rows of weight 0.
        absent = np.delete(test.classes, test.codes)
        if not len(absent) or params.keys() - {"sample_weight"}:
            raise
        weights = np.r_[params.get("sample_weight", np.ones(len(y))), np.zeros(len(absent))]
        X = X[np.r_[: len(y), np.zeros(len(absent), int)]]
        try:
            return float(scorer(model, X, np.concatenate([y, absent]), sample_weight=weights))
        except TypeError:
            raise error from None
