"""Score every candidate on every fold."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import Fold
from ..._utils.progress import Progress
from ..._utils.threads import run_jobs
from ..fitted import NetworkFit
from .candidates import Candidate, Grid
from .fits import Batch, fit_batch, make_batches
from .results import Trial, rank, tabulate
from .scoring import FoldScorer


class SearchResult(NamedTuple):
    table: dict[str, Any]  # cv_results_
    best_score: float
    leaders: dict[Candidate, list[Trial]]  # the best candidates in order, and their trials by fold


def search(
    grid: Grid,
    data: Dataset,
    folds: list[Fold],
    scorer: FoldScorer | None,
    *,
    n_leaders: int,
    n_jobs: int | None,
    progress: Progress,
) -> SearchResult:
    """Rank the candidates by `scorer`, or with None by accuracy."""
    batches = make_batches(grid, len(folds))
    results = run_jobs(partial(_try, grid, data, folds, scorer), batches, n_jobs)
    trials: list[Trial] = []
    for done, found in enumerate(progress.stage(results, len(batches)), start=1):
        trials += found
        progress.say(f"[{done}/{len(batches)}] {_describe_best(found)}")
    table = tabulate(grid.candidates, trials, len(folds))
    means = dict(zip(grid.candidates, table["mean_test_score"], strict=True))
    rows = np.concatenate([test for _, test in folds])
    tested = None if scorer else Dataset(None, data.codes[rows], data.weights[rows], data.classes)
    best = rank(means, trials, tested)[:n_leaders]
    leaders = {leader: [t for t in trials if t.candidate == leader] for leader in best}
    return SearchResult(table, float(means[best[0]]), leaders)


def _try(
    grid: Grid, data: Dataset, folds: list[Fold], scorer: FoldScorer | None, batch: Batch
) -> list[Trial]:
    """Fit a batch, and score each fit on its fold's test rows."""
    trials = []
    test_rows = lru_cache(1)(lambda fold: data.take(folds[fold][1]))  # a path of alphas shares them
    for candidate, fold, fit in fit_batch(grid, batch, data, folds):
        if isinstance(fit, Exception):
            trials.append(Trial(candidate, fold, np.nan, str(fit)))
            continue
        trial = _score_accuracy(candidate, fold, fit, test_rows(fold))
        if scorer is not None:
            try:
                score, warning = scorer(candidate, fit, folds[fold][1])
                problem = "the score is NaN" if np.isnan(score) else None
                trial = trial._replace(score=score, error=problem, warning=warning)
            except Exception as error:  # a user's scorer may raise anything
                trial = trial._replace(score=np.nan, error=f"scoring raised {error!r}")
        # A whole grid of wide linear models is too much to keep, and none is a final model.
        trials.append(trial._replace(fit=fit if grid.is_mlp else None))
    return trials


def _score_accuracy(candidate: Candidate, fold: int, fit: NetworkFit, test: Dataset) -> Trial:
    """Score a fit on its `test` rows.

    On small tables, the checks of scikit-learn's metrics would take longer than a fit.
    """
    proba = fit.network.predict_proba(test.X)
    shares = test.weights / test.weights.sum()
    is_right = proba.argmax(axis=1) == test.codes
    proba[np.arange(len(proba)), test.codes] -= 1
    brier = float(shares @ np.einsum("ij,ij->i", proba, proba))
    accuracy = float(np.average(is_right, weights=test.weights))
    return Trial(candidate, fold, accuracy, brier=brier, is_right=is_right)


def _describe_best(trials: list[Trial]) -> str:
    best = max(trials, key=lambda trial: np.nan_to_num(trial.score, nan=-np.inf))
    values = ", ".join(f"{name}={value}" for name, value in best.candidate._asdict().items())
    return f"{values}: {best.score:.4f} on fold {best.fold}"
