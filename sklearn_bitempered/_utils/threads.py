"""Share work: in a thread pool that takes over BLAS's threads for one call, or through joblib."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from functools import cache, partial
from operator import call
from typing import Any

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from .warning_classes import as_silent_as_here

# On fewer rows OpenMP's threads gain little, and on a busy machine lose much.
OPENMP_ROWS = 20_000

Map = Callable[..., Iterator[Any]]

_this_thread = threading.local()
_lock = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
    # A forked child has none of the pool's threads.
    os.register_at_fork(after_in_child=lambda: vars(_this_thread).clear())


@contextmanager
def thread_map() -> Iterator[Map]:
    """Yield an ordered `map` on as many threads as BLAS had, and hold BLAS to one meanwhile.

    BLAS's count already reflects `n_jobs`, `threadpool_limits` and `OMP_NUM_THREADS`. A task may
    call this too, and then shares its own tasks with any of those threads that are idle. A
    nested call on the same thread gets the same `map`.
    """
    if hasattr(_this_thread, "map"):
        yield _this_thread.map
        return
    with ExitStack() as stack:
        run: Map = map
        if (n_threads := _borrow_threads(stack)) > 1:
            pool = _Pool(n_threads)
            stack.callback(pool.close)
            run = pool.map
        _this_thread.map = run
        stack.callback(vars(_this_thread).pop, "map", None)
        yield run


class _Pool:
    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self.is_closed = False
        self.executor = ThreadPoolExecutor(n_threads, initializer=self._join)  # starts none yet

    def _join(self) -> None:
        _this_thread.map, _this_thread.n_threads = self.share, self.n_threads
        _libraries("blas").limit(limits=1)  # MKL keeps a limit for each thread

    def close(self) -> None:
        self.is_closed = True
        self.executor.shutdown(cancel_futures=True)

    def map(self, function: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
        if len(tasks) > 1:
            with suppress(RuntimeError):  # pools take no work once the main thread has ended
                return self.executor.map(call, _bind(function, tasks))
        return map(function, tasks)

    def share(self, function: Callable[[Any], Any], tasks: list[Any]) -> Iterator[Any]:
        """Map from one of the pool's threads. It takes part, since all others may be busy."""
        futures: deque[Future[Any]] = deque(Future() for _ in tasks)
        queue = deque(zip(futures, _bind(function, tasks), strict=True))
        with suppress(RuntimeError):
            for _ in range(min(self.n_threads, len(tasks)) - 1):
                self.executor.submit(self._work, queue, Future())
        try:
            while futures:
                self._work(queue, until=futures[0])
                yield futures.popleft().result()
        finally:
            queue.clear()

    def _work(self, queue: deque[Any], until: Future[Any]) -> None:
        with suppress(IndexError):  # the queue is empty
            while not until.done():
                future, task = queue.popleft()
                try:
                    if self.is_closed:  # by an error elsewhere, or by Ctrl-C
                        raise CancelledError
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)


def _bind(function: Callable[[Any], Any], tasks: list[Any]) -> list[Callable[[], Any]]:
    """Return a call for each task, which sees the context variables of this thread."""
    return [partial(copy_context().run, function, task) for task in tasks]


def run_jobs(function: Callable[[Any], Any], items: list[Any], n_jobs: int | None) -> Iterable[Any]:
    """Map on joblib's workers. Results come in order, and one by one if the backend can."""
    if effective_n_jobs(n_jobs) == 1:  # scikit-learn would swap the warning filters for each task
        return map(function, items)
    tasks = map(delayed(as_silent_as_here(function)), items)
    try:
        parallel = Parallel(n_jobs, return_as="generator")
    except ValueError:  # the backend "multiprocessing" returns only lists
        # It forks, and a child hangs if it starts OpenMP threads after its parent has used them.
        with _libraries("openmp").limit(limits=1):
            return Parallel(n_jobs)(tasks)
    return parallel(tasks)


def openmp_threads_for(n_rows: int, n_at_once: int = 1) -> AbstractContextManager[Any]:
    """Return a context that limits this thread's OpenMP, which scikit-learn's trees use.

    Inside a pool, `n_at_once` fits run at the same time, and divide its threads among them.
    """
    if n_rows < OPENMP_ROWS:
        return _libraries("openmp").limit(limits=1)
    if hasattr(_this_thread, "n_threads"):
        return _libraries("openmp").limit(limits=max(1, _this_thread.n_threads // n_at_once))
    return nullcontext()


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
    return min(library.get_num_threads() for library in _libraries("blas").lib_controllers)
