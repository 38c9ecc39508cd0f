"""A thread pool that takes over BLAS's threads for the length of one call or fit."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

# On fewer rows OpenMP's threads gain little, and on a busy machine lose much.
OPENMP_ROWS = 20_000

_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@contextmanager
def thread_map() -> Iterator[Callable[..., Iterator[Any]]]:
    """Yield an ordered `map` on as many threads as BLAS had, and hold BLAS to one meanwhile.

    BLAS's count already reflects `n_jobs`, `threadpool_limits` and `OMP_NUM_THREADS`.
    """
    with ExitStack() as stack:
        n_threads = _borrow_threads(stack)
        # The pool starts no thread until it has a task. MKL keeps a limit for each thread.
        pool = ThreadPoolExecutor(
            n_threads, initializer=partial(_libraries("blas").limit, limits=1)
        )
        stack.callback(pool.shutdown, cancel_futures=True)

        def run(function: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
            if min(n_threads, len(tasks)) > 1:
                with suppress(RuntimeError):  # pools take no work once the main thread has ended
                    return pool.map(function, tasks)
            return map(function, tasks)

        yield run


def openmp_threads_for(n_rows: int) -> AbstractContextManager[Any]:
    """Return a context that limits OpenMP (scikit-learn's trees) to one thread on a small table."""
    return _libraries("openmp").limit(limits=1) if n_rows < OPENMP_ROWS else nullcontext()


def _borrow_threads(stack: ExitStack) -> int:
    """Limit BLAS until `stack` closes, and return the number of threads that this frees.

    OpenBLAS's limit is process-wide, and only the thread that set it may lift it. So a call that
    overlaps another finds a single thread, uses that, and has nothing to restore.
    """
    if not len(_libraries("blas")):  # Apple's Accelerate; joblib sets this variable in its workers
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, int(limit)) if limit.isdigit() else os.cpu_count() or 1
    with _lock:
        n_threads = _blas_threads()
        if n_threads > 1:
            with ExitStack() as attempt:
                attempt.enter_context(_libraries("blas").limit(limits=1))
                if _blas_threads() == 1:  # or else another thread holds the limit
                    stack.enter_context(attempt.pop_all())
                    return n_threads
        return 1


@cache
def _libraries(api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)


def _blas_threads() -> int:
    return min(library["num_threads"] for library in _libraries("blas").info())
