"""The package's warnings, and helpers that attribute them to the user's line of code."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

_is_silent = ContextVar("is_silent", default=False)


class ColumnScaleWarning(UserWarning):
    """The columns' scales differ so much that a model will hardly use some."""


class ColumnWarning(UserWarning):
    """A column may not be what was meant: it gives the label away, or its cells cannot be read."""


class UnpredictedClassWarning(UserWarning):
    """A model never predicts some class, or an audit takes all its labels for wrong."""


class LabelWarning(UserWarning):
    """The labels or answers may not be what was meant, such as one class in two spellings."""


class UnweightedScoreWarning(UserWarning):
    """A search was given weights that its scorer cannot take."""


class NoVerdictWarning(UserWarning):
    """An audit cannot tell noise from overlap."""


def warn(warning: Warning) -> None:
    """Attribute the warning to the first caller outside the package."""
    if _is_silent.get():
        return
    frame = inspect.currentframe()
    level = 1
    ours = __name__.partition(".")[0] + ".", "sklearn.callback."  # the latter wraps `fit`
    while frame and f"{frame.f_globals.get('__name__')}.".startswith(ours):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def without_advice() -> Iterator[None]:
    """Drop the package's own warnings in this context. Filters would act on every thread."""
    token = _is_silent.set(True)
    try:
        yield
    finally:
        _is_silent.reset(token)


def as_silent_as_here(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return the function for a worker, which does not inherit this context."""
    return partial(_call_silently, function) if _is_silent.get() else function


def _call_silently(function: Callable[[Any], Any], argument: Any) -> Any:
    with without_advice():
        return function(argument)


def warn_once_each(found: Iterable[Warning]) -> None:
    """Give one warning of each class, however many fits had it."""
    for warning in {type(warning): warning for warning in found}.values():
        warn(warning)
