"""scikit-learn classifiers that withstand wrong labels, by the bi-tempered logistic loss."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._classifier import BiTemperedClassifier
from ._loss.functions import (
    bi_tempered_binary_logistic_loss,
    bi_tempered_logistic_loss,
    bi_tempered_logistic_loss_and_gradient,
    exp_t,
    log_t,
    tempered_sigmoid,
    tempered_softmax,
)

if TYPE_CHECKING:
    from ._audit import LabelAudit
    from ._auditing.functions import (
        audit_annotations,
        audit_labels,
        audit_probabilities,
        audit_tags,
    )
    from ._calibration import NoiseCalibratedClassifier
    from ._cv import BiTemperedClassifierCV
    from ._encoder import TableEncoder
    from ._plot import LabelAuditDisplay
    from ._search.display import TemperatureSearchDisplay

__version__ = "0.5.0.dev0"

__all__ = [
    "BiTemperedClassifier",
    "BiTemperedClassifierCV",
    "LabelAudit",
    "LabelAuditDisplay",
    "NoiseCalibratedClassifier",
    "TableEncoder",
    "TemperatureSearchDisplay",
    "audit_annotations",
    "audit_labels",
    "audit_probabilities",
    "audit_tags",
    "bi_tempered_binary_logistic_loss",
    "bi_tempered_logistic_loss",
    "bi_tempered_logistic_loss_and_gradient",
    "exp_t",
    "log_t",
    "tempered_sigmoid",
    "tempered_softmax",
]

# These load on first use, so that a program with one plain model starts quickly.
_LAZY_MODULES = (
    "._cv",
    "._encoder",
    "._audit",
    "._search.display",
    "._plot",
    "._auditing.functions",
    "._calibration",
)


def __getattr__(name: str) -> Any:
    for module in _LAZY_MODULES if name in __all__ else ():
        if found := getattr(import_module(module, __name__), name, None):
            return globals().setdefault(name, found)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
