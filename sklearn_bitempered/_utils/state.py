"""An estimator's fitted state: set in one step, and rolled back after a failure."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Restore the estimator's attributes if the block raises or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def store(estimator: Any, attributes: Mapping[str, Any]) -> None:
    """Set the attributes, and remove those given as None, which an earlier fit may have left."""
    for name, value in attributes.items():
        if value is None:
            vars(estimator).pop(name, None)
        else:
            setattr(estimator, name, value)
