"""One line on a column of text, beside tf-idf with logistic regression, and with embeddings."""

from __future__ import annotations

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from common import argument_parser, print_table
from joblib import Parallel, delayed
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline, make_union
from sklearn.preprocessing import Normalizer
from tasks import SEED, Task, load_text_tasks

from sklearn_bitempered import NoiseCalibratedClassifier

FOLDS = KFold(5, shuffle=True, random_state=SEED)


def embed(texts: pd.Series) -> np.ndarray:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts.tolist())


def with_embeddings(task: Task) -> Task:
    X, X_test = (
        table.join(pd.DataFrame(embed(table.text), table.index).add_prefix("embedding"))
        for table in (task.X, task.X_test)
    )
    return task._replace(X=X, X_test=X_test)


def score_ours(task: Task, name: str = "ours") -> dict[str, float]:
    warnings.simplefilter("ignore")
    NoiseCalibratedClassifier().fit(task.X[:200], task.given[:200] % 2)  # compiles the kernels
    start = time.process_time()
    model = NoiseCalibratedClassifier(random_state=SEED).fit(task.X, task.given)
    return {
        f"Seconds, {name}": time.process_time() - start,
        f"Accuracy, {name}": 100 * model.score(task.X_test, task.y_test),
        f"Ranking, {name}": ranking(task, model.audit_.error_proba),
    }


def ranking(task: Task, doubt: np.ndarray) -> float:
    is_wrong = task.given != task.truth
    return 100 * average_precision_score(is_wrong, doubt) if is_wrong.any() else np.nan


def make_tfidf() -> Pipeline:
    shared = {"min_df": 2, "sublinear_tf": True}
    words = TfidfVectorizer(ngram_range=(1, 2), **shared)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), max_features=20_000, **shared)
    return make_pipeline(make_union(words, pieces), Normalizer())


def tune_logistic(X: Any, y: np.ndarray) -> GridSearchCV:
    return GridSearchCV(LogisticRegression(max_iter=200), {"C": [1, 4, 16]}, cv=FOLDS).fit(X, y)


def score_peers(task: Task) -> dict[str, float]:
    """The time is that of the tf-idf and five folds at the best C, without the search for it."""
    warnings.simplefilter("ignore")
    tfidf, y = make_tfidf(), task.given
    X, X_test = tfidf.fit_transform(task.X.text), tfidf.transform(task.X_test.text)
    search = tune_logistic(X, y)
    model, accuracy = search.best_estimator_, search.score(X_test, task.y_test)
    start = time.process_time()
    proba = cross_val_predict(
        model, tfidf.fit_transform(task.X.text), y, cv=FOLDS, method="predict_proba"
    )
    elapsed, codes = time.process_time() - start, np.unique(y, return_inverse=True)[1]
    kept = ~find_label_issues(codes, proba, n_jobs=1)
    return {
        "Seconds, logistic": elapsed,
        "Accuracy, logistic": 100 * accuracy,
        "Accuracy, cleanlab": 100 * model.fit(X[kept], y[kept]).score(X_test, task.y_test),
        "Ranking, cleanlab": ranking(task, -proba[np.arange(len(y)), codes]),
    }


def score(task: Task, embedded: Task | None) -> dict[str, float]:
    scores = score_peers(task) | score_ours(task)
    return scores | (score_ours(embedded, "with embeddings") if embedded else {})


def main() -> None:
    parser = argument_parser(__doc__, needs_data=True)
    parser.add_argument("--embeddings", action="store_true", help="also add sentence embeddings")
    options = parser.parse_args()
    tasks = list(load_text_tasks(options.data_dir))
    embedded = [with_embeddings(task) if options.embeddings else None for task in tasks]
    rows = Parallel(n_jobs=-1)(map(delayed(score), tasks, embedded))
    table = pd.DataFrame(rows, [task.name for task in tasks]).T.sort_index()
    table["mean"] = table.mean(axis=1)
    print_table(["", *table.columns], table.itertuples(), digits=1)


if __name__ == "__main__":
    main()
