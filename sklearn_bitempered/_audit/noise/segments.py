"""Find a segment of the rows, such as one branch or period, in which many labels look random.

Take each label to be drawn from a model's probabilities, or at some rate from all classes alike.
A noisy segment is the range of one column in which that rate is most clearly above the rest.
"""

from typing import NamedTuple

import numpy as np

from ..votes import count_pairs

# Each column is cut at this many quantiles, and a segment is any run of the bins between them.
N_BINS = 24
# The rates of random labels that are tried.
RATES = np.linspace(0.02, 0.98, 17)
# A smaller segment cannot be told from chance, and a larger one is the rule, not the exception.
MIN_SEGMENT_ROWS, MAX_SEGMENT_SHARE = 50, 0.6
# The log-likelihood that a rate of its own must gain. The best of all seldom gains 10 by chance.
MIN_GAIN = 15
# Of the rows above this quantile of a model's confidence, this share more must be wrong in the
# segment than outside.
SURE_QUANTILE, MIN_EXTRA_ERRORS = 0.75, 0.2


class Segment(NamedTuple):
    """The rows with `low < x <= high` in one column."""

    column: int
    low: float
    high: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        return (values > self.low) & (values <= self.high)


def find_noisiest_segment(
    columns: np.ndarray, proba: np.ndarray, labels: np.ndarray
) -> Segment | None:
    """Search `columns`, (n_rows, n_columns), with out-of-fold `proba`, (n_rows, n_classes)."""
    by_model = proba[np.arange(len(labels)), labels, None]
    log_likelihoods = np.log((1 - RATES) * by_model + RATES / proba.shape[1])
    found = (_noisiest_range(j, values, log_likelihoods) for j, values in enumerate(columns.T))
    gain, segment = max(found)
    return segment if gain > MIN_GAIN else None


def _noisiest_range(
    column: int, values: np.ndarray, log_likelihoods: np.ndarray
) -> tuple[float, Segment]:
    """Return the best gain and its range. `log_likelihoods` has the shape (n_rows, n_rates)."""
    cuts = np.unique(np.quantile(values, np.arange(N_BINS) / N_BINS, method="lower"))
    cuts = cuts[cuts < values.max()]
    n_rows = len(values)
    # The first bin stays empty, so that the running sums start at 0.
    bins = count_pairs(1 + np.searchsorted(cuts, values), np.arange(n_rows))
    sums = (bins @ log_likelihoods).cumsum(axis=0)
    counts = bins.sum(axis=1).cumsum()
    first, last = np.triu_indices(len(counts), 1)
    inside, sizes = sums[last] - sums[first], counts[last] - counts[first]
    outside = sums[-1] - inside
    gains = inside.max(axis=1) + outside.max(axis=1) - sums[-1].max()
    # Ranges with two ends are many more, so one of them would often win by chance.
    gains -= np.log(N_BINS) * ((first > 0) & (last < len(counts) - 1))
    gains *= inside.argmax(axis=1) > outside.argmax(axis=1)
    gains *= (sizes >= MIN_SEGMENT_ROWS) & (sizes <= MAX_SEGMENT_SHARE * n_rows)
    edges = np.r_[-np.inf, cuts, np.inf]
    best = gains.argmax()
    return gains[best], Segment(column, edges[first[best]], edges[last[best]])


def fails_when_sure(inside: np.ndarray, proba: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether a model's surest rows in the mask `inside` are wrong far more than outside.

    That tells careless labels from a region that is merely hard. Rows are compared within each
    predicted class, or a column that marks one much confused class would pass for a segment.
    """
    predicted = proba.argmax(axis=1)
    confidence = proba.max(axis=1)
    is_wrong = predicted != labels

    def surest(rows: np.ndarray) -> np.ndarray:
        return rows & (confidence >= np.quantile(confidence[rows], SURE_QUANTILE))

    sure = surest(inside)
    extra = 0.0
    for code in np.intersect1d(predicted[sure], predicted[~inside]):
        usual = is_wrong[surest(~inside & (predicted == code))].mean()
        extra += (is_wrong[sure & (predicted == code)] - usual).sum()
    return extra > MIN_EXTRA_ERRORS * sure.sum()
