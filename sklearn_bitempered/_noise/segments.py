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
# And that by so many standard errors, since the segment was picked among thousands.
MIN_SURPRISE = 4.5
# The segments with the steepest falls are mostly one and the same, so few need the second test.
N_TESTED = 20


class Segment(NamedTuple):
    """The rows with `low < x <= high` in one column."""

    column: int
    low: float
    high: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values <= self.high)


def find_careless_segment(
    columns: np.ndarray, proba: np.ndarray, labels: np.ndarray
) -> Segment | None:
    """Search `columns`, of shape (n_rows, n_columns), with a linear model's out-of-fold `proba`."""
    terms, is_wrong = _regression_terms(proba, labels), proba.argmax(axis=1) != labels
    found = [
        pair for j, values in enumerate(columns.T) for pair in _steepest(j, values, terms, is_wrong)
    ]
    steepest = (segment for _, segment in sorted(found, reverse=True)[:N_TESTED])
    failing = (s for s in steepest if fails_when_sure(s.holds(columns[:, s.column]), proba, labels))
    return next(failing, None)


def fails_when_sure(inside: np.ndarray, proba: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether a model's surest rows in the mask `inside` are wrong far more than outside.

    Rows are compared within each predicted class, or one much confused class would pass for a
    careless segment.
    """
    predicted, confidence = proba.argmax(axis=1), proba.max(axis=1)
    is_wrong = predicted != labels

    def surest(rows: np.ndarray) -> np.ndarray:
        return rows & (confidence >= np.quantile(confidence[rows], CONFIDENT_QUANTILE))

    sure, expected = surest(inside), 0.0
    for code, count in zip(*np.unique(predicted[sure], return_counts=True), strict=True):
        others = ~inside & (predicted == code)
        if not others.any():
            expected += is_wrong[sure & (predicted == code)].sum()
        else:
            outside = is_wrong[surest(others)]
            expected += count * (outside.sum() + 1) / (len(outside) + 2)
    extra = is_wrong[sure].sum() - expected
    return extra > max(MIN_EXTRA_ERRORS * sure.sum(), MIN_SURPRISE * np.sqrt(expected))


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
    column: int, values: np.ndarray, terms: np.ndarray, is_wrong: np.ndarray
) -> Iterator[tuple[float, Segment]]:
    """Yield the column's likeliest segment, if the slope falls enough in any."""
    cuts = np.unique(np.quantile(values, np.arange(N_BINS) / N_BINS, method="lower"))
    bins = np.searchsorted(cuts, values)
    members = csr_array(
        (np.ones(len(bins)), (bins, np.arange(len(bins)))), (len(cuts) + 1, len(bins))
    )

    def running_sums(by_row: np.ndarray) -> np.ndarray:
        by_bin = (members @ by_row.reshape(len(bins), -1)).reshape(-1, *by_row.shape[1:])
        return np.concatenate([0 * by_bin[:1], by_bin]).cumsum(axis=0)

    sums, counts = running_sums(terms), running_sums(np.ones(len(bins)))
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
        # The errors place its ends more exactly than the slope alone.
        excess, size = running_sums(is_wrong - is_wrong.mean()), counts[last] - counts[first]
        rise = (excess[last] - excess[first]) / np.sqrt(
            is_wrong.var() * size * (1 - size / len(bins)) + 1e-9
        )
        edges, best = np.r_[-np.inf, cuts, np.inf], ((fall > 0) * (fall + rise)).argmax()
        high = np.inf if counts[last[best]] == len(bins) else edges[last[best]]
        yield fall.max(), Segment(column, edges[first[best]], high)
