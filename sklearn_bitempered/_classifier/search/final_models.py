"""From a search's best candidates to the models that it predicts with."""

from typing import Any, NamedTuple

from ..._utils.data.dataset import Dataset
from ..._utils.warning_classes import UnpredictedClassWarning
from ..fit import fit_dataset
from ..fitted import NetworkFit
from .candidates import Grid
from .grid_search import SearchResult


class FinalModel(NamedTuple):
    params: dict[str, Any]  # BiTemperedClassifier's
    fit: NetworkFit


def final_models(grid: Grid, found: SearchResult, data: Dataset) -> list[FinalModel]:
    """Return the best linear model fitted to all rows, or the leading MLPs of each fold."""
    models = []
    for leader, trials in found.leaders.items():
        params = grid.params_of(leader)
        if grid.is_mlp:
            models += [FinalModel(params, trial.fit) for trial in trials if trial.fit]
        else:
            models.append(FinalModel(params, fit_dataset(params, data, grid.seed)))
    return models


def shared_diagnostics(models: list[FinalModel]) -> list[Warning]:
    """Return the models' warnings, with UnpredictedClassWarning only if at least half gave one."""
    found = [warning for model in models for warning in model.fit.diagnostics]
    others = [warning for warning in found if not isinstance(warning, UnpredictedClassWarning)]
    return found if 2 * (len(found) - len(others)) >= len(models) else others
