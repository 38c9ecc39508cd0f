"""
Learning from a stream of texts
===============================

``partial_fit`` needs only one batch in memory, and ``HashingVectorizer`` needs no vocabulary. So
this script takes the same memory however long the stream is.
The batches should come in random order.
"""

from itertools import islice

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from sklearn_bitempered import BiTemperedClassifier

TOPICS = np.array(["business", "science", "sport", "travel"])
WORDS = np.array([f"word{number}" for number in range(5000)])
rng = np.random.default_rng(0)
# Each topic uses every word, but some more often than the others do.
frequencies = rng.lognormal(0, 0.8, (len(TOPICS), len(WORDS))) / np.arange(1, len(WORDS) + 1)
cumulative = frequencies.cumsum(axis=1) / frequencies.sum(axis=1, keepdims=True)


def batches(size, share_wrong):
    """Yield texts of 20 words and their labels, as a reader of a large file would."""
    while True:
        topics = rng.integers(len(TOPICS), size=size)
        texts = [
            " ".join(WORDS[cumulative[topic].searchsorted(rng.random(20))]) for topic in topics
        ]
        is_wrong = rng.random(size) < share_wrong
        labels = (topics + is_wrong * rng.integers(1, len(TOPICS), size)) % len(TOPICS)
        yield texts, TOPICS[labels]


vectorizer, model = HashingVectorizer(n_features=2**18), BiTemperedClassifier()
test_texts, test_labels = next(batches(3000, share_wrong=0))
X_test = vectorizer.transform(test_texts)
for number, (texts, labels) in enumerate(islice(batches(500, share_wrong=0.2), 40), start=1):
    model.partial_fit(vectorizer.transform(texts), labels, classes=TOPICS)
    if number in (1, 5, 40):
        accuracy = model.score(X_test, test_labels)
        print(f"After {500 * number:,} texts: {accuracy:.1%} on clean test labels")
