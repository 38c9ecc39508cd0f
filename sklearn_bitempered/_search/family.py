"""What a search needs of a kind of model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from .._data.dataset import Dataset
from .._data.folds import Fold

Candidate: TypeAlias = Any  # a NamedTuple of the parameters that a family searches


class Model(Protocol):
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return a column for each class of the dataset."""


class Batch(NamedTuple):
    """Fits that share work, and so go to one worker. `folds` are positions in the list of folds."""

    candidates: list[Candidate]
    folds: list[int]


class Family(Protocol):
    @property
    def candidates(self) -> Sequence[Candidate]:
        """What to try."""

    @property
    def averages_folds(self) -> bool:
        """Whether the folds' models are the final ones, and so must be kept."""

    def batches(self, candidates: list[Candidate], n_folds: int) -> list[Batch]:
        """Share out the fits of every candidate to every fold."""

    def fit_folds(
        self, batch: Batch, data: Dataset, folds: list[Fold]
    ) -> Iterator[tuple[Candidate, int, Model | Exception]]:
        """Yield each candidate's model of each fold's training rows, or why there is none."""

    def refit(self, candidate: Candidate, data: Dataset, folds: list[Fold]) -> list[Any]:
        """Return the candidate's final models."""
