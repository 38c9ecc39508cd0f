"""LabelAuditDisplay."""

from typing import Any, Self

import numpy as np

from .._utils.plotting import MAX_ANNOTATED, draw_heat_map, import_pyplot
from .._utils.stored import Versioned, public
from .label_audit import LabelAudit, record_of


@public
class LabelAuditDisplay(Versioned):
    """A picture of an audit: the transition matrix, and how doubtful the rows are.

    Parameters
    ----------
    audit : LabelAudit
        The audit to draw.

    Attributes
    ----------
    figure_ : matplotlib Figure
        The figure.
    axes_ : ndarray of matplotlib Axes
        The matrix's axes, then the histogram's.
    """

    def __init__(self, audit: LabelAudit) -> None:
        self.audit = audit

    @classmethod
    def from_audit(cls, audit: LabelAudit, *, axes: Any = None) -> Self:
        """Draw an audit.

        Parameters
        ----------
        audit : LabelAudit
            From :func:`audit_labels`, or a :class:`NoiseCalibratedClassifier`'s `audit_`.
        axes : pair of matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        LabelAuditDisplay
            The display.
        """
        return cls(audit).plot(axes=axes)

    def plot(self, *, axes: Any = None) -> Self:
        """Draw on a pair of `axes`, or on a new figure, and return the display."""
        audit = self.audit
        if not isinstance(audit, LabelAudit):
            raise ValueError(
                "audit must be what audit_labels returns, or a NoiseCalibratedClassifier's audit_; "
                f"got {type(audit).__name__}."
            )
        if axes is not None and np.shape(axes) != (2,):
            raise ValueError("axes must be a pair of Axes, such as plt.subplots(1, 2) makes.")
        if axes is None:
            axes = import_pyplot(self).subplots(1, 2, figsize=(11, 4.6), layout="constrained")[1]
        left, right = self.axes_ = np.asarray(axes)
        self.figure_ = left.figure
        record = record_of(audit)
        classes, meaning = audit.classes, "Share of the true class"
        matrix = audit.transition_matrix
        texts = np.char.mod("%.0f%%", 100 * matrix[:MAX_ANNOTATED, :MAX_ANNOTATED])
        draw_heat_map(left, matrix, classes, classes, texts, meaning, vmin=0, vmax=1)
        title = "Transition matrix" + ", as it appears" * (not record.has_rate)
        left.set(xlabel="Given label", ylabel="True class", title=title)

        right.set(xlabel="Probability that the label is wrong", ylabel="Labels", xlim=(0, 1))
        if not record.has_verdict:
            right.set_title("Noise cannot be told from overlap")
            return self
        is_clear = ~audit.is_suspect & ~np.isnan(audit.error_proba)
        bars = ("not suspect", is_clear, "0.6"), ("suspect", audit.is_suspect, "C3")
        for name, rows, colour in bars:
            label = f"{rows.sum():,} {name}"
            right.hist(audit.error_proba[rows], np.linspace(0, 1, 21), color=colour, label=label)
        title = f"Estimated noise rate: {audit.noise_rate:.1%}"
        if not record.has_rate:
            title = "The noise rate is unknown until rows are rechecked"
        right.set(yscale="log", ylim=(0.7, None), title=title)
        right.legend()
        return self
