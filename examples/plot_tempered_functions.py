"""
The tempered logarithm, exponential and loss
============================================

Below 1, ``log_t`` is bounded, and so is the loss built on it. Above 1, ``exp_t`` has a heavy
tail. Only the logistic loss, at ``(1, 1)``, is convex everywhere.
"""

import matplotlib.pyplot as plt
import numpy as np

from sklearn_bitempered import bi_tempered_binary_logistic_loss, exp_t, log_t

_, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.8), layout="constrained")

x = np.linspace(1e-4, 3, 500)
for t in (1, 0.7, 0.4, 0):
    left.plot(x, log_t(x, t), label=f"t = {t}")
left.set(title="log_t: bounded below for t < 1", xlabel="x", ylim=(-4, 2))

x = np.linspace(-8, 0, 500)
for t in (1, 1.5, 2, 4):
    middle.plot(x, exp_t(x, t), label=f"t = {t}")
middle.set(title="exp_t: heavy-tailed for t > 1", xlabel="x")

margin = np.linspace(-10, 6, 500)
losses = {"convex": (1, 1), "bounded": (0.2, 1), "heavy-tailed": (1, 4), "both": (0.2, 4)}
for name, (t1, t2) in losses.items():
    loss = bi_tempered_binary_logistic_loss(margin, np.ones_like(margin), t1, t2)
    right.plot(margin, loss, label=f"({t1}, {t2}): {name}")
right.set(title="The binary loss at (t1, t2)", xlabel="Activation of the given class", ylim=(0, 3))

for ax in (left, middle, right):
    ax.legend()
plt.show()
