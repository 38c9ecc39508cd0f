"""What differs between one label a row, votes and tags: the strata, base models and noise."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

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
from .attribution import label_reasons, tag_reasons
from .base_model import BaseFit, DefaultModel
from .copies import first_alike
from .default_models import models_for_labels, models_for_tags
from .encoded_table import N_COVARIATES, summarise_rows
from .inputs import AuditInput
from .leaks import warn_of_leaks
from .noisy_segment import find_segment

# The training weight of a row in a noisy segment, so that the models learn from the other rows.
# It is also the least weight of a row whose labeller was unsure.
LOW_TRUST_WEIGHT = 0.08
# The training weight of a verified row. It helps where people's errors follow a pattern.
VERIFIED_WEIGHT = 2.0
# A column that gives a tag away makes it easy, so it is sought only for the best predicted tags.
LEAK_SUSPECTS = 5


class NoiseFit(NamedTuple):
    record: Record  # with the evidence
    model: NoiseModel | None = None
    clarity: float = 1.0  # from 0 to 1: how much of the noise may be taken out of predictions


class Labels:
    """One label a row."""

    def strata(self, given: AuditInput) -> Dataset:
        return given.corrected

    def survey(self, given: AuditInput, folds: list[Fold]) -> AuditInput:
        """Note which rows the folds can judge, the copies, and what is amiss in the table."""
        data = given.corrected
        given = given.with_record(weights=given.record.weights * rows_tested(folds, data))
        first_copies = first_alike(given.originals, given.data.codes, given.record.answers)
        given = replace(given, first_copies=first_copies)
        if not given.table:
            return given
        table = given.table.counting(given.merge_copies(data.weights))
        warn_of_leaks(table, given.data.codes, data.classes, given.groups)
        if given.record.votes:
            return replace(given, table=table)
        segment = find_segment(table, data, given.data.codes, given.groups, given.seed)
        return replace(given, table=table, segment=segment)

    def base_models(self, given: AuditInput, folds: list[Fold]) -> list[DefaultModel]:
        return models_for_labels(given, folds)

    def training_weights(self, given: AuditInput) -> np.ndarray:
        """Share out the user's total weight by how far each label is trusted; shape (n_rows,)."""
        data = given.data
        trust = given.votes.share_of(data.codes)
        if given.label_proba is not None:
            trust *= given.label_proba[np.arange(len(trust)), data.codes].clip(LOW_TRUST_WEIGHT)
        if given.segment:
            trust[given.segment.rows] *= LOW_TRUST_WEIGHT
        trust[given.record.answers >= 0] = VERIFIED_WEIGHT
        return data.weights * trust / np.average(trust, weights=data.weights)

    def observe(self, given: AuditInput, rows: Observations) -> tuple[Observations, np.ndarray]:
        """Return what the noise is fitted to, and a mask of its rows. Copies count once."""
        weights = given.merge_copies(rows.weights)
        observed = rows._replace(weights=weights, trusted=given.record.trusted)
        return observed.select(weights > 0), weights > 0

    def fit_noise(self, given: AuditInput, fits: list[BaseFit]) -> NoiseFit:
        """Fit the noise to the base models' scores, and apply it to each row's labels."""
        record = given.record
        voters = Voters.plain(2 if given.segment else 1)
        proba = [fit.proba for fit in fits]
        answers = record.answers.copy()
        answers[record.ignored_rows] = UNKNOWN
        every_row = Observations(proba, given.votes, record.weights, answers, voters)
        observed, rows = self.observe(given, every_row)
        measures_noise = [fit.measures_noise for fit in fits]
        fit_to = partial(
            fit_noise_model, measures_noise=measures_noise, has_segment=bool(given.segment)
        )
        # Answers on suspects would raise the apparent rate, so that comes from a fit without any.
        noise = fit_to(_unanswered(observed))
        posterior = _apply_noise(noise, _unanswered(every_row), given)
        given = replace(given, record=with_apparent(record, posterior))
        if (observed.verified >= 0).any():
            noise = fit_to(observed)
            posterior = _apply_noise(noise, every_row, given)
        measuring = observed._replace(proba=list(compress(observed.proba, measures_noise)))
        covariates = summarise_rows(given.table, len(rows))
        groups = None if given.groups is None else given.groups[rows]
        is_clear = has_second_opinions(observed) or has_signal(measuring, groups, covariates[rows])
        given = given.with_record(has_signal=is_clear)
        if given.table and (models := fits[0].linear_models):
            given = given.with_record(reasons=label_reasons(given.table, models, posterior, record))
        correction = 1.0 if is_noise_shown(observed) else is_clear * clarity(measuring)
        return NoiseFit(with_posterior(given, posterior, covariates), noise, correction)


