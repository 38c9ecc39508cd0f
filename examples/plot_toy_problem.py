"""
The paper's toy problem
=======================

A ReLU network of 10 and 5 units separates a disc from the ring around it, with four losses and
four kinds of label noise. Each panel shows the first seed, and the mean clean accuracy of all.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_bitempered import BiTemperedClassifier

N_SEEDS, BOUNDARY = 10, 1.0
LOSSES = {"Logistic": (1, 1), "Heavy tail": (1, 4), "Bounded": (0.2, 1), "Both": (0.2, 4)}
# The chance of a wrong label, given the distance from the boundary.
NOISES = {
    "No noise": lambda distance: 0,
    "Small-margin noise": lambda distance: 0.35 * (distance < 0.3),
    "Large-margin noise": lambda distance: 0.35 * (distance > 0.6),
    "Random noise": lambda distance: 0.2,
}


def disc_and_ring(n_rows, rng):
    y = rng.integers(2, size=n_rows)
    distance, angle = rng.uniform(0.05, 0.9, n_rows), rng.uniform(0, 2 * np.pi, n_rows)
    radius = BOUNDARY + np.where(y, distance, -distance)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), y, distance


def fit(temperatures, noise, seed):
    rng, (t1, t2) = np.random.default_rng(seed), temperatures
    X, y, distance = disc_and_ring(500, rng)
    y = y ^ (rng.random(len(y)) < noise(distance))
    model = BiTemperedClassifier(
        t1=t1,
        t2=t2,
        hidden_layer_sizes=(10, 5),
        alpha=0.1,
        batch_size=100,
        early_stopping=False,
        random_state=seed,
    ).fit(X, y)
    return model, X, y, model.score(*disc_and_ring(5000, rng)[:2])


grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 200)] * 2), axis=-1)
_, axes = plt.subplots(4, 4, figsize=(9, 9.4), layout="constrained")
for row, (noise_name, noise) in zip(axes, NOISES.items(), strict=True):
    for ax, (loss_name, temperatures) in zip(row, LOSSES.items(), strict=True):
        runs = [fit(temperatures, noise, seed) for seed in range(N_SEEDS)]
        (model, X, y, _), accuracies = runs[0], 100 * np.array([run[-1] for run in runs])
        summary = f"{accuracies.mean():.1f}% ± {accuracies.std(ddof=1) / N_SEEDS**0.5:.1f}"
        print(f"{noise_name}, {loss_name}: {summary}")
        regions = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
        ax.contourf(
            *np.moveaxis(grid, -1, 0), regions, [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.2
        )
        ax.scatter(*X.T, c=np.where(y, "C1", "C0"), s=5)
        ax.set(xticks=[], yticks=[], aspect="equal", xlabel=summary)
        if noise_name == "No noise":
            ax.set_title(f"{loss_name} {temperatures}")
    row[0].set_ylabel(noise_name, size="large")
plt.show()
