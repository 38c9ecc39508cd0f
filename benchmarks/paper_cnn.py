"""MNIST with a small CNN and BiTemperedLoss, against the logistic loss, under label noise."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from itertools import product

import torch
from common import argument_parser, flip_labels, load_images, print_table
from joblib import Parallel, delayed
from torch import Tensor, nn

from sklearn_bitempered.torch import BiTemperedLoss

N_CLASSES = 10
BATCH_SIZE, N_HELD_OUT = 128, 4960  # which leaves 430 whole batches
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def build_network(width: int) -> nn.Module:
    """A width of 32 gives the paper's network. Pooling before the ReLU is the same, but cheaper."""
    return nn.Sequential(
        *(nn.Conv2d(1, width, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(width, 2 * width, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(2 * width * 7 * 7, 32 * width), nn.ReLU(), nn.Dropout(0.5)),
        nn.Linear(32 * width, N_CLASSES),
    ).to(DEVICE, memory_format=torch.channels_last)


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
    data: list[Tensor], t1: float, t2: float, smoothing: float, width: int, epochs: int
) -> list[tuple[float, float]]:
    """Return the accuracy on the noisy holdout and on the clean test set after each epoch."""
    X, y, X_test, y_test = data
    torch.manual_seed(0)
    network, criterion = build_network(width), BiTemperedLoss(t1, t2, label_smoothing=smoothing)
    optimizer = torch.optim.Adadelta(network.parameters(), capturable=DEVICE == "cuda")
    batch = torch.arange(BATCH_SIZE, device=DEVICE) + N_HELD_OUT
    # These make the first gradient the logistic one, so that one step size suits both losses.
    loss_scale, activation_scale = N_CLASSES ** (1 - t1), N_CLASSES ** (t2 - 1)

    def step() -> None:
        optimizer.zero_grad()
        (loss_scale * criterion(activation_scale * network(X[batch]), y[batch])).backward()
        optimizer.step()

    run_step, history = replayed(step), []
    for _ in range(epochs):
        order = torch.randperm(len(y) - N_HELD_OUT, device=DEVICE) + N_HELD_OUT
        for rows in order.split(BATCH_SIZE):
            batch.copy_(rows)
            run_step()
        held_out = accuracy(network, X[:N_HELD_OUT], y[:N_HELD_OUT])
        history.append((held_out, accuracy(network, X_test, y_test)))
    return history


def result(
    options: Namespace, noise: float, temperatures: tuple[float, float], smoothing: float
) -> tuple[object, ...]:
    X, y, X_test, y_test = load_images("mnist", options.data_dir)
    X, X_test = X.reshape(-1, 1, 28, 28), X_test.reshape(-1, 1, 28, 28)
    data = [torch.tensor(a, device=DEVICE) for a in (X, flip_labels(y, noise), X_test, y_test)]
    history = train(data, *temperatures, smoothing, options.width, options.epochs)
    best = max(range(options.epochs), key=lambda epoch: history[epoch][0])
    return f"{noise}", temperatures, f"{smoothing}", best + 1, *history[best], history[-1][1]


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--width", type=int, default=16, help="channels of the first layer")
    parser.add_argument("--epochs", type=int, default=20)
    options = parser.parse_args()
    runs = product((0, 0.5), ((1, 1), (0.5, 4)), (0, 0.7))
    parallel = Parallel(-1 if DEVICE == "cpu" else 1, return_as="generator")
    header = "Noise", "(t1, t2)", "Smoothing", "Best epoch", "Holdout", "Test", "Test at the end"
    print_table(header, parallel(delayed(result)(options, *run) for run in runs))
