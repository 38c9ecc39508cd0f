"""What a stored object says of itself: the number of its format, and its class's public path.

Format N is that of release 0.N.0. Files of formats 1 to 3 carry no number, so they take all the
steps, and a step up to format 4 leaves alone what is already there.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

FORMAT = 5

State = dict[str, Any]
# In order: the format that a step leads to, and the step, which changes the state in place.
Steps = Sequence[tuple[int, Callable[[State], None]]]
Class = TypeVar("Class", bound=type)


def public(cls: Class) -> Class:
    """Make stored files name the class by the package alone, so that its own file may move."""
    cls.__module__ = __name__.partition(".")[0]
    return cls


class Versioned:
    """Writes the format's number into a stored object, and brings an older one up to date."""

    _migrations: ClassVar[Steps] = ()

    def __getstate__(self) -> State:
        state: Any = super().__getstate__()
        return {**state, "_format": FORMAT}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        written = state.pop("_format", 1)
        if written > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {written}, by a later release of "
                f"sklearn-bitempered. This one reads up to format {FORMAT}, so upgrade the package."
            )
        for new_format, step in self._migrations:
            if written < new_format:
                step(state)
        getattr(super(), "__setstate__", vars(self).update)(state)
