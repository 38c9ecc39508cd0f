"""One audit: fit models out of fold, fit the noise, and build the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._audit import LabelAudit, build_audit
from .._data.folds import make_folds, tested_rows, thin
from .._noise.fit import fit_noise_model, has_several_votes
from .._noise.observations import Observations, Votes
from .._noise.posterior import NoiseModel, posterior
from .._noise.rechecks import Ledger
from .._noise.signal import has_signal
from .._search.out_of_fold import cross_predict, fit_clone, is_pairwise
from .._utils.progress import Progress
from .._utils.warning_classes import NoVerdictWarning, warn
from .._validation.answers import UNKNOWN
from .._validation.parameters import check_verbose
from .._validation.routing import route
from .blend import N_STAGES, Blender
from .case import Case
from .table import Careless, encode_for_default, encode_if_table

# A careless segment teaches this little, so that the models carry over what the rest shows.
CARELESS_WEIGHT = 0.08
# A verified label counts as this many others.
VERIFIED_WEIGHT = 2.0


class Options(NamedTuple):
    estimator: Any
    cv: Any
    n_jobs: int | None
    seed: int
    verbose: int


class Opinions(NamedTuple):
    """What the models made of the rows."""

    proba: list[np.ndarray]  # each model's, out of fold; those that measure the noise first
    n_robust: int | None = None  # None for a model that is not ours
    finishers: Sequence[Callable[[], Any]] = ()  # each fits a final model
    covariates: np.ndarray | None = None
    careless: Careless | None = None


def consult_models(case: Case, options: Options, progress: Progress) -> Opinions:
    data, metadata = case.training_data(), case.metadata
    groups, split_params = metadata.get("groups"), route(options.cv, "split", metadata, "groups")
    folds = make_folds(options.cv, data, groups, split_params, options.seed)
    if len(tested_rows(folds)) < len(data.counted):
        raise ValueError("cv must test every row, to audit it. Use a splitter such as KFold.")
    estimator, careless, rng = options.estimator, None, np.random.default_rng([options.seed, 4])
    thinned = [(thin(training, data.codes, rng), test) for training, test in folds]
    if estimator is None:
        table = encode_for_default(data, groups)
        table.warn_of_leaks(case.data.codes)
        blender = Blender(table, thinned, options.n_jobs, options.seed, progress)
        data = replace(data, weights=data.weights * case.trust(VERIFIED_WEIGHT))
        linear = blender.linear(data)
        if case.is_one_voice and table.may_have_segment(len(data.classes)):
            careless = blender.careless_segment(data, linear, case.data.codes)
        if careless:
            is_doubted = careless.rows & (case.answers < 0)
            data = replace(data, weights=data.weights * np.where(is_doubted, CARELESS_WEIGHT, 1))
            linear = blender.linear(data)
        proba, finishers, is_robust = zip(linear, *blender.others(data), strict=True)
        return Opinions(list(proba), sum(is_robust), finishers, table.covariates(), careless)

    progress.say(f"Fitting {type(estimator).__name__} to {len(folds)} folds")
    own = cross_predict(estimator, data, folds, metadata, options.n_jobs, progress)
    finish = partial(fit_clone, estimator, data, data.counted, metadata)
    found = None if is_pairwise(estimator) else encode_if_table(data, groups)
    if found and case.is_one_voice and found.may_have_segment(len(data.classes)):
        blender = Blender(found, thinned, options.n_jobs, options.seed, progress)
        careless = blender.careless_segment(data, blender.linear(data), case.data.codes)
    return Opinions([own], None, [finish], found.covariates() if found else None, careless)


def judge(case: Case, opinions: Opinions, seed: int) -> tuple[LabelAudit, NoiseModel]:
    data, votes, careless = case.data, case.votes, opinions.careless
    is_counted = data.weights > 0
    if careless:  # as if another annotator had labelled it
        votes = Votes.one_a_row(data.codes, careless.rows)
    evidence = Observations(opinions.proba, votes, data.weights, case.answers).select(is_counted)
    noise = fit_noise_model(evidence, opinions.n_robust, has_segment=bool(careless))
    first_proba = posterior(noise, evidence)
    if not is_counted.all():
        first_proba = first_proba[np.cumsum(is_counted) - 1]
        first_proba[~is_counted] = np.nan
    groups = case.metadata.get("groups")
    groups = None if groups is None else np.ravel(groups)[is_counted]
    rows = np.arange(len(is_counted))
    covariates = np.empty((len(rows), 0)) if opinions.covariates is None else opinions.covariates
    robust = evidence._replace(proba=evidence.proba[: opinions.n_robust])
    has_verdict = has_several_votes(evidence) or has_signal(robust, groups, covariates[is_counted])
    if careless:
        covariates = np.column_stack([covariates, careless.rows - careless.rows.mean()])
    ledger = Ledger(
        first_proba=first_proba,
        given=data.codes,
        label_proba=np.mean([part[rows, data.codes] for part in opinions.proba], axis=0),
        covariates=covariates.astype(np.float32),
        weights=data.weights,
        random_order=np.random.default_rng([seed, 2]).permutation(
            rows[is_counted & (case.answers == UNKNOWN)]
        ),
        answers=case.answers,
    )
    context = case.context | {"has_verdict": has_verdict}
    if careless:
        context |= {"segment": careless.description, "in_segment": careless.rows}
    audit = build_audit(data.classes, case.given_label, ledger, context, *case.index)
    if np.isnan(audit.noise_rate):
        warn(
            NoVerdictWarning(
                "The features do not predict the labels clearly better than chance, so the audit "
                "cannot tell noise from overlap: noise_rate is NaN and no row is flagged. Try more "
                "rows, other features or another estimator, or recheck some rows."
            )
        )
    return audit, noise


def run_audit(case: Case, options: Options) -> LabelAudit:
    with progress_for(options) as progress:
        return judge(case, consult_models(case, options, progress), options.seed)[0]


def progress_for(options: Options) -> Progress:
    return Progress(check_verbose(options.verbose), N_STAGES if options.estimator is None else 2)
