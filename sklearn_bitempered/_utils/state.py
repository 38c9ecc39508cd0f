"""An object's stored state: rolled back after a failure, and completed after an old pickle."""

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


class Upgradable:
    """Gives a stored object the parameters and fields that were added since it was written."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = self._added_since_first_release(state) | state
        getattr(super(), "__setstate__", vars(self).update)(state)

    @staticmethod
    def _added_since_first_release(state: dict[str, Any]) -> dict[str, Any]:
        """Return the values for names that `state` lacks. It may also change `state` itself."""
        return {}
