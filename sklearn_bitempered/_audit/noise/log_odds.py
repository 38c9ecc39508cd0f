"""The probability that a label is wrong, as log-odds that can be shifted."""

import numpy as np
from scipy.special import expit

from ..._utils.data.blocks import blocks

# Prior spreads in log-odds: of a term that all rows share, and of one class's or one slope's.
LARGE_EFFECT = 1.5
SMALL_EFFECT = 0.5
# The same for what is left once a shared fit is made: a tag's own part of a term that all tags
# share, or a shift by the random rows, which the regression has already seen.
RESIDUAL_EFFECT = 0.25
# No audit can be surer than these log-odds.
MAX_LOGIT = 9


def bounded_logit(proba: np.ndarray) -> np.ndarray:
    """Bound softly, so that the order is kept."""
    proba = proba.astype(np.float64)
    floor = np.exp(-MAX_LOGIT)
    return np.log(proba + floor) - np.log(np.maximum(1 - proba, 0) + floor)


def rivals(proba: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the probability of all classes but each row's label, and the likeliest of them."""
    total = np.empty(len(labels))
    rival = np.empty(len(labels), np.intp)
    for rows in blocks(*proba.shape):
        others = proba[rows].astype(np.float64)
        own = np.arange(len(others)), labels[rows]
        others[own] = 0
        total[rows] = np.minimum(others.sum(axis=1), 1)
        others[own] = -1
        rival[rows] = others.argmax(axis=1)
    return total, rival


def with_errors(proba: np.ndarray, labels: np.ndarray, error_proba: np.ndarray) -> np.ndarray:
    """Return `proba`, (n_rows, n_classes), with `labels` as likely wrong as `error_proba`.

    The other classes keep their proportions.
    """
    own = np.arange(len(labels)), labels
    others = proba + np.finfo(proba.dtype).tiny
    others[own] = 0
    others /= others.sum(axis=1, keepdims=True)
    others *= error_proba[:, None]
    others[own] = 1 - error_proba
    return others


def match_sample(
    guess: np.ndarray,
    outcome: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray | None = None,
    spread: float = RESIDUAL_EFFECT,
) -> np.ndarray:
    """Shift the guesses' log-odds toward the outcomes (0, 1 or NaN) on the random `rows`.

    Most answers may be on suspects, and a regression on them knows neither the model under test
    nor the `groups`, of which each gets a further shift. Those count from 0.
    """
    rows = rows[~np.isnan(outcome[rows])]
    if not len(rows):
        return guess
    log_odds = bounded_logit(guess)
    alike = np.zeros(len(rows), np.intp)
    log_odds += _fit_shifts(log_odds[rows], outcome[rows], alike, 1, spread)
    if groups is not None and (n_groups := groups.max() + 1) > 1:
        shifts = _fit_shifts(log_odds[rows], outcome[rows], groups[rows], n_groups, SMALL_EFFECT)
        log_odds += shifts[groups]
    return expit(log_odds)


def _fit_shifts(
    log_odds: np.ndarray, outcome: np.ndarray, groups: np.ndarray, n_groups: int, spread: float
) -> np.ndarray:
    """Return each group's likeliest shift, by bisection. Its prior has heavy tails."""
    shifts = np.zeros(n_groups)
    for step in MAX_LOGIT / 2.0 ** np.arange(32):
        excess = np.bincount(groups, outcome - expit(log_odds + shifts[groups]), n_groups)
        shifts += step * np.sign(excess - np.tanh(shifts / spread) / spread)
    return shifts
