"""scikit-learn classifiers that withstand wrong labels, by the bi-tempered logistic loss."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._classifier.estimator import BiTemperedClassifier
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
    from ._audit.calibration import NoiseCalibratedClassifier
    from ._audit.display import LabelAuditDisplay
    from ._audit.functions import audit_annotations, audit_labels, audit_probabilities, audit_tags
    from ._audit.label_audit import LabelAudit
    from ._classifier.search.display import TemperatureSearchDisplay
    from ._classifier.search.estimator import BiTemperedClassifierCV
    from ._encoder.estimator import TableEncoder

__version__ = "0.5.0"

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
_LAZY_MODULES = {
    "BiTemperedClassifierCV": "._classifier.search.estimator",
    "TemperatureSearchDisplay": "._classifier.search.display",
    "TableEncoder": "._encoder",
    "LabelAudit": "._audit",
    "LabelAuditDisplay": "._audit.display",
    "NoiseCalibratedClassifier": "._audit.calibration",
    **{name: "._audit.functions" for name in __all__ if name.startswith("audit_")},
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_LAZY_MODULES[name], __name__), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
