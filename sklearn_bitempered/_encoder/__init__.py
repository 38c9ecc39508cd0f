"""TableEncoder: from a raw table to a matrix of numbers.

The audit uses only the names below. Files that releases up to 0.4.0 stored look for the class here.
"""

from .cells import Reading
from .columns import MAX_NARROW_COLUMNS
from .estimator import TableEncoder, describe_outputs, describe_rows, fit_encoder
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
