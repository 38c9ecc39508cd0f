"""From a search of networks to the final models."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from .._data.dataset import Dataset
from .._data.folds import Fold, tested_rows
from .._networks.fitted import NetworkFit
from .._noise.fit import debiasing_weights
from .._utils.warning_classes import UnpredictedClassWarning
from .networks import LinearFamily, MLPFamily
from .search import SearchResult


class Member(NamedTuple):
    params: dict[str, Any]
    fit: NetworkFit


def final_members(
    family: LinearFamily | MLPFamily,
    found: SearchResult,
    data: Dataset,
    folds: list[Fold],
    *,
    debias: bool,
) -> list[Member]:
    """Return the leaders' models. With `debias`, classes are weighted to undo the labels' drift."""
    class_weight = _debiasing_class_weight(found, data, folds) if debias else None
    if class_weight:
        family = replace(family, params={**family.params, "class_weight": class_weight})
    are_final = family.averages_folds and not class_weight
    return [
        Member(family.params_of(leader), fit)
        for leader, models in found.leaders.items()
        for fit in (models if are_final else family.refit(leader, data, folds))
    ]


def _debiasing_class_weight(
    found: SearchResult, data: Dataset, folds: list[Fold]
) -> dict[Any, float] | None:
    rows = tested_rows(folds)
    factors = debiasing_weights(found.proba[rows], data.codes[rows], data.weights[rows])
    if factors is None:
        return None
    return dict(zip(data.classes.tolist(), factors.tolist(), strict=True))


def shared_diagnostics(members: list[Member]) -> list[Warning]:
    """Return the warnings of the members. A lost class counts only if half of them lose one."""
    found = [warning for member in members for warning in member.fit.diagnostics]
    others = [warning for warning in found if not isinstance(warning, UnpredictedClassWarning)]
    return found if 2 * (len(found) - len(others)) >= len(members) else others
