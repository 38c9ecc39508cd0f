"""Estimate the share of the rows for which something holds, from a model and a random sample.

For the interval, the model's mean is corrected by its mean error on the sample, so a poor model
only widens it.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

# The chance below the upper end of a 90% interval.
UPPER_END = 0.95
# A smaller sample gives an interval too rough to print.
MIN_SAMPLE = 20
# A sample of nearly clean labels may hold no error, so its variance is at least that of so many.
UNSEEN_ERRORS = 1.5


class Sample(NamedTuple):
    """`rows` were drawn at random from `population`. The outcomes of all other rows are known."""

    population: np.ndarray  # a mask of shape (n_rows,)
    rows: np.ndarray  # positions
    clusters: np.ndarray  # shaped like `rows`; those of one cluster may have been drawn together
    is_enough: bool  # for an interval


def estimate_means(
    outcome: np.ndarray,
    guess: np.ndarray,
    weights: np.ndarray,
    sample: Sample,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Return each group's weighted mean outcome and the ends of its 90% interval; (3, n_groups).

    The arrays have the shape (n_rows,), and `groups` counts from 0. An outcome is 0 or 1, or NaN
    where `guess` stands in for it. No row's guess may depend on its own outcome.
    """
    guess = np.nan_to_num(guess)
    is_open = np.isnan(outcome)
    least = _totals(weights * (outcome == 1), groups)
    most = least + _totals(weights * is_open, groups)
    expected = least + _totals(weights * is_open * guess, groups)
    with np.errstate(invalid="ignore", divide="ignore"):  # a group may have no sample, or no weight
        if sample.is_enough:
            low, high = _ends(outcome, guess, weights, sample, groups)
            low = np.fmax(np.minimum(low, expected), least)
            high = np.fmin(np.maximum(high, expected), most)
        else:
            low = high = np.where(least == most, least, np.nan)
        return np.array([expected, low, high]) / _totals(weights, groups)


def _ends(
    outcome: np.ndarray, guess: np.ndarray, weights: np.ndarray, sample: Sample, groups: Any
) -> list[np.ndarray]:
    """Return the low and the high end of each group's total; NaN if under two rows were drawn."""
    population, rows, clusters, _ = sample
    size = _totals(population, groups)
    own_groups = np.zeros(len(rows), np.intp) if groups is None else groups[rows]
    clusters = np.unique(clusters * len(size) + own_groups, return_inverse=True)[1]
    n_drawn = np.bincount(own_groups, minlength=len(size))
    by_model = _totals(weights * np.where(population, guess, outcome == 1), groups)
    # A sample that met few errors by luck shows too little variance, and the model knows better.
    squares = np.square(weights * population)
    modelled = n_drawn * _totals(squares * guess * (1 - guess), groups)
    unseen = UNSEEN_ERRORS * _totals(squares, groups) / size
    least_variance = np.maximum(modelled / size, unseen)
    # The count of a rare outcome is skewed, so the end toward the middle needs more room.
    skew = 1 - 2 * _totals(guess * population, groups) / size
    ends = []
    for undecided, side in (0, -1), (1, 1):  # a row that has no answer counts both ways
        errors = weights[rows] * (np.nan_to_num(outcome[rows], nan=undecided) - guess[rows])
        total = np.bincount(own_groups, errors, len(size))
        centred = errors - (total / n_drawn)[own_groups]
        products = centred * np.bincount(clusters, centred)[clusters]
        variance = np.bincount(own_groups, products, len(size)) + unseen * (side * skew).clip(0)
        variance = np.maximum(variance, least_variance)
        margin = stdtrit(n_drawn - 1, UPPER_END) * np.sqrt((1 - n_drawn / size) * variance)
        ends.append(by_model + size / n_drawn * (total + side * margin))
    return ends


def _totals(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return values.sum(keepdims=True) if groups is None else np.bincount(groups, values)
