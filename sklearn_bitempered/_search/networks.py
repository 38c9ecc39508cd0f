"""The linear and the MLP family."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

from .._data.dataset import Dataset
from .._data.folds import Fold
from .._networks.fit import fit_dataset, fit_in_step, fit_network, settings_for
from .._networks.fitted import NetworkFit
from .._networks.training import automatic_alpha, survey
from .._validation.parameters import check_grid, draw_seed, is_auto
from .family import Batch

LINEAR_TEMPERATURES = ((1, 1), (0.5, 1.3), (0.5, 2), (0, 1))
MLP_TEMPERATURES = ((1, 1), (0.5, 1.5), (0.2, 2))
# The alphas to try, as multiples of the one that the evidence chooses.
LINEAR_FACTORS, MLP_FACTORS = (10, 3, 1, 0.3), (2, 0.3)
# Ranking candidates needs less precision than the final fit.
SEARCH_TOL = 1e-2


class NetworkCandidate(NamedTuple):
    t1: float
    t2: float
    alpha: float


# LogisticRegression's defaults, which users compare with.
BASELINE = NetworkCandidate(1.0, 1.0, 1.0)

FoldFits = Iterator[tuple[NetworkCandidate, int, NetworkFit | Exception]]


@dataclass(frozen=True)
class NetworkFamily:
    """`params` are BiTemperedClassifier's, with an integer `random_state`."""

    params: Mapping[str, Any]
    candidates: Sequence[NetworkCandidate]

    def params_of(self, candidate: NetworkCandidate) -> dict[str, Any]:
        return {**self.params, **candidate._asdict()}

    @property
    def seed(self) -> int:
        return draw_seed(self.params["random_state"])


class LinearFamily(NetworkFamily):
    """Each pair of temperatures walks down its alphas, each fit starting from the last."""

    averages_folds = False

    def batches(self, candidates: list[NetworkCandidate], n_folds: int) -> list[Batch]:
        pairs = dict.fromkeys(candidate[:2] for candidate in candidates)
        paths = [sorted((c for c in candidates if c[:2] == pair), reverse=True) for pair in pairs]
        return [Batch(path, [fold]) for path, fold in product(paths, range(n_folds))]

    def fit_folds(self, batch: Batch, data: Dataset, folds: list[Fold]) -> FoldFits:
        for fold in batch.folds:
            rows = data.take(folds[fold][0]).weighted_by(self.params["class_weight"]).rows()
            start = None
            for candidate in batch.candidates:
                settings = settings_for(self.params_of(candidate), rows)
                if is_auto(self.params["tol"]):
                    settings = replace(settings, tol=SEARCH_TOL)
                try:
                    fit = fit_network(settings, rows, data.classes, start=start)
                except (ValueError, ArithmeticError) as error:
                    yield candidate, fold, error
                else:
                    start = fit.network
                    yield candidate, fold, fit

    def refit(
        self, candidate: NetworkCandidate, data: Dataset, folds: list[Fold]
    ) -> list[NetworkFit]:
        return [fit_dataset(self.params_of(candidate), data, self.seed)]


class MLPFamily(NetworkFamily):
    """A candidate's folds train in step, and stop at the epoch that is best over all of them."""

    averages_folds = True

    def batches(self, candidates: list[NetworkCandidate], n_folds: int) -> list[Batch]:
        return [Batch([candidate], list(range(n_folds))) for candidate in candidates]

    def fit_folds(self, batch: Batch, data: Dataset, folds: list[Fold]) -> FoldFits:
        for candidate in batch.candidates:
            fits: Sequence[NetworkFit | Exception]
            try:
                fits = self.refit(candidate, data, folds)
            except (ValueError, ArithmeticError) as error:
                fits = [error] * len(folds)
            yield from ((candidate, fold, fits[fold]) for fold in batch.folds)

    def refit(
        self, candidate: NetworkCandidate, data: Dataset, folds: list[Fold]
    ) -> list[NetworkFit]:
        data = data.weighted_by(self.params["class_weight"])
        splits = [(data.rows(training), data.rows(test)) for training, test in folds]
        largest = max((rows for rows, _ in splits), key=lambda rows: rows.n_rows)
        settings = settings_for(self.params_of(candidate), largest)
        return fit_in_step(settings, splits, data.classes, self.seed)


def network_family(
    params: Mapping[str, Any], temperatures: Any, alphas: Any, data: Dataset
) -> LinearFamily | MLPFamily:
    rows = data.weighted_by(params["class_weight"]).rows()
    settings = settings_for({**params, "alpha": "auto"}, rows)  # refuses what would fail them all
    is_mlp, is_default = settings.hidden_layer_sizes, is_auto(temperatures) and is_auto(alphas)
    if is_auto(temperatures):
        temperatures = MLP_TEMPERATURES if is_mlp else LINEAR_TEMPERATURES
    if is_auto(alphas):
        centre = automatic_alpha(settings, rows, survey(settings, rows)).alpha
        factors = MLP_FACTORS if is_mlp else LINEAR_FACTORS
        alphas = [float(f"{centre * factor:.2g}") for factor in factors]
    grid = product(*check_grid(temperatures, alphas))
    candidates = [NetworkCandidate(t1, t2, alpha) for (t1, t2), alpha in grid]
    if is_default and BASELINE not in candidates:
        candidates.append(BASELINE)
    return (MLPFamily if is_mlp else LinearFamily)(params, candidates)
