"""
Several annotators for each row
===============================

Five simulated annotators of different skill label scikit-learn's handwritten digits. Each image
gets two labels, which arrive as a long table.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from sklearn_bitempered import audit_annotations

X, truth = load_digits(return_X_y=True, as_frame=True)
rng, skills = np.random.default_rng(0), {"A": 0.9, "B": 0.8, "C": 0.7, "D": 0.5, "E": 0.3}
votes = pd.DataFrame(
    {
        "row": row,
        "annotator": name,
        "label": truth[row] if rng.random() < skills[name] else rng.integers(10),
    }
    for row in X.index
    for name in rng.choice(list(skills), 2, replace=False)
)

annotations = votes.pivot(index="row", columns="annotator", values="label").reindex(X.index)
audit = audit_annotations(X, annotations, random_state=0)
print(audit)
print(f"The vote is right on {np.mean(audit.given_label == truth):.1%} of the rows,")
print(f"and likely_label on {np.mean(audit.likely_label == truth):.1%}.")
