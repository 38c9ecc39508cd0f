"""What the rows' keys and an update cost, beside the audit itself. Use an idle machine."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common import argument_parser, flip_labels, peak_bytes, print_table, seconds
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import audit_labels, audit_probabilities, audit_tags
from sklearn_bitempered._audit.review.keys import hash_cells

N_ANSWERS = 300
# A name, the call of an audit, the cells that its keys are made of, and the true labels.
Case = tuple[str, Callable[..., Any], Any, np.ndarray]


def scored(n_rows: int, n_classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    truth = np.arange(n_rows) % n_classes
    scores = np.random.default_rng(0).normal(np.log(4 * n_classes) * np.eye(n_classes)[truth])
    return softmax(scores, axis=1), flip_labels(truth, 0.2), truth


def cases() -> Iterator[Case]:
    X, truth = make_classification(20_000, 100, n_informative=20, n_classes=3, random_state=0)
    labels = flip_labels(truth, 0.2)
    shops = np.array(["north", "east", "south", "west"])[X[:, 10].astype(int) % 4]
    table = pd.DataFrame(X[:, :10]).add_prefix("number").assign(shop=shops)
    yield "20,000 raw rows", partial(audit_labels, table, labels), table, truth
    quick = partial(audit_labels, X, labels, estimator=LogisticRegression())
    yield "20,000 x 100, LogisticRegression", quick, X, truth
    proba, labels, truth = scored(20_000, 1000)
    yield "20,000 x 1,000 probabilities", partial(audit_probabilities, proba, labels), None, truth
    proba, labels, truth = scored(1_000_000, 3)
    named = partial(audit_probabilities, proba, pd.Series(labels).rename(lambda n: f"row {n}"))
    yield "1,000,000 x 3 probabilities, with texts as IDs", named, None, truth
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 8))
    tags = X @ rng.normal(size=(8, 50)) > 3
    given = tags & (rng.random(tags.shape) > 0.2)
    yield "5,000,000 cells of tags", partial(audit_tags, X, given), X, tags.ravel().astype(int)


def measure(name: str, run: Callable[..., Any], X: Any, truth: np.ndarray) -> tuple[object, ...]:
    audits = []
    taken = seconds(lambda: audits.append(run(random_state=0)), 0.1)
    audit = audits[-1]
    record = vars(audit)["_record"]
    keys = seconds(lambda: (X is None or hash_cells(X), replace(record).random_order(0)))
    sheet = audit.to_recheck(N_ANSWERS)
    update = partial(audit.update, sheet.assign(verified_label=truth[sheet.position]))
    shares = 100 * keys / taken, 100 * seconds(update) / taken
    return name, taken, *shares, peak_bytes(update) / 1e6


if __name__ == "__main__":
    argument_parser(__doc__).parse_args()
    header = "Audit", "Seconds", "Keys, % of that", "An update, % of that", "Its peak, MB"
    print_table(header, (measure(*case) for case in cases()), 1)
