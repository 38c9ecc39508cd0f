"""Find out whether any estimator takes weights, and under which name."""

import inspect
from typing import Any

import numpy as np
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ..._utils.validation.routing import Metadata, is_routing, route


def fit_params(estimator: Any, metadata: Metadata) -> Metadata:
    """Return the arguments of `fit`. Without routing, a Pipeline's weights go to its last step."""
    params = route(estimator, "fit", metadata, "sample_weight")
    if "sample_weight" not in params:
        return params
    step, prefix = _last_step(estimator)
    parameters = inspect.signature(step.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind == p.VAR_KEYWORD for p in parameters):
        raise ValueError(f"{type(step).__name__} takes no sample_weight. Leave the weights out.")
    return {prefix + name: value for name, value in params.items()}


def takes_weights(estimator: Any) -> bool:
    """Return whether weights that the user did not give would reach every model in `estimator`."""
    if is_routing() and isinstance(routing := get_routing_for_object(estimator), MetadataRouter):
        try:
            routing.route_params(caller="fit", params={"sample_weight": np.ones(1)})
        except UnsetMetadataPassedError:
            return False
        return bool(routing.consumes("fit", ["sample_weight"]))
    step = _last_step(estimator)[0]
    passing_on = GridSearchCV | RandomizedSearchCV | StackingClassifier | VotingClassifier
    models = [each for each in (step, *step.get_params().values()) if hasattr(each, "predict")]
    return all(isinstance(m, passing_on) or has_fit_parameter(m, "sample_weight") for m in models)


def _last_step(estimator: Any) -> tuple[Any, str]:
    """Return what gets the weights, and the prefix of its arguments."""
    prefix = ""
    while isinstance(estimator, Pipeline) and not is_routing():
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return estimator, prefix
