"""Fit every candidate to every fold, sharing what work can be shared, and score the fits."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from operator import call
from typing import Any

import numpy as np

from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import Fold
from ..._utils.progress import Progress
from ..._utils.threads import run_jobs
from ..._utils.validation.parameters import is_auto
from ..._utils.validation.routing import Metadata, take_rows
from ..estimator import as_classifier
from ..fit import fit_in_step, fit_network, settings_for, suited_to_rare_classes
from ..fitted import NetworkFit
from .candidates import Candidate, Grid
from .results import Trial, Trials
from .scoring import apply_scorer

# Ranking candidates needs less precision than the final fit.
SEARCH_TOL = 1e-2


@dataclass(frozen=True)
class GridSearch:
    grid: Grid
    data: Dataset
    folds: list[Fold]
    scorer: Any  # None means accuracy
    score_params: Metadata

    def run(self, n_jobs: int | None, progress: Progress) -> Trials:
        """Try all candidates. A job is an MLP's folds, or a linear model's alphas on one fold."""
        trials: Trials = {candidate: [] for candidate in self.grid.candidates}
        if self.grid.is_mlp:
            jobs = [partial(self._try_mlps, candidate) for candidate in trials]
        else:
            pairs = dict.fromkeys(candidate[:2] for candidate in trials)
            paths = [sorted((c for c in trials if c[:2] == pair), reverse=True) for pair in pairs]
            jobs = [partial(self._try_path, *job) for job in product(paths, range(len(self.folds)))]
        results = progress.stage(run_jobs(call, jobs, n_jobs), len(jobs))
        for done, found in enumerate(results, start=1):
            for trial in found:
                trials[trial.candidate].append(trial)
            progress.say(f"[{done}/{len(jobs)}] {_describe_best(found)}")
        return trials

    def _try_mlps(self, candidate: Candidate) -> list[Trial]:
        """Fit a network to each fold, and stop all at the epoch that is best over the folds."""
        data = self.data.weighted_by(self.grid.params["class_weight"])
        splits = [(data.rows(training), data.rows(test)) for training, test in self.folds]
        largest = max((rows for rows, _ in splits), key=lambda rows: rows.n_rows)
        settings = settings_for(self.grid.params_of(candidate), largest)
        if is_auto(candidate.alpha):
            settings = suited_to_rare_classes(settings, largest, is_new=True)
        try:
            fits = fit_in_step(settings, splits, data.classes, self.grid.seed)
        except (ValueError, ArithmeticError) as error:
            return [Trial(candidate, fold, np.nan, str(error)) for fold in range(len(splits))]
        tests = (self.data.take(test) for _, test in self.folds)
        return [self._score(candidate, fold, fits[fold], test) for fold, test in enumerate(tests)]

    def _try_path(self, path: list[Candidate], fold: int) -> list[Trial]:
        """Fit linear models along a path of falling alphas, each from the one before."""
        training, test = map(self.data.take, self.folds[fold])
        rows = training.weighted_by(self.grid.params["class_weight"]).rows()
        trials, start = [], None
        for candidate in path:
            settings = settings_for(self.grid.params_of(candidate), rows)
            if is_auto(self.grid.params["tol"]):
                settings = replace(settings, tol=SEARCH_TOL)
            try:
                fit = fit_network(settings, rows, self.data.classes, start=start)
            except (ValueError, ArithmeticError) as error:
                trials.append(Trial(candidate, fold, np.nan, str(error)))
                continue
            start = fit.network
            # A whole grid of wide linear models is too much to keep, and none is a final model.
            trials.append(self._score(candidate, fold, fit, test)._replace(fit=None))
        return trials

    def _score(self, candidate: Candidate, fold: int, fit: NetworkFit, test: Dataset) -> Trial:
        # On small tables, the checks of scikit-learn's metrics would take longer than a fit.
        proba = fit.network.predict_proba(test.X)
        is_right = proba.argmax(axis=1) == test.codes
        proba[np.arange(len(proba)), test.codes] -= 1
        brier = float(np.average(np.einsum("ij,ij->i", proba, proba), weights=test.weights))
        accuracy = float(np.average(is_right, weights=test.weights))
        trial = Trial(candidate, fold, accuracy, fit=fit, brier=brier, is_right=is_right)
        if self.scorer is None:
            return trial
        model = as_classifier(self.grid.params_of(candidate), fit, test.classes)
        rows = self.folds[fold][1]  # taken afresh, since a scorer may change its X
        params = take_rows(self.score_params, rows, len(self.data.codes))
        try:
            score, warning = apply_scorer(self.scorer, model, self.data.take(rows), params)
        except Exception as error:  # a user's scorer may raise anything
            return trial._replace(score=np.nan, error=f"scoring raised {error!r}")
        problem = "the score is NaN" if np.isnan(score) else None
        return trial._replace(score=score, error=problem, warning=warning)


def _describe_best(trials: list[Trial]) -> str:
    best = max(trials, key=lambda trial: np.nan_to_num(trial.score, nan=-np.inf))
    values = ", ".join(f"{name}={value}" for name, value in best.candidate._asdict().items())
    return f"{values}: {best.score:.4f} on fold {best.fold}"
