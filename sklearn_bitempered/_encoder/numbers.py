"""Encode a numeric column as a score, steps and a missing flag.

The score is a softly clipped z-score. Each step rises linearly between two adjacent quantiles.
"""

from typing import Any

import numpy as np
from scipy.special import pdtr

from .fitted import NumberStatistics

# Scores approach this bound, so no cell outweighs the rest of its row.
SCORE_BOUND = 3.0
# Steps are smaller than the score, so the L2 penalty favours a linear effect over a bend.
STEP_HEIGHT = 0.5
# A column's robust spread is this quantile of its cells' distances from the median.
SPREAD_QUANTILE = 0.75
# A cell is an outlier beyond this many spreads. In a normal column that is 9 standard deviations.
MAX_INLIER_SPREADS = 8
# Eight steps each for up to 64 columns, then fewer. More steps would overfit more than they help.
MAX_STEPS_PER_NUMBER, MAX_STEPS_PER_TABLE = 8, 512
# This many numbers on one scale are taken for an embedding.
MIN_EMBEDDING_SIZE = 256
# Columns share a scale if the 90th percentile of their scales is within this factor of the median.
# A column is no part of the embedding if its own is above this multiple of that percentile.
EMBEDDING_SCALE_RATIO = 3
# Differences of values this large still fit in float64.
MAX_MAGNITUDE = 1e300
SECONDS_A_DAY = 86_400
CALENDAR_PARTS = ("month", "weekday", "hour")


def without_infinities(values: np.ndarray) -> np.ndarray:
    """Return a float64 copy with NaN for infinities, clipped to ±MAX_MAGNITUDE."""
    values = values.astype(np.float64)
    values[np.isinf(values)] = np.nan
    return np.clip(values, -MAX_MAGNITUDE, MAX_MAGNITUDE, out=values)


