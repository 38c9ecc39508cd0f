"""What rechecked rows say about the others, and which rows to recheck next."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._data.votes import Votes
from .._validation.answers import UNDECIDED, UNKNOWN
from .intervals import Sample, interval
from .observations import blocks
from .regression import bounded_logit, regress
from .vote_rechecks import reweigh_votes

# One row in so many is drawn at random, for the interval. Random rows are rarely wrong, so a sheet
# finds about a third fewer errors.
RANDOM_EVERY = 3
# Prior spreads, in log-odds, of what the answers may change: the level and the slope of the first
# audit's beliefs, and the effect of a class.
LEVEL, SLOPE, CLASS_EFFECT = 1.5, 0.5, 0.5
# Beliefs near each of these log-odds may also shift by themselves, so that answers on top suspects
# say little about the rows that look right.
KNOTS, KNOT_WIDTH, KNOT_EFFECT = np.arange(-9, 10, 3), 3, 1.5
# Those of all covariates together, of which the answers' marginal likelihood picks one.
COVARIATE_EFFECTS = (0.3, 1.0, 2.5)
# Only the commonest classes get effects of their own, and fewer still their own covariates'.
MAX_CLASSES, MAX_INTERACTING = 30, 6


class Ledger(NamedTuple):
    """All that an update needs. A stored audit holds it as a dict of arrays."""

    first_proba: np.ndarray  # (n_rows, n_classes): of each true class, before any answer
    given: np.ndarray  # (n_rows,): the label's position in the classes
    label_proba: np.ndarray  # (n_rows,): what the classifiers gave the given label
    covariates: np.ndarray  # (n_rows, n_covariates)
    weights: np.ndarray  # (n_rows,): 0 for a row that is not audited
    random_order: np.ndarray  # of the rows that had no answer at the start
    answers: np.ndarray  # (n_rows,): a true class, UNKNOWN or UNDECIDED
    votes: tuple[np.ndarray, ...] | None = None  # the fields of Votes, if rows have several

    @property
    def sample(self) -> Sample:
        """The rows that could be drawn, and the answered start of their random order."""
        n_answered = np.argmax(np.r_[self.answers[self.random_order] == UNKNOWN, True])
        is_undecided = (self.answers == UNDECIDED) & (self.weights > 0)
        population = np.union1d(self.random_order, np.flatnonzero(is_undecided))
        return Sample(population, self.random_order[:n_answered])

    @property
    def is_unlabelled(self) -> np.ndarray:
        """Rows with no vote. They are not audited, but the features give them a class."""
        return (self.weights == 0) & ~np.isnan(self.first_proba[:, 0])

    def outcome(self, happened: np.ndarray) -> np.ndarray:
        return np.where(self.answers >= 0, happened, np.nan)


class Beliefs(NamedTuple):
    true_proba: np.ndarray  # (n_rows, n_classes)
    error_proba: np.ndarray  # (n_rows,)
    noise_rate: float
    noise_interval: tuple[float, float]


def weigh_answers(ledger: Ledger) -> Beliefs:
    """Return the first audit's probabilities and noise rate, corrected by the answers."""
    true_proba, guess = _guess_classes(ledger)
    is_wrong = ledger.outcome(ledger.answers != ledger.given)
    error_proba, noise_rate, ends = _estimate(ledger, is_wrong, guess)
    if len(verified := np.flatnonzero(ledger.answers >= 0)):
        true_proba[ledger.is_unlabelled] = ledger.first_proba[ledger.is_unlabelled]
        true_proba[verified] = 0
        true_proba[verified, ledger.answers[verified]] = 1
    error_proba[ledger.is_unlabelled] = np.nan
    return Beliefs(true_proba, error_proba, noise_rate, ends)


