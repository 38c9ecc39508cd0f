"""
From a language model's labels to true shares
=============================================

Generated support tickets, whose topics a team reports each quarter. So that this runs offline, a
few lines imitate the language model that labels them, and the true topics play the person who
rechecks. Like a real one, the labeller has a habit: it mostly files a ticket under billing if a
refund is mentioned, even a ticket about a lost parcel.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels

WORDS = {
    "billing": "invoice charge card receipt payment fee statement overdue price tax",
    "delivery": "parcel courier late tracking address damaged box driver depot shipping",
    "login": "password locked reset username code email session account token browser",
}
COMMON = "please help my the again today order cannot still with thanks about since urgent"
TOPICS = list(WORDS)
# Deliveries got worse in the second quarter.
TRUE_SHARES = {"Q1": [0.4, 0.3, 0.3], "Q2": [0.3, 0.45, 0.25]}
rng = np.random.default_rng(0)


def tickets(n_rows):
    """Return a table, the imitated language model's labels, and the true topics."""
    quarters = rng.choice(list(TRUE_SHARES), n_rows)
    truth = np.array([rng.choice(TOPICS, p=TRUE_SHARES[quarter]) for quarter in quarters])
    anything = " ".join([*WORDS.values(), *[COMMON] * 5]).split()
    wants_refund = (truth != "login") & (rng.random(n_rows) < 0.5)
    words = [
        [*rng.choice(WORDS[topic].split(), 3), *rng.choice(anything, 6), *["refund"] * int(refund)]
        for topic, refund in zip(truth, wants_refund, strict=True)
    ]
    texts = [" ".join(rng.permutation(each)) for each in words]
    labels = np.where(wants_refund & (rng.random(n_rows) < 0.7), "billing", truth)
    labels = np.where(rng.random(n_rows) < 0.02, rng.choice(TOPICS, n_rows), labels)
    return pd.DataFrame({"text": texts, "quarter": quarters}), labels, truth


table, labels, truth = tickets(4000)
audit = audit_labels(table, labels, random_state=0)
print(audit)

# %%
# To the features, the habit looks like the truth. So few labels look wrong, and the audit gives no
# rate. A sample of 300 random rows does. In practice it goes out through
# ``write_workbook(..., random_share=1)``.

sheet = audit.to_recheck(300, random_share=1)
audit = audit.update(sheet.assign(verified_label=truth[sheet.position]))
low, high = audit.noise_interval
print(f"Wrong labels: {low:.0%} to {high:.0%}, and truly {np.mean(labels != truth):.0%}")

# %%
# The same answers give the true topics' shares, for each quarter.

shares = audit.estimate_shares(by=table.quarter)
for name, topics in ("as labelled", labels), ("true", truth):
    shares[name] = pd.crosstab(table.quarter, topics, normalize="index").stack()
print(shares.round(2))

# %%
# They also teach a model that is better than the labeller.

new_rows, new_labels, new_truth = tickets(2000)
model = NoiseCalibratedClassifier(random_state=0).fit(table, labels, verified=audit)
print(f"On new tickets the labeller is right on {np.mean(new_labels == new_truth):.0%},")
print(f"and the model on {model.score(new_rows, new_truth):.0%}.")

# %%

percent = 100 * shares.swaplevel().sort_index()
places = np.arange(len(percent))
margins = [percent.share - percent.share_low, percent.share_high - percent.share]
ax = plt.subplots(figsize=(7.5, 4), layout="constrained")[1]
ax.plot(percent["as labelled"], places, "s", color="0.6", label="as the language model labelled")
ax.errorbar(
    percent.share, places, xerr=margins, fmt="o", capsize=4, label="estimate and 90% interval"
)
ax.plot(percent["true"], places, "|", color="black", markersize=18, label="true share")
ax.set_yticks(places, [", ".join(names) for names in percent.index])
ax.set(xlabel="Share of the quarter's tickets (%)", xlim=(0, 60), ylim=(len(places) - 0.5, -0.5))
ax.legend(loc="lower right")
plt.show()
