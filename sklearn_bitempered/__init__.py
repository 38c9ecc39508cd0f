"""scikit-learn classifiers that withstand wrong labels, by the bi-tempered logistic loss."""

from ._classifier import BiTemperedClassifier
from ._loss import (
    bi_tempered_binary_logistic_loss,
    bi_tempered_logistic_loss,
    bi_tempered_logistic_loss_and_gradient,
    exp_t,
    log_t,
    tempered_sigmoid,
    tempered_softmax,
)

__version__ = "0.1.0"

__all__ = [
    "BiTemperedClassifier",
    "bi_tempered_binary_logistic_loss",
    "bi_tempered_logistic_loss",
    "bi_tempered_logistic_loss_and_gradient",
    "exp_t",
    "log_t",
    "tempered_sigmoid",
    "tempered_softmax",
]