def _guess_classes(ledger: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's chances of the true classes and of an error, by all answers but its own."""
    error, rival = rivals(ledger.first_proba, ledger.given)
    if not (ledger.answers >= 0).any():
        return ledger.first_proba, error
    answers = np.where(ledger.weights > 0, ledger.answers, UNKNOWN)
    if ledger.votes is not None and (answers >= 0).any():
        proba = reweigh_votes(ledger.first_proba, ledger.given, Votes(*ledger.votes), answers)
        return proba, rivals(proba, ledger.given)[0]
    error = _guess_errors(ledger, error, rival)
    return _spread_errors(ledger, error), error


def weigh_predictions(ledger: Ledger, predicted: np.ndarray) -> tuple[float, float, float]:
    """Return the share of `predicted` that is right, and its interval."""
    error = _guess_classes(ledger)[1]
    is_right, agrees = ledger.outcome(ledger.answers == predicted), predicted == ledger.given
    # Where a label is wrong and the model disagrees with it, how often is the model right?
    share = _spread_errors(ledger, np.ones(len(error)))[np.arange(len(error)), predicted]
    offset, is_telling = bounded_logit(share), ~agrees & (ledger.answers != ledger.given)
    if ledger.first_proba.shape[1] > 2:
        features = np.column_stack([np.full(len(offset), LEVEL), SLOPE * offset])
        share = _correct([features], offset, np.where(is_telling, is_right, np.nan), ledger.weights)
    _, accuracy, ends = _estimate(ledger, is_right, np.where(agrees, 1 - error, error * share))
    return accuracy, *ends


def _estimate(
    ledger: Ledger, outcome: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, float, tuple[float, float]]:
    """Return each row's chance of an outcome, their mean, and an interval that holds it."""
    chances, counted = np.where(np.isnan(outcome), guess, outcome), ledger.weights > 0
    mean = float(np.average(chances[counted], weights=ledger.weights[counted]))
    if not np.isnan(outcome[counted]).any():
        return chances, mean, (mean, mean)
    low, high = interval(outcome, guess, ledger.weights, ledger.sample)
    return chances, mean, (float(np.minimum(low, mean)), float(np.maximum(high, mean)))


def next_rows(ledger: Ledger, error_proba: np.ndarray, n_rows: int) -> np.ndarray:
    """Interleave suspects and random rows, so that any top part of a sheet serves as a sheet.

    The pattern goes on from the rows answered so far, so that short sheets have random rows too.
    """
    n_done = int((ledger.answers[ledger.random_order] != UNKNOWN).sum())
    is_open = (ledger.answers == UNKNOWN) & (ledger.weights > 0)
    orders = np.argsort(-error_proba, kind="stable"), ledger.random_order
    queues, rows = [iter(order) for order in orders], []
    for place in range(min(n_rows, int(is_open.sum()))):
        is_random = (n_done + place + 1) % RANDOM_EVERY == 0
        rows.append(next(row for row in queues[is_random] if is_open[row]))
        is_open[rows[-1]] = False
    return np.array(rows, np.intp)


def rivals(true_proba: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the chance of all classes but the given one, and the likeliest of them."""
    total, rival = np.empty(len(given)), np.empty(len(given), np.intp)
    for rows in blocks(*true_proba.shape):
        others, places = true_proba[rows].astype(np.float64), np.arange(len(given[rows]))
        others[places, given[rows]] = 0
        total[rows] = np.minimum(others.sum(axis=1), 1)
        others[places, given[rows]] = -1
        rival[rows] = others.argmax(axis=1)
    return total, rival


def _guess_errors(ledger: Ledger, first_error: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """Return each row's chance of being wrong, from all answers but its own."""
    offset, k = bounded_logit(first_error), ledger.first_proba.shape[1]
    commonest = np.argsort(-np.bincount(ledger.given, minlength=k), kind="stable")[:MAX_CLASSES]
    is_given = ledger.given[:, None] == commonest
    beliefs = np.column_stack([offset, bounded_logit(ledger.label_proba)])
    beliefs -= np.nanmean(beliefs, axis=0)
    general = np.column_stack([
        np.full(len(offset), LEVEL), SLOPE * beliefs,
        KNOT_EFFECT * np.exp(-(((offset[:, None] - KNOTS) / KNOT_WIDTH) ** 2)),
        CLASS_EFFECT * is_given, CLASS_EFFECT * (rival[:, None] == commonest),
    ]).astype(np.float32)  # fmt: skip
    within = [ledger.covariates * is_class[:, None] for is_class in is_given.T[:MAX_INTERACTING]]
    specific = np.hstack([ledger.covariates, *within], dtype=np.float32)
    effects = COVARIATE_EFFECTS if specific.size else (0.0,)
    designs = (np.hstack([general, effect * specific]) for effect in effects)
    return _correct(designs, offset, ledger.outcome(ledger.answers != ledger.given), ledger.weights)


def _correct(
    designs: Iterable[np.ndarray], offset: np.ndarray, outcome: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Regress on whichever of the `designs` explains the outcomes best."""
    rows, best = np.flatnonzero(~np.isnan(outcome) & (weights > 0)), -np.inf
    for features in designs:
        fit = regress(features[rows].astype(np.float64), offset[rows], outcome[rows])
        if fit.log_evidence > best:
            best, logits = fit.log_evidence, offset + features @ fit.weights.astype(features.dtype)
            logits[rows] = fit.left_out
    return expit(logits)


def _spread_errors(ledger: Ledger, error_proba: np.ndarray) -> np.ndarray:
    """Share each row's error among the other classes, leaning toward the confusions found."""
    first, given, answers = ledger.first_proba, ledger.given, ledger.answers
    k, tiny = first.shape[1], np.finfo(first.dtype).tiny

    def shares(rows: slice | np.ndarray, lean: np.ndarray | float) -> np.ndarray:
        others = (first[rows] + tiny) * lean
        others[np.arange(len(others)), given[rows]] = 0
        return others / others.sum(axis=1, keepdims=True)

    wrong = np.flatnonzero((answers >= 0) & (answers != given) & (ledger.weights > 0))
    found, expected = np.ones((2, k, k), np.float32)  # as if one of each had been foreseen
    np.add.at(found, (given[wrong], answers[wrong]), 1)
    np.add.at(expected, given[wrong], shares(wrong, 1.0))
    lean, result = (found / expected).astype(np.float64), np.empty_like(first)
    for rows in blocks(*first.shape):
        result[rows] = shares(rows, lean[given[rows]]) * error_proba[rows, None]
    result[np.arange(len(given)), given] = 1 - error_proba
    return result
