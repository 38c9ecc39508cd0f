"""Estimate the share of the rows for which something holds, from a model and a random sample.

The model's mean is corrected by its mean error on the sample, so a poor model only widens the
interval.
"""

from typing import NamedTuple

import numpy as np

# For a two-sided 90% interval.
NORMAL_QUANTILE = 1.645
# A smaller sample gives an interval too rough to print.
MIN_SAMPLE = 20
# A sample of nearly clean labels may hold no error, so its variance counts this many more.
UNSEEN_SURPRISES = 1.5


class Sample(NamedTuple):
    """`rows` were drawn at random from `population`. The outcomes of all other rows are known."""

    population: np.ndarray  # a mask of shape (n_rows,)
    rows: np.ndarray  # positions


def interval(
    outcome: np.ndarray, guess: np.ndarray, weights: np.ndarray, sample: Sample
) -> tuple[float, float]:
    """Return a 90% interval for the weighted mean of `outcome`, which is 0, 1 or NaN.

    The arrays have the shape (n_rows,). No row's `guess` may depend on its own outcome.
    """
    population, rows = sample
    size = int(population.sum())
    if len(rows) < min(MIN_SAMPLE, size):
        return np.nan, np.nan
    shares = weights / weights.sum()
    is_open = np.isnan(outcome)
    known = shares.sum(where=outcome == 1)
    expected = shares @ np.nan_to_num(np.where(population, guess, outcome), copy=False)
    surprises = UNSEEN_SURPRISES * np.mean(shares**2, where=population)
    ends = []
    for undecided, side in (0, -1), (1, 1):  # a row that has no answer counts both ways
        errors = shares[rows] * (np.nan_to_num(outcome[rows], nan=undecided) - guess[rows])
        variance = (1 - len(rows) / size) * (len(rows) * errors.var() + surprises)
        margin = NORMAL_QUANTILE * np.sqrt(variance)
        ends.append(expected + size / len(rows) * (errors.sum() + side * margin))
    low, high = np.clip(ends, known, known + shares.sum(where=is_open))
    return float(low), float(high)
