"""Find a segment of the rows, such as one branch or period, that was labelled carelessly.

Within one, the labels hardly follow an additive model's scores, and even its most confident rows
are often wrong. A region that is merely hard shows one of those signs, but seldom both.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

# Each column is cut at this many quantiles, and a segment is any run of the bins between them.
N_BINS = 24
# A smaller segment cannot be told from chance, and a larger one is the rule, not the exception.
MIN_ROWS, MAX_SHARE = 50, 0.6
# In standard errors, how far the slope of the labels on the scores must fall within a segment, and
# to what share of the slope outside. Clean tables reach 6 by chance and by their interactions.
MIN_FALL, MAX_SLOPE = 6.5, 0.45
# Among the most confident quarter of its rows, this many more must be wrong than outside.
CONFIDENT_QUANTILE, MIN_EXTRA_ERRORS = 0.75, 0.2
# The segments with the steepest falls are mostly one and the same, so few need the second test.
N_TESTED = 20


class Segment(NamedTuple):
    """The rows with `low < x <= high` in one column."""

    column: int
    low: float
    high: float

    def holds(self, columns: np.ndarray) -> np.ndarray:
        return (columns[:, self.column] > self.low) & (columns[:, self.column] <= self.high)


def find_careless_segment(
    columns: np.ndarray, proba: np.ndarray, labels: np.ndarray
) -> Segment | None:
    """`proba` is a linear model's, out of fold."""
    terms = _regression_terms(proba, labels)
    found = [pair for j in range(columns.shape[1]) for pair in _steepest(j, columns[:, j], terms)]
    confidence, is_wrong = proba.max(axis=1), proba.argmax(axis=1) != labels

    def confident_errors(rows: np.ndarray) -> float:
        bar = np.quantile(confidence[rows], CONFIDENT_QUANTILE)
        return is_wrong[rows & (confidence >= bar)].mean()

    for _, segment in sorted(found, reverse=True)[:N_TESTED]:
        inside = segment.holds(columns)
        if confident_errors(inside) > confident_errors(~inside) + MIN_EXTRA_ERRORS:
            return segment
    return None


def _regression_terms(proba: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's terms of one Newton step in each class's log-odds: (rows, 5, classes)."""
    classes = np.arange(proba.shape[1]) if proba.shape[1] > 2 else np.ones(1, int)
    p = proba[:, classes].clip(1e-4, 1 - 1e-4)
    x, weight, error = np.log(p / (1 - p)), p * (1 - p), (labels[:, None] == classes) - p
    return np.stack([weight, weight * x, weight * x * x, error, error * x], axis=1)


def _slope_and_variance(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    weight, first, second, error, moment = np.moveaxis(sums, 1, 0)
    information = (second - first**2 / weight).sum(axis=1).clip(min=1e-9)
    return 1 + (moment - error * first / weight).sum(axis=1) / information, 1 / information


def _steepest(
    column: int, values: np.ndarray, terms: np.ndarray
) -> Iterator[tuple[float, Segment]]:
    """Yield the column's segment whose slope falls most, if it falls enough."""
    cuts = np.unique(np.quantile(values, np.arange(N_BINS) / N_BINS, method="lower"))
    bins = np.searchsorted(cuts, values)
    members = csr_array(
        (np.ones(len(bins)), (bins, np.arange(len(bins)))), (len(cuts) + 1, len(bins))
    )
    sums = np.vstack(
        [0 * terms[:1], (members @ terms.reshape(len(bins), -1)).reshape(-1, *terms.shape[1:])]
    ).cumsum(axis=0)
    counts = np.r_[0, members.sum(axis=1)].cumsum()
    first, last = np.triu_indices(len(counts), 1)
    size = counts[last] - counts[first]
    first, last = (
        ends[(size >= MIN_ROWS) & (size <= MAX_SHARE * len(bins))] for ends in (first, last)
    )
    inside = sums[last] - sums[first]
    (slope, variance), (usual, usual_variance) = map(
        _slope_and_variance, (inside, sums[-1] - inside)
    )
    fall = (usual - slope) / np.sqrt(variance + usual_variance) * (slope < MAX_SLOPE * usual)
    if len(fall) and fall.max() > MIN_FALL:
        edges, best = np.r_[-np.inf, cuts, np.inf], fall.argmax()
        high = np.inf if counts[last[best]] == len(bins) else edges[last[best]]
        yield fall[best], Segment(column, edges[first[best]], high)
