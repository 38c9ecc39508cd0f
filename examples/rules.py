"""
Labels from keyword rules
=========================

Nobody has labelled these generated support tickets. Six keyword rules vote on some of them, and
the model learns the other words from the rows on which they do.
"""

import numpy as np
import pandas as pd

from sklearn_bitempered import NoiseCalibratedClassifier

WORDS = {
    "billing": "invoice refund charge card receipt payment fee statement overdue price",
    "delivery": "parcel courier late tracking address damaged box driver depot shipping",
    "login": "password locked reset username code email session account token browser",
}
COMMON = "please help my the again today order cannot still with thanks about since urgent"
KEYWORDS = {
    "invoice": "billing",
    "refund": "billing",
    "charge": "billing",
    "parcel": "delivery",
    "courier": "delivery",
    "password": "login",
}

rng = np.random.default_rng(0)
truth = rng.choice(list(WORDS), 2000)
anything = " ".join([*WORDS.values(), *[COMMON] * 6]).split()
texts = [[*rng.choice(WORDS[topic].split(), 3), *rng.choice(anything, 7)] for topic in truth]
table = pd.DataFrame({"text": [" ".join(rng.permutation(words)) for words in texts]})

votes = pd.DataFrame(
    {word: np.where(table.text.str.contains(word), label, None) for word, label in KEYWORDS.items()}
)
audit = NoiseCalibratedClassifier(random_state=0).fit(table, annotations=votes).audit_
print(audit.annotators.round(2))

has_vote = votes.notna().any(axis=1).to_numpy()
by_vote, by_audit = audit.given_label == truth, audit.likely_label == truth
print(f"Of the {has_vote.sum():,} rows with a vote, it is right on {by_vote[has_vote].mean():.1%},")
print(f"and likely_label on {by_audit[has_vote].mean():.1%}.")
print(f"On the other rows, likely_label is right on {by_audit[~has_vote].mean():.1%}.")
