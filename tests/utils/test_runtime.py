"""Threads, forks, memory, interrupts and numba's cache."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from operator import call
from pathlib import Path

import numpy as np
import pytest
from datasets import blobs
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_bitempered import BiTemperedClassifier
from sklearn_bitempered._utils import jit
from sklearn_bitempered._utils.threads import run_jobs

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture(autouse=True)
def with_two_threads():
    with threadpool_limits(2):
        yield


def fit_many_blocks(_=None):
    return BiTemperedClassifier().fit(*blobs(30_000, 4, separation=0.5)).coef_


def test_threads_change_neither_the_result_nor_blas():
    before = threadpool_info()
    with threadpool_limits(1):
        expected = fit_many_blocks()
    with ThreadPoolExecutor(3) as pool:
        for coef in pool.map(fit_many_blocks, range(5)):
            assert_allclose(coef, expected, atol=1e-10)
        assert threadpool_info() == before
        with threadpool_limits(1):  # the idle threads have kept no hold on the limit
            assert {library["num_threads"] for library in threadpool_info()} == {1}
    assert_array_equal(fit_many_blocks(), expected)


def test_a_limit_of_one_starts_no_thread(monkeypatch):
    monkeypatch.delattr(ThreadPoolExecutor, "submit")
    with threadpool_limits(1):
        assert fit_many_blocks().shape == (4, 5)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fork_after_a_fit():
    expected = fit_many_blocks()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_many_blocks).get(120), expected)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_workers_start_no_openmp_threads():
    """GNU OpenMP hangs in a forked child whose parent has used its threads."""
    with parallel_config(backend="multiprocessing"):
        for libraries in run_jobs(call, [threadpool_info] * 2, n_jobs=2):
            assert (
                min(each["num_threads"] for each in libraries if each["user_api"] == "openmp") == 1
            )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("hidden", [(), (16,)])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f4", "F"), ("i4", "C")])
def test_a_memory_map_is_never_copied_whole(hidden, dtype, order, tmp_path):
    X, y = blobs(40_000, 3, 200)
    np.save(tmp_path / "X.npy", np.asarray(X + 100, dtype, order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = BiTemperedClassifier(hidden_layer_sizes=hidden, max_iter=2).fit(X[:500], y[:500])
    tracemalloc.start()
    with threadpool_limits(1):
        model.fit(X, y).predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def run(script, **environment):
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout


SMALL_KERNEL = """
import numpy as np
from sklearn_bitempered._classifier.activations import RELU, activate
values = np.array([[1.0, -5.0]])
activate(values, np.ones(2), RELU)
print(values.tolist())
"""


def test_a_damaged_cache_is_replaced(tmp_path):
    run(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    for suffix in ("nbc", "nbi"):
        (path,) = tmp_path.rglob(f"*.{suffix}")
        path.write_bytes(path.read_bytes()[:40])
        assert run(SMALL_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "[[2.0, 0.0]]\n"
        assert path.stat().st_size > 40


def test_a_change_to_a_called_kernel_is_compiled(tmp_path):
    """numba's own cache would watch only the file of the kernel that calls it."""
    package = tmp_path / "sklearn_bitempered"
    shutil.copytree(Path(jit.__file__).parent, package / "_utils")
    (package / "__init__.py").touch()
    header = "from ._utils.jit import Vector, kernel\n"
    outer = "from .inner import inner\n@kernel\ndef outer(x: Vector): return inner(x)"
    (package / "outer.py").write_text(header + outer)
    script = f"""
import sys; sys.path.insert(0, {str(tmp_path)!r})
import numpy, sklearn_bitempered.outer as module; print(module.outer(numpy.ones(1)))
"""
    for number in 1, 20:
        inner = f"@kernel\ndef inner(x: Vector): return {number}"
        (package / "inner.py").write_text(header + inner)
        assert run(script, NUMBA_CACHE_DIR=str(tmp_path / "cache")) == f"{number}\n"
    assert list(tmp_path.rglob("cache/**/*.nbc"))


def test_no_cache_folder_is_writable():
    refuse = "import tempfile\ndef no(*a, **k): raise PermissionError\ntempfile.TemporaryFile = no"
    assert run(refuse + SMALL_KERNEL) == "[[2.0, 0.0]]\n"


def test_import_leaves_the_extras_alone():
    extras = {"torch", "dask", "matplotlib", "skrub"}
    script = f"import sys; from sklearn_bitempered import *; print({extras} & {{*sys.modules}})"
    assert run(script) == "set()\n"


def test_a_linear_fit_loads_neither_the_encoder_nor_the_audit():
    script = """
import sys, sklearn_bitempered as bt
bt.BiTemperedClassifier().fit([[0.0], [1.0]] * 9, [0, 1] * 9).predict([[0.0]])
print(*{name.split(".")[1] for name in sys.modules if name.startswith("sklearn_bitempered.")})
"""
    assert set(run(script).split()) == {"_classifier", "_loss", "_utils"}


@posix_only
@pytest.mark.parametrize("solver", ["lbfgs", "adam"])
def test_an_interrupt_leaves_the_model_and_blas_whole(solver, monkeypatch):
    X, y = blobs(30_000, 4)
    model, before = BiTemperedClassifier().fit(X[:, :2], y), threadpool_info()
    expected = model.predict_proba(X[:, :2])
    monkeypatch.setattr("builtins.print", lambda *_, **__: signal.raise_signal(signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.set_params(solver=solver, verbose=1).fit(X, y)
    signal.signal(signal.SIGINT, previous)
    assert_array_equal(model.predict_proba(X[:, :2]), expected)
    assert threadpool_info() == before


def test_without_the_jit_the_results_are_the_same():
    script = """
import numpy as np, sklearn_bitempered as bt
X, y = np.arange(8.0)[:, None], [0, 0, 1, 0, 1, 1, 2, 2]
print(*bt.BiTemperedClassifier().fit(X, y).predict_proba(X).ravel())
mlp = bt.BiTemperedClassifier(hidden_layer_sizes=3, activation="tanh", max_iter=3, random_state=0)
print(*mlp.partial_fit(X, y, classes=[0, 1, 2]).predict_proba(X).ravel())
print(*bt.tempered_softmax([0, 1, -9], 0.5), *bt.tempered_softmax([0, 1, -90], 1))
"""
    plain, compiled = (run(script, NUMBA_DISABLE_JIT=flag).split() for flag in "10")
    assert_allclose(np.array(plain, float), np.array(compiled, float), rtol=1e-7)


def test_a_fit_in_a_thread_that_outlives_the_main_one():
    script = """
import threading, numpy as np, sklearn_bitempered as bt
X = np.random.default_rng(0).normal(size=(50_000, 5))
def fit():
    threading.main_thread().join()
    print(bt.BiTemperedClassifier().fit(X, X[:, 0] > 0).score(X, X[:, 0] > 0))
threading.Thread(target=fit).start()
"""
    assert float(run(script)) > 0.99
