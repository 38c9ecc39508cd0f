"""
Training on a file, a chunk at a time
=====================================

``partial_fit`` needs only one chunk in memory. The file's rows should be in random order, since
the first chunk sets ``alpha`` and the last has the last word.
"""

import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

from sklearn_bitempered import BiTemperedClassifier

X, y = make_classification(45_000, n_informative=10, n_classes=3, flip_y=0, random_state=0)
table = pd.DataFrame(X).add_prefix("x").assign(label=y)
training, test = table[:40_000].copy(), table[40_000:]
training.loc[::4, "label"] = (training.label[::4] + 1) % 3  # a quarter of the labels are wrong

model = BiTemperedClassifier(hidden_layer_sizes=(64,), random_state=0)
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "rows.csv"
    training.to_csv(path, index=False)
    for epoch in range(1, 4):
        with pd.read_csv(path, chunksize=5000) as chunks:
            for chunk in chunks:
                model.partial_fit(chunk.drop(columns="label"), chunk.label, classes=[0, 1, 2])
        accuracy = model.score(test.drop(columns="label"), test.label)
        print(f"Pass {epoch}: {accuracy:.1%} on clean test labels")
