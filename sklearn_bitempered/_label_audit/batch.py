"""Audit newly labelled rows by fitted models and their noise, with no refit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._audit import LabelAudit
from .._data.votes import Votes
from .._encoder import TableEncoder
from .._noise.batch import judge_batch
from .._noise.model import NoiseModel
from .._noise.rechecks import rivals
from .._noise.segments import Segment
from .._validation.answers import check_known_labels
from .._validation.index import plain_index
from .._validation.labels import check_labels
from .careless import CarelessSegment
from .cross_fit import FittedModel
from .encoded_table import encode_for, encode_with, summarise_rows
from .findings import first_audit
from .fit_member import predict_defaults, predict_users
from .inputs import AuditInput, check_labelled
from .reasons import Baseline, find_reasons


class BatchSettings(NamedTuple):
    """What a batch needs of the first audit. A NoiseCalibratedClassifier stores it as a dict."""

    has_verdict: bool
    trusted: np.ndarray  # a mask of shape (n_classes,)
    seed: int
    encoder: TableEncoder | None  # beside a user's estimator, only if there is a segment
    segment: tuple[tuple[int, float, float], str] | None  # a Segment's fields, and its description
    baseline: tuple[np.ndarray, ...] | None  # the fields of Baseline, for the default members


def check_batch(X: Any, y: Any, verified: Any, classes: np.ndarray) -> AuditInput:
    labels = classes[check_known_labels(check_labels(y), classes, "y")]
    return replace(check_labelled(X, labels, verified, {}, classes), index=plain_index(X, y))


def audit_batch(
    given: AuditInput, models: list[FittedModel], noise: NoiseModel, settings: BatchSettings
) -> LabelAudit:
    given, data, k = replace(given, trusted=settings.trusted), given.data, len(settings.trusted)
    table = encode_with(settings.encoder, data) if settings.encoder else None
    if table and settings.baseline:
        proba = predict_defaults(models, table.X, k)
    else:
        proba = predict_users(models, data.X, k)
        table = table or encode_for(models[0].estimator, data)
    segment = None
    if table and settings.segment:
        bounds, description = settings.segment
        segment = CarelessSegment.in_table(table, Segment(*bounds), description)
    labels = Votes.one_a_row(data.codes, segment.rows if segment else None)
    beliefs = judge_batch(noise, proba, labels, ~given.is_trusted)
    context: dict[str, Any] = {"has_verdict": settings.has_verdict}
    if table and settings.baseline:
        unseen, rival = [(data.counted, models[0])], rivals(beliefs, data.codes)[1]
        reasons = find_reasons(table, Baseline(*settings.baseline), unseen, data.codes, rival)
        context["reasons"] = reasons._asdict()
    covariates = summarise_rows(table) if table else np.empty((len(beliefs), 0))
    return first_audit(given, beliefs, covariates, segment, context, settings.seed)
