"""Find the columns that give the labels away, and would so hide every wrong one.

They are named in a warning. A row number in a file that is sorted by label is also left out.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ..._encoder import TableEncoder
from ..._utils.tables import get_column
from ..._utils.warning_classes import ColumnWarning, warn
from ..noise.signal import differ_by_label
from ..votes import Votes
from .encoded_table import EncodedTable, summarise_rows

# A column gives labels away if it alone makes under this share of the errors of a blind guess,
# which always names the commonest class.
LEAK_ERRORS = 0.02
# With fewer errors to avoid than these, some column may avoid them all by chance.
MIN_BLIND_ERRORS = 20

ADVICE = (
    "A model that reads it vouches for wrong labels, and may fail on new rows. Drop it from X if "
    "it follows from the label or from the order of the rows. If it names a source of rows, such "
    "as a patient, pass it as `groups`. If your labelling rules read it, keep it."
)
# A key that rises by random steps gives a row's position to within this multiple of sqrt(n_rows).
RANDOM_GAPS = 0.6


def warn_of_leaks(
    table: EncodedTable, codes: np.ndarray, classes: np.ndarray, groups: np.ndarray | None
) -> None:
    """Warn of each such column. `codes` are positions in `classes`, of shape (n_rows,)."""
    rows = np.random.default_rng(0).permutation(table.sample)  # so that ties lie in no order
    if groups is not None:  # what a group's rows share does not reach another fold
        rows = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
    X = table.X[rows].tocsc()
    codes = codes[rows]
    blind_errors = _blind_errors(codes)
    if blind_errors < MIN_BLIND_ERRORS:
        return
    # A wide table has many numbers that are too seldom filled to give the labels away.
    is_rare = (table.outputs.role == "score") & (np.diff(X.indptr) < blind_errors / 2)
    is_tested = (table.outputs.role != "step") & ~is_rare & table.is_used
    for source, outputs in table.by_source(np.flatnonzero(is_tested)).items():
        keys = _sort_keys(X, outputs, table.outputs.role[outputs], codes)
        flags = outputs[table.outputs.marks_missing[outputs]]
        if any(sorts_labels(key, codes) for key in keys):
            warn(ColumnWarning(f"Column {source!r} repeats the label or gives it away. {ADVICE}"))
        elif len(flags) and (marked := _class_marked_by(get_column(X, flags[0]) != 0, codes)):
            finding = f"is {marked[0]} only for the class {classes.tolist()[marked[1]]!r}"
            warn(ColumnWarning(f"Column {source!r} {finding}. {ADVICE}"))


def sorts_labels(key: np.ndarray, codes: np.ndarray) -> bool:
    """Return whether sorting by `key` puts nearly every label beside its like."""
    return _count_isolated(codes[np.argsort(key)]) < LEAK_ERRORS * _blind_errors(codes)


def _blind_errors(codes: np.ndarray) -> int:
    return len(codes) - np.bincount(codes).max()


def _sort_keys(
    X: Any, outputs: np.ndarray, roles: np.ndarray, codes: np.ndarray
) -> list[np.ndarray]:
    """Return ways to sort the rows of `X` by one column's `outputs`, each of shape (n_rows,)."""
    keys = [get_column(X, output) for output in outputs[roles == "score"]]
    levels = outputs[roles == "category"]
    words = outputs[roles == "word"]
    marks = [X[:, levels]] if len(levels) else []
    marks += [_most_predictive_words(X[:, words], codes)] if len(words) else []
    # Each level, and each class's most telling word, moves its rows to a place of their own.
    return keys + [part @ np.random.default_rng(0).random(part.shape[1]) for part in marks]


def _most_predictive_words(words: Any, codes: np.ndarray) -> Any:
    """Return where each class's word of the best F1 occurs, of shape (n_rows, n_classes)."""
    occurs = (words != 0).astype(np.float32)
    sizes = np.bincount(codes)
    by_class = csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))
    hits = (by_class @ occurs).tocoo()
    hits.data /= sizes[hits.row] + occurs.sum(axis=0)[hits.col]
    return occurs[:, np.ravel(hits.tocsr().argmax(axis=1))]


def _count_isolated(codes: np.ndarray) -> int:
    """Count the labels that differ from both neighbours, which no rule on this order can tell."""
    differs = np.concatenate([[True], codes[1:] != codes[:-1], [True]])
    return int((differs[1:] & differs[:-1]).sum())


def _class_marked_by(is_null: np.ndarray, codes: np.ndarray) -> tuple[str, int] | None:
    """Return "filled" or "empty", and the one class whose rows are so, if there is one."""
    sizes = np.bincount(codes)
    for state, marked in ("filled", codes[~is_null]), ("empty", codes[is_null]):
        counts = np.bincount(marked, minlength=len(sizes))
        code = int(counts.argmax())
        by_chance = len(marked) * (1 - sizes[code] / len(codes))  # rows of other classes
        is_pure = len(marked) - counts[code] < LEAK_ERRORS * by_chance
        if is_pure and by_chance >= MIN_BLIND_ERRORS:
            return state, code
    return None


def without_row_numbers(
    table: EncodedTable, codes: np.ndarray, originals: np.ndarray
) -> EncodedTable:
    """Mark such columns as unused. The labels' `codes` and the rows' `originals` are (n_rows,).

    A count, a key or a date may truly decide the class. So it is left out only if it sorts the
    labels, wrong ones and all, and if other columns predict them too.
    """
    n_rows = len(table.counted)
    rows = table.sample[originals[table.sample] == table.sample]  # copies lie beside their like
    is_score = table.outputs.role == "score"
    misses = np.full(len(is_score), np.inf)
    misses[is_score] = _miss_places(table, is_score)
    is_key = table.outputs.is_serial | table.outputs.is_date | (misses < RANDOM_GAPS * n_rows**0.5)
    sources = table.by_source(np.flatnonzero(is_key & is_score))
    # A date's first output is the time itself, and its calendar parts follow.
    keys = {name: table.X[:, outputs[:1]].toarray()[rows, 0] for name, outputs in sources.items()}
    if not (unused := [name for name, key in keys.items() if sorts_labels(key, codes[rows])]):
        return table
    is_used = ~np.isin(table.outputs.source, unused)
    X = table.X[rows].multiply(is_used).tocsr()
    others = summarise_rows(table._replace(X=X, counted=np.arange(len(rows))), len(rows))
    if not differ_by_label(others, Votes.one_a_row(codes[rows])):
        return table
    warn(
        ColumnWarning(
            f"The columns {unused} look like row numbers, keys or times of rows that were sorted "
            "by label, so the default models leave them out. If they truly decide the class, pass "
            "an estimator of your own."
        )
    )
    return table._replace(is_used=is_used)


def _miss_places(table: EncodedTable, is_score: np.ndarray) -> np.ndarray:
    """Return by how many rows a line on each score misses the rows' places; (n_scores,)."""
    places = np.searchsorted(table.counted, table.sample).astype(np.float64)
    expected = TableEncoder().set_output(transform="default").fit_transform(places[:, None])[:, 0]
    X = table.X[table.sample][:, is_score].astype(np.float64)
    variances = X.multiply(X).mean(axis=0) - X.mean(axis=0) ** 2
    covariances = (expected - expected.mean(dtype=np.float64)) @ X / len(places)
    explained = covariances**2 / (variances.clip(1e-12) * expected.var(dtype=np.float64))
    return np.asarray(places.std() * np.sqrt((1 - explained).clip(0)))