def mark_inliers(distances: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return a mask of the cells that are no outliers, given their distances from the median."""
    return distances <= MAX_INLIER_SPREADS * spread


def measure(known: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and standard deviation of each column's inliers, and a mask of those.

    `known` has the shape (n_columns, n_rows), and each column is sorted, with any NaN last.
    """
    median = np.nan_to_num(_quantile(known, 0.5, np.ceil))
    distances = np.abs(known - median)
    # Ties with the median are left out, or a column of mostly zeros would have no spread.
    nonzero = np.sort(np.where(distances, distances, np.nan))
    spread = np.nan_to_num(_quantile(nonzero, SPREAD_QUANTILE))
    is_inlier = mark_inliers(distances, spread)
    standard = np.where(is_inlier, known - median, 0) / np.where(spread, spread, 1)
    n_inliers = is_inlier.sum(axis=1).clip(1)
    mean = standard.sum(axis=1) / n_inliers
    variance = np.einsum("ij,ij->i", standard, standard) / n_inliers - mean**2
    return median[:, 0] + spread[:, 0] * mean, spread[:, 0] * np.sqrt(variance), is_inlier


def _quantile(rows: np.ndarray, share: float, rounding: Any = np.floor) -> np.ndarray:
    """Return a quantile of each of n sorted rows, which may end in NaN, in the shape (n, 1)."""
    last = np.count_nonzero(rows == rows, axis=1, keepdims=True) - 1
    return np.take_along_axis(rows, rounding(share * last).astype(np.intp), axis=1)


def soft_score(shifted: np.ndarray, factor: Any, bound: float = SCORE_BOUND) -> np.ndarray:
    """Return z / sqrt(1 + (z / bound)²) for z = shifted * factor. `bound` may be infinite."""
    with np.errstate(over="ignore", divide="ignore"):
        return np.copysign(1 / np.sqrt(bound**-2 + 1 / np.square(shifted * factor)), shifted)


def in_embedding(scales: np.ndarray, is_score: np.ndarray) -> np.ndarray:
    """Return a mask of the outputs on the scale that most scores share, if those are many."""
    if is_score.sum() < MIN_EMBEDDING_SIZE:
        return np.zeros(len(scales), bool)
    median, high = np.quantile(scales[is_score], [0.5, 0.9])
    return (scales <= EMBEDDING_SCALE_RATIO * high) & (high <= EMBEDDING_SCALE_RATIO * median)


def fit_number(
    values: np.ndarray, part: str | None, n_steps: int, *, may_be_id: bool, n_more_zeros: int
) -> NumberStatistics:
    """Measure a column, or a calendar `part` of it.

    With `may_be_id`, whole numbers are checked for being row numbers.
    `n_more_zeros` is the number of a sparse column's zeros that were left out of `values`. Most of
    `values` must then still be zeros, so that the median is right.
    """
    known = np.sort(_calendar_part(values[~np.isnan(values)], part))
    has_gaps = 0 < len(known) < len(values) and not part  # One flag serves all parts of a date.
    grain = next((g for g in (SECONDS_A_DAY, 1) if np.all(np.rint(known / g) * g == known)), 0)
    fitted = NumberStatistics(
        part=part, centre=0.0, scale=0.0, edges=np.empty(0), has_gaps=has_gaps, grain=grain
    )
    if len(known) == 0 or known[0] == known[-1]:
        return fitted
    (centre,), (scale,), (is_inlier,) = measure(known[None])
    # Add the zeros that were left out to the mean and the standard deviation.
    share = is_inlier.sum() / (is_inlier.sum() + n_more_zeros)
    scale = np.sqrt(share) * np.hypot(scale, np.sqrt(1 - share) * centre)
    fitted |= {"centre": float(share * centre), "scale": float(scale)}
    fitted["is_serial"] = bool(may_be_id and grain and _is_serial(known))
    if not fitted["is_serial"]:
        edges = _step_edges(known[is_inlier], n_steps)
        fitted["edges"] = _round_edges(edges) if may_be_id and grain and len(edges) else edges
    return fitted


def _round_edges(edges: np.ndarray) -> np.ndarray:
    """Drop digits that hardly move a step, as each edge is a cell and may be a card number."""
    return np.unique(np.round(edges, 3 - int(np.log10(np.diff(edges).min()))))


def _is_serial(known: np.ndarray) -> bool:
    """Return whether sorted whole numbers look like IDs: densely packed, but with few repeats."""
    gaps = np.diff(known)
    n_repeats = np.count_nonzero(gaps == 0)
    if 2 * n_repeats > len(known) or gaps.max() > 2**53:
        return False
    n_values = 1 + gaps.sum() / np.gcd.reduce(gaps.astype(np.int64))
    # The repeats expected if the rows were drawn at random from that many values.
    by_chance = len(known) + n_values * np.expm1(-len(known) / n_values)
    # Measurements this dense would have more repeats in all but one table of 20,000.
    return bool(pdtr(n_repeats, max(0, by_chance)) < 1 / 20_000)


def _step_edges(values: np.ndarray, n_steps: int) -> np.ndarray:
    if n_steps < 2:
        return np.empty(0)
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) > n_steps + 1:
        # A common value, such as 0, counts for one step at most, and leaves the rest to others.
        counts = np.minimum(counts, (len(values) - counts.max()) // n_steps + 1)
        levels = np.linspace(0, 1, n_steps + 1)
        distinct = np.unique(np.quantile(np.repeat(distinct, counts), levels, method="nearest"))
    return distinct if len(distinct) > 2 else np.empty(0)  # One step would repeat the score.


def encode_number(values: np.ndarray, fitted: NumberStatistics) -> np.ndarray:
    """Return the score, steps and flag, where the column has them, as (n_rows, n_outputs)."""
    is_null = np.isnan(values)
    edges = fitted["edges"]
    outputs = []
    values = np.where(is_null, fitted["centre"], _calendar_part(values, fitted["part"]))
    if fitted["scale"]:
        factor = min(1 / fitted["scale"], MAX_MAGNITUDE)
        outputs.append(soft_score(values - fitted["centre"], factor))
    if len(edges):
        low, high = edges[:-1, None], edges[1:, None]
        risen = np.minimum(np.maximum(values, low), high) - low
        outputs.extend(STEP_HEIGHT * (risen / (high - low)))
    if fitted["has_gaps"]:
        outputs.append(is_null)
    return np.array(outputs, dtype=np.float32).T


def value_at(score: float, fitted: NumberStatistics) -> float:
    """Return the largest value whose float32 score is at most `score`."""
    below = np.float32(score)
    if float(below) > score:
        below = np.nextafter(below, np.float32(-np.inf))
    boundary = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    share = np.clip(boundary / SCORE_BOUND, -1 + 1e-9, 1 - 1e-9)  # The bound is never reached.
    return float(fitted["centre"] + fitted["scale"] * SCORE_BOUND * np.tan(np.arcsin(share)))


def _calendar_part(seconds: np.ndarray, part: str | None) -> np.ndarray:
    """Return the month (from 1), the weekday (Monday is 0), the hour, or for None the input.

    The month of NaN is arbitrary.
    """
    if part == "month":
        months = np.nan_to_num(seconds).astype("datetime64[s]").astype("datetime64[M]")
        return months.astype(np.int64) % 12 + 1.0
    if part == "weekday":
        return (np.floor(seconds / SECONDS_A_DAY) + 3) % 7  # 1970 began on a Thursday.
    return np.floor(seconds / 3600) % 24 if part == "hour" else seconds
