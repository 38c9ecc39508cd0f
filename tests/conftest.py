import os

import numpy as np
import pytest
from datasets import flip
from hypothesis import settings
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:  # each core has a worker already
    threadpool_limits(1)


@pytest.fixture(scope="session")
def noisy_digits():
    """Training rows, their labels with 30% wrong, their true labels, and a clean test set."""
    X, y = load_digits(return_X_y=True)
    X = StandardScaler().fit_transform(X).astype(np.float32)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    return X_train, flip(y_train, 0.3), y_train, X_test, y_test
