"""One audit: checked input, the members' scores, a model of the noise, and a LabelAudit."""

from __future__ import annotations

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._audit import LabelAudit, build_audit, warn_if_only_corrections
from .._data.folds import make_folds
from .._data.votes import Votes
from .._noise.calibration import recalibrate
from .._noise.confidence import weigh_confidence
from .._noise.fit import fit_noise_model, has_second_opinions, is_noise_shown
from .._noise.model import NoiseModel
from .._noise.observations import Observations
from .._noise.rechecks import Ledger
from .._noise.signal import clarity, has_signal
from .._noise.voters import Voters, survey_voters
from .._utils.progress import Progress
from .._utils.warning_classes import NoVerdictWarning, warn
from .._validation.answers import UNKNOWN
from .._validation.parameters import check_verbose
from .._validation.routing import route
from .careless import CarelessSegment, find_segment
from .copies import find_originals, keep_together
from .cross_fit import FittedModel, is_pairwise
from .fit_member import fit_member
from .inputs import AuditInput
from .leaks import warn_of_leaks
from .members import default_members, user_member
from .table_checks import encode, encode_if_table, summarise_rows

# A row of a careless segment weighs this little, so that the models learn from the other rows. No
# doubt of the labeller's makes a row weigh less.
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
    own = [] if estimator is None else [user_member(estimator)]
    table = None if is_pairwise(estimator) else encode_if_table(data) if own else encode(data)
    originals = find_originals(table, given.data)
    given, folds = replace(given, originals=originals), keep_together(folds, originals)
    if table:
        table = table.counting(given.merge_copies(data.weights))
        warn_of_leaks(table, given.data.codes, data.classes, given.groups)
    segment = find_segment(table, given, seed) if table and given.annotator_names is None else None

    def fit_members(given: AuditInput, is_final: bool) -> tuple[list[MemberScores], list[Any]]:
        members = default_members(table, given, folds, seed) if table and not own else own
        weights, scores, models = _training_weights(given, segment), [], []
        with Progress(verbose, len(members)) as progress:
            for member in members:
                progress.say(f"Fitting {member.name} to {len(folds)} folds")
                proba, model = fit_member(member, given, weights, folds, is_final, n_jobs, progress)
                scores.append(MemberScores(proba, member.measures_noise))
                models += [model] if model else []
        return scores, models

    scores, models = fit_members(given, fit_final_models and not given.has_several_votes)
    covariates = summarise_rows(table) if table else None
    audit, noise = fit_noise(given, scores, seed, covariates, segment, for_new_rows=bool(models))
    if fit_final_models and not models:
        # The first models learnt the plain vote. With a verdict, the audit's labels are better.
        beliefs = audit.true_proba
        if np.isnan(audit.noise_rate):
            beliefs = np.eye(len(data.classes))[data.codes]
        scores, models = fit_members(given.relabelled(beliefs), is_final=True)
        noise = NoiseModel.of_transition(audit.transition_matrix, len(scores))
        noise = recalibrate(noise, [member.proba for member in scores], beliefs, data.weights)
    return audit, noise, models


def _training_weights(given: AuditInput, segment: CarelessSegment | None) -> np.ndarray:
    """Share out the user's total weight by how far each label is trusted; shape (n_rows,)."""
    trust, weights = given.votes.share_of(given.data.codes), given.data.weights
    if given.label_proba is not None:
        trust *= given.label_proba[np.arange(len(trust)), given.data.codes].clip(CARELESS_WEIGHT)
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
    *,
    for_new_rows: bool = False,
) -> tuple[LabelAudit, NoiseModel]:
    """Fit the noise to the members' scores, and apply it to each row's labels.

    `covariates` has the shape (n_rows, n_covariates). Rechecks learn from it where errors lie.
    With `for_new_rows`, the noise that comes back corrects predictions as far as it is known.
    """
    data, proba = given.data, [member.proba for member in scores]
    covariates = np.empty((len(data.codes), 0)) if covariates is None else covariates
    # A careless segment counts as the work of a second annotator.
    votes = Votes.one_a_row(data.codes, segment.rows) if segment else given.votes
    voters = Voters.plain(2 if segment else 1)
    every_row = Observations(proba, votes, data.weights * given.has_vote, given.answers, voters)
    # Several annotators' votes differ between copies, and all count.
    weights = every_row.weights if given.annotator_names else given.merge_copies(data.weights)
    observed = every_row._replace(weights=weights).select(weights > 0)
    if given.annotator_names:
        voters = survey_voters(observed.votes, len(given.annotator_names), len(data.classes))
        observed = observed._replace(voters=voters)
    measures_noise = [member.measures_noise for member in scores]
    noise = fit_noise_model(observed, measures_noise, has_segment=segment is not None)

    measuring = observed._replace(proba=list(compress(observed.proba, measures_noise)))
    groups = None if given.groups is None else given.groups[weights > 0]
    has_verdict = has_second_opinions(observed) or has_signal(
        measuring, groups, covariates[weights > 0]
    )
    context: dict[str, Any] = {"has_verdict": has_verdict}
    if given.annotator_names is not None:
        context |= {"votes": tuple(votes), "annotator_names": given.annotator_names}
    if segment:
        context |= {"segment": segment.description, "in_segment": segment.rows}
        covariates = np.column_stack([covariates, segment.rows - segment.rows.mean()])
    ledger = _first_ledger(noise, every_row, given, covariates, seed)
    warn_if_only_corrections(given.answers, ledger)
    given_label = np.where(given.has_vote, given.given_label, data.classes[ledger.given])
    audit = build_audit(data.classes, given_label, ledger, context, *given.index)
    if np.isnan(audit.noise_rate):
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator, or recheck some rows."
            )
        )
    if for_new_rows and (audit.is_verified.any() or given.label_proba is not None):
        noise = recalibrate(noise, proba, audit.true_proba, data.weights)
    if for_new_rows and not is_noise_shown(observed):
        noise = noise.toned_down(clarity(measuring) if has_verdict else 0)
    return audit, noise


def _first_ledger(
    noise: NoiseModel, observed: Observations, given: AuditInput, covariates: np.ndarray, seed: int
) -> Ledger:
    """Apply the noise to all rows. Those of weight 0 get NaN, unless they have no vote."""
    codes, is_counted = given.data.codes, observed.weights > 0
    rows, counted = np.arange(len(codes)), observed.select(is_counted)
    first_proba = noise.posterior(counted.proba, counted.votes)
    if given.label_proba is not None:
        stated = given.label_proba[is_counted]
        first_proba = weigh_confidence(first_proba, stated, codes[is_counted], counted.verified)
    if not is_counted.all():
        first_proba = first_proba[np.cumsum(is_counted) - 1]
        first_proba[~is_counted] = np.nan
        first_proba[~given.has_vote] = noise.prior([p[~given.has_vote] for p in observed.proba])
        codes = np.where(
            given.has_vote | (observed.verified >= 0), codes, first_proba.argmax(axis=1)
        )
    unanswered = rows[is_counted & (observed.verified == UNKNOWN)]
    return Ledger(
        first_proba=first_proba,
        given=codes,
        label_proba=np.mean([part[rows, codes] for part in observed.proba], axis=0),
        covariates=covariates.astype(np.float32),
        weights=observed.weights,
        random_order=np.random.default_rng([seed, 2]).permutation(unanswered),
        answers=observed.verified,
        votes=tuple(given.votes) if given.has_several_votes else None,
    )
