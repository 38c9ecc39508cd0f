"""Clean-test accuracy and label audits, beside scikit-learn, boosted trees and cleanlab."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from cleanlab.count import estimate_joint
from cleanlab.filter import find_label_issues
from common import argument_parser, print_table
from joblib import Parallel, delayed
from raw_tables import score_raw_task
from scipy.sparse import issparse
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from tasks import Task, load_raw_tasks, load_tasks

import sklearn_bitempered as bt

Scores = dict[tuple[str, str], float]  # by table and row


def linear_models(task: Task) -> dict[str, Any]:
    tuned = GridSearchCV(LogisticRegression(max_iter=300), {"C": np.logspace(-3, 2, 6)})
    best = clone(tuned.fit(task.X, task.given).best_estimator_)
    cleaned = CleanLearning(best, seed=0, find_label_issues_kwargs={"n_jobs": 1})
    search = bt.BiTemperedClassifierCV(random_state=0).fit(task.X, task.given)
    corrected = bt.NoiseCalibratedClassifier(
        bt.BiTemperedClassifier(**search.best_params_), random_state=0
    )
    return {
        "LogisticRegression": LogisticRegression().fit(task.X, task.given),
        "BiTemperedClassifier": bt.BiTemperedClassifier().fit(task.X, task.given),
        "(1, 1)": bt.BiTemperedClassifier(t1=1, t2=1).fit(task.X, task.given),
        "LogisticRegression, tuned": tuned,
        "cleanlab": cleaned.fit(task.X, task.given),
        "BiTemperedClassifierCV": search,
        "its choice, calibrated": corrected.fit(task.X, task.given),
    }


def nonlinear_models(task: Task) -> dict[str, Any]:
    mlp = {"hidden_layer_sizes": (100,), "random_state": 0}
    models = {
        "MLPClassifier": MLPClassifier(**mlp),
        "BiTemperedClassifier": bt.BiTemperedClassifier(**mlp),
        "(1, 1)": bt.BiTemperedClassifier(t1=1, t2=1, **mlp),
        "Random forest": RandomForestClassifier(min_samples_leaf=5, random_state=0),
        "SVC, tuned": GridSearchCV(SVC(), {"C": [0.3, 1, 3, 10, 30]}, cv=3),
        "BiTemperedClassifierCV": bt.BiTemperedClassifierCV(**mlp),
    }
    return {name: model.fit(task.X, task.given) for name, model in models.items()}


def calibration_error(proba: np.ndarray, y: np.ndarray) -> float:
    """Return the gap between confidence and accuracy, averaged over ten bins of confidence."""
    confidence = proba.max(axis=1)
    excess = confidence - (proba.argmax(axis=1) == y)
    return np.abs(np.histogram(confidence, 10, (0, 1), weights=excess)[0]).sum() / len(y)


def score_audits(task: Task, linear: dict[str, Any]) -> Scores:
    ours = bt.NoiseCalibratedClassifier(random_state=0).fit(task.X, task.given)
    auditor = linear["LogisticRegression, tuned"].best_estimator_
    proba = cross_val_predict(auditor, task.X, task.given, method="predict_proba")
    findings = {
        "ours": (
            ours.audit_.is_suspect,
            ours.audit_.error_proba,
            ours.audit_.apparent_noise_rate,
            ours,
        ),
        "cleanlab": (
            find_label_issues(task.given, proba, n_jobs=1),
            -proba[np.arange(len(proba)), task.given],
            1 - np.trace(estimate_joint(task.given, proba)),
            linear["cleanlab"],
        ),
    }
    is_wrong = task.given != task.truth
    scores = {}
    for name, (flags, doubt, rate, model) in findings.items():
        scores["Rows flagged", name] = flags.mean()
        scores["No verdict", name] = np.isnan(rate)
        scores["Noise-rate error", name] = abs(rate - is_wrong.mean())
        test_proba = model.predict_proba(task.X_test)
        scores["Calibration error", name] = calibration_error(test_proba, task.y_test)
        if is_wrong.any():
            scores["F1 of the flags", name] = f1_score(is_wrong, flags)
            scores["Average precision", name] = average_precision_score(is_wrong, doubt)
    return scores


def score_numeric_task(task: Task) -> Scores:
    groups = {"Linear": linear_models(task)}
    if not issparse(task.X):
        groups["Non-linear"] = nonlinear_models(task)
    scores = score_audits(task, groups["Linear"])
    for group, models in groups.items():
        for name, model in models.items():
            scores[group, name] = np.mean(model.predict(task.X_test) == task.y_test)
    return scores


def score_task(task: Task) -> list[tuple[str, str, str, str, float]]:
    warnings.simplefilter("ignore")  # unconverged peers, and classes lost to the noise
    scores = (score_raw_task if isinstance(task.X, pd.DataFrame) else score_numeric_task)(task)
    return [(task.name, task.noise, *key, 100.0 * score) for key, score in scores.items()]


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--raw", action="store_true", help="raw tables in place of numeric ones")
    options = parser.parse_args()
    if options.raw and options.data_dir is None:
        parser.error("--raw needs --data-dir")
    tasks = (load_raw_tasks if options.raw else load_tasks)(options.data_dir)
    results = Parallel(n_jobs=-1)(delayed(score_task)(task) for task in tasks)
    columns = ["set", "noise", "measure", "model", "points"]
    table = pd.DataFrame([row for rows in results for row in rows], columns=columns)
    accuracies = table[table.measure.isin(["Linear", "Non-linear", "Accuracy"])]
    for by, rows in ("noise", table), ("set", accuracies):
        means = rows.pivot_table("points", ["measure", "model"], by, sort=False).reset_index()
        print_table(list(means.columns), means.itertuples(index=False), digits=1)
