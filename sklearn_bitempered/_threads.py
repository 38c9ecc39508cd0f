"""A thread pool that takes over BLAS's threads for the length of one call or fit."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLoan:
    """BLAS's limit is process-wide, so overlapping fits share one, and the last restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.n_holders = 0
        self.n_threads = 1
        self.limit: Any = None

    def take(self) -> int:
        with self.lock:
            if self.n_holders == 0:
                counts = [library["num_threads"] for library in _blas().info()]
                self.n_threads = min(counts) if counts else _threads_without_blas()
                self.limit = _blas().limit(limits=1)
            self.n_holders += 1
            return self.n_threads

    def give_back(self) -> None:
        with self.lock:
            self.n_holders -= 1
            if self.n_holders == 0:
                self.limit.restore_original_limits()

    def reset_in_child(self) -> None:
        """The threads that held the loan do not survive a fork."""
        if self.n_holders:
            self.limit.restore_original_limits()
        self.lock, self.n_holders = threading.Lock(), 0


def _threads_without_blas() -> int:
    """Apple's Accelerate reports no count; joblib sets this variable in its workers."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdigit() else os.cpu_count() or 1


_loan = _BlasLoan()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loan.reset_in_child)


@contextmanager
def thread_map() -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield an ordered `map` on as many threads as BLAS had, and hold BLAS to one meanwhile.

    BLAS's count already reflects `n_jobs`, `threadpool_limits` and `OMP_NUM_THREADS`.
    """
    n_threads = _loan.take()
    pool = ThreadPoolExecutor(n_threads)  # starts no thread until it is given a task

    def run(function: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
        return (pool.map if min(n_threads, len(tasks)) > 1 else map)(function, tasks)

    try:
        yield run
    finally:
        _loan.give_back()
        pool.shutdown(cancel_futures=True)
