"""Checks on what users pass in. Each message names the cause and the cure."""

from __future__ import annotations

import math
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.validation import column_or_1d, validate_data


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
    t1, t2 = check_number(t1, "t1", 0, 1), check_t2(t2)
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


def check_finite_array(values: Any, name: str, *, non_negative: bool = False) -> np.ndarray:
    """Return `values` as native float32 if they are float32, and otherwise as float64."""
    _refuse_masked(values, name)
    array = np.asarray(values)
    is_float32 = array.dtype.kind == "f" and array.dtype.itemsize == 4
    try:
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its dtype is {array.dtype}")
        array = array.astype(np.float32 if is_float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of real numbers: {error}.") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name} contains NaN or infinity; replace or remove those values.")
    if non_negative and (array < 0).any():
        raise ValueError(f"{name} must not be negative; its lowest value is {array.min():g}.")
    return array


def check_activations(activations: Any) -> np.ndarray:
    array = check_finite_array(activations, "activations")
    if array.ndim == 0 or array.shape[-1] < 2:
        raise ValueError(
            f"activations need at least 2 classes on their last axis; got shape {array.shape}. "
            "For one score a row, use tempered_sigmoid or bi_tempered_binary_logistic_loss."
        )
    return array


def check_loss_labels(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return class indices of shape (rows,), or distributions of shape (rows, classes)."""
    _refuse_masked(labels, "labels")
    values, n_classes = np.asarray(labels), shape[-1]
    is_integer = values.dtype.kind in "iu" and values.shape != shape
    values = values if is_integer else check_finite_array(values, "labels")
    if values.shape == shape:
        rows = values.reshape(-1, n_classes)
        sums = rows.sum(axis=1, dtype=np.float64)
        # Loose enough for distributions that were once stored as float32.
        bad = np.flatnonzero((np.abs(sums - 1) > 1e-5) | (rows < 0).any(axis=1))
        if len(bad):
            raise ValueError(
                f"A distribution in labels must sum to 1 with no negative entry; row {bad[0]} has "
                f"sum {sums[bad[0]]:g} and minimum {rows[bad[0]].min():g}. Normalise the rows."
            )
        return rows
    if values.shape != shape[:-1]:
        raise ValueError(
            f"labels must have shape {shape[:-1]} (class indices) or {shape} (distributions) to "
            f"match the activations; got {values.shape}."
        )
    values = values.ravel()
    invalid = (values < 0) | (values >= n_classes)
    if not is_integer:
        invalid |= values != np.floor(values)
    if invalid.any():
        raise ValueError(
            f"Class indices in labels must be integers in the range 0 to {n_classes - 1}; got "
            f"{values[invalid][0]:g}. LabelEncoder converts other labels."
        )
    return values.astype(np.intp, copy=False)


def check_binary_labels(labels: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return what `check_loss_labels` does, for 0/1 labels or probabilities of class 1."""
    values = check_finite_array(labels, "labels")
    if values.shape != shape:
        raise ValueError(f"labels must have the activations' shape {shape}; got {values.shape}.")
    values = values.ravel()
    if ((values < 0) | (values > 1)).any():
        raise ValueError(
            f"Binary labels must be in the range 0 to 1; got values from {values.min():g} to "
            f"{values.max():g}. For labels of -1 and 1, pass labels > 0."
        )
    is_hard = (values == np.floor(values)).all()
    return values.astype(np.intp) if is_hard else np.column_stack([1.0 - values, values])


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


def check_training_data(
    estimator: Any, X: Any, y: Any, sample_weight: Any, *, reset: bool
) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return X, y, and weights that are the caller's own to change."""
    X, y = check_features(estimator, X, reset=reset), check_labels(y)
    check_consistent_length(X, y)
    return X, y, check_sample_weight(sample_weight, len(y))


def check_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return X as an array or CSR matrix. Its dtype is kept, so that a memory map is not copied."""
    _refuse_masked(X, "X")
    try:
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype="numeric")
    except np.exceptions.DTypePromotionError:
        raise ValueError(
            "X mixes numbers with other columns, such as dates. Encode those as numbers first."
        ) from None
    if X.dtype.kind == "O":  # a list that holds None, for one
        return check_finite_array(X, "X")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers; got dtype {X.dtype}. Encode its columns first.")
    return X


def check_labels(y: Any, name: str = "y") -> np.ndarray:
    """Return the labels as a vector of strings, booleans or whole numbers."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if issparse(y):
        raise ValueError(f"{name} is sparse; pass a dense vector with one label for each row.")
    _refuse_masked(y, name)
    labels = np.asarray(y)
    if labels.ndim == 0:
        raise ValueError(f"{name} must be a list or 1d array of labels; got {type(y).__name__}.")
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    # NumPy turns a list such as ["a", nan] into strings, so look at the list itself.
    if labels.dtype.kind == "O" or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        distinct = set(np.asarray(y, dtype=object).ravel())
        if not all(isinstance(label, str) for label in distinct):
            _refuse_mixed_labels(distinct, name)
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}. Pass strings or whole numbers.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise _missing_label_error(name)
    if labels.dtype.kind not in "biufUSO" or (labels.dtype.kind == "f" and (labels % 1).any()):
        raise ValueError(
            f"Unknown label type: {name} is continuous or of dtype {labels.dtype}, and a "
            "classifier needs classes. Pass strings, booleans or whole numbers."
        )
    return labels


