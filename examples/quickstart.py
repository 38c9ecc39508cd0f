"""
Quick start
===========

Three in ten of the training labels of scikit-learn's handwritten digits are made wrong. Every
model sees only those labels, the grid searches too, and is then scored on correct ones.
"""

import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from sklearn_bitempered import BiTemperedClassifier

# On wrong labels, scikit-learn's models run into their default max_iter.
warnings.filterwarnings("ignore", category=ConvergenceWarning, module=r"sklearn\.")

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
rng = np.random.default_rng(0)
other_class = (y_train + rng.integers(1, 10, len(y_train))) % 10
y_noisy = np.where(rng.random(len(y_train)) < 0.3, other_class, y_train)

grid = {"t1": [0.5, 1], "t2": [1, 1.3, 2], "alpha": [1, 10]}
search = GridSearchCV(BiTemperedClassifier(), grid)
models = {
    "LogisticRegression": LogisticRegression(),
    "LogisticRegression, searched": GridSearchCV(LogisticRegression(), {"C": [1, 0.1]}),
    "BiTemperedClassifier, linear": BiTemperedClassifier(),
    "BiTemperedClassifier, linear, searched": search,
    "MLPClassifier": MLPClassifier(random_state=0),
    "BiTemperedClassifier, MLP": BiTemperedClassifier(hidden_layer_sizes=(100,), random_state=0),
}

print(f"{np.mean(y_noisy != y_train):.0%} of the training labels are wrong.")
print("Accuracy on clean test labels (the very first run also compiles, for a few seconds):\n")
for name, model in models.items():
    pipeline = make_pipeline(MinMaxScaler(), model).fit(X_train, y_noisy)
    print(f"  {name:<40}{pipeline.score(X_test, y_test):.1%}")
print(f"\nThe search chose {search.best_params_}.")
