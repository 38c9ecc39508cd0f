"""
Quick start
===========

Swap ``LogisticRegression`` or ``MLPClassifier`` for ``BiTemperedClassifier``, and then ask which
labels are wrong. The data is scikit-learn's handwritten digits, with about a quarter of the
training labels changed at random. Every model sees only those labels, and is scored on correct
ones.
"""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import BiTemperedClassifier, audit_labels

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
rng, n_rows = np.random.default_rng(0), len(y_train)
y_noisy = np.where(rng.random(n_rows) < 0.3, rng.integers(10, size=n_rows), y_train)
is_wrong = y_noisy != y_train

classifiers = {
    "BiTemperedClassifier, linear": BiTemperedClassifier(),
    "LogisticRegression": LogisticRegression(),
    "BiTemperedClassifier, MLP": BiTemperedClassifier(hidden_layer_sizes=(100,), random_state=0),
    "MLPClassifier, stopped early": MLPClassifier(early_stopping=True, random_state=0),
}
print(f"{is_wrong.mean():.0%} of the training labels are wrong.")
print("Accuracy on correct test labels (the first run takes longer, while numba compiles):\n")
for name, classifier in classifiers.items():
    model = make_pipeline(StandardScaler(), classifier).fit(X_train, y_noisy)
    print(f"  {name:<32}{model.score(X_test, y_test):.1%}")

# %%
# A label audit says which labels to recheck. It does not see the correct labels either.

audit = audit_labels(X_train, y_noisy, random_state=0)
print(f"\nAn audit flags {audit.is_suspect.sum()} labels as doubtful.")
print(f"They include {audit.is_suspect[is_wrong].sum()} of the {is_wrong.sum()} wrong ones.")
print("These are the most doubtful:\n")
print(audit.to_frame()[["given_label", "suggested_label", "error_proba"]].head().round(3))
