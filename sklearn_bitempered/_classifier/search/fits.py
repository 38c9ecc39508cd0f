"""Fit candidates to the folds, sharing what work can be shared."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ..._utils.data.dataset import Dataset
from ..._utils.data.folds import Fold
from ..._utils.validation.parameters import is_auto
from ..fit import fit_in_step, fit_network, settings_for, suited_to_rare_classes
from ..fitted import NetworkFit
from .candidates import Candidate, Grid

# Ranking candidates needs less precision than the final fit.
SEARCH_TOL = 1e-2

# A candidate, the number of a fold, and the fit to its training rows or the error that stopped it.
FoldFits = Iterator[tuple[Candidate, int, NetworkFit | Exception]]


class Batch(NamedTuple):
    """Fits that share work, and so go to one worker. `folds` are positions in the list of folds."""

    candidates: list[Candidate]
    folds: list[int]


def make_batches(grid: Grid, n_folds: int) -> list[Batch]:
    """Group the fits: an MLP's folds, or a linear model's alphas on one fold, the largest first."""
    candidates = list(dict.fromkeys(grid.candidates))
    if grid.is_mlp:
        return [Batch([candidate], list(range(n_folds))) for candidate in candidates]
    pairs = dict.fromkeys(candidate[:2] for candidate in candidates)
    paths = [sorted((c for c in candidates if c[:2] == pair), reverse=True) for pair in pairs]
    return [Batch(path, [fold]) for path, fold in product(paths, range(n_folds))]


def fit_batch(grid: Grid, batch: Batch, data: Dataset, folds: list[Fold]) -> FoldFits:
    """Yield the fit of each of the batch's candidates to each of its folds."""
    if not grid.is_mlp:
        yield from _fit_linear_path(grid, batch, data, folds)
        return
    (candidate,) = batch.candidates
    fits: Sequence[NetworkFit | Exception]
    try:
        fits = _fit_mlps(grid, candidate, data, folds)
    except (ValueError, ArithmeticError) as error:
        fits = [error] * len(folds)
    yield from ((candidate, fold, fit) for fold, fit in enumerate(fits))


def _fit_mlps(
    grid: Grid, candidate: Candidate, data: Dataset, folds: list[Fold]
) -> list[NetworkFit]:
    """Return a network for each fold, all stopped at the epoch that is best over the folds."""
    data = data.weighted_by(grid.params["class_weight"])
    splits = [(data.rows(training), data.rows(test)) for training, test in folds]
    largest = max((rows for rows, _ in splits), key=lambda rows: rows.n_rows)
    settings = settings_for(grid.params_of(candidate), largest)
    if is_auto(candidate.alpha):
        settings = suited_to_rare_classes(settings, largest, is_new=True)
    return fit_in_step(settings, splits, data.classes, grid.seed)


def _fit_linear_path(grid: Grid, batch: Batch, data: Dataset, folds: list[Fold]) -> FoldFits:
    """Yield the fits along a path of alphas, each warm-started from the one before."""
    (fold,), start = batch.folds, None
    rows = data.take(folds[fold][0]).weighted_by(grid.params["class_weight"]).rows()
    for candidate in batch.candidates:
        settings = settings_for(grid.params_of(candidate), rows)
        if is_auto(grid.params["tol"]):
            settings = replace(settings, tol=SEARCH_TOL)
        try:
            fit = fit_network(settings, rows, data.classes, start=start)
        except (ValueError, ArithmeticError) as error:
            yield candidate, fold, error
        else:
            start = fit.network
            yield candidate, fold, fit
