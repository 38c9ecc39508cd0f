"""Fit and encode a whole table, each column by its kind, within a limit on memory."""

from typing import Any

import numpy as np
from scipy import sparse

from . import numbers, words
from .frames import get_column, sample_rows, take, typed_kinds
from .outputs import list_outputs
from .reading import detect_kind, read_texts, read_values, warn_of_lost_numbers
from .wide import fit_wide, scale_into, scale_sparse

# More numbers than this are words or genes, whose zeros and relative sizes mean something.
MAX_NARROW_COLUMNS = 1000
# Half of a laptop's memory. It is fixed, so that a table is accepted on all machines or none.
MAX_OUTPUT_BYTES = 8 * 2**30
# Enough rows to foresee the width of the output, and few enough to refuse at once.
PILOT_ROWS = 2000

Columns = list[dict[str, Any]]
Wide = dict[str, np.ndarray] | None


def fit_table(table: Any, names: list[str] | None) -> tuple[Columns, Wide]:
    """Return the fitted columns that give output, and the scaling of a wide table's numbers."""
    n_rows, n_columns = table.shape
    if sparse.issparse(table) and n_columns > MAX_NARROW_COLUMNS:
        return [], fit_wide(table, np.arange(n_columns))
    widest = n_columns * (words.MAX_LEVELS + words.PROSE_COMPONENTS)
    if n_rows > PILOT_ROWS and 4 * n_rows * widest > MAX_OUTPUT_BYTES:
        pilot = _fit_columns(take(table, rows=sample_rows(n_rows, PILOT_ROWS)), names)
        _checked_width(n_rows, *pilot)
    fitted = _fit_columns(table, names)
    _checked_width(n_rows, *fitted)
    return fitted


def _fit_columns(table: Any, names: list[str] | None) -> tuple[Columns, Wide]:
    table = table.tocsc() if sparse.issparse(table) else table
    typed = typed_kinds(table)
    texts = read_texts({j: get_column(table, j) for j in range(table.shape[1]) if j not in typed})
    kinds = {j: detect_kind(cells) for j, (cells, _) in texts.items()}
    kinds |= {j: (kind, None) for j, kind in typed.items()}
    numeric = sorted(j for j, (kind, _) in kinds.items() if kind == "number")
    wide = fit_wide(table, np.array(numeric)) if len(numeric) > MAX_NARROW_COLUMNS else None
    n_steps = min(numbers.MAX_STEPS, numbers.STEP_BUDGET // max(1, len(numeric)))
    columns = []
    for position, (kind, date_format) in sorted(kinds.items()):
        source = {"position": position, "kind": kind}
        if kind == "category":
            warn_of_lost_numbers(names[position] if names else f"x{position}", texts[position][0])
            columns.append(source | words.fit_words(texts[position]))
        elif kind != "number" or wide is None:
            values = read_values(get_column(table, position), kind, date_format)
            for part in (None, *numbers.CALENDAR_PARTS) if kind == "date" else (None,):
                part_values = numbers.calendar_part(values, part)
                fitted = numbers.fit_number(part_values, n_steps, may_be_id=kind == "number")
                fitted["has_gaps"] &= part is None  # One flag serves all parts of a date.
                columns.append(source | {"format": date_format, "part": part} | fitted)
    return [column for column in columns if list_outputs(column)], wide


def _checked_width(n_rows: int, columns: Columns, wide: Wide) -> int:
    width = sum(len(list_outputs(c)) for c in columns) + (len(wide["positions"]) if wide else 0)
    if 4 * n_rows * width > MAX_OUTPUT_BYTES:
        raise ValueError(
            f"Encoding {n_rows:,} rows as {width:,} columns would take "
            f"{4 * n_rows * width / 2**30:,.1f} GiB, and the limit is "
            f"{MAX_OUTPUT_BYTES / 2**30:g} GiB. Drop columns, or fit on a sample and transform "
            f"at most {MAX_OUTPUT_BYTES // (4 * width):,} rows at a time."
        )
    return width


def encode_table(table: Any, columns: Columns, wide: Wide) -> Any:
    """Return the encoded table. With nothing to encode, that is one column of zeros."""
    if sparse.issparse(table) and wide and not columns:
        return scale_sparse(table, wide)
    n_rows, start = table.shape[0], len(wide["positions"]) if wide else 0
    out = np.zeros((n_rows, max(1, _checked_width(n_rows, columns, wide))), dtype=np.float32)
    table = table.tocsc() if sparse.issparse(table) else table
    if wide:
        scale_into(out[:, :start], table, wide)
    categories = [column["position"] for column in columns if column["kind"] == "category"]
    texts = read_texts({position: get_column(table, position) for position in categories})
    for column in columns:
        position = column["position"]
        if position in texts:
            block = words.encode_words(texts[position], column)
        else:
            values = read_values(get_column(table, position), column["kind"], column["format"])
            block = numbers.encode_number(numbers.calendar_part(values, column["part"]), column)
        out[:, start : start + block.shape[1]] = block
        start += block.shape[1]
    return out
