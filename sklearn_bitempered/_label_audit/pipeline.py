"""One audit: checked input, the members' scores, a model of the noise, and a LabelAudit."""

from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._audit import LabelAudit
from .._data.folds import make_folds, rows_tested
from .._data.votes import Votes
from .._noise.batch import for_new_labels
from .._noise.calibration import recalibrate
from .._noise.confidence import weigh_confidence
from .._noise.fit import TELLING_ANSWERS, fit_noise_model, has_second_opinions, is_noise_shown
from .._noise.model import NoiseModel
from .._noise.observations import Observations
from .._noise.rechecks import rivals
from .._noise.signal import clarity, has_signal
from .._noise.voters import Voters, survey_voters
from .._utils.progress import Progress
from .._validation.parameters import check_verbose
from .._validation.routing import route
from .batch import BatchSettings
from .careless import CarelessSegment, find_segment
from .copies import find_originals, keep_together
from .cross_fit import FittedModel
from .encoded_table import EncodedTable, encode_for, summarise_rows
from .findings import first_audit
from .fit_member import MemberScores, fit_member
from .inputs import AuditInput
from .leaks import warn_of_leaks
from .members import default_members, user_member
from .reasons import Baseline, find_reasons

# The training weight of a row in a careless segment, so that the models learn from the other rows.
# It is also the least weight of a row whose labeller was unsure.
CARELESS_WEIGHT = 0.08
# The training weight of a verified row. It helps where people's errors follow a pattern.
VERIFIED_WEIGHT = 2.0


class ForNewRows(NamedTuple):
    models: list[FittedModel]  # one for each member
    noise: NoiseModel
    settings: BatchSettings