class Annotations(Labels):
    """Any number of votes a row, of which the commonest is the label."""

    def survey(self, given: AuditInput, folds: list[Fold]) -> AuditInput:
        return super().survey(given, folds).counting_votes()

    def observe(self, given: AuditInput, rows: Observations) -> tuple[Observations, np.ndarray]:
        """The votes on copies of a row may differ, so each copy counts."""
        observed = rows.select(rows.weights > 0)
        n_annotators = len(given.record.annotator_names or ())
        voters = survey_voters(observed.votes, n_annotators, observed.n_classes)
        return observed._replace(voters=voters), rows.weights > 0


class Tags:
    """Any number of tags a row. The base models and the folds see rows, and the record cells."""

    def strata(self, given: AuditInput) -> Dataset:
        return replace(given.data, classes=np.arange(len(given.data.classes) + 1))  # and no tag

    def survey(self, given: AuditInput, folds: list[Fold]) -> AuditInput:
        is_tested = np.zeros(given.data.targets.shape)
        is_tested[np.concatenate([test for _, test in folds])] = 1
        return given.with_record(weights=is_tested.ravel())

    def base_models(self, given: AuditInput, folds: list[Fold]) -> list[DefaultModel]:
        return models_for_tags(given)

    def training_weights(self, given: AuditInput) -> np.ndarray:
        return given.data.weights

    def fit_noise(self, given: AuditInput, fits: list[BaseFit]) -> NoiseFit:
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
        record = with_apparent(record, record.first_proba)
        if given.table and (models := fits[0].linear_models):
            record = replace(record, reasons=tag_reasons(given.table, models, record))
        return NoiseFit(record)


def target_of(given: AuditInput) -> Labels | Tags:
    return Tags() if given.record.tags else Annotations() if given.record.votes else Labels()


def with_posterior(given: AuditInput, posterior: np.ndarray, covariates: np.ndarray) -> Record:
    """Return the record with the posterior of the true classes, of shape (n_rows, n_classes)."""
    record = given.record
    trusted = np.flatnonzero((record.weights > 0) & ~record.is_in_doubt)
    posterior[trusted] = 0
    posterior[trusted, record.labels[trusted]] = 1
    record = replace(record, first_proba=posterior, covariates=covariates.astype(np.float32))
    if given.segment:
        record = replace(record, segment=given.segment.description, in_segment=given.segment.rows)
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
    rate = float(wrong / record.weights.sum())
    return replace(record, apparent_rate=rate)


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
        stated = given.label_proba[is_counted]
        posterior = weigh_confidence(
            posterior, stated, given.data.codes[is_counted], counted.verified
        )
    if not is_counted.all():
        posterior = posterior[np.cumsum(is_counted) - 1]
        posterior[~is_counted] = np.nan
        is_unlabelled = ~given.record.has_vote
        posterior[is_unlabelled] = noise.prior([part[is_unlabelled] for part in observed.proba])
    return posterior


def _tags_have_signal(proba: np.ndarray, tags: np.ndarray, groups: np.ndarray) -> bool:
    """Knowing which tags are common is no signal, and the cells of one row are not independent."""
    lift = (proba - proba.mean(axis=0)).ravel()
    labels = tags.ravel().astype(np.intp)
    cells = Observations.of_labels([np.column_stack([-lift, lift])], labels, np.ones(len(lift)))
    return has_signal(cells, np.repeat(groups, tags.shape[1]))
