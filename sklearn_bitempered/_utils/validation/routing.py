"""scikit-learn's metadata routing, except that weights are passed on unless they are declined."""

from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object

Metadata = dict[str, Any]


def is_routing() -> bool:
    return bool(get_config()["enable_metadata_routing"])


def fit_router(owner: Any, **children: tuple[Any, str]) -> MetadataRouter:
    """Describe an estimator whose `fit` uses metadata itself and calls a method of each child."""
    router = MetadataRouter(owner=type(owner).__name__).add_self_request(owner)
    for name, (child, method) in children.items():
        router.add(**{name: child}, method_mapping=MethodMapping().add(caller="fit", callee=method))
    return router


def check_metadata(owner: Any, extra: Metadata, **named: Any) -> Metadata:
    """Return all the metadata that was given, and refuse any that nothing asked for."""
    if extra and not is_routing():
        raise TypeError(
            f"fit got the unexpected arguments {sorted(extra)}. To route them, call "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    if extra:
        owner.get_metadata_routing().validate_metadata(method="fit", params=extra)
    return {name: value for name, value in (named | extra).items() if value is not None}


def route(child: Any, method: str, metadata: Metadata, unless_declined: str) -> Metadata:
    """Return the metadata that `child` requested, plus the key `unless_declined` if not refused."""
    usual = {name: value for name, value in metadata.items() if name == unless_declined}
    if not is_routing():
        return usual
    routing = get_routing_for_object(child)
    if isinstance(routing, MetadataRouter):
        asked = {name: metadata[name] for name in routing.consumes(method, list(metadata))}
        try:
            routing.validate_metadata(method=method, params=usual)
        except TypeError:  # all of its own children declined
            return asked
        return usual | asked
    for name, request in getattr(routing, method).requests.items():
        source = name if request is True else request
        if source in metadata:
            usual[name] = metadata[source]
        elif request is False:
            usual.pop(name, None)
    return usual


def take_rows(metadata: Metadata, rows: np.ndarray, n_rows: int) -> Metadata:
    """Select `rows` of the values that have an entry for each row, and leave the others whole."""

    def is_by_row(value: Any) -> bool:
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return tuple(shape[:1]) == (n_rows,)

    return {k: _safe_indexing(v, rows) if is_by_row(v) else v for k, v in metadata.items()}


def weights_unless_plain(weights: np.ndarray) -> np.ndarray | None:
    """Return `weights`, or None if all are 0 or 1, since folds leave out the rows of weight 0."""
    return None if np.isin(weights, (0, 1)).all() else weights
