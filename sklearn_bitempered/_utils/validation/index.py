"""A pandas index as plain arrays and strings, so that a stored audit does not depend on pandas."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

# An array of shape (n_rows,), or for zoned times, periods and intervals a dict that rebuilds one.
Level = np.ndarray | dict[str, Any]
Index = tuple[tuple[Level, ...], tuple[Any, ...]]  # the levels and their names


def plain_index(*candidates: Any) -> Index:
    """Return the levels and names of the first pandas index."""
    frames = (data for data in candidates if isinstance(data, pd.DataFrame | pd.Series))
    if (index := next((frame.index for frame in frames), None)) is None:
        return (), ()
    levels = tuple(_plain_level(index.get_level_values(i)) for i in range(index.nlevels))
    return levels, tuple(map(plain_name, index.names))


def _plain_level(index: Any) -> Level:
    if not isinstance(index.dtype, np.dtype):  # categorical and Arrow types hide what they hold
        objects = np.array(index)
        index = pd.Index(objects, objects.dtype, tupleize_cols=False).infer_objects()
    if isinstance(index, pd.IntervalIndex):
        ends = {"left": _plain_level(index.left), "right": _plain_level(index.right)}
        return ends | {"closed": index.closed}
    if isinstance(index, pd.PeriodIndex):
        return {"ordinals": index.asi8.copy(), "frequency": index.freqstr}
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        return {"utc": np.array(index.tz_convert(None)), "zone": zone_name(index.tz) or "UTC"}
    values = np.array(index)
    if values.dtype == object and pd.api.types.infer_dtype(values, skipna=False) != "string":
        values = np.fromiter(map(plain_name, values), object, len(values))
    return values


def zone_name(zone: Any) -> str | None:
    try:
        pd.DatetimeTZDtype(tz=str(zone))
    except (TypeError, ValueError, KeyError):  # a zone without a name
        return None
    return str(zone)


def plain_name(name: Any) -> Any:
    """Return a pandas object as text, or None if it is missing. Other objects are unchanged."""
    if isinstance(name, tuple):
        return tuple(map(plain_name, name))
    if not type(name).__module__.startswith("pandas"):
        return name
    return None if pd.isna(name) else str(name)


def pandas_index(index: Index, rows: Any) -> Any:
    """Rebuild the pandas index at the positions `rows`. With no stored index, it is `rows`."""
    plain, names = select_index(index, rows)
    levels = [pandas_level(level) for level in plain]
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels, names=names)
    return levels[0].set_names([names[0]])


def pandas_level(level: Level) -> Any:
    if isinstance(level, np.ndarray):
        return pd.Index(as_column(level), tupleize_cols=False)
    if "closed" in level:
        left, right = (pandas_level(level[end]) for end in ("left", "right"))
        return pd.IntervalIndex.from_arrays(left, right, level["closed"])
    if "ordinals" in level:
        return pd.PeriodIndex.from_ordinals(level["ordinals"], freq=level["frequency"])
    return pd.DatetimeIndex(level["utc"], tz="UTC").tz_convert(level["zone"])


def select_index(index: Index, rows: np.ndarray) -> Index:
    """Return the index at the positions `rows`, which may repeat. With no index, it is `rows`."""

    def select(level: Any) -> Any:
        if isinstance(level, dict):
            return {key: select(part) for key, part in level.items()}
        return level[rows] if isinstance(level, np.ndarray) else level

    return (tuple(map(select, index[0])), index[1]) if index[0] else ((rows,), (None,))


def as_column(values: np.ndarray) -> Any:
    """Return an Index of the type that pandas infers, unless that cannot hold the texts."""
    try:
        return pd.Index(values, tupleize_cols=False)
    except UnicodeEncodeError:  # surrogate escapes
        return pd.Index(values, object, tupleize_cols=False)


def refuse_other_order(values: Any, index: Index, name: str) -> None:
    """Refuse `values` whose index is `index` reordered, since rows are paired by position."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        return
    rows = np.arange(len(values))
    try:
        own, wanted = (pandas_index(each, rows) for each in (plain_index(values), index))
    except IndexError:  # the caller refuses too many rows
        return
    if own.equals(wanted) or not _is_reordered(own, wanted):
        return
    cure = f"{name}.loc[X.index]" if index[0] else f"{name}.sort_index()"
    cure = "it in the order that it had in the audit" if name == "X" else cure
    raise ValueError(
        f"{name} has the index of the audited rows in another order. Pass {cure}, or "
        f"{name}.to_numpy() to pair the rows by position."
    )


def refuse_other_orders(**arguments: Any) -> None:
    """Refuse an argument that has the index of the first pandas object in another order."""
    indexed = [item for item in arguments.items() if isinstance(item[1], pd.DataFrame | pd.Series)]
    for name, values in indexed[1:]:
        if not values.index.equals(indexed[0][1].index):
            refuse_other_order(values, plain_index(indexed[0][1]), name)


def _is_reordered(own: Any, wanted: Any) -> bool:
    """Return whether `own` is `wanted` in another order.

    For IDs, most entries being shared and displaced is enough. Plain row numbers must all be
    shared, since those of unrelated tables overlap too.
    """
    n_shared = (Counter(own.tolist()) & Counter(wanted.tolist())).total()
    n_in_place = sum(a == b for a, b in zip(own, wanted, strict=True))
    are_ids = any(own.names) or not pd.api.types.is_integer_dtype(own)
    return n_shared == len(own) or (are_ids and n_shared - n_in_place > len(own) / 2)


def name_rows(values: Any, is_named: np.ndarray) -> str:
    """Return a phrase such as "positions [3, 7] (index ['d', 'h'])" for a mask over the rows."""
    rows = np.flatnonzero(is_named)
    more = f" and {len(rows) - 8:,} more" if len(rows) > 8 else ""
    positions = rows[:8].tolist()
    labels = (
        values.index[positions].tolist()
        if isinstance(values, pd.DataFrame | pd.Series)
        else positions
    )
    return f"positions {positions}" + (f" (index {labels})" if labels != positions else "") + more
