"""Fit the model of the noise, and hedge between two explanations of the labels.

Uniform noise sends errors to all other classes alike. Uneven noise has a rate for each pair of
classes, and fits better even on right labels, if classes overlap or models are miscalibrated.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import logit

from ..._utils.data.blocks import LARGE_SAMPLE, SMALL_SAMPLE, sample_rows
from ..._utils.threads import thread_map
from .likelihood import MAX_PARAMETER, USUALLY_MISLED, Likelihood, Parameters
from .model import NoiseModel
from .observations import Observations

# From a low rate, the fit may stop early and take the noise for a flat classifier.
STARTING_RATE = 0.3
# Labels favour the true class, if barely.
MIN_ACCURACY = 0.05
# L-BFGS-B's first step goes as far as the bounds allow. Far beyond this the softmax is saturated,
# and on a large table the fit then ends with some classifiers switched off.
MAX_LOG_SHARPNESS = 5
# The log-likelihood that uneven noise gains by chance. With two classes and people's errors, which
# lie on hard rows, believing so small a gain spoils the ranking.
CHANCE_GAIN = 3
# Two classes that look alike are each taken for the other, even on clean labels. Uneven noise must
# gain this much more, times the share of the rows in such two-way confusions.
MUTUAL_COST = 130
# Where the likeliest true class has a lower mean probability than this, as among close grades, the
# classes overlap too much for uneven noise to show.
MIN_CERTAINTY = 0.65
# This many verified rows, or votes a row, show the confusions without the features' help.
ENOUGH_ANSWERS, ENOUGH_VOTES = 30, 1.2
UNEVEN = ("confusion", "habit")
NOISE = ("accuracy", "skill", "firing", "misled", *UNEVEN)


class Optimum(NamedTuple):
    cost: float
    parameters: Parameters


def fit_noise_model(
    observed: Observations, measures_noise: Sequence[bool], *, has_segment: bool = False
) -> NoiseModel:
    """Return a mixture of uniform and uneven noise, weighted by what the observations show.

    The noise is fitted to the classifiers that `measures_noise` marks, and then the sharpness to
    all. What models learn of a noisy segment looks like one-way noise, which would move every
    boundary, so with `has_segment` only answers can show that noise is uneven.
    """
    votes = observed.votes
    observed = _sample(observed)
    everyone = Likelihood(observed)
    is_told = is_noise_shown(observed)
    likelihood = everyone.of_classifiers(np.array(measures_noise))

    def as_model(parameters: Parameters, everyone: Likelihood = everyone) -> NoiseModel:
        if not all(measures_noise):
            alike = np.full(len(measures_noise), parameters.log_sharpness.mean())
            parameters = _minimise(everyone, parameters._replace(log_sharpness=alike), NOISE)[1]
        return NoiseModel.at(everyone, parameters, votes)

    with thread_map():  # BLAS's threads only slow such small products
        uniform = _minimise(likelihood, _start(likelihood), UNEVEN)
        if len(observed.trusted) and (missed := _fit_missed_cases(likelihood, observed)):
            return as_model(missed.parameters, everyone.loosened(observed.trusted))
        if (has_segment and not is_told) or not observed.voters.votes_a_row(votes)[0]:
            return as_model(uniform.parameters)
        # Given several votes, only they may say which class is which. Weak classifiers lean against
        # the labels out of fold, so a start from them can end with the classes swapped. With one
        # label a row, a start from uniform noise would miss errors that go one way.
        is_voted = has_second_opinions(observed)
        start = uniform.parameters if is_voted else _confident_start(likelihood)
        uneven = _minimise(likelihood, start)
        if is_told:
            return as_model(uneven.parameters)
        simple, rich = as_model(uniform.parameters), as_model(uneven.parameters)
    if rich.certainty(observed.proba) < MIN_CERTAINTY:
        return simple
    # A small asymmetry may be a classifier's miscalibrated tail, so it needs a larger gain.
    asymmetry = np.abs(np.exp(rich.vote_log_proba) - np.exp(simple.vote_log_proba)).max()
    weight = min(1, _gain_beyond_overlap(likelihood, uneven, uniform) * asymmetry)
    return simple.mixed_with(rich, weight) if weight > 0 else simple


def _sample(observed: Observations) -> Observations:
    """Keep a sample of the rows, and all verified ones, so that a fit to millions takes seconds."""
    n_rows = len(observed.weights)
    is_kept = observed.verified >= 0
    n_votes = max(LARGE_SAMPLE, SMALL_SAMPLE * len(observed.voters.weights))
    is_kept[sample_rows(n_rows, n_rows * n_votes // len(observed.votes.rows) + 1)] = True
    return observed.select(is_kept)


def _start(likelihood: Likelihood) -> Parameters:
    """Return heavy uniform noise, and classifiers sharpened to undo how it flattens them."""
    start = likelihood.zeros()
    rate = STARTING_RATE
    start.accuracy[:] = np.log(likelihood.k - 1) - logit(rate)
    start.log_sharpness[:] = np.log1p(5 * rate)
    start.misled[:] = logit(USUALLY_MISLED)
    return start


def _fit_missed_cases(likelihood: Likelihood, observed: Observations) -> Optimum | None:
    """Return a fit in which a trusted class may mostly bear other labels, if it is clearly better.

    A classifier's probability of such a class levels off at the share of its cases that were found.
    """
    scores = likelihood.scores.mean(axis=0)
    lifts = np.zeros(likelihood.k)
    for code in observed.trusted:
        if len(own := scores[likelihood.classes == code]):
            n_found = np.count_nonzero(observed.votes.labels == code)
            ceiling = np.exp(np.sort(own)[-n_found:]).mean()
            lifts[code] = max(0, -logit(min(ceiling, 1) / 2))  # the boundary lies at half of it
    uneven = _minimise(likelihood, _confident_start(likelihood))
    loose = likelihood.loosened(observed.trusted)
    starts = uneven.parameters, _confident_start(loose, lifts)
    found = min((_minimise(loose, start) for start in starts), key=lambda found: found.cost)
    return found if found.cost < uneven.cost - CHANCE_GAIN else None


def _confident_start(likelihood: Likelihood, lifts: np.ndarray | float = 0.0) -> Parameters:
    """Return the confusions among the rows that the classifiers are surer of than usual.

    `lifts`, of shape (n_classes,), are added to their log-probabilities.
    """
    start = _start(likelihood)
    k = likelihood.k
    start.bias[:] = lifts
    scores = likelihood.scores.mean(axis=0) + start.bias[likelihood.classes]
    start.bias[:] *= start.sharpness.sum()
    rows = np.arange(len(scores))
    place = scores.argmax(axis=1)
    predicted, confidence = likelihood.classes[rows, place], scores[rows, place]
    means = np.bincount(predicted, confidence, k) / np.bincount(predicted, minlength=k).clip(1)
    is_sure = np.zeros_like(scores)
    is_sure[rows, place] = confidence >= means[predicted]
    counts = likelihood.sum_by_pair(likelihood.count(is_sure))
    logits = np.log1p(k * (counts + likelihood.is_right))
    true_class = likelihood.pairs // k
    is_seen = likelihood.is_seen().confusion
    logits *= is_seen
    logits -= (np.bincount(true_class, logits * ~likelihood.is_right) / (k - 1))[true_class]
    start.accuracy[:] = max(logits[likelihood.is_right].mean(), MIN_ACCURACY)
    start.confusion[:] = (logits - start.accuracy * likelihood.is_right) * is_seen
    return start


def is_noise_shown(observed: Observations) -> bool:
    """Return whether answers or further votes show the confusions directly."""
    n_answers = int((observed.verified >= 0).sum())
    return n_answers >= ENOUGH_ANSWERS or has_second_opinions(observed)


def has_second_opinions(observed: Observations) -> bool:
    return sum(observed.voters.votes_a_row(observed.votes)) >= ENOUGH_VOTES


def _gain_beyond_overlap(likelihood: Likelihood, uneven: Optimum, uniform: Optimum) -> float:
    """Return the log-likelihood that uneven noise gains, less what chance and overlap give.

    Overlap makes errors that go both ways. Between two classes alone, those are uniform noise.
    """
    extra = (likelihood.errors(uneven.parameters) - likelihood.errors(uniform.parameters)).clip(0)
    mutual = np.minimum(extra, extra.T).sum() * min(likelihood.k - 2, 2)
    return uniform.cost - uneven.cost - CHANCE_GAIN - MUTUAL_COST * mutual


def _minimise(likelihood: Likelihood, start: Parameters, fixed: Iterable[str] = ()) -> Optimum:
    """Minimise the cost over the fields of `Parameters` that are not `fixed`."""
    is_free = likelihood.is_seen()
    for name in fixed:
        getattr(is_free, name)[:] = False
    free, values = np.concatenate(is_free), np.concatenate(start)
    ends = np.cumsum([len(part) for part in start])[:-1]
    low, high = np.full(len(values), -MAX_PARAMETER), np.full(len(values), MAX_PARAMETER)
    Parameters(*np.split(low, ends)).accuracy[:] = MIN_ACCURACY
    Parameters(*np.split(high, ends)).log_sharpness[:] = MAX_LOG_SHARPNESS
    current = Parameters(*np.split(values, ends))  # views

    def cost_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
        values[free] = x
        cost, gradient = likelihood(current)
        return cost, np.concatenate(gradient)[free]

    found = minimize(
        cost_and_gradient, values[free], jac=True, method="L-BFGS-B",
        bounds=Bounds(low[free], high[free]), options={"maxiter": 150, "ftol": 1e-7},
    )  # fmt: skip
    values[free] = found.x
    return Optimum(found.fun, current)
