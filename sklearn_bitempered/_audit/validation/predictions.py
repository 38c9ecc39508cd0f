"""Check the predictions that an audit is asked to score."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._utils.validation.index import Index, refuse_other_order
from ..._utils.validation.label_matching import as_cells, match_labels
from ..._utils.validation.labels import name_some

# Predictions that equal a sorted column of to_frame() may be chance if so few labels moved in it.
CHANCE_MOVES = 10


def check_predictions(
    predictions: Any,
    classes: np.ndarray,
    index: Index,
    shown: Iterable[np.ndarray],
    order: np.ndarray,
) -> np.ndarray:
    """Return positions in `classes`, of shape (n_rows,).

    `shown` are the label columns of `to_frame()` in the order of X, and `order` is that frame's
    order of rows. They catch a user who passes such a column as the predictions.
    """
    cells = as_cells(predictions)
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
    for labels in shown:
        is_ranked = np.array_equal(classes[predicted], labels[order])
        if is_ranked and np.count_nonzero(labels != labels[order]) > CHANCE_MOVES:
            raise ValueError(
                "predictions are a column of to_frame(), whose rows are in another order than "
                "those of X. Pass a model's predictions, in the order of X."
            )
    return predicted
