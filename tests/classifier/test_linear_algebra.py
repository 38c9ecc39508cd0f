"""The products, the covariance and the row fingerprints of a linear fit, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_bitempered._classifier.covariance import LowRank, Whole
from sklearn_bitempered._classifier.model import product, transposed_product
from sklearn_bitempered._utils.data.fingerprints import row_fingerprints

FORMS = st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csr_array])
DTYPES = st.sampled_from([np.float32, np.float64])


@given(st.integers(1, 11), st.sampled_from([1, 31, 32, 77]), st.integers(1, 9), FORMS, DTYPES)
def test_products_of_any_shape(n_rows, n_features, n_outputs, form, dtype):
    rng = np.random.default_rng(0)
    shapes = (n_rows, n_features), (n_features, n_outputs), (n_rows, n_outputs)
    X, weights, delta = (rng.standard_normal(shape, dtype) for shape in shapes)
    atol = 100 * np.finfo(dtype).eps
    assert_allclose(product(form(X), weights), X @ weights, atol=atol)
    assert_allclose(transposed_product(form(X), delta), X.T @ delta, atol=atol)


@given(st.integers(2, 40), st.integers(1, 70), FORMS, DTYPES)
def test_rows_share_a_fingerprint_only_if_they_are_equal(n_rows, n_features, form, dtype):
    rng = np.random.default_rng(0)
    originals = rng.integers(5, size=n_rows)
    X = rng.standard_normal((5, n_features), dtype)[originals]
    keys = row_fingerprints(form(X), np.ones(n_features))
    assert_array_equal(np.equal.outer(keys, keys), np.equal.outer(originals, originals))


@pytest.mark.parametrize("n_pivots", [0, 5, 30])
def test_the_inverse_hessian_of_each_form_of_the_covariance(n_pivots):
    """The columns have rank 5, or are uncorrelated, so that each form is nearly exact."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(30, 5))
    matrix = factor @ factor.T if n_pivots else np.diag(rng.random(30))
    mean, mass, ridge = rng.normal(size=30), 0.2, np.full(30, 0.5)
    covariance, pivots = Whole(matrix), np.arange(n_pivots)
    if n_pivots < 30:
        covariance = LowRank.of(matrix[:, pivots], pivots, matrix.diagonal(), np.full(30, 1e-12))
    inverse = covariance.inverse(mass, ridge)

    hessian = mass * np.outer(np.r_[mean, 1], np.r_[mean, 1])
    hessian[:-1, :-1] += mass * matrix + np.diag(ridge)
    expected = np.linalg.inv(hessian)
    assert_allclose(inverse.with_intercept(mean, mass)(np.eye(31)), expected, rtol=0.01, atol=0.02)
    eigenvalues = mass * np.linalg.eigvalsh(matrix)
    n_determined = (eigenvalues / (eigenvalues + 0.5)).sum()
    assert 30 - inverse.trace_with(ridge) == pytest.approx(n_determined, rel=0.02)
