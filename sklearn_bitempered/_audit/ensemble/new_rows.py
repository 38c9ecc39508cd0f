"""Predict and audit new rows with the fitted base models and noise model, without refitting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._encoder import Reading, TableEncoder
from ..._utils.threads import openmp_threads_for
from ..._utils.validation.frames import from_records, is_dask_frame
from ..._utils.validation.index import plain_index, refuse_other_orders
from ..._utils.validation.labels import check_labels, name_some
from ..noise.batch import for_new_labels, judge_batch
from ..noise.log_odds import rivals
from ..noise.model import NoiseModel
from ..noise.segments import Segment
from ..review.record import Record
from ..validation.answers import check_known_labels
from ..votes import Votes
from .attribution import Baseline, find_baseline, find_reasons
from .base_model import BaseFit
from .batch_checks import (
    KnownRows,
    digest_input,
    find_full_columns,
    refuse_emptied_columns,
    refuse_known_rows,
    sample_known_rows,
)
from .cross_fit import FittedModel
from .encoded_table import encode_for, encode_with, summarise_rows
from .inputs import AuditInput, check_labelled
from .stored_digests import stored_digests
from .targets import with_apparent, with_posterior


class BatchSettings(NamedTuple):
    """What a batch needs of the first audit. A NoiseCalibratedClassifier stores it as a dict."""

    has_verdict: bool
    trusted: np.ndarray  # a mask of shape (n_classes,)
    seed: int
    encoder: TableEncoder | None  # beside a user's estimator, only if there is a segment
    segment: tuple[tuple[Any, ...], str] | None  # a Segment's fields, and its description
    baseline: Baseline | None  # for the default models
    # From format 4
    known_rows: KnownRows | None = None
    full_columns: Sequence[Reading] = ()  # how each is read
    has_stored_digests: bool = False  # whether `known_rows` are the digests of release 0.4.0


class Predictor(NamedTuple):
    models: list[FittedModel]  # one for each base model
    noise: NoiseModel
    settings: BatchSettings

    def judge(self, X: Any, y: Any, verified: Any, classes: np.ndarray) -> Record:
        """Return the record of a batch of newly labelled rows."""
        settings = self.settings
        refuse_other_orders(X=X, y=y)
        labels = classes[check_known_labels(check_labels(y), classes, "y")]
        given = check_labelled(X, labels, {}, classes)
        given = given.with_record(index=plain_index(X, y), trusted=np.flatnonzero(settings.trusted))
        given = given.answering(verified, settings.seed)
        data = given.data
        if len(new := np.setdiff1d(data.classes, classes)):
            raise ValueError(
                f"The answers name the classes {name_some(new)}, which this model does not know. "
                "Fit it again with them as `verified`, or audit these rows with audit_labels."
            )
        table = encode_with(settings.encoder, data) if settings.encoder else None
        refuse_emptied_columns(data.X, settings.full_columns)
        if settings.known_rows:
            digests = digest_input(given.record, table if settings.baseline else None)
            digests = stored_digests(data.X) if settings.has_stored_digests else digests
            refuse_known_rows(digests, *settings.known_rows)
        if table and settings.baseline:
            proba = predict_defaults(self.models, table.X, len(classes))
        else:
            proba = predict_users(self.models, data.X, len(classes))
            table = table or encode_for(self.models[0].estimator, data)
        if settings.segment:
            bounds, description = settings.segment
            given = replace(given, table=table).with_segment(Segment(*bounds), description)
        posterior = judge_batch(self.noise, proba, given.votes, given.record.is_in_doubt)
        record = with_apparent(replace(given.record, has_signal=settings.has_verdict), posterior)
        if table and settings.baseline:
            unseen = [(data.counted, self.models[0])]
            others = rivals(posterior, record.labels)[1]
            reasons = find_reasons(table, settings.baseline, unseen, record.labels, others)
            record = replace(record, reasons=reasons)
        return with_posterior(record, posterior, summarise_rows(table, len(posterior)))


def make_predictor(
    given: AuditInput, fits: list[BaseFit], noise: NoiseModel, posterior: np.ndarray
) -> Predictor:
    """New labels are taken to be as noisy as the `given` ones were before any recheck."""
    table, record, segment = given.table, given.record, given.segment
    is_default = bool(fits[0].linear_models)
    rows = record.weights > 0
    labels = Votes.one_a_row(given.data.codes, record.in_segment).select(rows)
    prior = noise.prior([fit.proba[rows] for fit in fits]) * fits[0].is_scored[rows, None]
    noise = for_new_labels(noise, prior, labels, posterior[rows], record.weights[rows])
    digests = digest_input(record, table if is_default else None)[given.data.counted]
    settings = BatchSettings(
        has_verdict=record.has_verdict,
        trusted=np.isin(np.arange(posterior.shape[1]), record.trusted),
        seed=given.seed,
        encoder=table.encoder if table and (segment or is_default) else None,
        segment=(tuple(segment), record.segment) if segment and record.segment else None,
        baseline=find_baseline(table) if table and is_default else None,
        known_rows=sample_known_rows(digests, has_copies=given.first_copies is not None),
        full_columns=find_full_columns(given.data.X, table, is_default=is_default) if table else [],
    )
    return Predictor([fit.final_model for fit in fits if fit.final_model], noise, settings)


def predict_defaults(models: list[FittedModel], encoded: Any, n_classes: int) -> list[np.ndarray]:
    """Return each default Pipeline's probabilities, (n_rows, n_classes), for encoded rows."""
    proba = []
    with openmp_threads_for(encoded.shape[0]):
        for pipeline, columns in models:
            X = encoded
            for _, step in pipeline.steps[1:-1]:
                X = step.transform(X)
            # In float32, a row's result would depend a little on its place in the batch.
            X = X.astype(np.float64)
            proba.append(FittedModel(pipeline[-1], columns).predict_proba(X, n_classes))
    return proba


def predict_users(models: list[FittedModel], X: Any, n_classes: int) -> list[np.ndarray]:
    """Return the same for a user's estimator, which may take any `X`."""
    X = X.compute() if is_dask_frame(X) else X  # or its columns would go by position
    return [model.predict_proba(from_records(X, model.estimator), n_classes) for model in models]
