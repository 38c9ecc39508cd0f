"""TableEncoder: from a raw table to a matrix of numbers."""

# Files that releases up to 0.4.0 stored look for the class here.
from .estimator import TableEncoder as TableEncoder
