"""From a search's best candidates to the models that it predicts with."""

from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.folds import Fold, mean_by_row
from .._networks.fit import fit_dataset
from .._networks.fitted import NetworkFit
from .._noise.fit import debiasing_weights
from .._utils.warning_classes import UnpredictedClassWarning
from .candidates import Grid
from .fits import fit_mlps
from .search import SearchResult


class FinalModel(NamedTuple):
    params: dict[str, Any]  # BiTemperedClassifier's
    fit: NetworkFit


def final_models(
    grid: Grid, found: SearchResult, data: Dataset, folds: list[Fold], *, debias: bool
) -> list[FinalModel]:
    """Return the best linear model fitted to all rows, or the leading MLPs of each fold.

    With `debias`, classes are weighted to undo any bias of the wrong labels toward some classes.
    """
    class_weight = _debiasing_class_weight(found, data, folds) if debias else None
    if class_weight:
        grid = grid._replace(params={**grid.params, "class_weight": class_weight})
    models = []
    for leader, trials in found.leaders.items():
        fits = [trial.fit for trial in trials if trial.fit]
        if not grid.is_mlp:
            fits = [fit_dataset(grid.params_of(leader), data, grid.seed)]
        elif class_weight:
            fits = fit_mlps(grid, leader, data, folds)
        models += [FinalModel(grid.params_of(leader), fit) for fit in fits]
    return models


def _debiasing_class_weight(
    found: SearchResult, data: Dataset, folds: list[Fold]
) -> dict[Any, float] | None:
    """Return class weights that undo the bias seen in the best candidates' out-of-fold output."""
    samples = [(t.fold, *t.sample) for trials in found.leaders.values() for t in trials if t.sample]
    tests = [folds[fold][1][kept] for fold, kept, _ in samples]
    rows = np.unique(np.concatenate(tests))
    places = [np.searchsorted(rows, test) for test in tests]
    proba = mean_by_row(places, [proba for *_, proba in samples], len(rows))
    factors = debiasing_weights(proba, data.codes[rows], data.weights[rows])
    if factors is None:
        return None
    return dict(zip(data.classes.tolist(), factors.tolist(), strict=True))


def shared_diagnostics(models: list[FinalModel]) -> list[Warning]:
    """Return the models' warnings, with UnpredictedClassWarning only if at least half gave one."""
    found = [warning for model in models for warning in model.fit.diagnostics]
    others = [warning for warning in found if not isinstance(warning, UnpredictedClassWarning)]
    return found if 2 * (len(found) - len(others)) >= len(models) else others
