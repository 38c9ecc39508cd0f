"""The classes of the package's warnings, for use with ``warnings.filterwarnings``."""

from ._utils.warning_classes import (
    ColumnScaleWarning,
    ColumnWarning,
    LabelWarning,
    NoVerdictWarning,
    UnpredictedClassWarning,
    UnweightedScoreWarning,
)

__all__ = [
    "ColumnScaleWarning",
    "ColumnWarning",
    "LabelWarning",
    "NoVerdictWarning",
    "UnpredictedClassWarning",
    "UnweightedScoreWarning",
]
