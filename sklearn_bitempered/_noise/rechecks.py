"""What rechecked rows say about the others."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from .._data.blocks import blocks
from .._data.votes import Votes
from .._validation.answers import UNDECIDED, UNKNOWN
from .intervals import Sample, interval
from .regression import LARGE_EFFECT, SMALL_EFFECT, bounded_logit, regress, with_errors
from .shortlist import MAX_CLASSES
from .vote_rechecks import reweigh_votes

# People's errors often look like right labels, so answers on top suspects say little about the
# rest. The first audit's log-odds may therefore shift by themselves near each of these values.
KNOTS = np.arange(-9, 10, 3)
# Errors may follow the columns closely, as a rule's do, or hardly at all. So the answers' marginal
# likelihood picks one of these prior spreads, for all covariates together.
COVARIATE_EFFECTS = (0.3, 1.0, 2.5)
# One label may be wrong in one region alone. So many of the commonest get their own covariates.
MAX_INTERACTING = 6


class Ledger(NamedTuple):
    """All that an update needs. A stored audit holds it as a dict of arrays."""

    first_proba: np.ndarray  # (n_rows, n_classes): of each true class, before any answer
    given: np.ndarray  # (n_rows,): the label's position in the classes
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
    fit = regress(np.full((len(rows), 1), SMALL_EFFECT), offset[rows], outcome[rows])
    return expit(offset + SMALL_EFFECT * fit.weights[0])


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
    lift = offset - np.nanmean(offset)

    def design(effect: float, rows: slice | np.ndarray) -> np.ndarray:
        """Return the regression's features. Those of all rows at once may not fit in memory."""
        is_given, is_rival = (codes[rows, None] == commonest for codes in (ledger.given, rival))
        covariates = effect * ledger.covariates[rows]
        return np.column_stack([
            np.full(len(is_given), LARGE_EFFECT),
            LARGE_EFFECT * np.exp(-(((offset[rows, None] - KNOTS) / np.diff(KNOTS)[0]) ** 2)),
            SMALL_EFFECT * np.column_stack([lift[rows], is_given, is_rival]),
            covariates,
            *(covariates * is_class[:, None] for is_class in is_given.T[:MAX_INTERACTING]),
        ])  # fmt: skip

    rows = np.flatnonzero(~np.isnan(is_wrong) & ledger.is_in_doubt)
    effects = COVARIATE_EFFECTS if ledger.covariates.size else (0.0,)
    fits = {e: regress(design(e, rows), offset[rows], is_wrong[rows]) for e in effects}
    effect, fit = max(fits.items(), key=lambda pair: pair[1].log_evidence)
    parts = [design(effect, part) @ fit.weights for part in blocks(len(offset), len(fit.weights))]
    logits = offset + np.concatenate(parts)
    logits[rows] = fit.left_out
    return expit(logits)


def _spread_errors(ledger: Ledger, error_proba: np.ndarray) -> np.ndarray:
    """Share each row's error among the other classes, leaning toward the confusions found."""
    first, given, answers = ledger.first_proba, ledger.given, ledger.answers
    k = first.shape[1]

    wrong = np.flatnonzero((answers >= 0) & (answers != given) & (ledger.weights > 0))
    found, expected = np.ones((2, k, k), np.float32)  # as if one of each had been foreseen
    np.add.at(found, (given[wrong], answers[wrong]), 1)
    np.add.at(expected, given[wrong], with_errors(first[wrong], given[wrong], np.ones(len(wrong))))
    lean, result = found / expected, np.empty_like(first)
    for rows in blocks(*first.shape):
        leaning = first[rows] * lean[given[rows]]
        result[rows] = with_errors(leaning, given[rows], error_proba[rows])
    return result
