"""Checks on the parameters of estimators and functions."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def check_number(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf, *, strict: bool = False
) -> float:
    """Return `value` as a finite float from `low` to `high`, or strictly between them."""
    # scikit-learn's check_scalar lets NaN and True by, and torch.compile cannot trace it.
    is_finite = _is_a(value, Real) and -math.inf < value < math.inf
    if not (is_finite and (low < value < high if strict else low <= value <= high)):
        sign = "<" if strict else "<="
        rule = f"{low} {sign} {name} {sign} {high}"
        raise ValueError(f"{name} must be a finite number with {rule}; got {value!r}.")
    return float(value)


def check_count(value: Any, name: str, low: int = 1) -> int:
    if not (_is_a(value, Integral) and value >= low):
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


def _is_a(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def check_choice(value: Any, name: str, choices: tuple[Any, ...]) -> Any:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_t2(t2: Any, name: str = "t2") -> float:
    return check_number(t2, name, 0.3, 10)


def check_temperatures(t1: Any, t2: Any) -> tuple[float, float]:
    t1 = check_number(t1, "t1", 0, 1)
    t2 = check_t2(t2)
    if t1 > t2:
        raise ValueError(
            f"t2 < 1 needs t1 <= t2, or the gradient is infinite where a probability reaches 0; "
            f"got t1={t1:g} and t2={t2:g}. Lower t1 or raise t2."
        )
    return t1, t2


def check_label_smoothing(value: Any) -> float:
    return check_number(value, "label_smoothing", 0, 1)


def refuse_erasing_smoothing(smoothing: float, n_classes: int) -> None:
    limit = (n_classes - 1) / n_classes
    if smoothing >= limit:
        raise ValueError(
            f"With {n_classes} classes, label_smoothing must be below {limit:.3g}, or the given "
            f"class is no longer the likeliest; got {smoothing:g}."
        )


def check_hidden_layer_sizes(sizes: Any) -> tuple[int, ...]:
    listed = sizes if isinstance(sizes, list | tuple | range | np.ndarray) else [sizes]
    return tuple(check_count(size, "Each of hidden_layer_sizes") for size in listed)


def check_grid(temperatures: Any, alphas: Any) -> tuple[list[tuple[float, float]], list[Any]]:
    """Return the pairs and the alphas. An `alphas` of "auto" is a list of just that."""
    pairs, values = np.asarray(temperatures, dtype=object), np.asarray(alphas, dtype=object)
    if pairs.shape[1:] != (2,) or not pairs.size:
        raise ValueError(
            "temperatures must be 'auto' or a list of (t1, t2) pairs, such as [(1, 1), (0.5, 2)]; "
            f"got {temperatures!r}."
        )
    checked_pairs = [check_temperatures(*pair) for pair in pairs]
    if is_auto(alphas):
        return checked_pairs, [alphas]
    if values.ndim != 1 or not values.size:
        raise ValueError(f"alphas must be 'auto' or a list of numbers; got {alphas!r}.")
    return checked_pairs, [check_number(alpha, "alpha", 0) for alpha in values]


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_verbose(verbose: Any) -> int:
    return int(verbose is True) or check_count(verbose or 0, "verbose", 0)
