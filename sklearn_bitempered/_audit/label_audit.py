"""LabelAudit: what an audit found, in a form that a person can read."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .._utils.stored import State, Versioned, public
from .._utils.validation.index import as_column
from .._utils.validation.parameters import check_choice, check_count, check_number
from .migrations import AUDIT_STEPS
from .noise.log_odds import rivals
from .review.annotator_scores import rate_annotators
from .review.estimates import count_confusions, estimate_accuracy, estimate_report, weigh_answers
from .review.new_classes import add_classes
from .review.record import Record
from .review.sampling import note_targeted_rows
from .review.shares import tabulate_shares
from .review.sheet import RANDOM_SHARE, list_rows, make_sheet, next_rows
from .review.summary import summarise
from .review.updating import add_answers, warn_if_only_corrections
from .review.verdict import with_claims
from .review.workbook import write_workbook
from .validation.answers import write_answers
from .validation.predictions import check_predictions

# A recheck is cheap beside a wrong label, and real noise is more concentrated on hard rows than
# the noise model allows, so a row is flagged well before its label is more likely wrong than not.
SUSPECT_THRESHOLD = 0.25


@public
@dataclass(frozen=True, eq=False, repr=False)
class LabelAudit(Versioned):
    """The result of :func:`audit_labels`. Printing it gives a summary.

    Arrays over rows are in the order of the input. If the features say nothing about the labels,
    `apparent_noise_rate` and `transition_matrix` are NaN, no row is suspect, and `error_proba` is
    at best a ranking, until some rows are rechecked.

    After :func:`audit_tags`, each cell of `Y` counts as a row with the label 0 or 1, so that
    ``error_proba.reshape(Y.shape)`` is a matrix. Answers and predictions may be such matrices too.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The sorted labels.
    noise_rate : float
        The estimated share of `given_label` that is wrong, found or not. It is NaN until 20
        random rows, or all rows, are rechecked.
    apparent_noise_rate : float
        The share of the labels that look wrong from the features, whatever the answers say. Most
        errors of people and language models look right, so the true share is usually far higher.
    noise_interval : tuple of (low, high)
        A 90% interval for `noise_rate`, and NaN as long as that is.
    errors_left : float
        The expected number of wrong labels among the rows that are not verified. It is NaN as long
        as `noise_rate` is.
    transition_matrix : ndarray of shape (n_classes, n_classes)
        The probability that a row of a true class (row) is given a label (column).
    given_label : ndarray of shape (n_samples,)
        The labels that were audited. With several annotators it is their vote, and on a row with
        no vote the likeliest class by the features.
    suggested_label : ndarray of shape (n_samples,)
        For a suspect, the most probable of the other classes; otherwise the given label.
    error_proba : ndarray of shape (n_samples,)
        The probability that the given label is wrong. NaN for a row with no vote or no weight, or
        that no fold tests.
    is_suspect : ndarray of shape (n_samples,)
        Whether that probability is above one in four. That includes the rows verified to be wrong.
    true_proba : ndarray of shape (n_samples, n_classes)
        The probability of each true class, given both the row's features and its label.
    likely_label : ndarray of shape (n_samples,)
        The most probable true class.
    verified_label : ndarray of shape (n_samples,)
        The answers so far: a label, "?" or None. To carry them over, pass the audit itself as
        `verified`, which also keeps them with their rows and keeps the interval.
    is_verified : ndarray of shape (n_samples,)
        Whether a person has rechecked the row, so that its `error_proba` is 0 or 1. It is 0 too
        once a wrong label has been corrected in the table.
    annotators : pandas.DataFrame or None
        After :func:`audit_annotations`, each one's `n_labels`, the estimated `accuracy` of those,
        its `balanced_accuracy`, which is its mean recall over the classes, and its `coverage`,
        which is the share of the rows that it labelled. Both accuracies are NaN if the data
        gives too little evidence to judge the labels.
    segment : str or None
        In words, such as ``branch = 'east'``, any part of the table in which many labels look
        random. It may have been labelled carelessly, or only be hard to predict.
    """

    _migrations = AUDIT_STEPS

    classes: np.ndarray
    noise_rate: float
    transition_matrix: np.ndarray
    given_label: np.ndarray
    suggested_label: np.ndarray
    error_proba: np.ndarray
    is_suspect: np.ndarray
    true_proba: np.ndarray
    noise_interval: tuple[float, float]
    _record: Record
    _left_out_error: np.ndarray | None = None  # see Findings; formats up to 3 lack it

    def __getstate__(self) -> State:
        return super().__getstate__() | {"_record": self._record.as_state()}

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        vars(self)["_record"] = Record.from_state(vars(self)["_record"])

    @property
    def apparent_noise_rate(self) -> float:
        """The share of the labels that look wrong from the features."""
        return self._record.apparent_rate if self._record.has_signal else np.nan

    @property
    def likely_label(self) -> np.ndarray:
        """The most probable true class of each row, or its label if that could not be judged."""
        is_judged = (self._record.has_verdict & ~np.isnan(self.error_proba)) | self.is_verified
        return np.where(is_judged, self.classes[self.true_proba.argmax(axis=1)], self.given_label)

    @property
    def verified_label(self) -> np.ndarray:
        """The answers so far, by position."""
        return write_answers(self._record.answers, self.classes)

    @property
    def is_verified(self) -> np.ndarray:
        """Whether a person has given each row's true class."""
        return self._record.answers >= 0

    @property
    def errors_left(self) -> float:
        """The expected number of wrong labels among the rows that are not verified."""
        if not self._record.has_rate:
            return np.nan
        return float(np.nansum(self.error_proba[~self.is_verified]))

    @property
    def annotators(self) -> Any:
        """Each annotator's number of labels, estimated accuracies and coverage, or None."""
        return rate_annotators(self._record, self.true_proba) if self._record.votes else None

    @property
    def segment(self) -> str | None:
        """The noisy segment in words, or None."""
        return self._record.segment

    def to_frame(self) -> Any:
        """List every row under the input's index, the most suspect first.

        Returns
        -------
        pandas.DataFrame
            With the columns `given_label`, `suggested_label`, `error_proba` and `is_suspect`, and
            `position`, which suits ``iloc`` where the index has repeats.
        """
        return list_rows(self, self._record, np.argsort(-self.error_proba, kind="stable"))

    def to_recheck(self, n: int, X: Any = None, *, random_share: float = RANDOM_SHARE) -> Any:
        """List the next rows for a person to recheck.

        Some are the likeliest errors, with a few of each label. The others are drawn at random,
        and the intervals rest on those, so answer the rows from the top and skip none.

        Parameters
        ----------
        n : int
            The number of rows, or all that are left.
        X : dataframe or array-like of shape (n_samples, n_columns), default=None
            The audited table, or other columns of the same rows, to show beside the labels. A
            column that is named like one of the sheet's gets " (table)" added to its name. With
            tags, it has one row for each row of `Y`.
        random_share : float, default=1/3
            The share of the rows that are drawn at random. With 1 the intervals are narrowest. With
            0 the sheet finds the most errors, and measures nothing. It may differ between sheets.

        Returns
        -------
        pandas.DataFrame
            Like :meth:`to_frame`, with an empty `verified_label` to fill in: the right label,
            whether or not it is the given one, or ``?`` if nobody can decide. With `X`, `reason`
            names those of its cells or words that speak most for `suggested_label`. It is empty
            unless the audit used the default models. `row_key` says which row of which table it
            is; an audit that has neither IDs nor cells has none.
        """
        random_share = check_number(random_share, "random_share", 0, 1)
        rows = next_rows(self._evidence, self.error_proba, check_count(n, "n", 0), random_share)
        return make_sheet(self, self._record, rows, X)

    def write_workbook(
        self,
        path: str | PathLike[str],
        n: int,
        X: Any = None,
        *,
        random_share: float = RANDOM_SHARE,
    ) -> None:
        """Write the sheet of :meth:`to_recheck` for Excel. It needs the extra ``excel``.

        `verified_label` has a drop-down of the classes, and a second page has instructions. The
        audit's suggestions are in hidden columns, since people copy what they are shown. Pass
        ``pandas.read_excel(path)`` to :meth:`update` when it comes back.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.xlsx``. No file is overwritten: one that is there is first
            renamed, to ``recheck.1.xlsx`` or the next free number.
        n : int
            The number of rows, or all that are left.
        X : dataframe or array-like of shape (n_samples, n_columns), default=None
            The columns to show, as in :meth:`to_recheck`.
        random_share : float, default=1/3
            The share of the rows that are drawn at random, as in :meth:`to_recheck`.
        """
        write_workbook(path, self.to_recheck(n, X, random_share=random_share), self._record)

    def update(
        self, verified: Any, *, is_random: bool = False, new_classes: Any = None
    ) -> LabelAudit:
        """Learn from the answers which kinds of row are wrong, and rank the others anew.

        Parameters
        ----------
        verified : dataframe, LabelAudit, or array-like of shape (n_samples,)
            A sheet from :meth:`to_recheck`, whose rows are found by `row_key`, or else by
            `position`; another audit of the same rows; or the right label of each row, by position.
            Blanks change nothing, and a new answer replaces an earlier one.
        is_random : bool, default=False
            Whether the answered rows are a simple random sample that you drew yourself, so that
            the intervals may rest on them. Rows that clearly are none are refused.
        new_classes : list of labels, default=None
            Classes that the answers may name although no row is labelled with them. Later audits
            that take this one as `verified` keep them.

        Returns
        -------
        LabelAudit
            A new audit. This one is unchanged, and no model is refitted.
        """
        is_random = check_choice(is_random, "is_random", (False, True))
        before = add_classes(self._evidence, [] if new_classes is None else new_classes)
        record = add_answers(before, record_if_audit(verified), is_random)
        if self._left_out_error is not None:
            # The answers may be to the rest of the first sheet, or to this audit's own.
            every_row = np.arange(len(record.labels))
            record = note_targeted_rows(record, record.first_error_proba(every_row))
            doubt = self.error_proba.copy()
            doubt[self.is_verified] = self._left_out_error  # by all answers but the row's own
            record = note_targeted_rows(record, doubt)
        warn_if_only_corrections(record, np.flatnonzero(record.answers != before.answers))
        return build_audit(record)

    def estimate_shares(self, by: Any = None) -> Any:
        """Estimate the share of each true class, or after :func:`audit_tags` of each tag.

        Rows whose `error_proba` is NaN are left out. But those with no vote count once `update` has
        had a random sample of the whole table. With `sample_weight`, a share is one of the weight.

        Parameters
        ----------
        by : array-like of shape (n_samples,) or dataframe, default=None
            A value for each row, such as its month, to estimate the shares within each group.
            Missing values are a group too. With tags, it has a value for each row of `Y`.

        Returns
        -------
        pandas.DataFrame
            A row for each class, or for each (value, class), and the columns `share`, `share_low`
            and `share_high`. They give a 90% interval, and are NaN until 20 random rows, or all
            rows, are rechecked.
        """
        return tabulate_shares(self._evidence, by)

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
            The estimate and the ends of its 90% interval. They are NaN as long as `noise_rate` is.
        """
        predicted = self._check_predictions(predictions)
        if not self._record.has_rate:
            return np.nan, np.nan, np.nan
        return estimate_accuracy(self._record, predicted)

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
            and the same for `recall`. They are NaN as long as those of :meth:`estimate_accuracy`
            are. A class that is never predicted has no precision.
        """
        predicted = self._check_predictions(predictions)
        columns = [name + end for name in ("precision", "recall") for end in ("", "_low", "_high")]
        figures = estimate_report(self._record, predicted) if self._record.has_rate else np.nan
        return pd.DataFrame(figures, as_column(self.classes), columns)

    def __repr__(self) -> str:
        return summarise(self, self._record).as_text()

    def _repr_html_(self) -> str:
        return summarise(self, self._record).as_html()

    @property
    def _evidence(self) -> Record:
        if not self._record.has_evidence:
            raise ValueError(
                "This audit was stored by version 0.1.0, and lacks what rechecks need. Audit again "
                "with audit_labels, and pass any answers as `verified`."
            )
        return self._record

    def _check_predictions(self, predictions: Any) -> np.ndarray:
        record = self._evidence
        if record.tags:
            predictions = record.tags.flatten(predictions, "predictions")
        return check_predictions(predictions, self, record.index)


