"""What a fit returns, and prediction from it, a block of rows at a time."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._loss import kernels
from .._loss.scaled import ScaledLoss
from .._utils.data.blocks import blocks, row_width, take_rows
from .._utils.threads import thread_map
from .model import Layers, Network
from .objective import NetworkLoss
from .solvers.stopping import refuse_divergence
from .stream_state import StreamState


def winning_class(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1) if scores.shape[1] > 1 else (scores[:, 0] > 0).astype(np.intp)


def as_matrix(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """Return a `Block`'s labels with a column for each class or tag."""
    return labels[:, None] == np.arange(n_classes) if labels.ndim == 1 else labels


def scores_to_proba(scores: np.ndarray, t2: float, *, has_tags: bool, log: bool) -> np.ndarray:
    """Return each row's tempered softmax or, with tags, each cell's tempered sigmoid."""
    if not has_tags:
        return kernels.softmax(scores, t2, log=log)
    by_cell = kernels.softmax(scores.reshape(-1, 1), t2, log=log)
    return by_cell[:, 1].reshape(scores.shape)


def as_activations(outputs: np.ndarray) -> np.ndarray:
    """Give the last axis an entry for each class. Two classes' one output a is [-a/2, a/2]."""
    return outputs if outputs.shape[-1] > 1 else outputs * np.array([-0.5, 0.5], outputs.dtype)


def as_outputs(activations: np.ndarray) -> np.ndarray:
    """Undo `as_activations`."""
    return np.ascontiguousarray(activations if activations.shape[-1] > 2 else np.diff(activations))


@dataclass(frozen=True, eq=False)
class FittedNetwork:
    """Layers that act on X itself, and whose outputs are the tempered softmax's activations."""

    layers: Layers
    activation: str
    t1: float
    t2: float
    has_tags: bool = False  # each output then has two classes of its own

    @classmethod
    def publish(cls, loss: NetworkLoss, parameters: np.ndarray) -> FittedNetwork:
        """Convert a solver's `parameters`, folding in the input shift and the output scale."""
        with np.errstate(over="ignore"):
            layers = loss.network.publish(parameters, loss.scaled.output_scale)
        refuse_divergence(layers[-1][0], 0.0)
        has_tags = loss.scaled.tag_weights is not None
        return cls(layers, loss.network.activation, loss.scaled.t1, loss.scaled.t2, has_tags)

    @property
    def sizes(self) -> tuple[int, ...]:
        return len(self.layers[0][0]), *(len(intercepts) for _, intercepts in self.layers)

    @property
    def n_classes(self) -> int:
        return 2 if self.has_tags else max(2, self.sizes[-1])

    def with_last_layer(self, weights: np.ndarray, intercepts: np.ndarray) -> FittedNetwork:
        return replace(self, layers=[*self.layers[:-1], (weights, intercepts)])

    def parameters_for(self, network: Network) -> np.ndarray:
        """Undo `publish`, so that training can go on."""
        self.check_sizes(network)
        return network.adopt(self.layers, ScaledLoss(self.n_classes, self.t1, self.t2).output_scale)

    def check_sizes(self, network: Network) -> None:
        if network.sizes != self.sizes:
            change = f"hidden_layer_sizes changed from {self.sizes[1:-1]} to {network.sizes[1:-1]}"
            if network.sizes[1:-1] == self.sizes[1:-1]:  # the weights were assigned
                change = f"coef_ has the shape {self.sizes[::-1]}, not {network.sizes[::-1]}"
            raise ValueError(
                f"{change}, so training cannot go on from the old weights. Call fit with "
                "warm_start=False."
            )

    def predict_proba(self, X: Any, *, log: bool = False) -> np.ndarray:
        """Return probabilities or their logs, of shape (n_rows, n_classes) or (n_rows, n_tags)."""
        softmax = partial(scores_to_proba, t2=self.t2, has_tags=self.has_tags, log=log)
        return self.map_scores(X, softmax)

    def map_scores(self, X: Any, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Apply `finish` to the activations of each block of rows, and join the results."""
        is_float32 = self.layers[0][0].dtype == np.float32
        dtype = kernels.working_dtype(
            X.dtype if is_float32 else np.dtype(float), self.n_classes, self.t2
        )
        network = Network(self.sizes, self.activation, dtype)
        layers = [(np.asarray(w, dtype), np.array(b, dtype)) for w, b in self.layers]

        def compute(rows: slice) -> np.ndarray:
            with np.errstate(all="ignore"):
                scores = network.forward(layers, take_rows(X, rows))[-1]
            if not np.isfinite(scores).all():
                raise ValueError(
                    f"X has values so large that the activations overflow {dtype}. Scale it as "
                    "the training data were scaled."
                )
            return finish(scores)

        if X.shape[0] == 1:  # setting threads up would take longer than the row
            return compute(slice(None))
        no_rows = finish(np.empty((0, network.sizes[-1]), dtype))
        result = np.empty((X.shape[0], *no_rows.shape[1:]), no_rows.dtype)

        def fill(rows: slice) -> None:
            result[rows] = compute(rows)

        with thread_map() as run:
            list(run(fill, blocks(X.shape[0], row_width(X) + network.row_cost)))
        return result


@dataclass(frozen=True, eq=False)
class NetworkFit:
    """A fitted network, the state that `partial_fit` resumes from, and the fit's warnings."""

    network: FittedNetwork
    alpha: float
    loss_curve: list[float]
    weight_seen: float
    rows_seen: int
    stream: StreamState
    diagnostics: tuple[Warning, ...] = ()
    holdout_curve: list[float] | None = None

    @property
    def minimum(self) -> FittedNetwork:
        """The network as the solver left it, before any rescaling. A warm start begins there."""
        network = self.with_classes_restored(True).network
        if not (scaling := self.stream.get("scaling")):
            return network
        slope, shifts = scaling
        ((weights, intercepts),) = network.layers
        return network.with_last_layer(weights / slope, (intercepts - shifts) / slope)

    def with_classes_restored(self, has_weight: np.ndarray | bool) -> NetworkFit:
        """Give a typical intercept to the ruled-out classes that have a weight again.

        A class that had no weight got a very low intercept (see `weightless_classes`), from which
        training would never bring it back. `has_weight` is a mask of shape (n_classes,), or True.
        """
        if (is_ruled_out := self.stream.get("is_ruled_out")) is None:
            return self
        weights, intercepts = self.network.layers[-1]
        intercepts = as_activations(intercepts)
        intercepts = np.where(
            is_ruled_out & has_weight, intercepts[~is_ruled_out].mean(), intercepts
        )
        network = self.network.with_last_layer(weights, as_outputs(intercepts))
        stream = self.stream | {"is_ruled_out": is_ruled_out & np.logical_not(has_weight)}
        return replace(self, network=network, stream=stream)
