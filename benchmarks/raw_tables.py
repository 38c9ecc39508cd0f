"""Score one line on a raw table beside boosted trees."""

from __future__ import annotations

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from cleanlab.filter import find_label_issues
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold
from skrub import StringEncoder, TableVectorizer, ToCategorical
from tasks import SEED, Task

from sklearn_bitempered import NoiseCalibratedClassifier

SMALL_CATBOOST = {"learning_rate": 0.08, "early_stopping_rounds": 40, "thread_count": 1}
LARGE_LIGHTGBM = {"n_estimators": 600, "num_leaves": 63, "colsample_bytree": 0.7, "cat_smooth": 30}


def for_trees(task: Task, *, keeps_levels: bool = False) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Encode as skrub advises for trees, or with `keeps_levels` leave all text to the model."""
    many_levels = ToCategorical() if keeps_levels else StringEncoder(random_state=0)
    encoder = TableVectorizer(low_cardinality=ToCategorical(), high_cardinality=many_levels)
    encoder.fit(task.X)
    parts = (encoder.transform(X) for X in (task.X, task.X_test))
    return tuple(X.set_axis([f"x{j}" for j in range(X.shape[1])], axis=1) for X in parts)


def fit_catboost(X: pd.DataFrame, y: np.ndarray, n_held: int = 0, **options: Any) -> Any:
    """Return its predict_proba. With `n_held`, so many last rows stop it."""
    names = list(X.select_dtypes("category"))

    def as_text(rows: pd.DataFrame) -> pd.DataFrame:
        # Not the categories' codes, which differ between the training and the test rows.
        return rows.assign(**{name: rows[name].astype(str).fillna("") for name in names})

    model = CatBoostClassifier(
        cat_features=names, silent=True, allow_writing_files=False, **options
    )
    n = len(y) - n_held
    model.fit(as_text(X[:n]), y[:n], eval_set=(as_text(X[n:]), y[n:]) if n_held else None)
    return lambda rows: model.predict_proba(as_text(rows))


def lightgbm_on_folds(
    X: pd.DataFrame, y: np.ndarray, X_test: pd.DataFrame, n_classes: int, **options: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities out of fold, and the mean of five early-stopped models on `X_test`."""
    out_of_fold, test = np.zeros((len(y), n_classes)), np.zeros((len(X_test), n_classes))
    for training, held in KFold(5, shuffle=True, random_state=SEED).split(X):
        model = lightgbm.LGBMClassifier(
            n_estimators=400, num_leaves=8, reg_lambda=5, colsample_bytree=0.5,
            early_stopping_round=30, n_jobs=1, verbose=-1,
        ).set_params(**options)  # fmt: skip
        # A rare class may be missing from a fold, above all once cleanlab has dropped its suspects.
        stops = held[np.isin(y[held], y[training])]
        model.fit(X.iloc[training], y[training], eval_set=[(X.iloc[stops], y[stops])])
        out_of_fold[np.ix_(held, model.classes_)] = model.predict_proba(X.iloc[held])
        test[:, model.classes_] += model.predict_proba(X_test)
    return out_of_fold, test / test.sum(axis=1, keepdims=True)


def score_raw_task(task: Task) -> dict[tuple[str, str], float]:
    (X, X_test), y, is_wrong = for_trees(task), task.given, task.given != task.truth
    n_classes = task.truth.max() + 1
    out_of_fold, by_lightgbm = lightgbm_on_folds(X, y, X_test, n_classes)
    ours = NoiseCalibratedClassifier(random_state=SEED).fit(task.X, y)
    flags, audit = find_label_issues(y, out_of_fold, n_jobs=1), ours.audit_
    models = {
        "scikit-learn": HistGradientBoostingClassifier(random_state=0)
        .fit(X, y)
        .predict_proba(X_test),
        "CatBoost": fit_catboost(X, y, len(y) // 7, **SMALL_CATBOOST)(X_test),
        "LightGBM": by_lightgbm,
        "cleanlab": lightgbm_on_folds(X[~flags], y[~flags], X_test, n_classes)[1],
        "ours": ours.predict_proba(task.X_test),
    }
    scores, truth = {}, np.eye(n_classes)[task.y_test]
    for name, proba in models.items():
        scores["Accuracy", name] = np.mean(proba.argmax(axis=1) == task.y_test)
        scores["AUC", name] = roc_auc_score(truth, proba, average="weighted")
        scores["Brier score", name] = ((proba - truth) ** 2).sum(axis=1).mean()
    for name, flagged, doubt in (
        ("ours", audit.is_suspect, audit.error_proba),
        ("cleanlab", flags, -out_of_fold[np.arange(len(y)), y]),
    ):
        scores["Rows flagged", name] = flagged.mean()
        if is_wrong.any():
            scores["Average precision", name] = average_precision_score(is_wrong, doubt)
    return scores
