"""Report the stages of long work, with a bar once it has taken a while."""

from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeVar

# In seconds. Quicker work needs no bar.
BAR_DELAY = 2

Item = TypeVar("Item")


class Progress:
    """Each stage is an equal part of the bar. With `verbose` off, nothing is shown or imported."""

    def __init__(self, verbose: int = 0, n_stages: int = 1) -> None:
        self.bar: Any = None
        if verbose:
            from tqdm.auto import tqdm

            form = "{l_bar}{bar}| {elapsed}"
            self.bar = tqdm(total=n_stages, delay=BAR_DELAY, bar_format=form, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def say(self, line: str) -> None:
        if self.bar is None:
            return
        # tqdm's `write` would draw the bar even before its delay is over.
        (self.bar.write if self.bar.format_dict["elapsed"] > BAR_DELAY else print)(line)

    def stage(self, items: Iterable[Item], n_items: int) -> Iterator[Item]:
        """Advance through one stage as the items arrive."""
        for item in items:
            if self.bar is not None:
                self.bar.update(min(1 / n_items, self.bar.total - self.bar.n))
            yield item


SILENT = Progress()
