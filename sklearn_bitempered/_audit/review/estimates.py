"""Figures from a record: the true classes, the noise rate, shares, and a model's scores."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..noise.intervals import MIN_SAMPLE, Sample, estimate_means
from ..noise.learner import learn_from_answers
from ..noise.log_odds import LARGE_EFFECT, match_sample, rivals, with_errors
from .record import Record

Estimate = tuple[float, float, float]  # and the two ends of its 90% interval


class Findings(NamedTuple):
    true_proba: np.ndarray  # (n_rows, n_classes)
    error_proba: np.ndarray  # (n_rows,)
    noise_rate: Estimate
    left_out_error: np.ndarray  # (n_answers,): `error_proba` if the row's own answer were unknown


def weigh_answers(record: Record) -> Findings:
    """Return the first audit's findings, corrected by the answers, for the labels as they are."""
    true_proba, error_proba = _guess_classes(record)
    truth = record.truth
    known = np.flatnonzero(truth >= 0)
    rate = _estimate(record, _outcome(record, truth != record.labels), error_proba)
    left_out_error = error_proba[record.answers >= 0]
    error_proba[known] = truth[known] != record.labels_now[known]
    # The random rows stand for the others only with the labels that they had when they were drawn.
    corrections = (truth[known] != record.labels[known]) - error_proba[known]
    corrected = corrections @ record.weights[known] / record.weights.sum()
    is_unlabelled = ~record.has_vote
    error_proba[is_unlabelled] = np.nan
    true_proba[is_unlabelled] = record.first_proba[is_unlabelled]
    true_proba[known] = 0
    true_proba[known, truth[known]] = 1
    rate = tuple(np.subtract(rate, corrected).clip(0).tolist())
    return Findings(true_proba, error_proba, rate, left_out_error)


def count_confusions(true_proba: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the expected weight of each true class (row) under each label (column)."""
    rows = np.flatnonzero(weights)
    values = weights[rows].astype(true_proba.dtype)
    by_label = csr_array((values, (labels[rows], rows)), true_proba.shape[::-1])
    return (by_label @ true_proba).T.astype(np.float64)


def estimate_accuracy(record: Record, predicted: np.ndarray) -> Estimate:
    """Return the accuracy of `predicted`, which are positions of shape (n_rows,)."""
    guess = _guess_beside(record, predicted)[np.arange(len(predicted)), predicted]
    return _estimate(record, _outcome(record, record.truth == predicted), guess)


def estimate_report(record: Record, predicted: np.ndarray) -> np.ndarray:
    """Return each class's precision, its two ends, and the same for recall; (n_classes, 6)."""
    guess = _guess_beside(record, predicted)
    truth = record.truth
    k = guess.shape[1]

    def share_of(code: int, among: np.ndarray) -> Estimate:
        """Estimate the share of all rows that are of this true class and in the mask `among`."""
        outcome = np.where(among & (truth < 0), np.nan, among & (truth == code))
        return _estimate(record, outcome, guess[:, code] * among)

    # Each has the shape (3, n_classes): an estimate, and its low and high end.
    hits = np.transpose([share_of(code, predicted == code) for code in range(k)])
    misses = np.transpose([share_of(code, predicted != code) for code in range(k)])
    claimed = np.bincount(predicted, record.weights, k) / record.weights.sum()
    with np.errstate(invalid="ignore"):  # for a class that is never predicted, or never true
        recall = hits[0] / (hits[0] + misses[0])
        # Hits and misses are different rows, so what each does to the recall adds in squares.
        by_hits = hits[1:] / (hits[1:] + misses[0]) - recall
        by_misses = hits[0] / (hits[0] + misses[:0:-1]) - recall
        margins = np.hypot(np.nan_to_num(by_hits), np.nan_to_num(by_misses))
        margins[np.isnan(hits[1:] + misses[1:])] = np.nan
        columns = [*(hits / claimed), recall, recall - margins[0], recall + margins[1]]
    return np.column_stack(columns).clip(0, 1)


def speaks_for_table(record: Record) -> bool:
    """Return whether the shares can cover the rows with no vote too."""
    return len(record.table_sample) >= MIN_SAMPLE


def estimate_shares(record: Record, groups: np.ndarray) -> np.ndarray:
    """Return each true class's share and its two ends; (n_groups, n_classes, 3).

    `groups` has the shape (n_rows,), and counts from 0.
    """
    guess = _guess_classes(record)[0]
    sample, weights = record.sample, record.weights
    if speaks_for_table(record):
        is_unlabelled = ~record.has_vote
        guess[is_unlabelled] = record.first_proba[is_unlabelled]
        assert record.table_weights is not None
        weights = np.where(is_unlabelled, record.table_weights, weights)
        rows = record.table_sample
        sample = Sample(record.is_in_doubt | (is_unlabelled & (weights > 0)), rows, rows, True)
    truth = record.truth
    codes = range(guess.shape[1])
    for code in codes:
        outcome = _outcome(record, truth == code)
        guess[:, code] = match_sample(guess[:, code], outcome, sample.rows, groups)
    guess /= guess.sum(axis=1, keepdims=True)

    def share_of(code: int) -> np.ndarray:
        outcome = _outcome(record, truth == code)
        return estimate_means(outcome, guess[:, code], weights, sample, groups).T

    return np.stack([share_of(code) for code in codes], axis=1)


def _guess_classes(record: Record) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's posterior and its probability of an error, by all answers but its own."""
    labels = record.labels
    answers = record.informative_answers
    first = record.first_proba
    if not (answers >= 0).any():
        return first.copy(), rivals(first, labels)[0]
    # A class that only the answers name starts at its share of them.
    counts = np.bincount(answers[answers >= 0], minlength=first.shape[1])
    shares = (~(first > 0).any(axis=0) * counts / (1 + counts.sum())).astype(first.dtype)
    first = first * (1 - shares.sum()) + shares if shares.any() else first
    proba = learn_from_answers(first, labels, record.covariates, record.votes, answers)
    error = rivals(proba, labels)[0]
    if record.is_restarted:
        # The answers were given on another table, so only random rows tell how noisy this one is.
        is_wrong = _outcome(record, record.truth != labels)
        error = match_sample(error, is_wrong, record.sample.rows, spread=LARGE_EFFECT)
        proba = with_errors(proba, labels, error)
    return proba, error


def _guess_beside(record: Record, predicted: np.ndarray) -> np.ndarray:
    """Return the posterior of the true classes, given the predictions too; (n_rows, n_classes)."""
    proba = _guess_classes(record)[0]
    is_wrong = _outcome(record, record.truth != predicted)
    error = match_sample(rivals(proba, predicted)[0], is_wrong, record.sample.rows)
    return with_errors(proba, predicted, error)


def _outcome(record: Record, happened: np.ndarray) -> np.ndarray:
    """Return a mask about the truth as 0 and 1, with NaN for the rows where that is open."""
    return np.where(record.truth >= 0, happened, np.nan)


def _estimate(record: Record, outcome: np.ndarray, guess: np.ndarray) -> Estimate:
    """Return the weighted mean of an outcome, with `guess` where that is NaN."""
    mean, low, high = estimate_means(outcome, guess, record.weights, record.sample)[:, 0].tolist()
    return mean, low, high
