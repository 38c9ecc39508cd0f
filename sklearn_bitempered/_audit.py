"""LabelAudit: what an audit found, in a form that a person can read."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ._migrations import Versioned
from ._noise.predictions import estimate_accuracy, estimate_report
from ._noise.rechecks import Ledger, rivals, weigh_answers
from ._noise.sheets import next_rows
from ._report.reasons import Reasons, describe
from ._report.sheet import apart_from_ours, join_columns, select_rows
from ._report.summary import Summary, as_html, as_text, summarise
from ._report.workbook import write_workbook
from ._validation.answers import UNKNOWN, read_answers, write_answers
from ._validation.index import Index, Level, as_column, pandas_index
from ._validation.parameters import check_count
from ._validation.predictions import check_predictions
from ._validation.slips import warn_of_unconfirmed
from ._validation.tags import TagLayout, apart_from_tag

# A recheck is cheap beside a wrong label, and real noise is more concentrated on hard rows than
# the noise model allows, so a row is flagged well before its label is more likely wrong than not.
SUSPECT_THRESHOLD = 0.25
# So many answers give a verdict where the features alone could not.
ANSWERS_FOR_VERDICT = 20


@dataclass(frozen=True, eq=False, repr=False)
class LabelAudit(Versioned):
    """The result of :func:`audit_labels`. Printing it gives a summary.

    Arrays over rows are in the order of the input. If the features say nothing about the labels,
    `noise_rate` and `transition_matrix` are NaN, no row is suspect, and `error_proba` is at best
    a ranking, until some rows are rechecked.

    After :func:`audit_tags`, each cell of `Y` counts as a row with the label 0 or 1, so that
    ``error_proba.reshape(Y.shape)`` is a matrix. Answers and predictions may be such matrices too.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    noise_rate : float
        The estimated share of `given_label` that is wrong, found or not. Before any recheck it is
        a rough guess from the features.
    noise_interval : tuple of (low, high)
        A 90% interval for it. NaN until about 20 of the sheets' random rows are answered.
    errors_left : float
        The expected number of wrong labels among the rows that are not verified.
    transition_matrix : ndarray of shape (n_classes, n_classes)
        The chance that a row of a true class (row) is given a label (column).
    given_label : ndarray of shape (n_samples,)
        The labels that were audited. With several annotators it is their vote, and on a row with
        no vote the likeliest class by the features.
    suggested_label : ndarray of shape (n_samples,)
        For a suspect, the most probable of the other classes; otherwise the given label.
    error_proba : ndarray of shape (n_samples,)
        The chance that the given label is wrong. NaN for a row with no vote or no weight, or that
        no fold tests.
    is_suspect : ndarray of shape (n_samples,)
        Whether that chance is above one in four. That includes the rows verified to be wrong.
    true_proba : ndarray of shape (n_samples, n_classes)
        The chance of each true class, given both the row's features and its label.
    likely_label : ndarray of shape (n_samples,)
        The most probable true class.
    verified_label : ndarray of shape (n_samples,)
        The answers so far: a label, "?" or None. The `verified` of an audit or a fit takes it.
    is_verified : ndarray of shape (n_samples,)
        Whether a person has rechecked the row, so that its `error_proba` is 0 or 1.
    annotators : pandas.DataFrame or None
        After :func:`audit_annotations`, each one's `n_labels`, the estimated `accuracy` of those,
        and its `coverage`, which is the share of the rows that it labelled.
    segment : str or None
        In words, such as ``branch = 'east'``, any part of the table that was labelled carelessly.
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
    _index_levels: tuple[Level, ...]
    _index_names: tuple[Any, ...]
    noise_interval: tuple[float, float]
    _ledger: dict[str, Any] | None  # the fields of Ledger, which format 1 did not keep
    # "has_verdict"; with annotators, "votes" and "annotator_names"; with a careless segment,
    # "segment" (its description) and "in_segment" (its mask); with the default members,
    # "reasons" (the fields of Reasons); with tags, "tags" (the fields of TagLayout).
    _context: dict[str, Any]

    @property
    def likely_label(self) -> np.ndarray:
        """The most probable true class of each row; with no verdict, the given one."""
        is_judged = ~np.isnan(self.error_proba + self.noise_rate) | self.is_verified
        return np.where(is_judged, self.classes[self.true_proba.argmax(axis=1)], self.given_label)

    @property
    def verified_label(self) -> np.ndarray:
        """The answers so far, as `verified` takes them."""
        return write_answers(self._answers(), self.classes)

    @property
    def is_verified(self) -> np.ndarray:
        """Whether a person has given each row's true class."""
        return self._answers() >= 0

    @property
    def errors_left(self) -> float:
        """The expected number of wrong labels among the rows that are not verified."""
        if np.isnan(self.noise_rate):
            return np.nan
        return float(np.nansum(self.error_proba[~self.is_verified]))

    @property
    def annotators(self) -> Any:
        """Each annotator's number of labels, estimated accuracy and coverage, or None."""
        if "votes" not in self._context:
            return None
        (rows, annotators, labels), names = self._context["votes"], self._context["annotator_names"]
        counts = np.bincount(annotators, minlength=len(names))
        is_right = self.true_proba[rows, labels]
        annotators, is_right = annotators[~np.isnan(is_right)], is_right[~np.isnan(is_right)]
        n_judged = np.bincount(annotators, minlength=len(names))
        # One typical label more keeps an annotator of a single row from looking perfect.
        accuracy = (np.bincount(annotators, is_right, len(names)) + is_right.mean()) / (
            n_judged + 1
        )
        columns = {
            "n_labels": counts,
            "accuracy": np.where(n_judged, accuracy, np.nan),
            "coverage": counts / len(self.given_label),
        }
        return pd.DataFrame(columns, names)

    @property
    def segment(self) -> str | None:
        """The careless segment in words, or None."""
        return self._context.get("segment")

    def to_frame(self) -> Any:
        """List every row under the input's index, the most suspect first.

        Returns
        -------
        pandas.DataFrame
            With the columns `given_label`, `suggested_label`, `error_proba` and `is_suspect`, and
            `position`, which suits ``iloc`` where the index has repeats.
        """
        return self._frame(np.argsort(-self.error_proba, kind="stable"))

    def to_recheck(self, n: int, X: Any = None) -> Any:
        """List the next rows for a person to recheck.

        Two in three are the likeliest errors, with some of each label. The others are drawn at
        random, which makes `noise_interval` honest, so answer the rows from the top and skip none.

        Parameters
        ----------
        n : int
            The number of rows, if so many are left.
        X : dataframe or array-like of shape (n_samples, n_columns), default=None
            The audited table, or other columns of the same rows, to show beside the labels. A
            column that is named like one of the sheet's gets " (table)" added to its name. With
            tags, it has one row for each row of `Y`.

        Returns
        -------
        pandas.DataFrame
            Like :meth:`to_frame`, with an empty `verified_label` to fill in: the right label,
            whether or not it is the given one, or ``?`` if nobody can decide. With `X`, `reason`
            names the cells or words that speak most for `suggested_label`. It is empty unless the
            audit used the default models.
        """
        ledger = self._open_ledger()
        rows = next_rows(ledger, self.error_proba, check_count(n, "n", 0))
        sheet = self._frame(rows).assign(verified_label=np.full(len(rows), None))
        sheet.index.names = apart_from_ours(sheet.index.names)
        if X is None:
            return sheet
        own, reasons = self._select_rows(X, rows), [""] * len(rows)
        if "reasons" in self._context:
            suggested = np.searchsorted(self.classes, self.suggested_label[rows])
            stored = Reasons(**self._context["reasons"])
            reasons = describe(stored, rows, ledger.given[rows], suggested, own)
        own = own.rename(columns=apart_from_tag) if self._tags else own
        return join_columns(sheet.assign(reason=as_column(np.array(reasons, object))), own)

    def write_workbook(self, path: str | PathLike[str], n: int, X: Any = None) -> None:
        """Write the sheet of :meth:`to_recheck` for Excel. It needs the extra ``excel``.

        `verified_label` has a drop-down of the classes, and a second page has instructions. The
        audit's suggestions are in hidden columns, since people copy what they are shown. Pass
        ``pandas.read_excel(path)`` to :meth:`update` when it comes back.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.xlsx``. Any file of that name is replaced.
        n : int
            The number of rows, if so many are left.
        X : dataframe or array-like of shape (n_samples, n_columns), default=None
            The columns to show, as in :meth:`to_recheck`.
        """
        write_workbook(path, self.to_recheck(n, X), self.classes, has_tags=bool(self._tags))

    def update(self, verified: Any) -> LabelAudit:
        """Learn from the answers which kinds of row are wrong, and rank the others anew.

        Parameters
        ----------
        verified : dataframe, or array-like of shape (n_samples,)
            A sheet from :meth:`to_recheck`, whose rows are found by `position`; or the right label
            of each row. Blanks change nothing, and a new answer replaces an earlier one.

        Returns
        -------
        LabelAudit
            A new audit. This one is unchanged, and no model is refitted.
        """
        ledger, index = self._open_ledger(), self._index
        verified = self._tags.flatten(verified, "verified") if self._tags else verified
        new = read_answers(verified, self.classes, self.given_label, index)
        warn_if_only_corrections(new, ledger)
        ledger = ledger._replace(answers=np.where(new == UNKNOWN, ledger.answers, new))
        return build_audit(self.classes, self.given_label, ledger, self._context, *index)

    def estimate_accuracy(self, predictions: Any) -> tuple[float, float, float]:
        """Estimate a model's accuracy on the audited rows' true classes.

        The predictions must be made without these rows' labels or answers: on a test set, or out
        of fold. Do not drop the suspects from a test set either. Both flatter a model.
        Rows whose `error_proba` is NaN, such as those with no vote, are left out.

        Parameters
        ----------
        predictions : array-like of shape (n_samples,)
            A label for each audited row.

        Returns
        -------
        estimate, low, high : float
            The ends of the 90% interval are NaN as long as those of `noise_interval` are.
        """
        ledger, predicted = self._open_ledger(), self._check_predictions(predictions)
        if np.isnan(self.noise_rate):
            return np.nan, np.nan, np.nan
        return estimate_accuracy(ledger, predicted)

    def estimate_report(self, predictions: Any) -> Any:
        """Estimate a model's precision and recall on the audited rows' true classes.

        Parameters
        ----------
        predictions : array-like of shape (n_samples,)
            A label for each audited row, made as for :meth:`estimate_accuracy`.

        Returns
        -------
        pandas.DataFrame
            A row for each class, and the columns `precision`, `precision_low`, `precision_high`
            and the same for `recall`. The ends of the 90% intervals are NaN as long as those of
            `noise_interval` are. A class that is never predicted has no precision.
        """
        ledger, predicted = self._open_ledger(), self._check_predictions(predictions)
        columns = [name + end for name in ("precision", "recall") for end in ("", "_low", "_high")]
        figures = np.nan if np.isnan(self.noise_rate) else estimate_report(ledger, predicted)
        return pd.DataFrame(figures, as_column(self.classes), columns)

    def __repr__(self) -> str:
        return as_text(self._summarise())

    def _repr_html_(self) -> str:
        return as_html(self._summarise())

    def _summarise(self) -> Summary:
        return summarise(self, self._context, self._open_ledger() if self._ledger else None)

    @property
    def _index(self) -> Index:
        return self._index_levels, self._index_names

    @property
    def _tags(self) -> TagLayout | None:
        return TagLayout(**self._context["tags"]) if "tags" in self._context else None

    def _select_rows(self, X: Any, rows: np.ndarray) -> Any:
        if tags := self._tags:
            return select_rows(X, rows // len(tags.names), tags.n_rows, tags.row_index)
        return select_rows(X, rows, len(self.given_label), self._index)

    def _answers(self) -> np.ndarray:
        return (
            np.full(len(self.given_label), UNKNOWN)
            if self._ledger is None
            else self._ledger["answers"]
        )

    def _open_ledger(self) -> Ledger:
        if self._ledger is None:
            raise ValueError(
                "This audit was stored by version 0.1.0, and lacks what rechecks need. Audit again "
                "with audit_labels, and pass any answers as `verified`."
            )
        return Ledger(**self._ledger)

    def _frame(self, rows: np.ndarray) -> Any:
        names = "given_label", "suggested_label", "error_proba", "is_suspect"
        columns = {name: as_column(getattr(self, name)[rows]) for name in names}
        return pd.DataFrame(columns | {"position": rows}, pandas_index(self._index, rows))

    def _check_predictions(self, predictions: Any) -> np.ndarray:
        predictions = self._tags.flatten(predictions, "predictions") if self._tags else predictions
        shown = self.given_label, self.suggested_label
        order = np.argsort(-self.error_proba, kind="stable")
        return check_predictions(predictions, self.classes, self._index, shown, order)


def warn_if_only_corrections(answers: np.ndarray, ledger: Ledger) -> None:
    """Warn of answers that hardly ever confirm a label, although the audit expects many to."""
    rows = np.flatnonzero(answers >= 0)
    n_expected = np.nansum(ledger.first_proba[rows, ledger.given[rows]])
    warn_of_unconfirmed(answers, ledger.given, n_expected)


def build_audit(
    classes: np.ndarray,
    given_label: np.ndarray,
    ledger: Ledger,
    context: dict[str, Any],
    index_levels: tuple[Level, ...],
    index_names: tuple[Any, ...],
) -> LabelAudit:
    """Weigh the ledger's answers, and flag the suspects."""
    true_proba, error_proba, noise_rate, noise_interval = weigh_answers(ledger)
    is_verified, counted = ledger.answers >= 0, np.flatnonzero(ledger.weights)
    is_suspect = error_proba > SUSPECT_THRESHOLD
    shape = len(classes), len(given_label)
    by_label = csr_array(
        (ledger.weights[counted].astype(true_proba.dtype), (ledger.given[counted], counted)), shape
    )
    transition = (by_label @ true_proba).T.astype(np.float64)
    transition[np.diag_indices(len(classes))] += 1e-12  # for a class that no row seems to have
    transition /= transition.sum(axis=1, keepdims=True)
    if not context["has_verdict"] and is_verified.sum() < min(ANSWERS_FOR_VERDICT, len(counted)):
        noise_rate, transition, is_suspect = np.nan, np.nan * transition, is_suspect & is_verified
    return LabelAudit(
        classes=classes,
        noise_rate=noise_rate,
        transition_matrix=transition,
        given_label=given_label,
        suggested_label=np.where(
            is_suspect, classes[rivals(true_proba, ledger.given)[1]], given_label
        ),
        error_proba=error_proba,
        is_suspect=is_suspect,
        true_proba=true_proba,
        _index_levels=index_levels,
        _index_names=index_names,
        noise_interval=noise_interval,
        _ledger=ledger._asdict(),
        _context=context,
    )
