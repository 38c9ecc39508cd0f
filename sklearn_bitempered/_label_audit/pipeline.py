"""One audit: checked input, the members' scores, a model of the noise, and a LabelAudit."""

from __future__ import annotations

from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._audit import LabelAudit, build_audit
from .._data.folds import make_folds
from .._data.votes import Votes
from .._noise.calibration import recalibrate
from .._noise.fit import fit_noise_model, has_several_votes
from .._noise.model import NoiseModel
from .._noise.observations import Observations
from .._noise.rechecks import Ledger
from .._noise.signal import has_signal
from .._utils.progress import Progress
from .._utils.warning_classes import NoVerdictWarning, warn
from .._validation.answers import UNKNOWN
from .._validation.parameters import check_verbose
from .._validation.routing import route
from .careless import CarelessSegment, find_segment
from .cross_fit import FittedModel, is_pairwise
from .fit_member import fit_member
from .inputs import AuditInput
from .members import default_members, user_member
from .table_checks import EncodedTable, encode, encode_if_table, summarise_rows, warn_of_leaks

# A row of a careless segment weighs this little, so that the models learn from the other rows.
CARELESS_WEIGHT = 0.08
# A verified label counts as this many others.
VERIFIED_WEIGHT = 2.0


class MemberScores(NamedTuple):
    proba: np.ndarray  # out of fold, of shape (n_rows, n_classes)
    measures_noise: bool = True  # as in Member


def run_audit(
    given: AuditInput,
    estimator: Any,
    cv: Any,
    n_jobs: int | None,
    seed: int,
    verbose: int,
    *,
    fit_final_models: bool = False,
) -> tuple[LabelAudit, NoiseModel, list[FittedModel]]:
    """Return the audit, the noise, and on request each member's model for new rows."""
    data, verbose = given.corrected, check_verbose(verbose)
    folds = make_folds(cv, data, given.groups, route(cv, "split", given.metadata, "groups"), seed)
    if len(np.unique(np.concatenate([test for _, test in folds]))) < len(data.counted):
        raise ValueError("cv must test every row, to audit it. Use a splitter such as KFold.")
    table: EncodedTable | None
    if estimator is None:
        table = encode(data)
        warn_of_leaks(table, given.data.codes)
        members = default_members(table, given, folds, seed)
    else:
        members = [user_member(estimator)]
        table = None if is_pairwise(estimator) else encode_if_table(data)
    segment = find_segment(table, given, seed) if table and given.annotator_names is None else None
    weights, scores, models = _training_weights(given, segment), [], []
    with Progress(verbose, len(members)) as progress:
        for member in members:
            progress.say(f"Fitting {member.name} to {len(folds)} folds")
            proba, model = fit_member(
                member, given, weights, folds, fit_final_models, n_jobs, progress
            )
            scores.append(MemberScores(proba, member.measures_noise))
            models += [model] if model else []
    audit, noise = fit_noise(given, scores, seed, summarise_rows(table) if table else None, segment)
    if fit_final_models and audit.is_verified.any():
        noise = recalibrate(noise, [s.proba for s in scores], audit.true_proba, data.weights)
    return audit, noise, models


def _training_weights(given: AuditInput, segment: CarelessSegment | None) -> np.ndarray:
    """Share out the user's total weight by how far each label is trusted; shape (n_rows,)."""
    trust, weights = given.votes.share_of(given.data.codes), given.data.weights
    if segment:
        trust[segment.rows] *= CARELESS_WEIGHT
    trust[given.answers >= 0] = VERIFIED_WEIGHT
    return weights * trust / np.average(trust, weights=weights)


def fit_noise(
    given: AuditInput,
    scores: list[MemberScores],
    seed: int,
    covariates: np.ndarray | None = None,
    segment: CarelessSegment | None = None,
) -> tuple[LabelAudit, NoiseModel]:
    """Fit the noise to the members' scores, and apply it to each row's labels.

    `covariates` has the shape (n_rows, n_covariates). Rechecks learn from it where errors lie.
    """
    data, proba = given.data, [member.proba for member in scores]
    rows, is_counted = np.arange(len(data.codes)), data.weights > 0
    covariates = np.empty((len(rows), 0)) if covariates is None else covariates
    # A careless segment counts as the work of a second annotator.
    votes = Votes.one_a_row(data.codes, segment.rows) if segment else given.votes
    observed = Observations(proba, votes, data.weights, given.answers).select(is_counted)
    measures_noise = [member.measures_noise for member in scores]
    noise = fit_noise_model(observed, measures_noise, has_segment=segment is not None)
    first_proba = noise.posterior(observed.proba, observed.votes)
    if not is_counted.all():
        first_proba = first_proba[np.cumsum(is_counted) - 1]
        first_proba[~is_counted] = np.nan

    measuring = observed._replace(proba=list(compress(observed.proba, measures_noise)))
    groups = None if given.groups is None else given.groups[is_counted]
    has_verdict = has_several_votes(observed) or has_signal(
        measuring, groups, covariates[is_counted]
    )
    context: dict[str, Any] = {"has_verdict": has_verdict}
    if given.annotator_names is not None:
        context |= {"votes": tuple(votes), "annotator_names": given.annotator_names}
    if segment:
        context |= {"segment": segment.description, "in_segment": segment.rows}
        covariates = np.column_stack([covariates, segment.rows - segment.rows.mean()])
    unanswered = rows[is_counted & (given.answers == UNKNOWN)]
    ledger = Ledger(
        first_proba=first_proba,
        given=data.codes,
        label_proba=np.mean([part[rows, data.codes] for part in proba], axis=0),
        covariates=covariates.astype(np.float32),
        weights=data.weights,
        random_order=np.random.default_rng([seed, 2]).permutation(unanswered),
        answers=given.answers,
    )
    audit = build_audit(data.classes, given.given_label, ledger, context, *given.index)
    if np.isnan(audit.noise_rate):
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator, or recheck some rows."
            )
        )
    return audit, noise
