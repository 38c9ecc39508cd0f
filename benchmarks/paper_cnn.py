"""MNIST with a small CNN and BiTemperedLoss, against the logistic loss, under label noise."""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import torch
from common import argument_parser, flip_labels, load_images
from torch import Tensor, nn

from sklearn_bitempered.torch import BiTemperedLoss

BATCH_SIZE, N_HELD_OUT = 128, 4960  # which leaves 430 whole batches
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def build_network() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(32, 64, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(64 * 7 * 7, 1024), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(1024, 10),
    ).to(DEVICE)


def replayed(step: Callable[[], None]) -> Callable[[], None]:
    """On a GPU, record the step as a CUDA graph: at this size, launching kernels is the cost."""
    if DEVICE == "cpu":
        return step
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


@torch.no_grad()
def accuracy(network: nn.Module, X: Tensor, y: Tensor) -> float:
    network.eval()
    predicted = torch.cat([network(part).argmax(1) for part in X.split(1000)])
    network.train()
    return 100 * (predicted == y).float().mean().item()


def train(
    data: list[Tensor], t1: float, t2: float, epochs: int, rate: float
) -> list[tuple[float, float]]:
    """Return the accuracy on the noisy holdout and on the clean test set after each epoch."""
    X, y, X_test, y_test = data
    torch.manual_seed(0)
    network, criterion = build_network(), BiTemperedLoss(t1, t2)
    optimizer = torch.optim.Adadelta(network.parameters(), lr=rate, capturable=DEVICE == "cuda")
    batch = torch.arange(BATCH_SIZE, device=DEVICE) + N_HELD_OUT
    activation_scale, loss_scale = SCALED, 10 ** (t2 - t1) / SCALED

    def step() -> None:
        optimizer.zero_grad()
        (loss_scale * criterion(activation_scale * network(X[batch]), y[batch])).backward()
        optimizer.step()

    run_step, history = replayed(step), []
    for _ in range(epochs):
        for rows in (torch.randperm(len(y) - N_HELD_OUT, device=DEVICE) + N_HELD_OUT).split(
            BATCH_SIZE
        ):
            batch.copy_(rows)
            run_step()
        history.append(
            (accuracy(network, X[:N_HELD_OUT], y[:N_HELD_OUT]), accuracy(network, X_test, y_test))
        )
    return history


if __name__ == "__main__":
    import time

    parser = argument_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    X, y, X_test, y_test = load_images("mnist", arguments.data_dir)
    for noise, (t1, t2, SCALED), rate in product(
        (0, 0.5), ((0.5, 4, 1), (0.5, 4, 10), (0.5, 4, 100)), (1.0, 0.2)
    ):
        arrays = (
            X.reshape(-1, 1, 28, 28),
            flip_labels(y, noise),
            X_test.reshape(-1, 1, 28, 28),
            y_test,
        )
        t = time.time()
        h = train([torch.tensor(a, device=DEVICE) for a in arrays], t1, t2, arguments.epochs, rate)
        print(
            noise,
            t1,
            t2,
            SCALED,
            rate,
            round(time.time() - t, 1),
            [round(x[0], 2) for x in h[1::4]],
            flush=True,
        )
