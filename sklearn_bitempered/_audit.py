"""LabelAudit: what an audit found, in a form that a person can read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._utils.optional import import_optional

# A recheck is cheap beside a wrong label, and real noise is more concentrated on hard rows than
# the noise model allows, so a row is flagged well before its label is more likely wrong than not.
SUSPECT_THRESHOLD = 0.25


@dataclass(frozen=True, eq=False, repr=False)
class LabelAudit:
    """The result of :func:`audit_labels`. Printing it gives a summary.

    Arrays over rows are in the order of the input. If the features say nothing about the labels,
    `noise_rate` and `transition_matrix` are NaN, no row is suspect, and `error_proba` is at best
    a ranking.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    noise_rate : float
        The estimated share of wrong labels.
    transition_matrix : ndarray of shape (n_classes, n_classes)
        The chance that a row of a true class (row) is given a label (column).
    given_label : ndarray of shape (n_samples,)
        The labels that were audited.
    suggested_label : ndarray of shape (n_samples,)
        For a suspect, the most probable of the other classes; otherwise the given label.
    error_proba : ndarray of shape (n_samples,)
        The chance that the given label is wrong.
    is_suspect : ndarray of shape (n_samples,)
        Whether that chance is above one in four.
    true_proba : ndarray of shape (n_samples, n_classes)
        The chance of each true class, given both the row's features and its label.
    """

    classes: np.ndarray
    noise_rate: float
    transition_matrix: np.ndarray
    given_label: np.ndarray
    suggested_label: np.ndarray
    error_proba: np.ndarray
    is_suspect: np.ndarray
    true_proba: np.ndarray
    # The input's index as plain arrays and their names, so that a pickle does not depend on pandas.
    _index_levels: tuple[np.ndarray, ...] = ()
    _index_names: tuple[Any, ...] = ()

    def to_frame(self) -> Any:
        """List every row under the input's index, the most suspect first.

        Returns
        -------
        pandas.DataFrame
            With the columns `given_label`, `suggested_label`, `error_proba` and `is_suspect`, and
            `position`, which suits ``iloc`` where the index has repeats.
        """
        pandas = import_optional("pandas", "LabelAudit.to_frame")
        index = None
        if self._index_levels:
            index = pandas.MultiIndex.from_arrays(self._index_levels, names=self._index_names)
            index = index.get_level_values(0) if index.nlevels == 1 else index
        names = "given_label", "suggested_label", "error_proba", "is_suspect"
        columns = {name: getattr(self, name) for name in names}
        frame = pandas.DataFrame(columns | {"position": np.arange(len(self.given_label))}, index)
        return frame.iloc[np.argsort(-self.error_proba, kind="stable")]

    def __repr__(self) -> str:
        heading = f"Label audit of {len(self.given_label):,} rows in {len(self.classes)} classes"
        if np.isnan(self.noise_rate):
            verdict = "The features do not predict the labels: noise cannot be told from overlap."
            return f"{heading}\n{verdict}"
        lines = [
            heading,
            f"Estimated noise rate: {self.noise_rate:.1%}",
            f"Suspect rows: {self.is_suspect.sum():,} ({self.is_suspect.mean():.1%})",
        ]
        suspects = (
            self.given_label[self.is_suspect].tolist(),
            self.suggested_label[self.is_suspect].tolist(),
        )
        for (given, suggested), count in Counter(zip(*suspects, strict=True)).most_common(3):
            lines.append(f"  {count:,} labelled {given!r} may be {suggested!r}")
        return "\n".join([*lines, "to_frame() ranks the rows."])


def build_audit(
    classes: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    prior: np.ndarray,
    transition: np.ndarray,
    index: Any,
) -> LabelAudit:
    """Apply Bayes' rule to `prior`, the chance of each true class before the label is seen."""
    # A row of weight 0 may have a label outside `classes`; its prior is NaN, so any index does.
    labels = np.searchsorted(classes, y).clip(max=len(classes) - 1)
    posterior = prior * transition.T[labels]
    posterior /= posterior.sum(axis=1, keepdims=True)
    others = np.where(labels[:, None] == np.arange(len(classes)), 0, posterior)
    error_proba = np.minimum(others.sum(axis=1), 1)
    is_suspect = error_proba > SUSPECT_THRESHOLD
    counted = weights > 0
    levels = range(0 if index is None else index.nlevels)
    return LabelAudit(
        classes=classes,
        noise_rate=float(np.average(error_proba[counted], weights=weights[counted])),
        transition_matrix=transition,
        given_label=y.copy(),
        suggested_label=np.where(is_suspect, classes[others.argmax(axis=1)], y),
        error_proba=error_proba,
        is_suspect=is_suspect,
        true_proba=posterior,
        _index_levels=tuple(np.array(index.get_level_values(level)) for level in levels),
        _index_names=tuple(index.names[level] for level in levels),
    )


def without_verdicts(audit: LabelAudit) -> LabelAudit:
    return replace(
        audit,
        noise_rate=np.nan,
        transition_matrix=np.full_like(audit.transition_matrix, np.nan),
        suggested_label=audit.given_label.copy(),
        is_suspect=np.zeros_like(audit.is_suspect),
    )
