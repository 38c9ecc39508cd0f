"""Score every candidate of a grid on every fold."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from ._classifier import BiTemperedClassifier
from ._folds import Data, Fold, fit_in_step, fit_path


class Candidate(NamedTuple):
    t1: float
    t2: float
    alpha: float


class Trial(NamedTuple):
    """One candidate on one fold."""

    candidate: Candidate
    fold: int
    score: float
    model: BiTemperedClassifier | None = None
    error: str | None = None


@dataclass
class Search:
    """`template` carries the fixed parameters, `classes_` and `n_features_in_`."""

    template: BiTemperedClassifier
    data: Data
    folds: list[Fold]
    scorer: Callable[..., float]
    seed: int

    def run(self, candidates: list[Candidate], n_jobs: int | None, verbose: int) -> list[Trial]:
        candidates = list(dict.fromkeys(candidates))
        if self.template.hidden_layer_sizes:
            tasks = [delayed(self._try_mlp)(candidate) for candidate in candidates]
        else:
            pairs = dict.fromkeys(candidate[:2] for candidate in candidates)
            paths = [
                sorted((c for c in candidates if c[:2] == pair), reverse=True) for pair in pairs
            ]
            tasks = [
                delayed(self._try_path)(*task) for task in product(paths, range(len(self.folds)))
            ]
        trials: list[Trial] = []
        for done, batch in enumerate(Parallel(n_jobs, return_as="generator")(tasks), start=1):
            trials += batch
            if verbose:
                print(f"[{done}/{len(tasks)}] {_describe_best(batch)}", flush=True)
        return trials

    def fit_folds(self, candidate: Candidate) -> list[BiTemperedClassifier]:
        template = copy(self.template).set_params(**candidate._asdict())
        if template.hidden_layer_sizes:
            return fit_in_step(template, self.data, self.folds, self.seed)
        models = []
        for training, _ in self.folds:
            (model,) = fit_path(template, [candidate.alpha], self.data, training)
            if isinstance(model, Exception):
                raise model
            models.append(model)
        return models

    def _try_mlp(self, candidate: Candidate) -> list[Trial]:
        try:
            models = self.fit_folds(candidate)
        except (ValueError, ArithmeticError) as error:
            return [self._judge(candidate, fold, error, None) for fold in range(len(self.folds))]
        return [
            self._judge(candidate, fold, model, self.data.X[self.folds[fold][1]])
            for fold, model in enumerate(models)
        ]

    def _try_path(self, path: list[Candidate], fold: int) -> list[Trial]:
        training, test = self.folds[fold]
        template, X_test = copy(self.template).set_params(**path[0]._asdict()), self.data.X[test]
        models = fit_path(template, [candidate.alpha for candidate in path], self.data, training)
        # A whole grid of wide linear models is too much to keep, and the best is quickly refitted.
        return [
            self._judge(candidate, fold, model, X_test)._replace(model=None)
            for candidate, model in zip(path, models, strict=True)
        ]

    def _judge(
        self, candidate: Candidate, fold: int, model: BiTemperedClassifier | Exception, X_test: Any
    ) -> Trial:
        if isinstance(model, Exception):
            return Trial(candidate, fold, np.nan, error=str(model))
        test = self.folds[fold][1]
        weights = self.data.weights[test]
        weighting = {} if (weights == 1).all() else {"sample_weight": weights}
        try:
            score = float(self.scorer(model, X_test, self.data.y[test], **weighting))
        except Exception as error:  # a user's scorer may raise anything
            return Trial(candidate, fold, np.nan, error=f"scoring raised {error!r}")
        return Trial(candidate, fold, score, model, "the score is NaN" if np.isnan(score) else None)


def _describe_best(trials: list[Trial]) -> str:
    best = max(trials, key=lambda trial: np.nan_to_num(trial.score, nan=-np.inf))
    t1, t2, alpha = best.candidate
    return f"t1={t1:g}, t2={t2:g}, alpha={alpha:g}: {best.score:.4f} on fold {best.fold}"


def tabulate(candidates: list[Candidate], trials: list[Trial], n_folds: int) -> dict[str, Any]:
    """Return `cv_results_`, in GridSearchCV's layout, and warn of the trials that failed."""
    by_key = {(trial.candidate, trial.fold): trial.score for trial in trials}
    scores = np.array([[by_key[c, fold] for fold in range(n_folds)] for c in candidates])
    # A fold that no candidate can be scored on, for want of a class say, tells none apart.
    usable = scores[:, ~np.isnan(scores).all(axis=0)]
    failed = [trial for trial in trials if trial.error]
    if failed:
        first = f"the first at {failed[0].candidate}: {failed[0].error}"
        report = f"{len(failed)} of {len(trials)} fits failed, {first}"
        if not usable.size or np.isnan(usable).any(axis=1).all():
            raise ValueError(f"No candidate could be scored. {report}")
        warnings.warn(f"The search went on, although {report}", FitFailedWarning, stacklevel=4)
    means = usable.mean(axis=1)
    by_name = zip(Candidate._fields, np.transpose(candidates), strict=True)
    return {
        **{f"param_{name}": values for name, values in by_name},
        "params": [candidate._asdict() for candidate in candidates],
        **{f"split{fold}_test_score": scores[:, fold] for fold in range(n_folds)},
        "mean_test_score": means,
        "std_test_score": usable.std(axis=1),
        "rank_test_score": rankdata(-np.where(np.isnan(means), -np.inf, means), "min").astype(int),
    }
