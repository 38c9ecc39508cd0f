"""
Draw a search and an audit
==========================

Handwritten digits, whose labels are spoilt in two ways: a tenth at random, and a third of the
sevens written down as ones. The true labels serve only to judge the result.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_bitempered import (
    BiTemperedClassifierCV,
    LabelAuditDisplay,
    TemperatureSearchDisplay,
    audit_labels,
)

X, truth = load_digits(return_X_y=True, as_frame=True)
X.index = truth.index = [f"scan-{number:04}" for number in range(len(X))]
rng = np.random.default_rng(0)
y = truth.mask(rng.random(len(X)) < 0.1, (truth + rng.integers(1, 10, len(X))) % 10)
y = y.mask((truth == 7) & (rng.random(len(X)) < 1 / 3), 1)

# %%
# Choose the temperatures from the noisy labels alone.

temperatures = [(t1, t2) for t1 in (1, 0.5, 0.2) for t2 in (1, 1.3, 2)]
search = BiTemperedClassifierCV(temperatures=temperatures, random_state=0)
make_pipeline(StandardScaler(), search).fit(X, y)
print(f"t1={search.t1_}, t2={search.t2_}, alpha={search.alpha_}: {search.best_score_:.1%}")
TemperatureSearchDisplay.from_estimator(search)

# %%
# Audit the labels.

audit = audit_labels(X, y, random_state=0)
print(audit)
print(audit.to_frame().head())
LabelAuditDisplay.from_audit(audit)

# %%
# Here, unlike in practice, the audit can be marked.

is_wrong = (y != truth).to_numpy()
print(
    f"Wrong labels: {is_wrong.mean():.1%}, of which {audit.is_suspect[is_wrong].mean():.0%} flagged"
)
print(f"Suspects that are wrong: {is_wrong[audit.is_suspect].mean():.0%}")
plt.show()
