"""Forward and backward passes. A linear model is the network with no hidden layer."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import issparse

from .activations import ACTIVATIONS, IDENTITY, activate, multiply_by_slope
from .narrow_products import narrow_product, narrow_transposed_product, suits_narrow
from .sparse_products import sparse_product, sparse_transposed_product

Layers = list[tuple[np.ndarray, np.ndarray]]


def product(X: Any, weights: np.ndarray) -> np.ndarray:
    """Return X @ weights, for a dense or CSR matrix X and a dense one of its dtype."""
    if not isinstance(X, np.ndarray):
        return sparse_product(X, weights)
    if suits_narrow(X, weights.shape[1]):
        return narrow_product(X, weights)
    # With a single column of weights, `@` holds the GIL or skips BLAS.
    return np.dot(X, weights) if X.flags.forc and weights.flags.forc else X @ weights


def transposed_product(X: Any, delta: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Return X.T @ delta, of shape (n_features, n_outputs), in `out` if that is given."""
    if out is None:
        out = np.empty((X.shape[1], delta.shape[1]), delta.dtype)
    if not isinstance(X, np.ndarray):
        sparse_transposed_product(X, np.ascontiguousarray(delta), out)
    elif suits_narrow(X, delta.shape[1]):
        out[:] = narrow_transposed_product(X, delta)
    elif delta.shape[1] <= 16:  # BLAS is up to twice as fast with the narrow side first
        out[:] = (np.dot(delta.T, X) if X.flags.forc else delta.T @ X).T
    else:
        np.matmul(X.T, delta, out=out)
    return out


@lru_cache(maxsize=4)
def _ones(size: int, dtype: np.dtype) -> np.ndarray:
    """A product with these is the fastest sum over the rows."""
    return np.ones(size, dtype)


