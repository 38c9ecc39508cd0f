"""
Recheck rows until few errors are left
======================================

Generated invoices, each booked to one of three accounts. A few labels are wrong at random. One
supplier's repairs are mostly booked as equipment, which the table alone cannot reveal. The true
labels stand in for the person who rechecks.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels

rng, n_rows = np.random.default_rng(0), 3000
accounts, kind = np.array(["equipment", "repairs", "travel"]), rng.integers(3, size=n_rows)
table = pd.DataFrame(
    {
        "amount": rng.lognormal(np.array([7.5, 6, 4.5])[kind], 0.6).round(2),
        "items": rng.poisson(np.array([1, 6, 2])[kind]) + 1,
        "supplier": rng.choice(["Arden", "Brill", "Corvo", "Dunn", "Elm"], n_rows),
        "booked": np.datetime64("2025-01-01") + rng.integers(365, size=n_rows),
    },
    pd.Index([f"inv-{number:04}" for number in range(n_rows)], name="invoice"),
)
truth = accounts[kind]
labels = np.where(rng.random(n_rows) < 0.08, rng.choice(accounts, n_rows), truth)
labels[(table.supplier == "Corvo") & (truth == "repairs") & (rng.random(n_rows) < 0.8)] = (
    "equipment"
)

audit = first = audit_labels(table, labels, random_state=0)
print(audit)

# %%
# A sheet has the rows' own cells, and the reason for each suggestion.

print(audit.to_recheck(3, table)[["given_label", "suggested_label", "reason"]].to_string())

# %%
# In practice it goes out through ``write_workbook``, and comes back through ``read_excel``.

is_wrong, rounds = labels != truth, []
for _ in range(11):
    sheet = audit.to_recheck(60)
    audit = audit.update(sheet.assign(verified_label=truth[sheet.position]))
    rates = audit.noise_rate, *audit.noise_interval
    rounds.append([audit.is_verified.sum(), is_wrong[audit.is_verified].sum(), *rates])
print(audit)

# %%
# The answers improve the model too.

for verified in None, audit.verified_label[:2000]:
    model = NoiseCalibratedClassifier(random_state=0).fit(
        table[:2000], labels[:2000], verified=verified
    )
    print(f"True accuracy on the last 1,000 rows: {model.score(table[2000:], truth[2000:]):.1%}")

# %%
# The fitted model audits new rows without a refit.

batch = model.audit(table[2000:], labels[2000:])
print(f"Wrong among them: about {batch.noise_rate:.1%}, and truly {is_wrong[2000:].mean():.1%}")

# %%

rechecked, found, *rates = np.transpose(rounds)
estimate, low, high = n_rows * np.array(rates)
unchanged = is_wrong[first.to_frame().position][: int(rechecked[-1])].cumsum()
ax = plt.subplots(figsize=(7.5, 4.5), layout="constrained")[1]
ax.axhline(is_wrong.sum(), color="black", linestyle=":", label="true count")
ax.plot(rechecked, estimate, color="C1", label="estimated count, with its 90% interval")
ax.fill_between(rechecked, low, high, color="C1", alpha=0.2, linewidth=0)
ax.plot([0, *rechecked], [0, *found], "o-", color="C0", label="found with to_recheck and update")
ax.plot(unchanged, color="0.6", label="found down the first audit's ranking")
ax.set(xlabel="Rows rechecked, of 3,000", ylabel="Wrong labels", ylim=(0, None))
ax.legend(loc="lower right")
plt.show()
