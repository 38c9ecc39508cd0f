"""
The paper's toy problem
=======================

A ReLU network of 10 and 5 units separates a disc from the ring around it, with four losses and
four kinds of label noise. Each panel shows the first of ten seeds, with the true boundary dashed.
Under it is the accuracy on correct labels, as a mean over the seeds with its standard error.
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


def draw(ax, runs):
    """Draw the first run's rows and decision regions, and give the mean accuracy of all runs."""
    (model, X, y, _), accuracies = runs[0], 100 * np.array([run[-1] for run in runs])
    grid = np.stack(np.meshgrid(*[np.linspace(-2, 2, 200)] * 2), axis=-1)
    regions = model.predict(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    ax.contourf(*np.moveaxis(grid, -1, 0), regions, [-1, 0.5, 2], colors=["C0", "C1"], alpha=0.25)
    ax.scatter(*X.T, c=np.where(y, "C1", "C0"), s=5)
    ax.add_patch(plt.Circle((0, 0), BOUNDARY, fill=False, linestyle="--"))
    error = accuracies.std(ddof=1) / N_SEEDS**0.5
    summary = f"accuracy {accuracies.mean():.1f}% ± {error:.1f}"
    ax.set(xticks=[], yticks=[], aspect="equal", xlabel=summary)


runs = {
    (noise, loss): [fit(LOSSES[loss], NOISES[noise], seed) for seed in range(N_SEEDS)]
    for noise in NOISES
    for loss in LOSSES
}

# %%
# The logistic loss beside the loss with both temperatures, under two kinds of noise.

figure = plt.figure(figsize=(9, 2.9), layout="constrained")
titles = {
    "Large-margin noise": "Wrong labels far from the boundary",
    "Random noise": "Wrong labels anywhere",
}
for half, (noise, title) in zip(figure.subfigures(1, 2, wspace=0.06), titles.items(), strict=True):
    half.suptitle(title, weight="bold")
    left, right = half.subplots(1, 2)
    draw(left, runs[noise, "Logistic"])
    draw(right, runs[noise, "Both"])
    left.set_title("Logistic loss")
    right.set_title("Bi-tempered loss")

# %%
# All four losses, under all four kinds of noise.

_, axes = plt.subplots(4, 4, figsize=(9, 9.4), layout="constrained")
for ax, (noise, loss) in zip(axes.flat, runs, strict=True):
    draw(ax, runs[noise, loss])
for ax, (loss, temperatures) in zip(axes[0], LOSSES.items(), strict=True):
    ax.set_title(f"{loss} {temperatures}")
for ax, noise in zip(axes[:, 0], NOISES, strict=True):
    ax.set_ylabel(noise, size="large")
plt.show()
