"""Time and peak memory of the PyTorch loss, forward and backward, as ratios to cross_entropy.

The time ratio depends on whether the allocator reuses memory; docs/pytorch.md says how to pin it.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

import torch
from common import print_table
from torch import Tensor, nn

from sklearn_bitempered.torch import BiTemperedLoss

TEMPERATURES = [(1, 1), (0.8, 1.2), (0.5, 1.5), (0.5, 4)]
N_ROUNDS = 9


def forward_and_backward(criterion: nn.Module, activations: Tensor, target: Tensor) -> None:
    torch.autograd.grad(criterion(activations, target), activations)


def process_seconds(run: Callable[[], None]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def peak_bytes(run: Callable[[], None]) -> int:
    """Return the most that the run's own tensors hold at once."""
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())))


def rows(n_rows: int, n_classes: int) -> Iterator[list[object]]:
    # Spread like a trained network's, since equal activations need only one step of the solver.
    activations = (3 * torch.randn(n_rows, n_classes)).requires_grad_()
    indices = torch.randint(n_classes, (n_rows,))
    cases = {
        "indices": (indices, 0.0),
        "indices, a quarter ignored": (indices.where(torch.arange(n_rows) % 4 > 0, -100), 0.0),
        "smoothed indices": (indices, 0.1),
        "distributions": (torch.randn(n_rows, n_classes).softmax(1), 0.0),
    }
    for name, (target, smoothing) in cases.items():
        for t1, t2 in TEMPERATURES:
            ours, theirs = (
                partial(forward_and_backward, make(label_smoothing=smoothing), activations, target)
                for make in (partial(BiTemperedLoss, t1, t2), nn.CrossEntropyLoss)
            )
            rounds = [(process_seconds(ours), process_seconds(theirs)) for _ in range(N_ROUNDS)]
            our_time, their_time = map(min, zip(*rounds, strict=True))
            memory = peak_bytes(ours) / peak_bytes(theirs)
            yield [name, f"({t1}, {t2})", 1000 * their_time, our_time / their_time, memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=128)
    parser.add_argument("--classes", type=int, default=32_000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    header = ["Target", "(t1, t2)", "cross_entropy, ms", "Time ratio", "Peak memory ratio"]
    print_table(header, rows(arguments.rows, arguments.classes), digits=1)


if __name__ == "__main__":
    main()
