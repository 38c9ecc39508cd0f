"""A pool whose tasks may have tasks of their own."""

import threading
import warnings
from concurrent.futures import CancelledError

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_bitempered import NoiseCalibratedClassifier
from sklearn_bitempered._audit.ensemble import classifiers
from sklearn_bitempered._utils import threads
from sklearn_bitempered._utils.threads import thread_map
from sklearn_bitempered._utils.warning_classes import warn, without_advice

WAIT = 60  # seconds, after which a test that would hang fails


@pytest.fixture
def set_threads(monkeypatch):
    """Give pools this many threads, however few cores there are."""
    borrow = threads._borrow_threads
    return lambda n: monkeypatch.setattr(threads, "_borrow_threads", lambda s: borrow(s) and n)


def products(factor):
    with thread_map() as run:
        return list(run(lambda number: factor * number, list(range(20))))


@pytest.mark.parametrize("n_threads", [1, 2, 7])
def test_nested_tasks_come_back_in_order(n_threads, set_threads):
    set_threads(n_threads)
    with thread_map() as run:
        assert_array_equal(list(run(products, list(range(5)))), np.outer(range(5), range(20)))


def test_idle_threads_take_nested_tasks(set_threads):
    set_threads(3)
    meeting = threading.Barrier(3, timeout=WAIT)

    def meet(n_tasks):
        with thread_map() as run:
            return sorted(run(lambda _: meeting.wait(), [None] * n_tasks))

    with thread_map() as run:
        assert list(run(meet, [3, 0])) == [[0, 1, 2], []]


@pytest.mark.parametrize("error", [ValueError, IndexError, KeyboardInterrupt])
def test_a_nested_error_reaches_the_caller_and_ends_the_threads(error, set_threads):
    set_threads(3)
    before = threading.active_count()

    def fail(number):
        if number == 2:
            raise error("the third")

    def nest(_):
        with thread_map() as run:
            return list(run(fail, list(range(4))))

    with pytest.raises(error, match="the third"), thread_map() as run:
        list(run(nest, [0, 1]))
    assert threading.active_count() == before


def test_an_error_stops_the_other_tasks_at_their_next_step(set_threads):
    set_threads(2)
    has_begun = threading.Event()
    has_stopped = threading.Event()

    def work(fails):
        if fails:
            has_begun.wait(WAIT)
            raise ValueError("at once")
        has_begun.set()
        with thread_map() as run, pytest.raises(CancelledError):
            list(list(run(has_stopped.wait, [0.01])) for _ in range(100 * WAIT))
        has_stopped.set()

    with pytest.raises(ValueError, match="at once"), thread_map() as run:
        list(run(work, [True, False]))
    assert has_stopped.is_set()


def test_advice_is_dropped_on_every_thread_and_other_warnings_are_kept(set_threads):
    set_threads(2)

    def advise(_):
        warnings.resetwarnings()  # as scikit-learn does for a moment
        warn(UserWarning("advice"))
        warnings.warn("old", FutureWarning, stacklevel=1)

    with warnings.catch_warnings(record=True) as log:
        with without_advice(), thread_map() as run:
            list(run(advise, [0, 1]))
        warn(UserWarning("later"))
    assert {str(each.message) for each in log} == {"old", "later"}


@pytest.mark.parametrize("is_large", [False, True])
def test_the_default_blend_is_the_same_on_any_number_of_threads(is_large, set_threads, monkeypatch):
    if is_large:
        monkeypatch.setattr(classifiers, "LARGE_ROWS", 100)
        monkeypatch.setattr(threads, "OPENMP_ROWS", 100)
    X, y = blobs(400, 3)
    table = pd.DataFrame(X).assign(shop=np.array(list("abcd"))[(y + (X[:, 0] > 0)) % 4])
    table.columns = table.columns.astype(str)
    models = []
    for n_threads in 1, 2, 10:
        set_threads(n_threads)
        models.append(NoiseCalibratedClassifier(random_state=0).fit(table, flip(y, 0.2)))
    first, *others = models
    for model in others:
        assert_allclose(model.audit_.error_proba, first.audit_.error_proba, atol=1e-9)
        assert_allclose(model.predict_proba(table), first.predict_proba(table), atol=1e-9)
