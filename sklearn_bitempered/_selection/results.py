"""The table of a search's scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from .._utils.warning_classes import warn
from .family import Candidate, Model


class Trial(NamedTuple):
    """One candidate on one fold."""

    candidate: Candidate
    fold: int
    score: float
    model: Model | None = None
    error: str | None = None


def tabulate(candidates: Sequence[Candidate], trials: list[Trial], n_folds: int) -> dict[str, Any]:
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
        warn(FitFailedWarning(f"The search went on, although {report}"))
    means = usable.mean(axis=1)
    by_name = zip(candidates[0]._fields, np.transpose(candidates), strict=True)
    return {
        **{f"param_{name}": values for name, values in by_name},
        "params": [candidate._asdict() for candidate in candidates],
        **{f"split{fold}_test_score": scores[:, fold] for fold in range(n_folds)},
        "mean_test_score": means,
        "std_test_score": usable.std(axis=1),
        "rank_test_score": rankdata(-np.where(np.isnan(means), -np.inf, means), "min").astype(int),
    }


def rank(candidates: Sequence[Candidate], table: dict[str, Any]) -> list[int]:
    """Return the positions of the distinct candidates that could be scored, the best first."""
    order = np.argsort(table["rank_test_score"], kind="stable")
    scored = (candidates[i] for i in order if not np.isnan(table["mean_test_score"][i]))
    return [candidates.index(candidate) for candidate in dict.fromkeys(scored)]
