"""What rechecked rows say about the others."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._data.blocks import blocks
from .._data.votes import Votes
from .._validation.answers import UNDECIDED, UNKNOWN
from .intervals import Sample, interval
from .regression import bounded_logit, regress, with_errors
from .vote_rechecks import reweigh_votes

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
# The prior spread of a last shift of all log-odds, which only the random rows decide.
SAMPLE_EFFECT = 0.4

# Makes a regression's features for some rows. Those of all rows at once may not fit in memory.
Design = Callable[[slice | np.ndarray], np.ndarray]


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
    trusted: np.ndarray = np.empty(0, np.intp)  # the classes whose labels are never wrong

    @property
    def sample(self) -> Sample:
        """The rows that could be drawn, and the answered start of their random order."""
        n_answered = np.argmax(np.r_[self.answers[self.random_order] == UNKNOWN, True])
        is_drawable = (self.answers == UNDECIDED) & self.is_in_doubt
        is_drawable[self.random_order] = True
        return Sample(np.flatnonzero(is_drawable), self.random_order[:n_answered])

    @property
    def is_unlabelled(self) -> np.ndarray:
        """Rows with no vote. They are not audited, but the features give them a class."""
        return (self.weights == 0) & ~np.isnan(self.first_proba[:, 0])

    @property
    def is_in_doubt(self) -> np.ndarray:
        """The audited rows whose label is not trusted. Only their answers teach anything."""
        return (self.weights > 0) & ~np.isin(self.given, self.trusted)

    @property
    def truth(self) -> np.ndarray:
        """Each row's true class by its answer or its trusted label, and negative if it is open."""
        is_trusted = (self.weights > 0) & ~self.is_in_doubt
        return np.where(is_trusted & (self.answers < 0), self.given, self.answers)

    def outcome(self, happened: np.ndarray) -> np.ndarray:
        """Return a mask about `truth` as 0 and 1, with NaN for the open rows."""
        return np.where(self.truth >= 0, happened, np.nan)


class Beliefs(NamedTuple):
    true_proba: np.ndarray  # (n_rows, n_classes)
    error_proba: np.ndarray  # (n_rows,)
    noise_rate: float
    noise_interval: tuple[float, float]


def weigh_answers(ledger: Ledger) -> Beliefs:
    """Return the first audit's probabilities and noise rate, corrected by the answers."""
    (true_proba, guess), truth = guess_classes(ledger), ledger.truth
    is_wrong = ledger.outcome(truth != ledger.given)
    noise_rate, low, high = estimate(ledger, is_wrong, guess, ledger.sample)
    if (ledger.answers >= 0).any():
        true_proba[ledger.is_unlabelled] = ledger.first_proba[ledger.is_unlabelled]
        true_proba[truth >= 0] = 0
        true_proba[truth >= 0, truth[truth >= 0]] = 1
    error_proba = np.where(truth >= 0, is_wrong, guess)
    error_proba[ledger.is_unlabelled] = np.nan
    return Beliefs(true_proba, error_proba, noise_rate, (low, high))


def guess_classes(ledger: Ledger) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's chances of the true classes and of an error, by all answers but its own."""
    error, rival = rivals(ledger.first_proba, ledger.given)
    if not (ledger.answers >= 0).any():
        return ledger.first_proba, error
    answers = np.where(ledger.is_in_doubt, ledger.answers, UNKNOWN)
    is_wrong = ledger.outcome(ledger.truth != ledger.given)
    if ledger.votes is not None and (answers >= 0).any():
        proba = reweigh_votes(ledger.first_proba, ledger.given, Votes(*ledger.votes), answers)
        error = match_sample(ledger, rivals(proba, ledger.given)[0], is_wrong)
        return with_errors(proba, ledger.given, error), error
    error = match_sample(ledger, _guess_errors(ledger, error, rival, is_wrong), is_wrong)
    return _spread_errors(ledger, error), error


def match_sample(ledger: Ledger, guess: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Shift all the guesses' log-odds toward the outcomes on the random rows; shapes (n_rows,).

    Most answers are on suspects, so a regression on them all may miss errors that look right.
    """
    rows = ledger.sample.rows[~np.isnan(outcome[ledger.sample.rows])]
    if not len(rows):
        return guess
    offset = bounded_logit(guess)
    fit = regress(np.full((len(rows), 1), SAMPLE_EFFECT), offset[rows], outcome[rows])
    return expit(offset + SAMPLE_EFFECT * fit.weights[0])


def estimate(
    ledger: Ledger, outcome: np.ndarray, guess: np.ndarray, sample: Sample
) -> tuple[float, float, float]:
    """Return the mean of an outcome, with `guess` where it is NaN, and its interval."""
    chances, counted = np.where(np.isnan(outcome), guess, outcome), ledger.weights > 0
    mean = float(np.average(chances[counted], weights=ledger.weights[counted]))
    if not np.isnan(outcome[counted]).any():
        return mean, mean, mean
    low, high = interval(outcome, guess, ledger.weights, sample)
    return mean, float(np.minimum(low, mean)), float(np.maximum(high, mean))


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


def _guess_errors(
    ledger: Ledger, first_error: np.ndarray, rival: np.ndarray, is_wrong: np.ndarray
) -> np.ndarray:
    """Return each row's chance of being wrong, from all answers but its own."""
    offset, k = bounded_logit(first_error), ledger.first_proba.shape[1]
    commonest = np.argsort(-np.bincount(ledger.given, minlength=k), kind="stable")[:MAX_CLASSES]
    beliefs = np.column_stack([offset, bounded_logit(ledger.label_proba)])
    beliefs -= np.nanmean(beliefs, axis=0)

    def design(effect: float, rows: slice | np.ndarray) -> np.ndarray:
        is_given = ledger.given[rows, None] == commonest
        covariates = effect * ledger.covariates[rows]
        return np.column_stack([
            np.full(len(is_given), LEVEL), SLOPE * beliefs[rows],
            KNOT_EFFECT * np.exp(-(((offset[rows, None] - KNOTS) / KNOT_WIDTH) ** 2)),
            CLASS_EFFECT * is_given, CLASS_EFFECT * (rival[rows, None] == commonest), covariates,
            *(covariates * is_class[:, None] for is_class in is_given.T[:MAX_INTERACTING]),
        ])  # fmt: skip

    effects = COVARIATE_EFFECTS if ledger.covariates.size else (0.0,)
    return correct([partial(design, effect) for effect in effects], offset, is_wrong, ledger)


def correct(
    designs: Iterable[Design], offset: np.ndarray, outcome: np.ndarray, ledger: Ledger
) -> np.ndarray:
    """Regress on whichever of the `designs` explains the outcomes best."""
    rows = np.flatnonzero(~np.isnan(outcome) & ledger.is_in_doubt)
    fits = ((regress(design(rows), offset[rows], outcome[rows]), design) for design in designs)
    fit, design = max(fits, key=lambda pair: pair[0].log_evidence)
    parts = [design(block) @ fit.weights for block in blocks(len(offset), len(fit.weights))]
    logits = offset + np.concatenate(parts)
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
