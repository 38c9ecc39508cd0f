"""
The Long-Servedio problem
=========================

A majority vote of 21 features of ±1 gives the right label for every row. Yet when a tenth of the
labels are flipped, every convex loss settles on a boundary that fails on a quarter of the rows.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import BiTemperedClassifier


def long_servedio(n_rows, rng):
    """A quarter agree in every feature, a quarter in the first 11, and half in 5 + 6 of them."""
    kind = rng.choice(3, n_rows, p=[0.25, 0.25, 0.5])
    first = rng.permuted(np.tile(np.arange(11) < 5, (n_rows, 1)), axis=1)
    last = rng.permuted(np.tile(np.arange(10) < 6, (n_rows, 1)), axis=1)
    agrees = np.hstack([first, last])
    agrees[kind == 0], agrees[kind == 1] = True, np.arange(21) < 11
    y = rng.choice([-1, 1], n_rows)
    return np.where(agrees, 1.0, -1.0) * y[:, None], y


def clean_accuracy(model, noise, seed):
    rng = np.random.default_rng(seed)
    X, y = long_servedio(2000, rng)
    model.fit(X, np.where(rng.random(len(y)) < noise, -y, y))
    return 100 * model.score(*long_servedio(5000, rng))


noises = [0, 0.05, 0.1, 0.15, 0.2]
models = {
    "LogisticRegression": LogisticRegression(),
    "Bi-tempered at (0.2, 4)": BiTemperedClassifier(t1=0.2, t2=4),
}
_, ax = plt.subplots(figsize=(6, 4), layout="constrained")
for name, model in models.items():
    means = [np.mean([clean_accuracy(model, n, seed) for seed in range(10)]) for n in noises]
    print(f"{name}: {means[noises.index(0.1)]:.1f}% at 10% noise")
    ax.plot(noises, means, "o-", label=name)
ax.set(xlabel="Share of flipped labels", ylabel="Clean accuracy (%), mean of 10 seeds")
ax.set_xticks(noises)
ax.legend()
plt.show()
