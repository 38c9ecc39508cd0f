"""Bring stored encoders up to date. See `Versioned`."""

from typing import Any
from unicodedata import normalize

import numpy as np

from .._utils.stored import State, Steps
from .levels import level_key


def _add_sparse_output(state: State) -> None:
    state.setdefault("sparse_output", False)
    if "columns_" not in state:
        return
    state.setdefault("_is_sparse", False)
    for column in state["columns_"]:
        if column["kind"] == "category" and "codes" not in column:
            levels = column["levels"]
            # Two levels may differ only in their Unicode form, so the exact spelling wins.
            spellings = [*enumerate(normalize("NFKC", each) for each in levels), *enumerate(levels)]
            codes = {level_key(spelling): position for position, spelling in spellings}
            column.update(codes=codes, vocabularies=[], is_closed=False)


def _vocabulary_of_prose(prose: Any) -> State:
    """Convert a column's "prose": skrub's StringEncoder in format 2, and a dict in format 3."""
    if isinstance(prose, dict):
        return prose | {"kind": "0.3.0", "length": 1.0}
    words = prose.vectorizer_.vocabulary_
    has_svd = hasattr(prose, "tsvd_")
    axes = prose.tsvd_.components_.T if has_svd else np.eye(len(words), prose.n_components_)
    scale = 2 / prose.scaling_factor_  # the encoder doubled skrub's output
    return {
        "kind": "0.2.0",
        "columns": dict(words),
        "idf": prose.vectorizer_.idf_,
        "length": 1.0,
        "axes": (scale * axes).astype(np.float32),
    }


def _keep_old_reading(state: State) -> None:
    """Record how releases up to 0.3.0 read cells: plain numbers, UTC, and the start of a text."""
    names = state.get("column_names_")
    for column in state.get("columns_", []):
        name = names[column["position"]] if names else f"x{column['position']}"
        column.update(name=name, is_literal=True, strays=[])
        if column["kind"] == "date":
            column.update(zone="UTC", offsets=[0], century=None)
        if column["kind"] == "category":
            column["exact"] = {}
            for vocabulary in column["vocabularies"]:
                vocabulary["max_characters"] = 10_000
            if (prose := column.pop("prose")) is not None:
                column["vocabularies"] = [_vocabulary_of_prose(prose)]
    if state.get("wide_"):
        state["wide_"].update(bound=np.inf, is_literal=True)


def _keep_reading_any_format(state: State) -> None:
    for column in state.get("columns_", []):
        if column["kind"] == "date" and not column["is_literal"]:
            column["reads_any_format"] = True


ENCODER_STEPS: Steps = [
    (3, _add_sparse_output),
    (4, _keep_old_reading),
    (5, _keep_reading_any_format),
]
