"""Score every candidate of a family on every fold."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from .._inputs.dataset import Dataset
from .family import Batch, Candidate, Family, Model
from .folds import Fold, mean_by_row
from .results import Trial, rank, tabulate

# Takes a candidate, its model and the positions of the test rows.
Scorer = Callable[[Candidate, Any, np.ndarray], float]


class SearchResult(NamedTuple):
    table: dict[str, Any]
    best_score: float
    leaders: dict[Candidate, list[Any]]  # the best candidates in order, and their folds' models
    proba: np.ndarray  # the leaders' mean, out of fold


def search(
    family: Family,
    data: Dataset,
    folds: list[Fold],
    scorer: Scorer | None = None,
    *,
    n_members: int = 1,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> SearchResult:
    """With no `scorer`, score accuracy. There are enough leaders for `n_members` fold models."""
    batches = family.batches(list(dict.fromkeys(family.candidates)), len(folds))
    tasks = (delayed(_try)(family, batch, data, folds, scorer) for batch in batches)
    trials: list[Trial] = []
    for done, found in enumerate(Parallel(n_jobs, return_as="generator")(tasks), start=1):
        trials += found
        if verbose:
            print(f"[{done}/{len(batches)}] {_describe_best(found)}", flush=True)
    table = tabulate(family.candidates, trials, len(folds))
    order = rank(family.candidates, table)
    n_leaders = math.ceil(n_members / len(folds)) if family.averages_folds else 1
    best = [family.candidates[position] for position in order[:n_leaders]]
    leaders = {leader: _fold_models(family, leader, trials, data, folds) for leader in best}
    parts = [
        np.mean([models[fold].predict_proba(data.X[test]) for models in leaders.values()], axis=0)
        for fold, (_, test) in enumerate(folds)
    ]
    best_score = float(table["mean_test_score"][order[0]])
    return SearchResult(table, best_score, leaders, mean_by_row(folds, parts, len(data.codes)))


def _try(
    family: Family, batch: Batch, data: Dataset, folds: list[Fold], scorer: Scorer | None
) -> list[Trial]:
    trials = []
    for candidate, fold, model in family.fit_folds(batch, data, folds):
        if isinstance(model, Exception):
            trials.append(Trial(candidate, fold, np.nan, error=str(model)))
            continue
        test, kept = folds[fold][1], model if family.averages_folds else None
        try:
            score = scorer(candidate, model, test) if scorer else _accuracy(model, data.take(test))
        except Exception as error:  # a user's scorer may raise anything
            trials.append(Trial(candidate, fold, np.nan, kept, f"scoring raised {error!r}"))
        else:
            problem = "the score is NaN" if np.isnan(score) else None
            trials.append(Trial(candidate, fold, score, kept, problem))
    return trials


def _accuracy(model: Model, test: Dataset) -> float:
    """On small tables, accuracy_score's checks would take longer than a warm-started fit."""
    is_right = model.predict_proba(test.X).argmax(axis=1) == test.codes
    return float(np.average(is_right, weights=test.weights))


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
