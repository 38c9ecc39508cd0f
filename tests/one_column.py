"""A table of one column, for the tests of how each kind of column is read."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from sklearn_bitempered import TableEncoder

RNG = np.random.default_rng(0)
AMOUNTS = pd.Series(RNG.lognormal(7, 1.5, 400).round(2))
MOMENTS = pd.Series(pd.Timestamp("2022") + pd.to_timedelta(RNG.integers(10**6, size=400), "min"))
DAYS = MOMENTS.dt.normalize()
IS_ON = pd.Series(RNG.random(400) < 0.5)


def table(cells):
    return pd.DataFrame({"a": cells})


def fit(cells, sparse_output=False):
    return TableEncoder(sparse_output=sparse_output).fit(table(cells))


def encode(cells, sent=None, sparse_output=False):
    """Fit on `cells`, and encode those that are `sent` later, or else the same."""
    encoder = fit(cells, sparse_output)
    return csr_array(encoder.transform(table(cells if sent is None else sent))).toarray()


def names(cells, sparse_output=False):
    return fit(cells, sparse_output).get_feature_names_out().tolist()


def assert_read_as(cells, clean, sent=None):
    assert_allclose(encode(cells, sent), encode(clean), atol=1e-5)
