"""
Quick start
===========

A generated table of customers, with an ID, text, dates, skewed amounts and missing values. A fifth
of its labels are made wrong. Every model sees only those labels, and is scored on correct ones.
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import BiTemperedClassifier, NoiseCalibratedClassifier, TableEncoder

rng, n_rows = np.random.default_rng(0), 6000
months = rng.exponential(24, n_rows)
table = pd.DataFrame(
    {
        "customer": [f"C{number:05}" for number in range(n_rows)],
        "joined": (np.datetime64("2026-01-01") - (30 * months).astype(int)).astype(str),
        "bill": rng.lognormal(4, 0.5, n_rows).round(2),
        "calls": rng.poisson(2, n_rows),
        "contract": rng.choice(["monthly", "yearly", "two years"], n_rows),
        "region": rng.choice(["north", "south", "east", "west"], n_rows),
    }
)
risk = (
    4 * np.log(table.bill / 55) - np.log(months / 12) + table.calls * (table.contract == "monthly")
)
truth = np.where(risk + rng.logistic(0, 0.2, n_rows) > 0.5, "left", "stayed")
labels = np.where(rng.random(n_rows) < 0.2, np.where(truth == "left", "stayed", "left"), truth)
table = table.mask(rng.random(table.shape) < 0.02)

best = NoiseCalibratedClassifier(random_state=0)
on_numbers = (
    HistGradientBoostingClassifier(),
    LogisticRegression(),
    BiTemperedClassifier(),
)
models = {str(model): make_pipeline(TableEncoder(), model) for model in on_numbers}
models["NoiseCalibratedClassifier()"] = best

print(f"{np.mean(labels[:2000] != truth[:2000]):.1%} of the training labels are wrong.")
print("Accuracy on correct test labels (the very first run also compiles, for a few seconds):\n")
for name, model in models.items():
    model.fit(table[:2000], labels[:2000])
    print(f"  {name:<38}{model.score(table[2000:], truth[2000:]):.1%}")
print(f"\n{best.audit_}")
