"""The temperatures and penalties that a search tries."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from ..._utils.data.dataset import Dataset
from ..._utils.validation.parameters import check_grid, draw_seed, is_auto
from ..fit import settings_for
from ..training import automatic_alpha, summarise_columns

LINEAR_TEMPERATURES = ((1, 1), (0.5, 1.3), (0.5, 2), (0, 1))
MLP_TEMPERATURES = ((1, 1), (0.5, 1.5), (0.2, 2))
# A linear model's alphas, as multiples of the one that alpha="auto" chooses.
LINEAR_FACTORS = (10, 3, 1, 0.3)


class Candidate(NamedTuple):
    t1: float
    t2: float
    alpha: float | str  # "auto" for an MLP, whose inputs then get penalties of their own


# LogisticRegression's defaults, which users compare with.
BASELINE = Candidate(1.0, 1.0, 1.0)


class Grid(NamedTuple):
    params: Mapping[str, Any]  # BiTemperedClassifier's, with an integer `random_state`
    candidates: list[Candidate]

    @property
    def is_mlp(self) -> bool:
        return bool(self.params["hidden_layer_sizes"])

    @property
    def seed(self) -> int:
        return draw_seed(self.params["random_state"])

    def params_of(self, candidate: Candidate) -> dict[str, Any]:
        return {**self.params, **candidate._asdict()}


def make_grid(params: Mapping[str, Any], temperatures: Any, alphas: Any, data: Dataset) -> Grid:
    """Cross the temperatures with the alphas, either of which may be "auto"."""
    rows = data.weighted_by(params["class_weight"]).rows()
    settings = settings_for({**params, "alpha": "auto"}, rows)  # refuses what would fail them all
    is_mlp = settings.hidden_layer_sizes
    is_default = is_auto(temperatures) and is_auto(alphas)
    if is_auto(temperatures):
        temperatures = MLP_TEMPERATURES if is_mlp else LINEAR_TEMPERATURES
    if is_auto(alphas) and not is_mlp:
        choice = automatic_alpha(settings, rows, summarise_columns(settings, rows))
        centre = choice.alpha_at(settings.l1_ratio)
        alphas = [float(f"{centre * factor:.2g}") for factor in LINEAR_FACTORS]
    pairs = product(*check_grid(temperatures, alphas))
    candidates = [Candidate(t1, t2, alpha) for (t1, t2), alpha in pairs]
    if is_default and BASELINE not in candidates:
        candidates.append(BASELINE)
    return Grid(params, candidates)
