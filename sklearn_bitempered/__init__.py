"""scikit-learn classifiers that withstand wrong labels, by the bi-tempered logistic loss."""

from ._audit import LabelAudit
from ._auditing import audit_annotations, audit_labels, audit_probabilities
from ._calibration import NoiseCalibratedClassifier
from ._classifier import BiTemperedClassifier
from ._cv import BiTemperedClassifierCV
from ._encoder import TableEncoder
from ._loss.functions import (
    bi_tempered_binary_logistic_loss,
    bi_tempered_logistic_loss,
    bi_tempered_logistic_loss_and_gradient,
    exp_t,
    log_t,
    tempered_sigmoid,
    tempered_softmax,
)
from ._plot import LabelAuditDisplay, TemperatureSearchDisplay

__version__ = "0.2.0"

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
    "bi_tempered_binary_logistic_loss",
    "bi_tempered_logistic_loss",
    "bi_tempered_logistic_loss_and_gradient",
    "exp_t",
    "log_t",
    "tempered_sigmoid",
    "tempered_softmax",
]
