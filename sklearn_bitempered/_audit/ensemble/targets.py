"""What differs between one label a row, votes and tags: the strata, the survey and the noise."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import Fold, rows_tested
from ..._utils.validation.label_matching import UNKNOWN
from ..noise.annotators import Voters, survey_voters
from ..noise.confidence import weigh_confidence
from ..noise.fit import fit_noise_model, has_second_opinions, is_noise_shown
from ..noise.log_odds import rivals
from ..noise.model import NoiseModel
from ..noise.observations import Observations
from ..noise.signal import clarity, has_signal
from ..noise.tags import judge_tags
from ..review.record import Record
from ..votes import Votes
from .attribution import find_baseline, find_reasons, tag_reasons
from .base_model import BaseFit
from .copies import first_alike
from .encoded_table import N_COVARIATES, summarise_rows
from .inputs import AuditInput
from .leaks import warn_of_leaks
from .noisy_segment import mark_noisy_segment

# A column that gives a tag away makes it easy, so it is sought only for the best predicted tags.
LEAK_SUSPECTS = 5


def strata(given: AuditInput) -> Dataset:
    """Return the rows to cut into folds. With tags, those that have none are one more stratum."""
    if given.record.tags:
        return replace(given.data, classes=np.arange(len(given.data.classes) + 1))
    return given.corrected


def survey(given: AuditInput, folds: list[Fold]) -> AuditInput:
    """Note which rows the folds can judge, the copies, and what is amiss in the table."""
    if given.record.tags:
        is_tested = np.zeros(given.data.targets.shape)
        is_tested[np.concatenate([test for _, test in folds])] = 1
        return given.with_record(weights=is_tested.ravel())
    given = given.with_record(weights=given.record.weights * rows_tested(folds, given.corrected))
    first_copies = first_alike(given.originals, given.data.codes, given.record.answers)
    given = replace(given, first_copies=first_copies)
    if not given.table:
        return given
    table = given.table.counting(given.merge_copies(given.data.weights))
    warn_of_leaks(table, given.data.codes, given.data.classes, given.groups)
    given = replace(given, table=table)
    return given if given.record.votes else mark_noisy_segment(given)


def fit_noise(given: AuditInput, fits: list[BaseFit]) -> tuple[Record, NoiseModel, float]:
    """Fit the noise to the base models' scores, and apply it to each row's label or votes.

    Return the record with the evidence, the model, and the share of its correction, from 0 to 1,
    that predictions may get.
    """
    record = given.record
    voters = Voters.plain(2 if given.segment else 1)
    answers = record.answers.copy()
    answers[record.ignored_rows] = UNKNOWN
    proba = [fit.proba for fit in fits]
    every_row = Observations(proba, given.votes, record.weights, answers, voters)
    observed, rows = _observe(given, every_row)
    measures_noise = [fit.measures_noise for fit in fits]
    has_segment = bool(given.segment)
    fit_to = partial(fit_noise_model, measures_noise=measures_noise, has_segment=has_segment)
    # Answers on suspects would raise the apparent rate, so that comes from a fit without any.
    noise = fit_to(_unanswered(observed))
    posterior = _apply_noise(noise, _unanswered(every_row), given)
    record = with_apparent(record, posterior)
    if (observed.verified >= 0).any():
        noise = fit_to(observed)
        posterior = _apply_noise(noise, every_row, given)
    measuring = list(compress(observed.proba, measures_noise)), observed.votes
    covariates = summarise_rows(given.table, len(rows))
    groups = None if given.groups is None else given.groups[rows]
    is_clear = has_second_opinions(observed) or has_signal(*measuring, groups, covariates[rows])
    record = replace(record, has_signal=is_clear)
    if (table := given.table) and (models := fits[0].linear_models):
        others = rivals(posterior, record.labels)[1]
        reasons = find_reasons(table, find_baseline(table), models, record.labels, others)
        record = replace(record, reasons=reasons)
    correction = 1.0 if is_noise_shown(observed) else is_clear * clarity(*measuring)
    return with_posterior(record, posterior, covariates), noise, correction


def _observe(given: AuditInput, rows: Observations) -> tuple[Observations, np.ndarray]:
    """Return what the noise is fitted to, and a mask of its rows.

    Copies of a labelled row count once. The votes on copies may differ, so then each counts.
    """
    if given.record.votes:
        observed = rows.select(rows.weights > 0)
        n_annotators = len(given.record.annotator_names or ())
        voters = survey_voters(observed.votes, n_annotators, observed.n_classes)
        return observed._replace(voters=voters), rows.weights > 0
    weights = given.merge_copies(rows.weights)
    observed = rows._replace(weights=weights, trusted=given.record.trusted)
    return observed.select(weights > 0), weights > 0


def fit_tag_noise(given: AuditInput, fits: list[BaseFit]) -> Record:
    """Return the record with the evidence. The base models saw rows, and the record has cells."""
    record = given.record
    n_rows, n_tags = given.data.targets.shape
    is_tested = record.weights[::n_tags] > 0
    tags = given.data.targets[is_tested]
    proba = [fit.proba[is_tested] for fit in fits]
    is_true = np.full((n_rows, n_tags), np.nan)
    is_true[is_tested] = judge_tags(proba, tags)
    groups = given.originals if given.groups is None else given.groups
    groups = np.unique(groups, return_inverse=True)[1]
    if given.table:
        misses = np.square(tags - proba[0]).mean(axis=0) / (tags.var(axis=0) + 1e-12)
        for tag in np.argsort(np.where(tags.any(axis=0), misses, np.inf))[:LEAK_SUSPECTS]:
            codes = given.data.targets[:, tag].astype(np.intp)
            warn_of_leaks(given.table, codes, record.classes, groups)
    # The answers may show that one of the commonest tags is worse than the others.
    commonest = np.argsort(-given.data.targets.sum(axis=0), kind="stable")[:N_COVARIATES]
    record = replace(
        record,
        first_proba=np.column_stack([1 - is_true.ravel(), is_true.ravel()]),
        covariates=np.tile(np.arange(n_tags)[:, None] == commonest, (n_rows, 1)),
        has_signal=_tags_have_signal(np.mean(proba, axis=0), tags, groups[is_tested]),
    )
    if given.table and (models := fits[0].linear_models):
        record = replace(record, reasons=tag_reasons(given.table, models, record))
    return with_apparent(record, record.first_proba)


def with_posterior(record: Record, posterior: np.ndarray, covariates: np.ndarray) -> Record:
    """Return the record with the posterior of the true classes, of shape (n_rows, n_classes)."""
    trusted = np.flatnonzero((record.weights > 0) & ~record.is_in_doubt)
    posterior[trusted] = 0
    posterior[trusted, record.labels[trusted]] = 1
    record = replace(record, first_proba=posterior, covariates=covariates.astype(np.float32))
    if record.has_vote.all():
        return record
    is_labelled = record.has_vote | (record.answers >= 0)
    labels = np.where(is_labelled, record.labels, posterior.argmax(axis=1))
    now = np.where(record.has_vote, record.labels_now, labels)
    return replace(record, labels=labels, labels_now=now, given_label=record.classes[now])


def with_apparent(record: Record, posterior: np.ndarray) -> Record:
    """Return the record with the share of the labels that look wrong, and are not yet corrected."""
    is_counted = record.is_in_doubt & (record.labels == record.labels_now)
    wrong = rivals(posterior, record.labels)[0][is_counted] @ record.weights[is_counted]
    return replace(record, apparent_rate=float(wrong / record.weights.sum()))


def _unanswered(observed: Observations) -> Observations:
    return observed._replace(verified=np.full_like(observed.verified, UNKNOWN))


def _apply_noise(noise: NoiseModel, observed: Observations, given: AuditInput) -> np.ndarray:
    """Return the probabilities of the true classes, of shape (n_rows, n_classes).

    Rows that are not audited get NaN, unless they have no vote.
    """
    is_counted = observed.weights > 0
    counted = observed.select(is_counted)
    posterior = noise.posterior(counted.proba, counted.votes)
    if given.label_proba is not None:
        stated, labels = given.label_proba[is_counted], given.data.codes[is_counted]
        posterior = weigh_confidence(posterior, stated, labels, counted.verified)
    if not is_counted.all():
        posterior = posterior[np.cumsum(is_counted) - 1]
        posterior[~is_counted] = np.nan
        is_unlabelled = ~given.record.has_vote
        posterior[is_unlabelled] = noise.prior([part[is_unlabelled] for part in observed.proba])
    return posterior


def _tags_have_signal(proba: np.ndarray, tags: np.ndarray, groups: np.ndarray) -> bool:
    """Knowing which tags are common is no signal, and the cells of one row are not independent."""
    lift = (proba - proba.mean(axis=0)).ravel()
    cells = Votes.one_a_row(tags.ravel().astype(np.intp))
    return has_signal([np.column_stack([-lift, lift])], cells, np.repeat(groups, tags.shape[1]))