def run_audit(
    given: AuditInput,
    estimator: Any,
    cv: Any,
    n_jobs: int | None,
    seed: int,
    verbose: int,
    *,
    fit_final_models: bool = False,
) -> tuple[LabelAudit, ForNewRows | None]:
    """Return the audit, and on request what predicts and audits new rows."""
    data, verbose = given.corrected, check_verbose(verbose)
    folds = make_folds(cv, data, given.groups, route(cv, "split", given.metadata, "groups"), seed)
    own = [] if estimator is None else [user_member(estimator)]
    table = encode_for(estimator, data)
    originals = find_originals(table, given.data)
    folds = keep_together(folds, originals)
    given = replace(given, originals=originals, is_tested=rows_tested(folds, data))
    if table:
        table = table.counting(given.merge_copies(data.weights))
        warn_of_leaks(table, given.data.codes, data.classes, given.groups)
    segment = find_segment(table, given, seed) if table and given.annotator_names is None else None

    def fit_members(
        given: AuditInput, segment: CarelessSegment | None, is_final: bool
    ) -> tuple[list[MemberScores], list[Any]]:
        members = default_members(table, given, folds, seed) if table and not own else own
        weights, scores, models = _training_weights(given, segment), [], []
        with Progress(verbose, len(members)) as progress:
            for member in members:
                progress.say(f"Fitting {member.name} to {len(folds)} folds")
                found, model = fit_member(member, given, weights, folds, is_final, n_jobs, progress)
                scores.append(found)
                models += [model] if model else []
        return scores, models

    # With several votes or enough answers, the final models learn from the audit's likely labels.
    n_answers = (given.answers >= 0).sum()
    relabels = given.has_several_votes or (not own and n_answers >= TELLING_ANSWERS)
    scores, models = fit_members(given, segment, fit_final_models and not relabels)
    audit, noise = fit_noise(given, scores, seed, table, segment, for_new_rows=bool(models))
    if not fit_final_models:
        return audit, None
    beliefs, weights = audit.true_proba, given.audited_weights
    if relabels:
        is_judged = ~np.isnan(beliefs[:, :1] + audit.noise_rate)
        beliefs = np.where(is_judged, beliefs, np.eye(len(data.classes))[data.codes])
        # The beliefs already allow for a careless segment, so its rows keep their weight.
        scores, models = fit_members(given.relabelled(beliefs), None, is_final=True)
        noise = NoiseModel.averaging(len(scores), len(data.classes))
        noise = recalibrate(noise, [member.proba for member in scores], beliefs, weights)
    rows = weights > 0
    # New labels will be as noisy as these were before any recheck.
    labels = Votes.one_a_row(given.data.codes, segment.rows if segment else None).select(rows)
    proba = [member.proba[rows] for member in scores]
    settings = BatchSettings(
        has_verdict=not np.isnan(audit.noise_rate),
        trusted=given.trusted,
        seed=seed,
        encoder=table.encoder if table and (segment or not own) else None,
        segment=(tuple(segment.bounds), segment.description) if segment else None,  # type: ignore[arg-type]
        baseline=tuple(Baseline.of(table)) if table and not own else None,
    )
    noise = for_new_labels(noise, proba, labels, beliefs[rows], weights[rows])
    return audit, ForNewRows(models, noise, settings)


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
    table: EncodedTable | None = None,
    segment: CarelessSegment | None = None,
    *,
    for_new_rows: bool = False,
) -> tuple[LabelAudit, NoiseModel]:
    """Fit the noise to the members' scores, and apply it to each row's labels.

    With `for_new_rows`, the returned model suits predictions: it is refitted to any answers, and
    corrects less where the signal is weak.
    """
    data, proba = given.data, [member.proba for member in scores]
    covariates = summarise_rows(table) if table else np.empty((len(data.codes), 0))
    # A careless segment counts as the work of a second annotator.
    votes = Votes.one_a_row(data.codes, segment.rows) if segment else given.votes
    voters = Voters.plain(2 if segment else 1)
    every_row = Observations(proba, votes, given.audited_weights, given.answers, voters)
    # Copies of a row count once, except with annotators, whose votes on them may differ.
    weights = every_row.weights if given.annotator_names else given.merge_copies(every_row.weights)
    observed = every_row._replace(weights=weights).select(weights > 0)
    if given.annotator_names:
        voters = survey_voters(observed.votes, len(given.annotator_names), len(data.classes))
        observed = observed._replace(voters=voters)
    else:
        observed = observed._replace(trusted=np.flatnonzero(given.trusted))
    measures_noise = [member.measures_noise for member in scores]
    noise = fit_noise_model(observed, measures_noise, has_segment=segment is not None)

    measuring = observed._replace(proba=list(compress(observed.proba, measures_noise)))
    groups = None if given.groups is None else given.groups[weights > 0]
    has_verdict = has_second_opinions(observed) or has_signal(
        measuring, groups, covariates[weights > 0]
    )
    beliefs = _apply_noise(noise, every_row, given)
    context: dict[str, Any] = {"has_verdict": has_verdict}
    if table and (models := scores[0].linear_models):
        rival = rivals(beliefs, data.codes)[1]
        reasons = find_reasons(table, Baseline.of(table), models, data.codes, rival)
        context["reasons"] = reasons._asdict()
    audit = first_audit(given, beliefs, covariates, segment, context, seed)
    if for_new_rows and (audit.is_verified.any() or given.label_proba is not None):
        noise = recalibrate(noise, proba, audit.true_proba, every_row.weights)
    if for_new_rows and not is_noise_shown(observed):
        noise = noise.toned_down(clarity(measuring) if has_verdict else 0)
    return audit, noise


def _apply_noise(noise: NoiseModel, observed: Observations, given: AuditInput) -> np.ndarray:
    """Return the chances of the true classes, of shape (n_rows, n_classes).

    Rows that are not audited get NaN, unless they have no vote.
    """
    codes, is_counted = given.data.codes, observed.weights > 0
    counted = observed.select(is_counted)
    beliefs = noise.posterior(counted.proba, counted.votes)
    if given.label_proba is not None:
        stated = given.label_proba[is_counted]
        beliefs = weigh_confidence(beliefs, stated, codes[is_counted], counted.verified)
    if not is_counted.all():
        beliefs = beliefs[np.cumsum(is_counted) - 1]
        beliefs[~is_counted] = np.nan
        beliefs[~given.has_vote] = noise.prior([p[~given.has_vote] for p in observed.proba])
    return beliefs
