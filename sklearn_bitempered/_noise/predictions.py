"""Score a model's predictions against the true classes, of which only some are known."""

import numpy as np

from .rechecks import Ledger, estimate, guess_classes, match_sample
from .regression import with_errors


def estimate_accuracy(ledger: Ledger, predicted: np.ndarray) -> tuple[float, float, float]:
    """Return the accuracy of `predicted`, positions of shape (n_rows,), and its interval."""
    guess = _guess_classes(ledger, predicted)[np.arange(len(predicted)), predicted]
    return estimate(ledger, ledger.outcome(ledger.truth == predicted), guess, ledger.sample)


def estimate_report(ledger: Ledger, predicted: np.ndarray) -> np.ndarray:
    """Return each class's precision, its two ends, and the same for recall; (n_classes, 6)."""
    guess, truth, sample = _guess_classes(ledger, predicted), ledger.truth, ledger.sample
    k, is_open = guess.shape[1], truth < 0

    def share_of(code: int, among: np.ndarray) -> tuple[float, float, float]:
        """Estimate the share of all rows that are of this true class and in the mask `among`."""
        outcome = np.where(among & is_open, np.nan, among & (truth == code))
        return estimate(ledger, outcome, guess[:, code] * among, sample)

    # Each has the shape (3, n_classes): an estimate, and its low and high end.
    hits = np.transpose([share_of(code, predicted == code) for code in range(k)])
    misses = np.transpose([share_of(code, predicted != code) for code in range(k)])
    claimed = np.bincount(predicted, ledger.weights, k) / ledger.weights.sum()
    with np.errstate(invalid="ignore"):  # for a class that is never predicted, or never true
        recall = hits[0] / (hits[0] + misses[0])
        # Hits and misses are different rows, so what each does to the recall adds in squares.
        by_hits = hits[1:] / (hits[1:] + misses[0]) - recall
        by_misses = hits[0] / (hits[0] + misses[:0:-1]) - recall
        margins = np.hypot(np.nan_to_num(by_hits), np.nan_to_num(by_misses))
        margins[np.isnan(hits[1:] + misses[1:])] = np.nan
        columns = [*(hits / claimed), recall, recall - margins[0], recall + margins[1]]
    return np.column_stack(columns).clip(0, 1)


def _guess_classes(ledger: Ledger, predicted: np.ndarray) -> np.ndarray:
    """Return the chances of the true classes, given the predictions too; (n_rows, n_classes)."""
    proba, error = guess_classes(ledger)
    is_right, agrees = ledger.outcome(ledger.truth == predicted), predicted == ledger.given
    # The chance that the prediction is right, if the given label is wrong.
    share = with_errors(proba, ledger.given, np.ones(len(error)))[np.arange(len(error)), predicted]
    right = match_sample(ledger, np.where(agrees, 1 - error, error * share), is_right)
    return with_errors(proba, predicted, 1 - right)
