"""What an audit asks of its labels and votes, beyond what any classifier does."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length

from ..._utils.validation.features import check_probabilities
from ..._utils.validation.index import name_rows
from ..._utils.validation.label_matching import match_labels
from ..._utils.validation.labels import (
    BLANK_SPELLINGS,
    FEW_ROWS,
    check_classes,
    check_labels,
    meaning_of,
)
from ..._utils.validation.probabilities import classes_of_columns, refuse_misplaced_columns
from ..._utils.validation.spellings import merge_spellings
from ..._utils.validation.weights import check_sample_weight
from .answers import CANNOT_DECIDE

# An audit holds a matrix of classes by classes.
MAX_CLASSES = 10_000
# Prices can have thousands of values, of which most occur a few times. So with more classes than
# this, half of them must have as many rows as there are folds by default.
MANY_CLASSES = 1000
MIN_MEDIAN_ROWS = 5
# A column of votes counts as full if this share of it is filled.
NEARLY_FULL = 0.9


def is_no_label(cell: Any) -> bool:
    """Return whether a cell is a text that stands for a blank, or for "cannot decide"."""
    return isinstance(cell, str) and cell.strip() in (*BLANK_SPELLINGS, CANNOT_DECIDE)


def check_audited_labels(y: Any, sample_weight: Any, *, is_trained: bool = True) -> np.ndarray:
    """Return the labels of an audit whose classes they decide, each in its commonest spelling."""
    labels = check_labels(y)
    is_counted = check_sample_weight(sample_weight, len(labels)) > 0
    counts = Counter(labels[is_counted].tolist())
    if is_trained:  # a model that was trained elsewhere may know classes that are rare here
        refuse_too_many_classes(np.array(list(counts.values())), "y")
    if blanks := sorted(filter(is_no_label, counts)):
        rows = name_rows(y, np.isin(labels, blanks) & is_counted)
        raise ValueError(
            f"y has no label at the {rows}, only {blanks}. Remove or label those rows, or pass y "
            "as the one column of audit_annotations, which takes blanks. If such a text is a "
            "class, give it another name."
        )
    return merge_spellings(labels, "y")


def refuse_too_many_classes(sizes: np.ndarray, name: str) -> None:
    """`sizes` counts each class's labels, and has the shape (n_classes,)."""
    n_classes = len(sizes)
    if n_classes > FEW_ROWS and sizes.sum() < 2 * n_classes:
        limit = "needs two labels a class on average"
    elif n_classes > MANY_CLASSES and np.median(sizes) < MIN_MEDIAN_ROWS:
        limit = f"of over {MANY_CLASSES:,} classes needs {MIN_MEDIAN_ROWS} labels in half of them"
    elif n_classes > MAX_CLASSES:
        limit = f"takes at most {MAX_CLASSES:,} classes"
    else:
        return
    raise ValueError(
        f"{name} has {n_classes:,} classes in {sizes.sum():,} labels, but an audit {limit}. If "
        "those are IDs, pass the column that holds the classes. If they are amounts, cut them "
        "into a few ranges, as with pandas.qcut. Otherwise merge or leave out the rarest classes."
    )


def refuse_other_columns(columns: Sequence[np.ndarray], names: list[Any], n_rows: int) -> None:
    """Refuse a column that holds no votes, such as IDs. `columns` has each one's filled cells."""
    if n_rows <= FEW_ROWS:
        return
    counts = [Counter(cells.tolist()) for cells in columns]
    for name, own, cells in zip(names, counts, columns, strict=True):
        if len(own) > max(FEW_ROWS, n_rows / 4, len(cells) / 2):
            raise _other_column_error(name, own, "has a value of its own in most rows")
    meanings = {label: meaning_of(label) for label in set().union(*counts)}
    n_users = Counter(meaning for own in counts for meaning in set(map(meanings.get, own)))
    is_full = [len(cells) >= NEARLY_FULL * n_rows for cells in columns]
    for j in sorted(np.flatnonzero(is_full), key=lambda j: -len(counts[j])):
        own = counts[j]
        n_foreign = sum(n for label, n in own.items() if n_users[meanings[label]] == 1)
        n_others = sum(map(len, columns)) - own.total()
        # One voter beside rules may well name classes that no rule does.
        is_compared = sum(is_full) > 1 or (n_foreign == own.total() and n_others > n_rows / 2)
        if len(own) > 1 and is_compared and n_foreign > NEARLY_FULL * own.total():
            raise _other_column_error(names[j], own, "shares hardly a label with the other columns")


def _other_column_error(name: Any, counts: Counter[Any], finding: str) -> ValueError:
    return ValueError(
        f"The column {name!r} of annotations {finding}, such as {next(iter(counts))!r}. Pass only "
        "the columns of votes, all with the same names for the classes. Make an ID the index."
    )


def check_scored_labels(
    proba: Any, y: Any, names: Any, sample_weight: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a model's probabilities, (n_rows, n_classes), their sorted classes, and the labels."""
    labels = check_audited_labels(y, sample_weight, is_trained=False)
    # The model may have taken each spelling of a label for a class.
    typed, firsts = np.unique(check_labels(y), return_index=True)
    seen = np.unique(labels[firsts])
    has_spellings = len(typed) > len(seen) and np.shape(proba)[-1] >= len(typed)
    cure = "Pass each column's class as `classes`."
    columns = classes_of_columns(proba, typed if has_spellings else seen, names, "proba", cure)
    values = check_probabilities(proba, "proba", len(columns))
    check_consistent_length(values, labels)
    if has_spellings:
        places = match_labels(columns, typed)
        columns = np.where(places >= 0, labels[firsts][places.clip(0)], columns)
        columns, numbers = np.unique(columns, return_inverse=True)
        values = values @ np.eye(len(columns), dtype=values.dtype)[numbers]
    order = np.argsort(columns)
    classes = check_classes(columns[order], len(values))
    if names is None:
        refuse_misplaced_columns(values, columns, labels, "proba", cure)
    return values if (np.diff(order) > 0).all() else values[:, order], classes, labels
