"""The default model of an audit: our networks and scikit-learn's trees, on an encoded table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from .._cv import BiTemperedClassifierCV, fitted_attributes, search_family
from .._data.dataset import Dataset
from .._data.folds import Fold
from .._noise.segments import fails_when_sure
from .._search.search import search
from .._search.trees import grow_forests, refit_trees, stop_boosting
from .._search.tuning import final_members
from .._utils.progress import Progress
from .._utils.state import store
from .table import Careless, EncodedTable

# One pair of temperatures each: probabilities, unlike accuracy, gain little from more.
LINEAR: dict[str, Any] = {"temperatures": ((0.5, 1.3),)}
MLP: dict[str, Any] = {"temperatures": ((0.5, 1.5),), "hidden_layer_sizes": (100,)}
# Networks get the steps of numbers only while columns times classes stay below this.
MAX_STEP_WEIGHTS = 4000
# Boosting grows a tree for each class, so it would take most of the time beyond these.
MAX_BOOSTED_CLASSES, MAX_BOOSTED_WEIGHTS = 7, 700
# Trees need rows to split, and store every class's share in every leaf.
MIN_TREE_ROWS, MAX_FOREST_CLASSES = 50, 100
N_STAGES = 5


class Member(NamedTuple):
    proba: np.ndarray  # out of fold
    finish: Callable[[], Any]  # fits the final model, as a Pipeline that takes the raw table
    is_robust: bool


@dataclass(frozen=True)
class Blender:
    table: EncodedTable
    folds: list[Fold]
    n_jobs: int | None
    seed: int
    progress: Progress

    def linear(self, data: Dataset) -> Member:
        self.progress.say("Searching linear models")
        return self._search(LINEAR, data)

    def careless_segment(self, data: Dataset, linear: Member, given: np.ndarray) -> Careless | None:
        """A forest must fail there too, or the segment may only follow a rule of its own."""
        found, rows = self.table.careless_segment(linear.proba, given), data.counted
        if found is None:
            return None
        forest = self._trees(grow_forests, *self._view(data, with_steps=False))
        return found if fails_when_sure(found.rows[rows], forest.proba[rows], given[rows]) else None

    def others(self, data: Dataset) -> list[Member]:
        """Members are chosen by the table's shape. Thousands of columns leave only the line."""
        if self.table.is_wide:
            return []
        self.progress.say("Searching networks")
        members, k = [self._search(MLP, data)], len(data.classes)
        has_classes = all(np.ptp(data.codes[training]) for training, _ in self.folds)
        if len(data.counted) < MIN_TREE_ROWS or not has_classes:
            return members
        data, steps = self._view(data, with_steps=False)
        if k <= MAX_FOREST_CLASSES:
            self.progress.say("Growing forests")
            members.append(self._trees(grow_forests, data, steps))
        if k <= MAX_BOOSTED_CLASSES and k * data.X.shape[1] <= MAX_BOOSTED_WEIGHTS:
            self.progress.say("Boosting trees")
            members.append(self._trees(stop_boosting, data, steps))
        return members

    def _view(self, data: Dataset, *, with_steps: bool) -> tuple[Dataset, list[Any]]:
        """Return the encoded data, and the transformers that make such of a raw table."""
        encoder, X, is_step = self.table.encoder, self.table.X, self.table.roles == "step"
        data = replace(data, X=X, weights=data.weights / data.weights[data.counted].mean())
        if with_steps or not is_step.any():
            return data, [encoder]
        selector = ColumnTransformer([("no_steps", "passthrough", np.flatnonzero(~is_step))])
        return replace(data, X=X[:, ~is_step]), [
            encoder,
            selector.set_output(transform="default").fit(X[:1]),
        ]

    def _search(self, settings: dict[str, Any], data: Dataset) -> Member:
        n_weights = self.table.X.shape[1] * len(data.classes)
        data, steps = self._view(data, with_steps=n_weights <= MAX_STEP_WEIGHTS)
        model = BiTemperedClassifierCV(
            **settings, class_weight=None, cv=len(self.folds), n_jobs=self.n_jobs,
            random_state=self.seed,
        )  # fmt: skip
        family = search_family(model, data)
        found = search(
            family, data, self.folds,
            n_members=2 * len(self.folds), n_jobs=self.n_jobs, progress=self.progress,
        )  # fmt: skip

        def finish() -> Any:
            members = final_members(family, found, data, self.folds, debias=False)
            store(model, fitted_attributes(found, members, data.classes))
            return make_pipeline(*steps, model)

        return Member(found.proba, finish, is_robust=True)

    def _trees(self, cross_fit: Callable[..., Any], data: Dataset, steps: list[Any]) -> Member:
        model, proba = cross_fit(data, self.folds, self.seed, self.progress)
        return Member(
            proba, lambda: make_pipeline(*steps, refit_trees(model, data)), is_robust=False
        )
