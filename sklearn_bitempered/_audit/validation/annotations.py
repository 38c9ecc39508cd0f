"""Read a table of annotations into a list of votes."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from ..._utils.validation.index import plain_name
from ..._utils.validation.label_matching import as_cells, is_blank
from ..._utils.validation.labels import check_classes, check_labels, meaning_of
from ..._utils.validation.spellings import merge_spellings
from ..votes import Votes
from .labels import is_no_label, refuse_other_columns, refuse_too_many_classes

NO_VOTE_WORDS = ("abstain", "skip", "unsure", "n/a", "null", "-", "?", "??")


def read_annotations(table: Any, y: Any = None) -> tuple[Votes, np.ndarray, list[Any], int]:
    """Return the votes, their classes, the annotators' names and the number of rows.

    `table` has the shape (n_rows, n_annotators). Any `y` is one more annotator, named "y".
    """
    if issparse(table):
        raise ValueError(
            "annotations is sparse, so a label of 0 cannot be told from no label. Pass a dense "
            "table with NaN or None where there is none."
        )
    if not hasattr(table, "columns"):
        table = as_cells(table) if isinstance(table, list | tuple) else np.asanyarray(table)
    if len(table.shape) != 2 or 0 in table.shape:
        raise ValueError(
            f"annotations must have a row for each row of X and a column for each annotator; got "
            f"shape {table.shape}. Pivot a long table first; for one label a row, use audit_labels."
        )
    n_rows, n_columns = table.shape
    names = list(map(plain_name, getattr(table, "columns", range(n_columns))))
    # One column at a time, so that the table is never copied whole.
    found = [_filled_cells(getattr(table, "iloc", table)[:, j]) for j in range(n_columns)]
    if y is not None:
        if (y := as_cells(y)).shape not in [(n_rows,), (n_rows, 1)]:
            raise ValueError(
                f"y must have a label or a blank for each of the {n_rows:,} rows of annotations; "
                f"got shape {y.shape}."
            )
        found, names = [*found, _filled_cells(y.ravel())], [*names, "y"]
    rows, cells = map(np.concatenate, zip(*found, strict=True))
    if not len(rows):
        raise ValueError("annotations is blank throughout. Pass the labels that were given.")
    annotators = np.repeat(np.arange(len(found)), [len(part) for part, _ in found])
    refuse_other_columns([cells for _, cells in found], names, n_rows)
    if pd.api.types.infer_dtype(cells).startswith("mixed"):
        with suppress(TypeError, ValueError):  # one "?" makes a file's column of numbers text
            cells = pd.to_numeric(cells)
    labels = merge_spellings(check_labels(cells, "annotations"), "annotations")
    classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    refuse_too_many_classes(sizes, "annotations")
    order = np.argsort(rows, kind="stable")
    votes = Votes(rows[order], annotators[order], codes[order])
    _refuse_abstentions(votes, classes, n_rows)
    return votes, check_classes(classes, len(codes)), names, n_rows


def _filled_cells(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the cells that are not blank, and those cells."""
    is_null = np.ma.getmaskarray(column) if np.ma.isMaskedArray(column) else pd.isna(column)
    filled = np.flatnonzero(~np.asarray(is_null))
    cells = as_cells(getattr(column, "iloc", column)[filled])
    if cells.ndim > 1 or any(map(pd.api.types.is_list_like, cells)):
        raise ValueError(
            "annotations has lists in its cells, but a cell must hold one label. Give each vote a "
            "column of its own. For several tags a row, use audit_tags."
        )
    blanks = [cell for cell in pd.unique(cells) if is_blank(cell) or is_no_label(cell)]
    is_vote = ~pd.Index(cells, object).isin(blanks)
    return filled[is_vote], cells[is_vote]


def _refuse_abstentions(votes: Votes, classes: np.ndarray, n_rows: int) -> None:
    """Refuse a lone negative label, or a word such as "abstain", that behaves as "no vote".

    It is a class if a rule that leaves blanks names only it. So is a word, or the -1 of sentiment
    from -1 to 1, if voters agree on it as they do on the others.
    """
    meanings = list(map(meaning_of, classes.tolist()))
    marks = np.flatnonzero([m in NO_VOTE_WORDS if isinstance(m, str) else m < 0 for m in meanings])
    if len(marks) != 1 or len(classes) < 3:
        return
    code = int(marks[0])
    ones = np.ones(len(votes.rows))
    counts = csr_array((ones, (votes.annotators, votes.labels))).toarray()
    n_named = np.count_nonzero(counts, axis=1)
    is_full = counts.sum(axis=1) == n_rows
    if not is_full.any() and (n_named[counts[:, code] > 0] == 1).all():
        return
    # A rule names one class, and would fill all its other rows with one label.
    fillers = (is_full & (n_named <= 2)) @ counts
    if fillers.max() > counts[:, fillers.argmax()].sum() / 2:
        code = int(fillers.argmax())
    elif isinstance(meanings[code], str) or set(meanings) == {-1, 0, 1}:
        agreement = _agreement(csr_array((ones, (votes.rows, votes.labels))))
        usual = np.average(np.delete(agreement, code), weights=np.delete(counts.sum(axis=0), code))
        if agreement[code] >= usual / 2:
            return
    label = classes.tolist()[code]
    raise ValueError(
        f"annotations holds {label!r}, which seems to mean no vote, as -1 does in Snorkel. Pass "
        f"numpy.where(annotations == {label!r}, numpy.nan, annotations), or for a DataFrame "
        f"annotations.mask(annotations == {label!r}). If it is a class, give it another name."
    )


def _agreement(counts: csr_array) -> np.ndarray:
    """Return each class's Fleiss' kappa, from the votes' counts of shape (n_rows, n_classes)."""
    n_pairs = (counts.sum(axis=1) - 1) @ counts
    n_agreeing = (counts * counts - counts).sum(axis=0)
    shares = n_pairs / max(1, n_pairs.sum())
    return (n_agreeing / n_pairs.clip(1) - shares) / (1 - shares).clip(1e-12)
