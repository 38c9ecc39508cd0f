"""What the displays share. matplotlib is imported only when one is drawn."""

from typing import Any

import numpy as np

MAX_ANNOTATED, MAX_TICKS = 12, 30


def import_pyplot(display: object) -> Any:
    try:
        import matplotlib.pyplot as pyplot
    except ImportError as error:
        name = type(display).__name__
        raise ImportError(f"{name} needs matplotlib: run `pip install matplotlib`.") from error
    return pyplot


def draw_heat_map(
    ax: Any, values: np.ndarray, rows: Any, columns: Any, texts: Any, meaning: str, **limits: float
) -> None:
    image = ax.imshow(values, cmap="viridis", aspect="auto", **limits)
    ax.figure.colorbar(image, ax=ax, label=meaning)
    for axis, names in ((ax.yaxis, rows), (ax.xaxis, columns)):
        shown = range(0, len(names), -(-len(names) // MAX_TICKS))
        axis.set_ticks(shown, [str(names[i]) for i in shown], parse_math=False)
    if sum(len(str(name)) for name in columns) > 40:
        ax.tick_params(axis="x", labelrotation=90)
    if max(values.shape) <= MAX_ANNOTATED:
        for row, column in np.argwhere(np.isfinite(values)):
            colour = "black" if image.norm(values[row, column]) > 0.6 else "white"
            ax.text(column, row, texts[row, column], ha="center", va="center", color=colour, size=8)
