"""The likelihood of the votes: Dawid and Skene's model, with a prior from the features.

Each row has a true class t, which is not observed, and votes, which are. One label a row is the
case of a single annotator. With p_m for the out-of-fold probabilities of classifier m,

    P(t | x)     = softmax over t of  sum_m sharpness_m log p_m(t | x) + bias_t
    P_a(l | t)   = softmax over l of  [l = t] (accuracy + skill_a) + confusion_tl + habit_atl
    P(votes | t) = product over the row's votes of P_a(l | t) ** weight_a
    cost         = -sum_rows row_weight log sum_t P(t | x) P(votes | t) - log prior

P_a(l | t) is annotator a's transition matrix. `confusion` is the part that all annotators share,
and `habit` is a's own. `weight_a` is below 1 if a copies others. For a verified row, the sum over t
keeps only the verified class. Most priors are normal, with the PRECISIONS below, and centred on 0,
so an annotator with few votes is taken for a typical one. The sharpness is centred on the value
that undoes the noise, and `accuracy` and `misled` have pseudo-counts. Minimising the cost gives the
maximum a posteriori estimate, which fit.py finds by L-BFGS, not by EM.

Two things are added to that model:

- A rule (a labelling function, which gives one label or abstains) has no transition matrix, but a
  probability of firing: see rules.py.
- With probability `misled`, all the annotators of a row see one class that is drawn uniformly. So
  P(votes | t) becomes (1 - misled) P(votes | t) + misled mean_s P(votes | s).

The gradient is that of EM's expected log-likelihood, under the posterior of t. So it needs only the
expected number of votes in each cell, which `Likelihood.count` gives.

Layout. With k classes and n annotators there are n k**2 habits, most of which no vote bears on. So
only those that some vote could belong to are listed, by sorted integer keys:

    pair   (true class, label)              key  t k + l           indexes `confusion`
    cell   (annotator, true class, label)   key  (a k + t) k + l   indexes `habit`

Arrays over a row's candidate classes have the shape (n_rows, width). The width is k, unless there
are so many classes that shortlist.py keeps only the likeliest.
"""

from __future__ import annotations

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from .observations import Observations
from .rules import RuleModel, Rules
from .shortlist import MAX_FULL_CLASSES, shortlist
from .signal import strength

# The prior adds this many wrong labels as pseudo-counts. Without them, the missed cases of a small
# class may be fitted as no noise at all.
PRIOR_ERRORS = 1.5
# Only strong features can show that all annotators were misled, so a prior holds that share near
# USUALLY_MISLED. It weighs as much as all the rows where the features' `strength` is WEAK or less,
# and falls with the square of the strength beyond that.
USUALLY_MISLED, WEAK = 0.02, 0.05
# Among many classes, a confusion gets a parameter only if about this many votes show it.
SEEN = 1.0
# Errors seldom land on a stray label, such as a typo, and that would pull a uniform error rate to
# 0. So a label with fewer votes than this fraction of the average label is expected to get fewer.
RARE_LABEL = 0.1
# Log-odds beyond these mean never or always. They bound every parameter, so that no exponential
# overflows.
MAX_PARAMETER = 20.0


class Parameters(NamedTuple):
    """The terms of the formula above. Their gradients and their priors have the same form."""

    log_sharpness: np.ndarray  # (n_classifiers,)
    bias: np.ndarray  # (n_classes,)
    accuracy: np.ndarray  # (1,): the log-odds of the right label against any one wrong label
    skill: np.ndarray  # (n_annotators,)
    confusion: np.ndarray  # (n_pairs,)
    habit: np.ndarray  # (n_cells,)
    firing: np.ndarray  # (n_rules,): see RuleModel
    misled: np.ndarray  # (1,) log-odds; (0,) unless votes, not counting rules', outnumber rows

    @property
    def sharpness(self) -> np.ndarray:
        return np.exp(self.log_sharpness) / len(self.log_sharpness)


# The inverse variances of the normal priors. A classifier is nearly unbiased, but may be five times
# too sharp or too flat, and one confusion may be five times as common as the others.
PRECISIONS = Parameters(
    log_sharpness=0.4, bias=7.0, accuracy=0.0, skill=2.0,  # type: ignore[arg-type]
    confusion=0.4, habit=1.0, firing=0.01, misled=0.0,  # type: ignore[arg-type]
)  # fmt: skip
# The precision of a prior that says hardly anything.
LOOSE = 0.02


class Cells(NamedTuple):
    """For each of some cells, the positions of its parameters, or -1 where it has none."""

    source: np.ndarray  # annotator * n_classes + true class
    is_right: np.ndarray
    pair: np.ndarray  # the place in `confusion`
    habit: np.ndarray  # the place in `habit`
    rule: np.ndarray  # the place in `firing`


