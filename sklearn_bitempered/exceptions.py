"""The classes of the package's warnings, for use with ``warnings.filterwarnings``."""

from ._utils.warning_classes import (
    ColumnScaleWarning,
    LabelWarning,
    NoVerdictWarning,
    UnpredictedClassWarning,
    UnweightedScoreWarning,
)

__all__ = [
    "ColumnScaleWarning",
    "LabelWarning",
    "NoVerdictWarning",
    "UnpredictedClassWarning",
    "UnweightedScoreWarning",
]
