"""Score every candidate of a family on every fold."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._data.dataset import Dataset
from .._data.folds import Fold, mean_by_row
from .._utils.progress import SILENT, Progress
from .family import Batch, Candidate, Family, Model
from .results import Trial, rank, tabulate
from .scoring import FoldScorer


class SearchResult(NamedTuple):
    table: dict[str, Any]
    best_score: float
    leaders: dict[Candidate, list[Any]]  # the best candidates in order, and their folds' models
    proba: np.ndarray  # the leaders' mean, out of fold


def search(
    family: Family,
    data: Dataset,
    folds: list[Fold],
    scorer: FoldScorer | None = None,
    *,
    n_members: int = 1,
    n_jobs: int | None = None,
    progress: Progress = SILENT,
) -> SearchResult:
    """With no `scorer`, score accuracy. There are enough leaders for `n_members` fold models."""
    batches = family.batches(list(dict.fromkeys(family.candidates)), len(folds))
    tasks = (delayed(_try)(family, batch, data, folds, scorer) for batch in batches)
    trials: list[Trial] = []
    results = Parallel(n_jobs, return_as="generator")(tasks)
    for done, found in enumerate(progress.stage(results, len(batches)), start=1):
        trials += found
        progress.say(f"[{done}/{len(batches)}] {_describe_best(found)}")
    table = tabulate(family.candidates, trials, len(folds))
    means = dict(zip(family.candidates, table["mean_test_score"], strict=True))
    rows = np.concatenate([test for _, test in folds])
    tested = None if scorer else Dataset(None, data.codes[rows], data.weights[rows], data.classes)
    n_leaders = math.ceil(n_members / len(folds)) if family.averages_folds else 1
    best = rank(means, sorted(trials, key=lambda trial: trial.fold), tested)[:n_leaders]
    leaders = {leader: _fold_models(family, leader, trials, data, folds) for leader in best}
    parts = [
        np.mean([models[fold].predict_proba(data.X[test]) for models in leaders.values()], axis=0)
        for fold, (_, test) in enumerate(folds)
    ]
    proba = mean_by_row(folds, parts, len(data.codes))
    return SearchResult(table, float(means[best[0]]), leaders, proba)


def _try(
    family: Family, batch: Batch, data: Dataset, folds: list[Fold], scorer: FoldScorer | None
) -> list[Trial]:
    trials, tests = [], {fold: data.take(folds[fold][1]) for fold in batch.folds}
    for candidate, fold, model in family.fit_folds(batch, data, folds):
        if isinstance(model, Exception):
            trials.append(Trial(candidate, fold, np.nan, str(model)))
            continue
        trial = _judge(candidate, fold, model, tests[fold])
        if scorer is not None:
            try:
                score, warning = scorer(candidate, model, folds[fold][1])
                problem = "the score is NaN" if np.isnan(score) else None
                trial = trial._replace(score=score, error=problem, warning=warning)
            except Exception as error:  # a user's scorer may raise anything
                trial = trial._replace(score=np.nan, error=f"scoring raised {error!r}")
        trials.append(trial._replace(model=model if family.averages_folds else None))
    return trials


def _judge(candidate: Candidate, fold: int, model: Model, test: Dataset) -> Trial:
    """On small tables, the checks of scikit-learn's metrics would take longer than a fit."""
    proba, shares = model.predict_proba(test.X), test.weights / test.weights.sum()
    is_right = proba.argmax(axis=1) == test.codes
    proba[np.arange(len(proba)), test.codes] -= 1
    brier = float(shares @ np.einsum("ij,ij->i", proba, proba))
    accuracy = float(np.average(is_right, weights=test.weights))
    return Trial(candidate, fold, accuracy, brier=brier, is_right=is_right)


def _fold_models(
    family: Family, candidate: Candidate, trials: list[Trial], data: Dataset, folds: list[Fold]
) -> list[Model]:
    """A whole grid of wide linear models is too much to keep, and the best is quickly refitted."""
    kept = [t.model for t in trials if t.candidate == candidate and t.model is not None]
    if len(kept) == len(folds):
        return kept
    models = []
    for *_, model in family.fit_folds(Batch([candidate], list(range(len(folds)))), data, folds):
        if isinstance(model, Exception):
            raise model
        models.append(model)
    return models


def _describe_best(trials: list[Trial]) -> str:
    best = max(trials, key=lambda trial: np.nan_to_num(trial.score, nan=-np.inf))
    values = ", ".join(f"{name}={value:g}" for name, value in best.candidate._asdict().items())
    return f"{values}: {best.score:.4f} on fold {best.fold}"