@dataclass(frozen=True, eq=False)
class Network:
    """An architecture. Its parameters are one flat vector: every weight, then every intercept.

    The first layer sees `X - shift`. `publish` and `adopt` convert to and from layers on X itself.
    """

    sizes: tuple[int, ...]
    activation: str
    dtype: np.dtype
    fit_intercept: bool = True
    shift: np.ndarray | None = None

    @property
    def is_linear(self) -> bool:
        return len(self.sizes) == 2

    @property
    def epsilon(self) -> float:
        return float(np.finfo(self.dtype).eps)

    @cached_property
    def n_weights(self) -> int:
        return sum(n_in * n_out for n_in, n_out in pairwise(self.sizes))

    @cached_property
    def n_parameters(self) -> int:
        return self.n_weights + sum(self.sizes[1:])

    @cached_property
    def row_cost(self) -> int:
        """Temporary values for each row: one for each hidden unit, and two for each class."""
        return sum(self.sizes[1:-1]) + 2 * max(2, self.sizes[-1])

    @property
    def copies_rows(self) -> bool:
        """Whether a pass over rows of its own dtype makes a copy of them."""
        return self.shift is not None

    def layers(self, parameters: np.ndarray) -> Layers:
        """Return views of each layer's weights and intercepts."""
        return [(parameters[w].reshape(shape), parameters[b]) for w, shape, b in self._layout]

    @cached_property
    def _layout(self) -> list[tuple[slice, tuple[int, int], slice]]:
        """Where each layer's weights are, their shape, and where its intercepts are."""
        layout, weight_at, intercept_at = [], 0, self.n_weights
        for n_in, n_out in pairwise(self.sizes):
            weight_end, intercept_end = weight_at + n_in * n_out, intercept_at + n_out
            weights, intercepts = slice(weight_at, weight_end), slice(intercept_at, intercept_end)
            layout.append((weights, (n_in, n_out), intercepts))
            weight_at, intercept_at = weight_end, intercept_end
        return layout

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        """Replace each of `values`, of shape (n_weights,), by their sum over that weight's group.

        In an MLP's first layer, each input's weights form a group. Any other weight is alone.
        """
        if self.is_linear:
            return values
        first, shape, _ = self._layout[0]
        sums = values.copy()
        sums[first].reshape(shape)[:] = values[first].reshape(shape).sum(axis=1, keepdims=True)
        return sums

    def group_norms(self, weights: np.ndarray) -> np.ndarray:
        """Return the Euclidean norm of each weight's group, of shape (n_weights,)."""
        return np.abs(weights) if self.is_linear else np.sqrt(self.group_sums(weights * weights))

    def initial_parameters(self, column_scale: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return random hidden layers and a zero output layer, so no label looks wrong at first."""
        parameters = np.zeros(self.n_parameters)
        layers = self.layers(parameters)
        for depth, (weights, intercepts) in enumerate(layers[:-1]):
            if self.activation in ("tanh", "logistic"):  # large enough to be non-linear
                bound = np.sqrt(3 / len(weights)) * (1 if self.activation == "tanh" else 3)
            else:
                # Glorot's bound. The first layer starts smaller, since early stopping would leave
                # much of its initial noise in the model.
                bound = np.sqrt(6 / sum(weights.shape)) / (1 if depth else 5)
            weights[:] = rng.uniform(-bound, bound, weights.shape)
            intercepts[:] = rng.uniform(-bound, bound, intercepts.shape) * self.fit_intercept
        first_weights = layers[0][0]
        first_weights /= column_scale[:, None]
        return parameters

    def inputs(self, X: Any, *, overwrite: bool = False) -> Any:
        """Cast and shift X. Sparse X must stay so, and has its shift applied in the products."""
        if self.shift is None or issparse(X):
            return X.astype(self.dtype, copy=False)
        out = X if overwrite and X.dtype == self.dtype else None
        return np.subtract(X, self.shift, out=out, dtype=self.dtype)

    def forward(self, layers: Layers, X: Any) -> list[Any]:
        """Return the input of each layer, followed by the output of the last."""
        values = [self.inputs(X)]
        for depth, (weights, intercepts) in enumerate(layers, start=1):
            output = np.ascontiguousarray(product(values[-1], weights))
            if self.shift is not None and issparse(values[-1]):
                intercepts = intercepts - self.shift @ weights
            activation = ACTIVATIONS.index(self.activation) if depth < len(layers) else IDENTITY
            activate(output, intercepts, activation)
            values.append(output)
        return values

    def outputs(self, parameters: np.ndarray, X: Any) -> np.ndarray:
        """Return the last layer's output, of shape (n_rows, n_outputs)."""
        return self.forward(self.layers(parameters.astype(self.dtype, copy=False)), X)[-1]

    def backward(self, layers: Layers, values: list[Any], gradients: Layers) -> None:
        """Fill `gradients`, given `forward`'s values with the loss's gradient as the last."""
        delta = values[-1]
        for depth in reversed(range(len(layers))):
            below, (weight_gradient, intercept_gradient) = values[depth], gradients[depth]
            if self.fit_intercept:
                np.dot(_ones(len(delta), self.dtype), delta, out=intercept_gradient)
            transposed_product(below, delta, out=weight_gradient)
            if self.shift is not None and issparse(below):
                weight_gradient -= np.outer(self.shift, intercept_gradient)
            if depth == 0:
                return
            delta = product(delta, layers[depth][0].T)
            multiply_by_slope(delta, below, ACTIVATIONS.index(self.activation))

    def publish(self, parameters: np.ndarray, output_scale: float) -> Layers:
        """Return layers that act on X itself, with `output_scale` folded into the last."""
        layers = self.layers(parameters.astype(self.dtype).astype(np.float64))
        self._rescale(layers, -1, output_scale)
        return [(w.astype(self.dtype), b.astype(self.dtype)) for w, b in layers]

    def adopt(self, published: Layers, output_scale: float) -> np.ndarray:
        """Undo `publish`."""
        weights, intercepts = zip(*published, strict=True)
        parts = [*(w.ravel() for w in weights), *(b * self.fit_intercept for b in intercepts)]
        parameters = np.concatenate(parts, dtype=np.float64)
        self._rescale(self.layers(parameters), 1, 1 / output_scale)
        return parameters

    def _rescale(self, layers: Layers, direction: int, output_scale: float) -> None:
        if self.shift is not None:
            weights, intercepts = layers[0]
            intercepts += direction * (self.shift @ weights)
        for part in layers[-1]:
            part *= output_scale
