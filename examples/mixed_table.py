"""
A table with categories and missing values
==========================================

The classifier takes numbers, so a ``ColumnTransformer`` encodes the table first. The customers
here are generated, and some of the most loyal are wrongly recorded as having left.
"""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_bitempered import BiTemperedClassifier, BiTemperedClassifierCV

rng, n_rows = np.random.default_rng(0), 6000
table = pd.DataFrame(
    {
        "months": rng.exponential(24, n_rows),
        "bill": rng.normal(70, 20, n_rows),
        "contract": rng.choice(["monthly", "yearly", "two years"], n_rows),
        "region": rng.choice(["north", "south", "east", "west"], n_rows),
    }
)
risk = (table.bill - 50) / 10 - table.months / 6 + 3 * (table.contract == "monthly")
truth = np.where(risk + rng.logistic(0, 0.5, n_rows) > 0, "left", "stayed")
recorded = np.where((risk < -4) & (rng.random(n_rows) < 0.3), "left", truth)
table = table.mask(rng.random(table.shape) < 0.03)

encoder = make_column_transformer(
    (
        make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
        make_column_selector(dtype_include="number"),
    ),
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
)
print(f"{np.mean(recorded != truth):.0%} of the labels are wrong. Accuracy on true labels:")
for model in LogisticRegression(), BiTemperedClassifier(), BiTemperedClassifierCV(random_state=0):
    pipeline = make_pipeline(encoder, model).fit(table[:4000], recorded[:4000])
    print(f"  {type(model).__name__:<25}{pipeline.score(table[4000:], truth[4000:]):.1%}")