class Inference(NamedTuple):
    """Bayes' rule on each row. The first three are (n_rows, width), and the others (n_rows,)."""

    prior: np.ndarray  # of the true class, by the features
    posterior: np.ndarray  # by the votes too
    apparent: np.ndarray  # of the class that the annotators saw, which differs if they were misled
    misled: np.ndarray  # the probability that they were
    log_likelihoods: np.ndarray


class Likelihood:
    """The cost and its gradient as a function of `Parameters`, for fixed observations."""

    def __init__(self, observed: Observations) -> None:
        self.votes, self.k = votes, k = observed.votes, observed.n_classes
        self.classes, self.scores, self.log_counts = shortlist(observed)
        self.voters = observed.voters
        self.rules = Rules.of(votes, observed.voters, k)
        self.n_annotators = len(self.voters.weights)
        # Classifiers that learnt from many votes a row are less biased, so the prior of `bias` is
        # tighter. Otherwise a crowd's disagreement could be fitted as a change in the class sizes.
        n_choices = max(1, self.voters.votes_a_row(votes)[0])
        self.precisions = PRECISIONS._replace(bias=PRECISIONS.bias * n_choices)
        weights = observed.weights / observed.weights.max()
        # Scale the weights to sum to the effective number of rows, or they could drown the priors.
        self.weights = weights * (weights.sum() / (weights @ weights))
        verified = observed.verified[:, None]
        self.is_possible = (verified < 0) | (verified == self.classes)
        n_usual = self.weights.sum() * (WEAK / max(strength(observed.proba, votes), WEAK)) ** 2
        self.misled_prior = PRIOR_ERRORS + n_usual * np.array([USUALLY_MISLED, 1 - USUALLY_MISLED])

        # Each vote belongs to one cell under each candidate class of its row: (n_votes, width).
        sources = votes.annotators[:, None] * k + self.classes[votes.rows]
        keys = sources * k + votes.labels[:, None]
        self.cell_keys, cell_of_vote = np.unique(keys, return_inverse=True)
        places = votes.rows[:, None] * keys.shape[1] + np.arange(keys.shape[1])
        by_vote = np.repeat(self.voters.weights[votes.annotators], keys.shape[1])
        # For each row and candidate class, the weight of its votes in each cell. The shape is
        # (n_rows * width, n_cells), so one product with it sums the votes' log-probabilities.
        self.incidence = csr_array((by_vote, (places.ravel(), cell_of_vote.ravel())))
        self.pairs = np.union1d(self.cell_keys % k**2, np.arange(k) * (k + 1))
        self.cells = self.locate(*np.unravel_index(self.cell_keys, (self.n_annotators, k, k)))
        # The cells of rules have no softmax. Their terms lie at these places in `RuleModel.logits`.
        self.is_fired = is_fired = self.cells.rule >= 0
        self.firing_places = self.cells.is_right[is_fired].astype(int), self.cells.rule[is_fired]
        self.is_right = self.pairs // k == self.pairs % k
        commonness = k * (np.bincount(votes.labels, minlength=k) + 1) / len(votes.labels)
        by_label = np.log(np.minimum(commonness / RARE_LABEL, 1))
        by_label[observed.trusted] = -MAX_PARAMETER
        # A fixed offset to `confusion`: errors seldom go to a rare label, never to a trusted one.
        self.rarity = by_label[self.pairs % k] * ~self.is_right

    def locate(self, annotators: np.ndarray, classes: np.ndarray, labels: np.ndarray) -> Cells:
        """Find the cells of these annotators, true classes and labels, which must broadcast."""
        sources = annotators * self.k + classes
        pair = _find(self.pairs, classes * self.k + labels)
        habit = _find(self.cell_keys, sources * self.k + labels)
        rule = _find(self.rules.keys, annotators * self.k + labels)
        return Cells(sources, classes == labels, pair, habit, rule)

    def of_classifiers(self, is_kept: np.ndarray) -> Likelihood:
        """Keep the classifiers of a mask of shape (n_classifiers,)."""
        fewer = copy(self)
        fewer.scores = self.scores[is_kept]
        return fewer

    def loosened(self, classes: np.ndarray) -> Likelihood:
        """Return a copy with weak priors on `bias`, and on the confusions of these true classes."""
        loose = copy(self)
        confusion = np.where(np.isin(self.pairs // self.k, classes), LOOSE, PRECISIONS.confusion)
        loose.precisions = self.precisions._replace(bias=np.array(LOOSE), confusion=confusion)
        return loose

    def zeros(self) -> Parameters:
        sizes = len(self.scores), self.k, 1, self.n_annotators, len(self.pairs)
        n_choices = np.count_nonzero(~self.voters.is_rule[self.votes.annotators])
        more = len(self.cell_keys), len(self.rules.labels), int(n_choices > len(self.weights))
        return Parameters(*map(np.zeros, (*sizes, *more)))

    def is_seen(self) -> Parameters:
        """Return masks of the parameters that the data can tell anything about."""
        seen = Parameters(*(part == 0 for part in self.zeros()))
        if self.k > MAX_FULL_CLASSES:
            counts = self.count(np.exp(self.scores.mean(axis=0)))
            seen.confusion[:] = self.is_right | (self.sum_by_pair(counts) >= SEEN)
            seen.habit[:] = counts >= SEEN
        are_several = np.ptp(self.votes.annotators) > 0
        seen.skill[:] = are_several
        seen.habit[:] &= are_several & ~self.is_fired
        return seen

    def __call__(self, at: Parameters) -> tuple[float, Parameters]:
        """Return minus the log-posterior, and its gradient."""
        vote_model = VoteModel(self, at)
        rules = self.rule_model(at)
        found = self._infer(at, vote_model, rules)
        # A name `by_x` is the derivative of the cost by x.
        by_logit = (found.prior - found.posterior) * self.weights[:, None]
        counts = self.count(found.apparent)
        by_skill, by_confusion, by_habit = vote_model.gradient(counts * ~self.is_fired)
        by_firing = at.firing
        if len(at.firing):
            fired = np.zeros_like(rules.logits)
            np.add.at(fired, self.firing_places, counts[self.is_fired])
            totals = self._sum_by_class(found.apparent * self.weights[:, None])
            by_firing, by_rule = rules.gradient(fired, totals)
            by_skill += np.bincount(self.rules.annotators, by_rule, self.n_annotators)
        gradient = Parameters(
            at.sharpness * np.tensordot(self.scores, by_logit, 2),
            self._sum_by_class(by_logit),
            by_skill.sum(keepdims=True),
            by_skill,
            by_confusion,
            by_habit,
            by_firing,
            expit(at.misled) * self.weights.sum() - self.weights @ found.misled,
        )
        cost = self._add_prior(at, gradient) - self.weights @ found.log_likelihoods
        return float(cost), gradient

    def rule_model(self, at: Parameters) -> RuleModel:
        return RuleModel(self.rules, at.firing, at.accuracy + at.skill)

    def errors(self, at: Parameters) -> np.ndarray:
        """Return the share of the votes that is wrong, by true class and label; shape (k, k)."""
        counts = self.count(self._infer(at, VoteModel(self, at), self.rule_model(at)).apparent)
        shares = counts * ~self.cells.is_right / counts.sum()
        return np.bincount(self.cell_keys % self.k**2, shares, self.k**2).reshape(self.k, self.k)

    def _infer(self, at: Parameters, vote_model: VoteModel, rules: RuleModel) -> Inference:
        """Apply Bayes' rule to each row."""
        logits = np.tensordot(at.sharpness, self.scores, 1) + at.bias[self.classes]
        logits += self.log_counts
        by_cell = vote_model.log_proba(self.cells)
        by_cell[self.is_fired] = rules.logits[self.firing_places]
        log_votes = (self.incidence @ by_cell).reshape(logits.shape)
        if len(at.firing):
            log_votes += rules.log_silence(self.k)[self.classes]
        if len(at.misled):
            # A misled row's votes are explained by any class alike, whatever the true one is.
            if_misled, log_total = _normalise(log_votes + self.log_counts)
            log_misled = (log_expit(at.misled) + log_total - np.log(self.k))[:, None]
            log_votes = np.logaddexp(log_votes + log_expit(-at.misled), log_misled)
        prior, log_total = _normalise(logits)
        posterior, log_joint = _normalise(np.where(self.is_possible, logits + log_votes, -np.inf))
        apparent = posterior
        misled = np.zeros(len(posterior))
        if len(at.misled):
            by_class = posterior * np.exp(log_misled - log_votes)
            misled = by_class.sum(axis=1)
            apparent = posterior - by_class + misled[:, None] * if_misled
        return Inference(prior, posterior, apparent, misled, log_joint - log_total)

    def _add_prior(self, at: Parameters, gradient: Parameters) -> float:
        """Return minus the log-prior, and add its slopes to `gradient`."""
        # A classifier that learnt from noisy labels has log-odds that are too small, by about the
        # factor `flattening`. So the prior of the sharpness is centred on its inverse.
        odds = np.exp(at.accuracy[0])
        rate = expit(np.log(self.k - 1) - at.accuracy[0])
        flattening = (odds - 1) / (odds + self.k - 1)
        offsets = at._replace(log_sharpness=at.log_sharpness + np.log(flattening))
        cost = -PRIOR_ERRORS * np.log(rate)
        for precision, values, slopes in zip(self.precisions, offsets, gradient, strict=True):
            cost += (precision * values) @ values / 2
            slopes += precision * values
        by_flattening = PRECISIONS.log_sharpness * offsets.log_sharpness.sum()
        gradient.accuracy[:] += by_flattening * (odds / (odds - 1) - odds / (odds + self.k - 1))
        gradient.accuracy[:] += PRIOR_ERRORS * (1 - rate)
        n_misled, n_sound = self.misled_prior
        cost -= sum(n_misled * log_expit(at.misled) + n_sound * log_expit(-at.misled))
        gradient.misled[:] += (n_misled + n_sound) * expit(at.misled) - n_misled
        return cost

    def count(self, proba: np.ndarray) -> np.ndarray:
        """Return the expected weight of the votes in each cell; `proba` is (n_rows, width)."""
        return (proba * self.weights[:, None]).ravel() @ self.incidence

    def _sum_by_class(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.classes.ravel(), values.ravel(), self.k)

    def sum_by_pair(self, by_cell: np.ndarray) -> np.ndarray:
        return np.bincount(self.cells.pair, by_cell, len(self.pairs))


class VoteModel:
    """P_a(l | t) for the listed cells, without ever forming all n_annotators * k**2 of them.

    The softmax needs a total over all labels for each annotator and true class. A label that is not
    listed has a logit of 0, and so adds 1. The total therefore starts as if every wrong label did,
    and is corrected for the listed pairs, and then for the listed cells' habits.
    """

    def __init__(self, layout: Likelihood, at: Parameters) -> None:
        self.layout, k, is_right = layout, layout.k, layout.is_right
        self.accuracy, confusion = at.accuracy + at.skill, at.confusion + layout.rarity
        # The position -1, of a cell with no parameter, finds the 0 that is appended here.
        self.confusion, self.habit = np.append(confusion, 0), np.append(at.habit, 0)
        self.typical_odds = np.exp(self._logit_without_habit(layout.cells))
        self.odds = self.typical_odds * np.exp(at.habit)
        self.pair_odds = np.exp(confusion)
        self.right_odds = np.exp(self.accuracy[:, None] + confusion[is_right])
        wrong_odds = k - 1 + np.bincount(layout.pairs // k, (self.pair_odds - 1) * ~is_right)
        totals = (self.right_odds + wrong_odds).ravel()
        extra = self.odds - self.typical_odds
        self.totals = totals + np.bincount(layout.cells.source, extra, len(totals))

    def log_proba(self, cells: Cells) -> np.ndarray:
        """Return log P(label | annotator, true class) for each cell."""
        logits = self._logit_without_habit(cells) + self.habit[cells.habit]
        return logits - np.log(self.totals)[cells.source]

    def _logit_without_habit(self, cells: Cells) -> np.ndarray:
        accuracy = self.accuracy[cells.source // self.layout.k]
        return cells.is_right * accuracy + self.confusion[cells.pair]

    def gradient(self, counts: np.ndarray) -> tuple[np.ndarray, ...]:
        """Differentiate the cost of the cells' `counts` by the skills, confusions and habits."""
        layout, k, (source, is_right, *_) = self.layout, self.layout.k, self.layout.cells
        # The cost is the sum over the cells of count * (log total - logit). Each term of a total
        # takes its share of the derivative by that total, in the order that __init__ adds them up.
        by_total = np.bincount(source, counts, len(self.totals)) / self.totals
        by_habit = by_total[source] * self.odds - counts
        by_typical = by_habit - by_total[source] * self.typical_odds
        by_total = by_total.reshape(-1, k)
        by_right = by_total * self.right_odds
        by_confusion = by_total.sum(axis=0)[layout.pairs // k] * self.pair_odds
        by_confusion[layout.is_right] = by_right.sum(axis=0)
        by_confusion += layout.sum_by_pair(by_typical)
        by_skill = np.bincount(source // k, by_typical * is_right, len(by_right))
        by_skill += by_right.sum(axis=1)
        return by_skill, by_confusion, by_habit


def _find(sorted_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return each key's place, or -1."""
    places = np.searchsorted(sorted_keys, keys)
    return np.where(np.append(sorted_keys, -1)[places] == keys, places, -1)


def _normalise(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's softmax, and the logarithm of its total."""
    top = np.asfortranarray(logits).max(axis=1)  # NumPy is slow along short rows
    odds = np.exp(logits - top[:, None])
    totals = odds @ np.ones(odds.shape[1])
    return odds / totals[:, None], top + np.log(totals)
