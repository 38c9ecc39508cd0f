"""Check the predictions that an audit is asked to score."""

from typing import Any

import numpy as np

from ..._utils.validation.index import Index, refuse_other_order
from ..._utils.validation.label_matching import as_cells, match_labels
from ..._utils.validation.labels import name_some
from .slips import MIN_CHANGES


def check_predictions(predictions: Any, audit: Any, index: Index) -> np.ndarray:
    """Return positions in the audit's classes, of shape (n_rows,)."""
    cells, classes = as_cells(predictions), audit.classes
    order = np.argsort(-audit.error_proba, kind="stable")  # as in to_frame()
    if cells.shape != order.shape:
        raise ValueError(
            f"predictions must have one label for each of the {len(order):,} audited rows; got "
            f"shape {cells.shape}."
        )
    refuse_other_order(predictions, index, "predictions")
    predicted = match_labels(cells, classes)
    if (predicted < 0).any():
        raise ValueError(
            f"predictions hold {name_some(cells[predicted < 0])}, which are not among the "
            f"classes {name_some(classes)}. Pass labels, as a model's predict gives them."
        )
    for labels in audit.given_label, audit.suggested_label:
        is_ranked = np.array_equal(classes[predicted], labels[order])
        if is_ranked and np.count_nonzero(labels != labels[order]) >= MIN_CHANGES:
            raise ValueError(
                "predictions are a column of to_frame(), whose rows are in another order than "
                "those of X. Pass a model's predictions, in the order of X."
            )
    return predicted
