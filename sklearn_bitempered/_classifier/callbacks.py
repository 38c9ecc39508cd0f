"""Report a fit and its steps to scikit-learn's callbacks, which exist from its release 1.9."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

try:
    from sklearn.callback import CallbackSupportMixin, with_callbacks
except ImportError:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        """Before scikit-learn 1.9, an estimator has no `set_callbacks`."""

    def with_callbacks(method: Any) -> Any:
        return method


__all__ = ["UNOBSERVED", "CallbackSupportMixin", "FitTask", "Observer", "with_callbacks"]

State = TypeVar("State")
Inner = TypeVar("Inner")
Attributes = dict[str, Any]  # those of a fitted estimator


@dataclass(frozen=True)
class Observer(Generic[State]):
    """What a solver calls around each of its steps.

    `end_step` returns whether to stop. It gets a function that computes the state after the step,
    so that nothing is computed unless a callback asks for it.
    """

    begin_step: Callable[[], object]
    end_step: Callable[[Callable[[], State]], bool]

    def through(self, convert: Callable[[Inner], State]) -> Observer[Inner]:
        """Return an observer of an inner stage, whose state `convert` turns into a `State`."""
        return Observer(self.begin_step, lambda inner: self.end_step(lambda: convert(inner())))


UNOBSERVED: Observer[Any] = Observer(lambda: None, lambda _: False)


class FitTask:
    """One call of `fit` or `partial_fit`, which must be under `with_callbacks`.

    Callbacks get `X`, `y` and the `metadata` as the user gave them, so that a scorer can use them.
    """

    def __init__(
        self, estimator: Any, name: str, max_steps: int | None, X: Any, y: Any, **metadata: Any
    ) -> None:
        metadata = {key: value for key, value in metadata.items() if value is not None}
        self.arguments = {"estimator": estimator, "X": X, "y": y, "metadata": metadata}
        self.context: Any = None
        self.step: Any = None
        if start := getattr(estimator, "_init_callback_context", None):
            self.context = start(name, max_subtasks=max_steps)
            self.context.call_on_fit_task_begin(**self.arguments)

    @property
    def observer(self) -> Observer[Attributes]:
        return Observer(self._begin_step, self._end_step) if self.context else UNOBSERVED

    def end(self) -> None:
        """Report the end, once the estimator holds its fitted attributes."""
        if self.context:
            self.context.call_on_fit_task_end(**self.arguments, reconstruction_attributes={})

    def _begin_step(self) -> None:
        self.step = self.context.subcontext("iteration").call_on_fit_task_begin(**self.arguments)

    def _end_step(self, attributes: Callable[[], Attributes]) -> bool:
        return self.step.call_on_fit_task_end(
            **self.arguments, reconstruction_attributes=attributes
        )