def record_of(audit: LabelAudit) -> Record:
    return vars(audit)["_record"]


def record_if_audit(verified: Any) -> Any:
    return record_of(verified) if isinstance(verified, LabelAudit) else verified


def build_audit(record: Record) -> LabelAudit:
    """Weigh the record's answers, and flag the suspects. No public array is the record's."""
    record = with_claims(record)
    true_proba, error_proba, (noise_rate, low, high), left_out_error = weigh_answers(record)
    is_suspect = error_proba > SUSPECT_THRESHOLD
    transition = count_confusions(true_proba, record.labels_now, record.weights)
    transition[np.diag_indices_from(transition)] += 1e-12  # for a class that no row seems to have
    transition /= transition.sum(axis=1, keepdims=True)
    if not record.has_verdict:
        transition[:] = np.nan
        is_suspect &= record.answers >= 0
    if not record.has_rate:
        noise_rate = low = high = np.nan
    rival = record.classes[rivals(true_proba, record.labels_now)[1]]
    return LabelAudit(
        classes=record.classes.copy(),
        noise_rate=noise_rate,
        transition_matrix=transition,
        given_label=record.given_label.copy(),
        suggested_label=np.where(is_suspect, rival, record.given_label),
        error_proba=error_proba,
        is_suspect=is_suspect,
        true_proba=true_proba,
        noise_interval=(low, high),
        _record=record,
        _left_out_error=left_out_error,
    )
