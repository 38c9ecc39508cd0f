"""Speed as a ratio to scikit-learn at its best solver and thread count. Use an idle machine."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    argument_parser,
    clouds,
    flip_labels,
    load_images,
    peer_seconds,
    print_table,
    seconds,
)
from scipy.sparse import issparse
from scipy.sparse import random as sparse_random
from scipy.stats import gmean
from sklearn._loss.loss import HalfMultinomialLoss
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize, scale
from tasks import load_tables, load_tasks
from threadpoolctl import threadpool_limits

from sklearn_bitempered import (
    BiTemperedClassifier,
    BiTemperedClassifierCV,
    bi_tempered_logistic_loss_and_gradient,
)
from sklearn_bitempered.exceptions import UnpredictedClassWarning

Workloads = dict[str, tuple[Any, np.ndarray]]
Table = Iterator[tuple[object, ...]]
GENERATED = {"200 classes": (4000, 20, 200), "20,000 columns": (300, 20_000, 3)}
LINEAR_FITS = {"Default": {}, "The peer's objective": {"t1": 1, "t2": 1, "alpha": 1}}


def load_workloads(data_dir: Path | None) -> Workloads:
    """Return tables with a fifth of their labels wrong."""
    tables = load_tables(data_dir)
    workloads = {"digits": (scale(tables["digits"][0]), tables["digits"][1])}
    if data_dir is None:
        for name, n_rows, n_columns, k in ("tall", 50_000, 50, 2), ("many classes", 20_000, 20, 20):
            workloads[name] = make_classification(
                n_rows, n_columns, n_informative=15, n_classes=k, random_state=0
            )
    else:
        workloads |= {
            name: (scale(tables[name][0]), tables[name][1]) for name in ("adult", "letter")
        }
        workloads["satellite, unscaled"] = tables["satellite"]
        workloads["MNIST"] = tuple(part[:20_000] for part in load_images("mnist", data_dir)[:2])
        news = next(task for task in load_tasks(data_dir) if task.name == "noisy_agnews")
        workloads["news, sparse"] = news.X, news.truth
    workloads |= {name: clouds(*shape) for name, shape in GENERATED.items()}
    return {name: (X, flip_labels(y, 0.2)) for name, (X, y) in workloads.items()}


def describe(X: Any, y: np.ndarray) -> str:
    return f"{X.shape[0]:,} x {X.shape[1]:,}, {y.max() + 1} classes"


def linear(workloads: Workloads) -> Table:
    speed_ups = []
    for name, (X, y) in workloads.items():
        # Solvers that cannot win are left out, since they would take minutes to show it.
        solvers = ["newton-cholesky"] if X.shape[1] < 200 and y.max() < 50 else []
        solvers += ["lbfgs", "newton-cg"] if "unscaled" not in name else []
        peers = [LogisticRegression(solver=solver, max_iter=10_000) for solver in solvers]
        best, solver = min((peer_seconds(partial(p.fit, X, y)), p.solver) for p in peers)
        models = [BiTemperedClassifier(**options).fit(X, y) for options in LINEAR_FITS.values()]
        speed_ups.append([best / seconds(partial(model.fit, X, y)) for model in models])
        yield name, describe(X, y), f"{best:.2f} s, {solver}", *speed_ups[-1]
    for name, summary in ("geometric mean", gmean), ("median", np.median), ("worst", np.min):
        yield name, "", "", *summary(speed_ups, axis=0)


def lasso(workloads: Workloads) -> Table:
    """Each side runs to its default `tol` and `max_iter`, on at most 3,000 rows."""
    for name, (X, y) in workloads.items():
        if "unscaled" in name or name in GENERATED or name == "MNIST":  # saga takes minutes
            continue
        X, y = X[:3000], y[:3000]
        ours = BiTemperedClassifier(t1=1, t2=1, alpha=1, l1_ratio=1).fit(X, y)
        peer = LogisticRegression(l1_ratio=1, solver="saga", random_state=0)
        speed_up = peer_seconds(partial(peer.fit, X, y)) / seconds(partial(ours.fit, X, y))
        our_objective, peer_objective = (
            log_loss(y, model.predict_proba(X), normalize=False) + np.abs(model.coef_).sum()
            for model in (ours, peer)
        )
        yield name, speed_up, f"{our_objective / peer_objective:.5f}"


def mlp(workloads: Workloads) -> Table:
    for name, (X, y) in workloads.items():
        if issparse(X) or "unscaled" in name or name in GENERATED:
            continue
        X, hidden = X.astype(np.float32), (256,) if X.shape[1] > 500 else (100,)
        epochs = max(3, 200_000 // len(y) // (X.shape[1] // 200 + 1))
        shared = {"hidden_layer_sizes": hidden, "batch_size": 200, "max_iter": epochs}
        shared |= {"early_stopping": False, "n_iter_no_change": epochs + 1}
        ours = BiTemperedClassifier(alpha=1, **shared).fit(X, y)
        peer = peer_seconds(partial(MLPClassifier(**shared).fit, X, y))
        yield name, hidden, peer / seconds(partial(ours.fit, X, y))


def tags() -> Table:
    """Fifty tags, of which 30% were missed, from a few common ones to many rare ones."""
    rng = np.random.default_rng(0)
    words = sparse_random(20_000, 20_000, density=0.002, format="csr", random_state=rng)
    tables = {"dense": rng.normal(size=(20_000, 100)), "small": rng.normal(size=(1000, 20))}
    for name, X in (tables | {"sparse": normalize(words)}).items():
        scores = scale(X @ rng.normal(size=(X.shape[1], 50))) + rng.normal(0, 0.5, (X.shape[0], 50))
        Y = (scores > np.linspace(0.5, 2.2, 50)) & (rng.random(scores.shape) > 0.3)
        peer = peer_seconds(partial(OneVsRestClassifier(LogisticRegression()).fit, X, Y))
        models = [BiTemperedClassifier(**options).fit(X, Y) for options in LINEAR_FITS.values()]
        speed_ups = (peer / seconds(partial(model.fit, X, Y)) for model in models)
        yield name, f"{X.shape[0]:,} x {X.shape[1]:,}", *speed_ups


def kernel() -> Table:
    rng = np.random.default_rng(0)
    for k in 2, 10, 100:
        scores, y = 3 * rng.normal(size=(1_000_000 // k, k)), rng.integers(k, size=1_000_000 // k)
        peer = partial(HalfMultinomialLoss(n_classes=k).loss_gradient, y.astype(float), scores)
        ours = partial(bi_tempered_logistic_loss_and_gradient, scores, y, 0.5, 1.5)
        ours()
        with threadpool_limits(1):
            yield k, seconds(ours) / seconds(peer)


def search(workloads: Workloads) -> Table:
    pairs, alphas = [(1, 1), (0.5, 1.3), (0.5, 2)], [1000, 300, 100, 30, 10, 3, 1, 0.3]
    grid = [{"t1": [t1], "t2": [t2], "alpha": alphas} for t1, t2 in pairs]
    ours = BiTemperedClassifierCV(temperatures=pairs, alphas=alphas, random_state=0)
    for name, (X, y) in list(workloads.items())[:3]:
        data = X[:3000], y[:3000]
        peer = seconds(partial(GridSearchCV(BiTemperedClassifier(), grid).fit, *data))
        yield name, peer / seconds(partial(ours.fit, *data))


def startup() -> Table:
    with tempfile.TemporaryDirectory() as cache:

        def launch(module: str, name: str) -> None:
            script = f"from {module} import {name} as M; M().fit([[0], [1]], [0, 1]).predict([[2]])"
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-c", script], env=environment, check=True)

        peer = seconds(partial(launch, "sklearn.linear_model", "LogisticRegression"))
        ours = partial(launch, "sklearn_bitempered", "BiTemperedClassifier")
        yield seconds(ours, budget=1e-9) / peer, seconds(ours) / peer


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.simplefilter("ignore", UnpredictedClassWarning)
    workloads = load_workloads(argument_parser(__doc__).parse_args().data_dir)
    header = "Data", "Shape", "Fastest peer", *LINEAR_FITS
    print_table(header, linear(workloads))
    print_table(("Data", "Speed-up over saga", "Our objective / saga's"), lasso(workloads))
    print_table(("Data", "Hidden layer", "Speed-up over MLPClassifier"), mlp(workloads))
    print_table(("Data with 50 tags", "Shape", *LINEAR_FITS), tags())
    print_table(("Classes", "The loss's time / the plain softmax loss's"), kernel())
    print_table(("Data", "Speed-up over GridSearchCV"), search(workloads))
    print_table(("First process / LogisticRegression's", "Later ones"), startup())
