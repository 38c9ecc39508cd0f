"""One audit: checked input, the base models' scores, a model of the noise, and a LabelAudit."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.data.folds import Fold, folds_for_a_third, make_folds
from ..._utils.progress import Progress
from ..._utils.validation.labels import name_some
from ..._utils.validation.parameters import check_verbose
from ..._utils.validation.routing import route
from ..._utils.warning_classes import NoVerdictWarning, UnpredictedClassWarning, warn
from ..label_audit import LabelAudit, build_audit, record_of
from ..noise.fit import ENOUGH_ANSWERS
from ..review.record import Record
from ..review.updating import warn_if_only_corrections
from .base_model import BaseFit, UsersModel, fit_base_models
from .copies import find_originals, keep_together
from .cross_fit import Job
from .default_models import default_models
from .encoded_table import encode_for
from .inputs import AuditInput
from .leaks import without_row_numbers
from .new_rows import Predictor, make_predictor
from .targets import fit_noise, fit_tag_noise, strata, survey


def run_audit(
    given: AuditInput,
    estimator: Any,
    cv: Any,
    n_jobs: int | None,
    verbose: int,
    *,
    for_new_rows: bool = False,
) -> tuple[LabelAudit, Predictor | None]:
    """Return the audit, and on request what predicts and audits new rows."""
    verbose = check_verbose(verbose)
    split_params = route(cv, "split", given.metadata, "groups")
    folds = make_folds(cv, strata(given), given.groups, split_params, given.seed)
    own = [] if estimator is None else [UsersModel(estimator)]
    table = encode_for(estimator, given.data)
    originals = find_originals(table, given.data)
    if table and not own:
        table = without_row_numbers(table, given.data.codes, originals)
    folds, originals = keep_together(folds, originals, given.groups, given.data.counted)
    given = survey(replace(given, table=table, originals=originals), folds)
    # Rows with no vote are in no fold, so every fold's model scores them.
    unlabelled = np.flatnonzero(~given.record.has_vote & (given.record.answers < 0))

    def fit(given: AuditInput, folds: list[Fold], is_final: bool) -> list[BaseFit]:
        base_models = own or default_models(given, folds)
        scored = [(rows, np.r_[test, unlabelled]) for rows, test in folds]
        with Progress(verbose, len(base_models)) as progress:
            job = Job(given.corrected, given.metadata, scored, is_final, n_jobs, progress)
            return fit_base_models(base_models, given, job)

    # With several votes or enough answers, the final models learn from the audit's likely labels.
    n_answers = np.count_nonzero(given.record.answers >= 0)
    has_several_votes = given.record.votes and np.bincount(given.record.votes.rows).max() > 1
    relabels = has_several_votes or (not own and n_answers >= ENOUGH_ANSWERS)
    fits = fit(given, folds, for_new_rows and not relabels)
    if given.record.tags:
        return audit_of_table(fit_tag_noise(given, fits)), None
    record, noise, clarity = fit_noise(given, fits)
    audit = audit_of_table(record)
    if not for_new_rows:
        return audit, None

    given = given.with_record(has_verdict=record_of(audit).has_verdict)
    posterior = audit.true_proba
    if relabels:
        is_judged = given.record.has_verdict & ~np.isnan(posterior[:, :1])
        as_given = np.eye(len(record.classes))[given.corrected.codes]
        posterior = np.where(is_judged, posterior, as_given)
        relabelled = _relabelled(given, posterior)
        # These folds judge no label, so a few are enough to stop and to calibrate the models.
        fits = fit(relabelled, folds_for_a_third(folds, relabelled.data), is_final=True)
    if relabels or n_answers or given.label_proba is not None:
        weights = _weigh_scored_rows(record.weights, fits[0].is_scored, posterior.argmax(axis=1))
        noise = noise.recalibrated([fit.proba for fit in fits], posterior, weights)
    noise = noise if relabels else noise.toned_down(clarity)
    return audit, make_predictor(given, fits, noise, posterior)


def audit_of_table(record: Record) -> LabelAudit:
    """Return the first audit of a whole table, in which no class should pass for noise."""
    audit = first_audit(record)
    is_open = (record.weights > 0) & ~audit.is_verified
    if record.tags:
        given = (audit.given_label * is_open).reshape(-1, record.width).any(axis=0)
        likely = audit.likely_label.reshape(-1, record.width).any(axis=0)
        lost = record.tags.names[given & ~likely]
    else:
        lost = np.setdiff1d(audit.given_label[is_open], audit.likely_label[record.weights > 0])
    if len(lost):
        warn(
            UnpredictedClassWarning(
                f"The audit takes every label {name_some(lost)} for wrong, so likely_label has "
                "none of them. A rare class can pass for noise: recheck some of those rows, or "
                "name the class in trusted_classes."
            )
        )
    return audit


def first_audit(record: Record) -> LabelAudit:
    warn_if_only_corrections(record, np.flatnonzero(record.answers >= 0))
    audit = build_audit(record)
    if not record_of(audit).has_verdict:
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: apparent_noise_rate is NaN and no row is flagged. "
                "Try more rows, other features or another estimator, or recheck some rows."
            )
        )
    return audit


def _weigh_scored_rows(weights: np.ndarray, is_scored: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each class's weight to its scored rows. Folds of groups may hold another mix of them."""
    scored = weights * is_scored
    totals = np.bincount(codes, scored)
    return scored * (np.bincount(codes, weights) / np.where(totals, totals, 1))[codes]


def _relabelled(given: AuditInput, posterior: np.ndarray) -> AuditInput:
    """Label each row with its likeliest class, with `posterior` as the confidence.

    They already allow for a noisy segment, so its rows keep their weight.
    """
    labels = posterior.argmax(axis=1)
    data = replace(given.data, codes=labels)
    given = replace(given, data=data, label_proba=posterior, segment=None)
    return given.with_record(labels=labels, votes=None, in_segment=None)
