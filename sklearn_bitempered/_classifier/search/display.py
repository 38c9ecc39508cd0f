"""TemperatureSearchDisplay."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from ..._utils.plotting import draw_heat_map, import_pyplot
from ..._utils.stored import Versioned, public
from ..migrations import DISPLAY_STEPS
from .candidates import BASELINE

# The colour scale spans at least this many standard deviations of the best score, so that
# differences within chance do not look large.
MIN_SPREADS = 4
LOGISTIC_TEMPERATURES = BASELINE.t1, BASELINE.t2
Pair = tuple[float, float]


@public
class TemperatureSearchDisplay(Versioned):
    """A picture of a search: the score at each pair of temperatures.

    Parameters
    ----------
    t1, t2 : ndarray
        The sorted temperatures that were tried.
    scores : ndarray of shape (len(t1), len(t2))
        The best mean score at each pair, over all other parameters; NaN where there is none.
    spreads : ndarray of the same shape, default=None
        The standard deviation of each of those scores over the folds.
    choice : tuple of (t1, t2), default=None
        The pair that the search chose, which is outlined. A search may pass over the highest score
        when another is within chance of it. By default the highest is outlined.
    gain : tuple of (mean, standard error), default=None
        How far the chosen pair's score lies above that of ``(1, 1)``, compared fold by fold.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    ax_ : matplotlib Axes
        Its axes.
    """

    _migrations = DISPLAY_STEPS

    def __init__(
        self,
        t1: np.ndarray,
        t2: np.ndarray,
        scores: np.ndarray,
        spreads: np.ndarray | None = None,
        *,
        choice: tuple[float, float] | None = None,
        gain: tuple[float, float] | None = None,
    ) -> None:
        self.t1, self.t2, self.scores, self.spreads = t1, t2, scores, spreads
        self.choice, self.gain = choice, gain

    @classmethod
    def from_estimator(cls, search: Any, *, ax: Any = None) -> Self:
        """Draw a fitted search.

        Parameters
        ----------
        search : BiTemperedClassifierCV, GridSearchCV or a Pipeline that ends in one
            The temperatures may belong to a step of the searched Pipeline.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        TemperatureSearchDisplay
            The display.
        """
        while isinstance(search, Pipeline):
            search = search[-1]
        if not hasattr(search, "cv_results_"):
            raise ValueError("search has no cv_results_. Pass a search, and fit it first.")
        results = search.cv_results_
        scorer = "score" if "mean_test_score" in results else getattr(search, "refit", None)
        means = results.get(f"mean_test_{scorer}")
        if means is None:
            raise ValueError("search has several scorers. Set its refit to the one to draw.")
        fixed = search.estimator.get_params() if hasattr(search, "estimator") else {}
        pairs = [_temperatures(each, fixed) for each in results["params"]]
        # The best candidate at each pair is written last. NaN sorts as the worst score.
        best_at = {
            pair: at for at in np.argsort(-means, kind="stable")[::-1] if (pair := pairs[at])
        }
        if not best_at:
            raise ValueError("search has no parameters t1 and t2. Search a BiTemperedClassifier.")
        (t1, rows), (t2, columns) = (
            np.unique(t, return_inverse=True) for t in np.transpose([*best_at])
        )
        scores, spreads = np.full((2, len(t1), len(t2)), np.nan)
        best = list(best_at.values())
        scores[rows, columns] = means[best]
        spreads[rows, columns] = results[f"std_test_{scorer}"][best]
        choice = _temperatures(search.best_params_, fixed)
        gain = None
        if choice in best_at and LOGISTIC_TEMPERATURES in best_at:
            by_fold = pd.DataFrame(results).filter(regex=rf"^split\d+_test_{scorer}$").T
            gains = (by_fold[best_at[choice]] - by_fold[best_at[LOGISTIC_TEMPERATURES]]).dropna()
            gain = (float(gains.mean()), float(gains.sem())) if len(gains) else None
        return cls(t1, t2, scores, spreads, choice=choice, gain=gain).plot(ax=ax)

    def plot(self, *, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure, and return the display."""
        self.ax_ = ax = ax or import_pyplot(self).subplots(layout="constrained")[1]
        self.figure_ = ax.figure
        t1, t2 = ([f"{t:.3g}" for t in values] for values in (self.t1, self.t2))
        best = np.unravel_index(np.nanargmax(self.scores), self.scores.shape)
        texts = np.char.mod("%.3f", self.scores)
        lowest = np.nanmin(self.scores)
        meaning = "Mean score on held-out labels"
        if self.spreads is not None:
            texts = np.char.add(texts, np.char.mod("\n± %.3f", self.spreads))
            lowest = min(lowest, self.scores[best] - MIN_SPREADS * self.spreads[best])
            meaning += ", ± the folds' spread"
        draw_heat_map(ax, self.scores, t1, t2, texts, meaning, vmin=lowest)
        row, column = best
        if self.choice:
            row, column = map(np.searchsorted, (self.t1, self.t2), self.choice)
        corners = np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]]) / 2 + [[column], [row]]
        ax.fill(*corners, fill=False, color="C3", lw=3, clip_on=False, zorder=3)
        title = f"{'Chosen' if self.choice else 'Best'} at t1 = {t1[row]}, t2 = {t2[column]}"
        if self.choice == LOGISTIC_TEMPERATURES:
            title += "\nThat is the logistic loss"
        elif self.gain:
            mean, error = self.gain
            title += f"\nGain over (1, 1): {mean:+.4f}"
            title += "" if np.isnan(error) else f", standard error {error:.4f}"
        ax.set(xlabel="t2 (heavier tail →)", ylabel="t1 (more bounded →)", title=title)
        return self


def _temperatures(tried: dict[str, Any], fixed: dict[str, Any]) -> Pair | None:
    """Find t1 and t2 under any step's prefix: as tried, or else as the estimator had them."""
    values = {key.rpartition("__")[2]: value for key, value in [*fixed.items(), *tried.items()]}
    return (float(values["t1"]), float(values["t2"])) if {"t1", "t2"} <= values.keys() else None
