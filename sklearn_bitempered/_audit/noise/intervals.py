"""Estimate the share of the rows for which something holds, from a model and a random sample.

Each row has a weight w, an outcome y of 0 or 1 that is known only for some rows, and a model's
probability g of that outcome. The estimate is the weighted mean of y, with g where y is not known.

The interval must hold even if the model is poor. So it rests on n rows that were drawn at random,
without replacement, from a population of N, and on the difference estimator of survey sampling,
which is also known as prediction-powered inference:

    e      = w (y - g)                                   the model's error on a drawn row
    total  = sum_population w g + (N / n) sum_drawn e + sum_outside w y
    margin = t (N / n) sqrt((1 - n / N) sum_drawn (e - mean e)**2)

Here t is a quantile of Student's distribution with n - 1 degrees of freedom, and 1 - n / N is the
finite-population correction. A poor model has large errors, and so only widens the interval. The
totals are divided by the sum of the weights to give shares.

If few of the drawn outcomes are 1, the sample's variance is too small, so `_ends` puts a floor
under it. The interval is then widened to contain the estimate, and clipped to the range that the
known outcomes allow.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

# The quantile that gives the upper end of a 90% interval.
UPPER_END = 0.95
# A smaller sample gives an interval too rough to print.
MIN_SAMPLE = 20
# A sample of nearly clean labels may hold no error, and so show no variance. The variance is taken
# to be at least what this many errors would give.
UNSEEN_ERRORS = 1.5


class Sample(NamedTuple):
    """`rows` were drawn at random from `population`. Outcomes outside it are all known."""

    population: np.ndarray  # a mask of shape (n_rows,)
    rows: np.ndarray  # positions
    clusters: np.ndarray  # with tags, the table's row of each drawn cell; otherwise `rows`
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
    where `guess` stands in for it. No row's guess may depend on its own outcome. If the sample is
    too small, the ends are NaN, unless all of a group's outcomes are known.
    """
    guess = np.nan_to_num(guess)
    is_open = np.isnan(outcome)
    # The totals if every unknown outcome is 0, if every one is 1, and as the model expects.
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
    size = _totals(population, groups)  # N; like the other totals, of shape (n_groups,)
    own_groups = np.zeros(len(rows), np.intp) if groups is None else groups[rows]
    clusters = np.unique(clusters * len(size) + own_groups, return_inverse=True)[1]
    n_drawn = np.bincount(own_groups, minlength=len(size))
    by_model = _totals(weights * np.where(population, guess, outcome == 1), groups)
    # A sample that met few errors by luck shows too little variance. So the variance has two
    # floors: what the model expects of n rows, and what UNSEEN_ERRORS would give.
    squares = np.square(weights * population)
    modelled = n_drawn * _totals(squares * guess * (1 - guess), groups)
    unseen = UNSEEN_ERRORS * _totals(squares, groups) / size
    least_variance = np.maximum(modelled / size, unseen)
    # The count of a rare outcome is skewed, so the end that is nearer to a share of 1/2 needs more
    # room. `skew` is 1 for an outcome that is never expected, and -1 for one that always is.
    skew = 1 - 2 * _totals(guess * population, groups) / size
    ends = []
    # A drawn row whose answer is "?" counts as 0 for the low end, and as 1 for the high end.
    for undecided, side in (0, -1), (1, 1):
        errors = weights[rows] * (np.nan_to_num(outcome[rows], nan=undecided) - guess[rows])
        total = np.bincount(own_groups, errors, len(size))
        centred = errors - (total / n_drawn)[own_groups]
        # The cluster-robust sum of squares: the cells of one row are not independent.
        products = centred * np.bincount(clusters, centred)[clusters]
        variance = np.bincount(own_groups, products, len(size)) + unseen * (side * skew).clip(0)
        variance = np.maximum(variance, least_variance)
        margin = stdtrit(n_drawn - 1, UPPER_END) * np.sqrt((1 - n_drawn / size) * variance)
        ends.append(by_model + size / n_drawn * (total + side * margin))
    return ends


def _totals(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    return values.sum(keepdims=True) if groups is None else np.bincount(groups, values)
