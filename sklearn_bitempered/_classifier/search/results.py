"""The table of a search's scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from ..._utils.data.dataset import Dataset
from ..._utils.warning_classes import warn, warn_once_each
from ..fitted import NetworkFit
from .candidates import Candidate


class Trial(NamedTuple):
    """One candidate on one fold."""

    candidate: Candidate
    fold: int
    score: float
    error: str | None = None
    warning: Warning | None = None
    fit: NetworkFit | None = None
    brier: float = np.nan
    is_right: np.ndarray | None = None  # of shape (n_test_rows,)


Trials = dict[Candidate, list[Trial]]  # each candidate's, in the order of the folds


def tabulate(candidates: Sequence[Candidate], by_candidate: Trials) -> dict[str, Any]:
    """Return `cv_results_`, in GridSearchCV's layout, and warn of the trials that failed."""
    trials = [trial for found in by_candidate.values() for trial in found]
    scores = np.array([[trial.score for trial in by_candidate[c]] for c in candidates])
    # Skip a fold that no candidate can be scored on, for example because it lacks a class.
    usable = scores[:, ~np.isnan(scores).all(axis=0)]
    failed = [trial for trial in trials if trial.error]
    if failed:
        first = f"the first at {failed[0].candidate}: {failed[0].error}"
        report = f"{len(failed)} of {len(trials)} fits failed, {first}"
        if not usable.size or np.isnan(usable).any(axis=1).all():
            raise ValueError(f"No candidate could be scored. {report}")
        warn(FitFailedWarning(f"The search went on, although {report}"))
    warn_once_each(trial.warning for trial in trials if trial.warning)
    means = usable.mean(axis=1)
    by_name = pd.DataFrame(candidates).items()
    return {
        **{f"param_{name}": np.array(values) for name, values in by_name},
        "params": [candidate._asdict() for candidate in candidates],
        **{f"split{fold}_test_score": column for fold, column in enumerate(scores.T)},
        "mean_test_score": means,
        "std_test_score": usable.std(axis=1),
        "rank_test_score": rankdata(-np.where(np.isnan(means), -np.inf, means), "min").astype(int),
    }


def rank(means: dict[Candidate, float], trials: Trials, tested: Dataset | None) -> list[Candidate]:
    """Return the candidates that could be scored, the best first. The Brier score breaks ties.

    It also breaks near ties in accuracy, if `tested` holds all folds' test rows, concatenated.
    """
    scored = {c: trials[c] for c in means if not np.isnan(means[c])}
    brier = {c: np.nanmean([trial.brier for trial in found]) for c, found in scored.items()}
    order = sorted(scored, key=lambda c: (-float(f"{means[c]:.12g}"), brier[c]))
    if tested is None or any(t.error for c in order for t in scored[c]):
        return order
    hits = {c: np.concatenate([t.is_right for t in scored[c]]) for c in order}  # type: ignore[misc]

    # Two accuracies nearly tie if they differ by at most `near_tie` standard errors. The more one
    # class dominates, the less accuracy tells, so that grows from the largest class's share of the
    # rows, to two where it has them all.
    weights = tested.weights
    share = np.bincount(tested.codes, weights).max() / weights.sum()
    near_tie = share * max(1, 2 * share)

    def is_near(candidate: Candidate) -> bool:
        error = np.sqrt(weights @ (hits[candidate] != hits[order[0]])) / weights.sum()
        return bool(means[order[0]] - means[candidate] <= near_tie * error)

    near = sorted(filter(is_near, order), key=brier.__getitem__)
    return near + [candidate for candidate in order if candidate not in near]
