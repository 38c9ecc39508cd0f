"""
Recheck rows until few errors are left
======================================

Generated invoices, each booked to one of three accounts. A few labels are wrong at random. One
supplier's repairs are mostly booked as equipment, which the table alone cannot reveal. The true
labels play the person who rechecks.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels

ACCOUNTS = np.array(["equipment", "repairs", "travel"])
rng = np.random.default_rng(0)


def invoices(numbers):
    """Return a table, its labels as they were booked, and the true ones."""
    n_rows = len(numbers)
    kind = rng.integers(3, size=n_rows)
    table = pd.DataFrame(
        {
            "amount": rng.lognormal(np.array([7.5, 6, 4.5])[kind], 0.6).round(2),
            "items": rng.poisson(np.array([1, 6, 2])[kind]) + 1,
            "supplier": rng.choice(["Arden", "Brill", "Corvo", "Dunn", "Elm"], n_rows),
            "booked": np.datetime64("2025-01-01") + rng.integers(365, size=n_rows),
        },
        pd.Index([f"inv-{number:04}" for number in numbers], name="invoice"),
    )
    truth = ACCOUNTS[kind]
    labels = np.where(rng.random(n_rows) < 0.08, rng.choice(ACCOUNTS, n_rows), truth)
    is_habit = (table.supplier == "Corvo") & (truth == "repairs") & (rng.random(n_rows) < 0.8)
    return table, np.where(is_habit, "equipment", labels), truth


table, labels, truth = invoices(range(3000))
audit = first = audit_labels(table, labels, random_state=0)
print(audit)

# %%
# A sheet has the rows' own cells, and the reason for each suggestion.

print(audit.to_recheck(3, table)[["given_label", "suggested_label", "reason"]].to_string())

# %%
# In practice it goes out through ``write_workbook``, and comes back through ``read_excel``.

is_wrong = labels != truth
rounds = []
for _ in range(11):
    sheet = audit.to_recheck(60)
    audit = audit.update(sheet.assign(verified_label=truth[sheet.position]))
    rates = audit.noise_rate, *audit.noise_interval
    rounds.append([audit.is_verified.sum(), is_wrong[audit.is_verified].sum(), *rates])
print(audit)

# %%
# The answers improve the model too.

new_rows, new_labels, new_truth = invoices(range(3000, 4000))
for verified in None, audit:
    model = NoiseCalibratedClassifier(random_state=0).fit(table, labels, verified=verified)
    print(f"True accuracy on 1,000 new rows: {model.score(new_rows, new_truth):.1%}")

# %%
# The fitted model audits new rows without a refit.

batch = model.audit(new_rows, new_labels)
true_rate = np.mean(new_labels != new_truth)
print(f"Labels that look wrong: {batch.apparent_noise_rate:.1%}. Truly wrong: {true_rate:.1%}")

# %%
# Later the errors that were found are corrected, and the table is exported in another order. Each
# answer finds its row by the invoice's number.

corrected = np.where(audit.is_verified, truth, labels)
export = table.assign(label=corrected).sort_values("amount")
print(audit_labels(export.drop(columns="label"), export.label, verified=audit, random_state=0))

# %%

rechecked, found, *rates = np.transpose(rounds)
estimate, low, high = len(table) * np.array(rates)
unchanged = is_wrong[first.to_frame().position][: int(rechecked[-1])].cumsum()
ax = plt.subplots(figsize=(7.5, 4.5), layout="constrained")[1]
ax.axhline(is_wrong.sum(), color="black", linestyle=":", label="true count")
ax.plot(rechecked, estimate, color="C1", label="estimated count, with its 90% interval")
ax.fill_between(rechecked, low, high, color="C1", alpha=0.2, linewidth=0)
ax.plot([0, *rechecked], [0, *found], "o-", color="C0", label="found with to_recheck and update")
ax.plot(unchanged, color="0.6", label="found down the first audit's ranking")
ax.set(xlabel="Rows rechecked, of 3,000", ylabel="Wrong labels", ylim=(0, None))
ax.legend(loc="upper right")
plt.show()
