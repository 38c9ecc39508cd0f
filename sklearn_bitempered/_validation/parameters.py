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
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (low < number < high if strict else low <= number <= high):
            return number
    sign = "<" if strict else "<="
    rule = f"{low:g} {sign} {name}" + (f" {sign} {high:g}" if high < math.inf else "")
    wanted = f"a finite number with {rule}" if low > -math.inf else "a finite number"
    raise ValueError(f"{name} must be {wanted}; got {value!r}.")


def check_count(value: Any, name: str, low: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}; got {value!r}.")
    return int(value)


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


def check_grid(temperatures: Any, alphas: Any) -> tuple[list[tuple[float, float]], list[float]]:
    pairs, values = np.asarray(temperatures, dtype=object), np.asarray(alphas, dtype=object)
    if pairs.shape[1:] != (2,) or not pairs.size:
        raise ValueError(
            "temperatures must be 'auto' or a list of (t1, t2) pairs, such as [(1, 1), (0.5, 2)]; "
            f"got {temperatures!r}."
        )
    if values.ndim != 1 or not values.size:
        raise ValueError(f"alphas must be 'auto' or a list of numbers; got {alphas!r}.")
    checked_pairs = [check_temperatures(*pair) for pair in pairs]
    return checked_pairs, [check_number(alpha, "alpha", 0) for alpha in values]


def is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def draw_seed(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_verbose(verbose: Any) -> int:
    return int(verbose is True) or check_count(verbose or 0, "verbose", 0)
