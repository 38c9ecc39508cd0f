"""Find the rows that earlier answers are about: by their IDs, or by position in the same table."""

from typing import Any

import numpy as np
import pandas as pd

from ..._utils.validation.labels import name_some
from ..validation import answers as reader
from ..validation.slips import MIN_CHANGES, MIN_KAPPA, kappa
from .keys import KEY, STORED_KEY, hash_cells, read_keys, shorten
from .record import Record

AS_A_SERIES = (
    "Or pass the answers by themselves, in this table's order, as in "
    "pandas.Series(audit.verified_label, earlier_table.index).reindex(table.index)."
)
GIVE_IDS = (
    "With no IDs, answers go only to a table of the same cells in the same order. Audit the "
    "earlier table again with an ID as its index, as from set_index('id'), and with `verified`. "
    f"Then carry that audit over. {AS_A_SERIES}"
)
KEEP_IDS = (
    "An ID is an index with no repeats that has a name or is not made of integers, and it must "
    f"name the same row in every table. {AS_A_SERIES}"
)


def find_earlier_rows(record: Record, earlier: Record, X: Any) -> tuple[np.ndarray, bool]:
    """Return each earlier row's position in `record` or -1, and whether the cells bear that out.

    `X` is the table of `record`, or None if that is no longer at hand.
    """
    if earlier.ids is None:
        has_cells = record.cells is not None and earlier.cells is not None
        own, wanted = (each.keys_by_position(with_cells=has_cells) for each in (record, earlier))
        rows = pd.Index(own).get_indexer(wanted)
        if record.n_table_rows != earlier.n_table_rows or (rows < 0).all():
            of_tags = " Name the tags too, as a dataframe's columns." * bool(record.tags)
            raise ValueError(f"This is not the table of the earlier audit. {GIVE_IDS}{of_tags}")
        return rows, has_cells
    if record.ids is None:
        raise ValueError(
            f"The earlier audit has IDs, but this table repeats one or has none. {KEEP_IDS}"
        )
    rows = pd.Index(record.keys).get_indexer(earlier.keys)
    cells = record.cells
    if set(record.columns or ()) != set(earlier.columns or ()):
        found = None if X is None or not earlier.columns else hash_cells(X, earlier.columns)
        cells = found[0] if found else None
    if cells is None or earlier.cells is None:
        return rows, False
    _refuse_other_cells(earlier.cells, cells, pd.Index(record.ids).get_indexer(earlier.ids))
    return rows, True


def find_sheet_rows(record: Record, sheet: dict[str, np.ndarray]) -> tuple[np.ndarray, bool, Any]:
    """Return the same for a sheet's lines, and the hash of the table's labels in each key."""
    blank = np.full(len(sheet["verified_label"]), None)
    positions = sheet.get("position", blank)
    (keys, cells, columns, labels), is_keyed = read_keys(sheet.get("row_key", blank), KEY)
    (digests,), is_stored = read_keys(sheet.get("row_key", blank), STORED_KEY)
    rows = np.full(len(blank), -1)
    if len(keys):
        rows[is_keyed] = pd.Index(record.keys).get_indexer(keys)
        if (rows < 0).all():  # the table may have gained its IDs since
            rows[is_keyed] = pd.Index(record.keys_by_position()).get_indexer(keys)
    elif len(digests) and (record.stored_digests is not None or record.cells is not None):
        is_keyed = is_stored
        rows[is_keyed] = _find_stored_rows(record, digests, positions[is_keyed])
    rows[~is_keyed] = reader.read_positions(positions[~is_keyed], len(record.labels))
    if not is_keyed.all() and (pd.to_numeric(positions, "coerce") != rows)[is_keyed].any():
        raise ValueError(
            f"The sheet has no row_key at the positions {name_some(positions[~is_keyed])}, and its "
            "other rows have moved in this table. Restore those keys, or update the audit that "
            "made the sheet."
        )
    if not len(keys) or record.cells is None or (columns != shorten(record.hash_columns())).any():
        return rows, False, labels
    _refuse_other_cells(cells, shorten(record.cells), rows[is_keyed] // record.width)
    return rows, True, labels


def _find_stored_rows(record: Record, digests: np.ndarray, positions: np.ndarray) -> np.ndarray:
    if record.stored_digests is not None:
        if (own := pd.Index(record.stored_digests)).is_unique:
            return own.get_indexer(digests)
        rows = reader.read_positions(positions, len(own))
        if np.array_equal(own[rows], digests):
            return rows
    raise ValueError(
        "This sheet is from release 0.4.0, so only the audit that made it knows its row_key. "
        "Update that audit. If this is the same table in the same order, drop the column row_key."
    )


def _refuse_other_cells(then: np.ndarray, now: np.ndarray, rows: np.ndarray) -> None:
    """Refuse IDs that name other rows than they did. `rows` are the positions in `now`, or -1."""
    then, rows = then[rows >= 0], rows[rows >= 0]
    is_changed = then != now[rows]
    # An edit makes new cells. After a renumbering, a row's own cells are under another ID.
    is_moved = np.isin(then, _singles(now))[is_changed] & np.isin(then, _singles(then))[is_changed]
    if is_changed.any() and (is_moved.mean() > 0.5 or kappa(then, now[rows]) < MIN_KAPPA):
        raise ValueError(
            f"The IDs seem to name other rows than they did: of {len(rows):,} rows that they "
            f"match, {is_changed.sum():,} have other cells. Was the index numbered anew? {KEEP_IDS}"
        )


def refuse_other_labels(
    then: np.ndarray, now: np.ndarray, answers: np.ndarray, has_cells: bool
) -> None:
    """Refuse matched rows whose labels show that the answers are another table's.

    The arrays hold positions in the classes. With no cells to go by, a label may only have been
    corrected to its answer.
    """
    is_changed = (then != now) & (answers != now)
    if not has_cells and is_changed.any():
        raise ValueError(
            f"The cells cannot be compared, so the labels must agree, but {is_changed.sum():,} "
            "have changed to something other than their answers. For a sheet, update the audit "
            f"that made it. For an audit, keep the rows' IDs or their order. {AS_A_SERIES}"
        )
    if is_changed.sum() >= MIN_CHANGES and kappa(np.where(is_changed, then, now), now) < MIN_KAPPA:
        raise ValueError(
            f"The answers seem to be another table's: of {len(now):,} rows that were matched, "
            f"{is_changed.sum():,} have another label now, which is about as many as by chance. "
            f"Name and number the classes as before. {AS_A_SERIES}"
        )


def _singles(hashes: np.ndarray) -> np.ndarray:
    return hashes[~pd.Index(hashes).duplicated(keep=False)]
