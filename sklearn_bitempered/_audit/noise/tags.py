"""A model of the noise in a matrix of tags.

A true tag is missed at one rate, and a false one is given at another. Whether a tag is true is a
logistic regression on the classifiers' scores, and on the row's other tags, which the classifiers
never see. Each tag has its own rates and weights, shrunk toward the pooled ones.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .log_odds import LARGE_EFFECT, RESIDUAL_EFFECT, SMALL_EFFECT, bounded_logit
from .tag_rules import mark_bound_pairs, mark_derived

# The prior takes this share of the true tags to be missed, and about as many to be stray.
USUAL_NOISE = 0.1
# Only the commonest tags speak for the others, so that the pairs do not grow with their square.
MAX_PAIRED_TAGS = 100
# Where the features are weak, a stray tag looks like a hard row, and the fit may find none. At
# least this share of the given tags is taken to be stray, or none of them would reach a sheet.
MIN_STRAY = 0.05


def judge_tags(proba: Sequence[np.ndarray], tags: np.ndarray) -> np.ndarray:
    """Return the probability that each tag is true.

    That, the mask `tags` and each classifier's out-of-fold `proba` have the shape (n_rows, n_tags).
    """
    model = TagNoise(proba, tags)
    prior, missed, stray = model.fit()
    is_true = model.posterior(prior, missed, np.maximum(stray, MIN_STRAY * model.exposure))[0]
    # People's stray tags are plausible ones, which no fit can tell from true ones. So given tags
    # are doubted as often as true ones are missed, and a doubted tag is judged by the features.
    return np.where(tags, (1 - missed) * is_true + missed * prior, is_true)


class TagNoise:
    """The likelihood of the given tags. Each parameter has a standard normal prior.

    The parameters are a matrix of the shape (n_terms, 1 + n_tags), with each term's pooled part and
    its tags' own parts, and then the weights of the pairs. The terms are the two rates, an
    intercept and a slope for each classifier.
    """

    def __init__(self, proba: Sequence[np.ndarray], tags: np.ndarray) -> None:
        shares = (tags.sum(axis=0) + 0.5) / (len(tags) + 1)
        scores = np.array([bounded_logit(part) for part in proba])
        self.tags = tags
        self.offset = scores.mean(axis=0)
        self.lifts = (scores - logit(shares)) / len(proba)
        # A slip of the hand hits all tags alike, and a misjudgement the common ones more.
        self.exposure = np.sqrt(shares * shares.mean())
        self.usual_rates = logit(USUAL_NOISE * np.array([np.ones(len(shares)), self.exposure]))
        paired = np.argsort(-shares, kind="stable")[:MAX_PAIRED_TAGS]
        # What the features foresaw of another tag says nothing new.
        self.surprises = (tags - np.mean(proba, axis=0))[:, paired]
        is_derived = mark_derived(tags, paired)
        is_bound = mark_bound_pairs(tags, paired) | is_derived | is_derived[paired, None]
        self.pair_effects = SMALL_EFFECT * ((paired[:, None] != np.arange(len(shares))) & ~is_bound)
        # A derived tag has other noise: a missed tag makes a stray one of "no other tag".
        self.pooled_effects = LARGE_EFFECT * ~is_derived
        self.own_effects = np.where(is_derived, LARGE_EFFECT, RESIDUAL_EFFECT)
        self.n_parameters = (3 + len(proba)) * (1 + len(shares)) + self.pair_effects.size

    def fit(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the `probabilities` at the likeliest parameters."""
        start = np.zeros(self.n_parameters)
        found = minimize(self.cost_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6)
        return self.probabilities(found.x)

    def probabilities(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cell's prior, which ignores its label, and the two rates, each (n_tags,)."""
        parts, pairs = np.split(parameters, [-self.pair_effects.size])
        parts = parts.reshape(3 + len(self.lifts), -1)
        terms = self.pooled_effects * parts[:, :1] + self.own_effects * parts[:, 1:]
        scores = self.offset + terms[2] + np.einsum("mij,mj->ij", self.lifts, terms[3:])
        scores += self.surprises @ (self.pair_effects * pairs.reshape(self.pair_effects.shape))
        missed, stray = expit(self.usual_rates + terms[:2])
        return expit(scores), missed, stray

    def posterior(
        self, prior: np.ndarray, missed: np.ndarray, stray: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's posterior given its label, and that label's likelihood."""
        if_true = prior * np.where(self.tags, 1 - missed, missed)
        likelihood = if_true + (1 - prior) * np.where(self.tags, stray, 1 - stray)
        return if_true / likelihood, likelihood

    def cost_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        prior, missed, stray = self.probabilities(parameters)
        is_true, likelihood = self.posterior(prior, missed, stray)
        by_score = is_true - prior
        n_true = is_true.sum(axis=0)
        n_kept = (is_true * self.tags).sum(axis=0)
        by_term = np.vstack([
            (1 - missed) * n_true - n_kept,
            self.tags.sum(axis=0) - n_kept - stray * (len(prior) - n_true),
            by_score.sum(axis=0),
            np.einsum("mij,ij->mj", self.lifts, by_score),
        ])  # fmt: skip
        by_part = np.column_stack([by_term @ self.pooled_effects, self.own_effects * by_term])
        by_pair = self.pair_effects * (self.surprises.T @ by_score)
        cost = parameters @ parameters / 2 - np.log(likelihood).sum()
        return cost, parameters - np.concatenate([by_part.ravel(), by_pair.ravel()])
