"""Decide whether the noise that the features show may be given as the rate of all wrong labels.

Features show only the errors that contradict them. Where the models disagree with many more labels
than that, the rest may be their own mistakes or the labellers', and only rechecks can tell.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# Models get hardly anything wrong if they make this share of the mistakes of a constant guess.
HARDLY_ANY = 0.05


class ApparentNoise(NamedTuple):
    """Shares of the rows' weight."""

    rate: float  # whose labels look wrong
    disagreement: float  # whose labels differ from the models' predictions
    by_guessing: float  # the same for always predicting the commonest label
    by_chance: float  # and for predicting at random

    @classmethod
    def of(
        cls, beliefs: np.ndarray, predicted: np.ndarray, labels: np.ndarray, weights: np.ndarray
    ) -> ApparentNoise:
        """`beliefs` are the true classes' chances, (n_rows, n_classes); the rest are (n_rows,)."""
        total = weights.sum()
        confirmed = np.nan_to_num(beliefs[np.arange(len(labels)), labels])
        return cls(
            rate=float(weights @ (1 - confirmed) / total),
            disagreement=float(weights @ (predicted != labels) / total),
            by_guessing=float(1 - np.bincount(labels, weights).max() / total),
            by_chance=1 - 1 / beliefs.shape[1],
        )

    def is_convincing(self, margin: float = 0.0) -> bool:
        """Return whether the rate holds, even if the disagreement were higher by `margin`."""
        unexplained = self.disagreement + margin - self.rate
        # Weak features fit heavy noise as well as clean labels, so the models must also have a
        # lead over chance that outweighs what is unexplained.
        lead = self.by_chance - self.disagreement - margin
        return bool(unexplained <= max(min(self.rate, lead), HARDLY_ANY * self.by_guessing))
