"""Make a LabelAudit from each row's chances of the true classes."""

from typing import Any

import numpy as np

from .._audit import LabelAudit, build_audit, warn_if_only_corrections
from .._noise.rechecks import Ledger
from .._utils.warning_classes import NoVerdictWarning, warn
from .._validation.answers import UNKNOWN
from .careless import CarelessSegment
from .inputs import AuditInput


def first_audit(
    given: AuditInput,
    beliefs: np.ndarray,
    covariates: np.ndarray,
    segment: CarelessSegment | None,
    context: dict[str, Any],
    seed: int,
) -> LabelAudit:
    """Start the ledger of rechecks, with any answers that came as `verified`.

    `beliefs` has the shape (n_rows, n_classes), and `covariates` (n_rows, n_covariates).
    `context` is as in LabelAudit, and gains the votes and the segment.
    """
    classes, rows, weights = given.data.classes, np.arange(len(beliefs)), given.audited_weights
    is_guessed = ~given.has_vote & (given.answers < 0)
    codes = np.where(is_guessed, beliefs.argmax(axis=1), given.data.codes)
    if given.annotator_names is not None:
        context = context | {"votes": tuple(given.votes), "annotator_names": given.annotator_names}
    if segment:
        context = context | {"segment": segment.description, "in_segment": segment.rows}
    trusted = np.flatnonzero(given.is_trusted & (weights > 0))
    beliefs[trusted] = 0
    beliefs[trusted, codes[trusted]] = 1
    unanswered = rows[(weights > 0) & ~given.is_trusted & (given.answers == UNKNOWN)]
    ledger = Ledger(
        first_proba=beliefs,
        given=codes,
        covariates=covariates.astype(np.float32),
        weights=weights,
        random_order=np.random.default_rng([seed, 2]).permutation(unanswered),
        answers=given.answers,
        votes=tuple(given.votes) if given.has_several_votes else None,
        trusted=np.flatnonzero(given.trusted),
    )
    warn_if_only_corrections(given.answers, ledger)
    given_label = np.where(given.has_vote, given.given_label, classes[codes])
    return warn_if_no_verdict(build_audit(classes, given_label, ledger, context, *given.index))


def warn_if_no_verdict(audit: LabelAudit) -> LabelAudit:
    if np.isnan(audit.noise_rate):
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator, or recheck some rows."
            )
        )
    return audit
