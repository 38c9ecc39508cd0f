"""The paper's Table 1 with an MLP: clean-test accuracy by noise, logistic against bi-tempered."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import argument_parser, flip_labels, load_images, print_table
from joblib import Parallel, delayed

from sklearn_bitempered import BiTemperedClassifier

TEMPERATURES = {"mnist": (0.5, 4), "cifar100_embeddings": (0.8, 1.2)}
NOISES = (0, 0.1, 0.2, 0.3, 0.4, 0.5)
ALPHAS_AND_SMOOTHINGS = ((1, 0), (10, 0), (30, 0), (100, 0), (300, 0), (10, 0.5), (30, 0.5))
N_HELD_OUT = 10_000


class Checkpoint(NamedTuple):
    held_out: float  # accuracy on noisy labels, which makes every choice
    test: float
    epoch: int
    alpha: float
    smoothing: float


def train(
    data: tuple[np.ndarray, ...],
    noise: float,
    temperatures: tuple[float, float],
    alpha: float,
    smoothing: float,
    epochs: int,
) -> list[Checkpoint]:
    X, y, X_test, y_test = data
    y, (t1, t2), history = flip_labels(y, noise), temperatures, []
    model = BiTemperedClassifier(
        t1=t1,
        t2=t2,
        hidden_layer_sizes=(256,),
        label_smoothing=smoothing,
        random_state=0,
    )
    for epoch in range(1, epochs + 1):
        # partial_fit divides alpha by all the rows seen, and sees these again at every epoch.
        model.set_params(alpha=alpha * epoch, learning_rate_init=1e-3 * (1 - (epoch - 1) / epochs))
        model.partial_fit(X[N_HELD_OUT:], y[N_HELD_OUT:], classes=np.unique(y))
        held_out, test = model.score(X[:N_HELD_OUT], y[:N_HELD_OUT]), model.score(X_test, y_test)
        history.append(Checkpoint(held_out, 100 * test, epoch, alpha, smoothing))
    return history


def report(name: str, data_dir: Path | None, epochs: int, n_jobs: int) -> None:
    data, losses = load_images(name, data_dir), ((1, 1), TEMPERATURES[name])
    runs = list(product(NOISES, losses, ALPHAS_AND_SMOOTHINGS))
    histories = Parallel(n_jobs)(
        delayed(train)(data, noise, loss, *setting, epochs) for noise, loss, setting in runs
    )
    checkpoints = {key: [] for key in product(NOISES, losses)}
    for (noise, loss, _), history in zip(runs, histories, strict=True):
        checkpoints[noise, loss] += history

    protocols = {
        "nothing": lambda point: (point.epoch, point.alpha, point.smoothing) == (epochs, 1, 0),
        "alpha": lambda point: point.epoch == epochs and not point.smoothing,
        "alpha, smoothing": lambda point: point.epoch == epochs,
        "alpha, smoothing, epoch": lambda point: True,
    }
    accuracies, choices = [], []
    for (protocol, is_allowed), loss in product(protocols.items(), losses):
        allowed = (filter(is_allowed, checkpoints[noise, loss]) for noise in NOISES)
        best = [max(points, key=lambda point: point.held_out) for points in allowed]
        accuracies.append((protocol, loss, *(point.test for point in best)))
        choices.append((protocol, loss, *((p.alpha, p.smoothing, p.epoch) for p in best)))
    print(f"\n{name}: accuracy, then the (alpha, smoothing, epoch) that were chosen")
    for rows in (accuracies, choices):
        print_table(("Chosen on the holdout", "(t1, t2)", *map(str, NOISES)), rows)


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--n-jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for name in TEMPERATURES if arguments.data_dir else ["mnist"]:
        report(name, arguments.data_dir, arguments.epochs, arguments.n_jobs)
