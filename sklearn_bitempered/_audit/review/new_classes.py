"""Add classes that no row is labelled with, and that first turn up in the answers."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.validation.label_matching import NO_CLASS, as_cells, match_labels
from ..._utils.validation.labels import check_classes, check_labels, name_some
from ..validation.labels import is_no_label
from .record import Record


def add_classes(record: Record, names: Any) -> Record:
    """Return the record with those of `names` that it lacks. Their probabilities start at 0."""
    cells = as_cells(names).ravel()
    cells = cells[match_labels(cells, record.classes) == NO_CLASS]
    if not len(cells):
        return record
    if record.tags or any(map(is_no_label, cells)):
        raise ValueError(
            f"new_classes holds {name_some(cells)}, but a blank or ? is no class, and a tag has "
            "only the classes 0 and 1. Leave those out."
        )
    merged = check_labels([*record.classes.tolist(), *cells], "classes and new_classes")
    classes = check_classes(np.unique(merged))
    codes = np.searchsorted(classes, record.classes)

    def renumbered(values: np.ndarray) -> np.ndarray:
        return np.where(values >= 0, codes[values.clip(0)], values)

    names = "labels", "labels_now", "answers", "trusted"
    fields: dict[str, Any] = {name: renumbered(getattr(record, name)) for name in names}
    for name in "votes", "idle_votes":
        if votes := getattr(record, name):
            fields[name] = votes._replace(labels=codes[votes.labels])
    if record.reasons:
        fields["reasons"] = record.reasons._replace(rival=codes[record.reasons.rival])
    if record.has_evidence:
        fields["first_proba"] = with_columns(record.first_proba, record.classes, classes)
    return replace(record, classes=classes, **fields)


def with_columns(proba: np.ndarray, own: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Widen `proba` from a column for each of the `own` classes to all `classes`, with zeros."""
    if len(own) == len(classes):
        return proba
    wider = np.zeros((len(proba), len(classes)), proba.dtype)
    wider[:, np.searchsorted(classes, own)] = proba
    return wider


def answered_only(record: Record) -> np.ndarray:
    """Return the classes that some answer names, and no label or vote."""
    labels = record.votes.labels if record.votes else record.labels_now
    return record.classes[np.setdiff1d(record.answers[record.answers >= 0], labels)]