def _refuse_mixed_labels(distinct: set[Any], name: str) -> None:
    others = [label for label in distinct if not isinstance(label, str)]
    if any(map(_is_missing, others)):
        raise _missing_label_error(name)
    if len(others) < len(distinct) or not all(isinstance(v, Real | np.bool_) for v in others):
        kinds = sorted({type(label).__name__ for label in distinct})
        raise ValueError(
            f"Unknown label type: {name} holds {' and '.join(kinds)}. Make the labels all strings "
            "or all whole numbers."
        )


def _is_missing(value: Any) -> bool:
    # str() recognises pandas' missing values without importing it.
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>", "NaT")


def check_groups(groups: Any, y: np.ndarray) -> None:
    check_consistent_length(y, groups)
    if groups is not None and any(map(_is_missing, np.asarray(groups, dtype=object).ravel())):
        raise ValueError("groups has missing values. Give each such row a group of its own.")


def _missing_label_error(name: str) -> ValueError:
    return ValueError(
        f"Input {name} contains NaN, None or infinity: a missing label. Remove or label those rows."
    )


def _refuse_masked(values: Any, name: str) -> None:
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in or remove their rows.")


def check_classes(classes: np.ndarray) -> np.ndarray:
    if len(classes) < 2:
        raise ValueError(
            "Training needs rows of at least 2 classes with a weight above zero; got "
            f"{len(classes)} class: {classes.tolist()}."
        )
    return classes


def warn_of_lookalike_labels(classes: np.ndarray) -> None:
    spellings = defaultdict(list)
    for label in classes.tolist():
        if isinstance(label, str):
            folded = unicodedata.normalize("NFKC", label).casefold()
            spellings["".join(folded.split())].append(label)
    lookalikes = [repr(labels) for labels in spellings.values() if len(labels) > 1]
    if lookalikes:
        warnings.warn(
            f"Some labels differ only in case or spaces, and count as different classes: "
            f"{', '.join(lookalikes)}. If they mean the same, merge them first.",
            stacklevel=4,
        )


def encode_labels(y: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return each label's position in the sorted `classes`."""
    if (y.dtype.kind in "biuf") == (classes.dtype.kind in "biuf"):
        codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)
        y = y[classes[codes] != y]
        if not len(y):
            return codes
    raise ValueError(
        f"y has new classes {name_some(np.unique(y))} that are not among the model's "
        f"{name_some(classes)}. Fit afresh with warm_start=False, or name every class in the "
        "first call to partial_fit."
    )


def check_sample_weight(sample_weight: Any, n_rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = check_finite_array(sample_weight, "sample_weight", non_negative=True)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(
            f"sample_weight must have one value for each row, shape ({n_rows},); got "
            f"{weights.shape}."
        )
    return np.full(n_rows, weights, dtype=np.float64)


def check_some_weight(total: float) -> None:
    if not total > 0:
        raise ValueError("Every weight is zero; give some rows a weight above zero.")


def check_class_weight(class_weight: Any, classes: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return a factor for each class, given the sum of sample weights in each."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        present = totals > 0
        return totals.sum() / present.sum() / np.where(present, totals, np.inf)
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            "class_weight must be None, 'balanced', a dict, or in BiTemperedClassifierCV 'auto'; "
            f"got {class_weight!r}."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A spare key is harmless when every class has one: a fold may lack that class.
    if unknown and not all(label in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown}, which are not among the classes {name_some(classes)}. "
            "Use the labels of y as its keys."
        )
    factors = [class_weight.get(label, 1.0) for label in labels]
    return check_finite_array(factors, "class_weight", non_negative=True)


def name_some(labels: np.ndarray, limit: int = 8) -> str:
    more = f" and {len(labels) - limit} more" if len(labels) > limit else ""
    return f"{labels[:limit].tolist()}{more}"


def import_optional(module: str, needed_by: str, package: str | None = None) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = package or module.partition(".")[0]
        raise ImportError(f"{needed_by} needs {package}: run `pip install {package}`.") from error


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Restore the estimator's attributes if the block raises or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise
