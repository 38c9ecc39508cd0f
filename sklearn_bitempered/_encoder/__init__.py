"""TableEncoder: from a raw table to a matrix of numbers.

Each input column has a kind: number, duration, date, vector or category (which includes free text).

    fitted.py     the types of all that a fitted encoder stores: start here
    kinds.py      finds a column's kind, and parses its cells
    columns.py    measures each column by its kind, in `fit`
    encoding.py   builds each column's output by its kind, in `transform`
    outputs.py    counts, names and describes that output

A new kind needs its types in the first of these, and a branch in each of the others. What is
particular to one kind has a module of its own, such as dates.py or vectors.py.

The audit uses only the names below. Files that releases up to 0.4.0 stored look for the class here.
"""

from .columns import MAX_NARROW_COLUMNS
from .estimator import TableEncoder, describe_outputs, describe_rows, fit_encoder
from .fitted import Reading
from .kinds import mark_missing
from .levels import pick_frequent
from .outputs import Outputs
from .vectors import as_vector
from .words import terms_by_name

__all__ = [
    "MAX_NARROW_COLUMNS",
    "Outputs",
    "Reading",
    "TableEncoder",
    "as_vector",
    "describe_outputs",
    "describe_rows",
    "fit_encoder",
    "mark_missing",
    "pick_frequent",
    "terms_by_name",
]
