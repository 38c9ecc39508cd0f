"""Wide tables and columns of vectors get the scores of a narrow table."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from one_column import encode, fit, names, table
from scipy.sparse import csr_array

from sklearn_bitempered import NoiseCalibratedClassifier, TableEncoder, audit_labels
from sklearn_bitempered.exceptions import ColumnWarning

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(60, 300))


def narrow_scores(X):
    """Beyond 256 columns there are no steps."""
    return np.hstack([TableEncoder().fit_transform(part) for part in np.array_split(X, 2, axis=1)])


def test_a_wide_table_has_the_narrow_scores_less_that_of_zero():
    X = np.vstack([np.zeros(1200), RNG.lognormal(size=(50, 1200))])
    out, narrow = TableEncoder().fit_transform(X), narrow_scores(X)
    assert_allclose(out, narrow - narrow[0], atol=1e-5)
    assert not out[0].any()


@pytest.mark.parametrize("container", [np.asarray, csr_array])
@pytest.mark.parametrize("outlier", [-9999, 1e200])
def test_sentinels_do_not_blind_a_wide_table(container, outlier):
    X = RNG.normal(3, 1, (100, 1200)) * (RNG.random((100, 1200)) < 0.3)
    clean, dirty = (
        TableEncoder().fit(container(x)) for x in (X, np.vstack([X, [[outlier] * 1200]]))
    )
    expected, out = (csr_array(each.transform(container(X))).toarray() for each in (clean, dirty))
    assert_allclose(out, expected, atol=1e-5)


def test_a_column_that_is_constant_in_a_sample_is_kept():
    X = np.zeros((3003, 1001), np.float32)
    X[np.arange(1001) * 3, np.arange(1001)] = 1
    assert TableEncoder().fit_transform(X).any(axis=0).all()


def test_only_a_number_beside_an_embedding_gets_its_steps():
    amount, embedding = RNG.lognormal(6, 1, (60, 1)), RNG.normal(size=(60, 1024))
    out = TableEncoder().fit_transform(np.hstack([amount, embedding]))
    assert_array_equal(out[:, 1024:], encode(amount[:, 0]))
    genes = embedding * RNG.lognormal(0, 2, 1024)
    assert TableEncoder().fit_transform(genes).shape == genes.shape


@pytest.mark.parametrize("is_one_column", [False, True])
def test_a_number_beside_a_long_embedding_is_learnt(is_one_column):
    embedding, amount = RNG.normal(size=(300, 1024)) / 32, RNG.lognormal(6, 1, 300)
    X = table(list(embedding)) if is_one_column else pd.DataFrame(embedding).add_prefix("e")
    X, y = X.assign(amount=amount), amount > 400
    model = NoiseCalibratedClassifier(cv=2, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, tuple, str, lambda v: str(v.tolist())]
)
def test_a_column_of_vectors_gives_its_numbers(form, sparse_output):
    out = encode([form(row) for row in VECTORS], sparse_output=sparse_output)
    assert_allclose(out, TableEncoder().fit_transform(VECTORS), atol=1e-5)


@pytest.mark.parametrize("library", ["polars list", "polars array", "arrow", "parquet"])
def test_vectors_of_other_libraries(library):
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    cells = [*VECTORS.tolist(), None]
    X = {
        "polars list": lambda: polars.DataFrame({"a": cells}),
        "polars array": lambda: polars.DataFrame({"a": cells}, {"a": polars.Array(float, 300)}),
        "arrow": lambda: arrow.table({"a": cells}),
        "parquet": lambda: pd.read_parquet(
            io.BytesIO(table(cells).to_parquet()), dtype_backend="pyarrow"
        ),
    }[library]()
    assert_allclose(TableEncoder().fit_transform(X), encode(cells))


def test_a_missing_vector_has_a_flag():
    cells = [[1.0, 2.0], None, [3.0, 1.0], [], [2.0, np.nan]]
    assert names(cells) == ["a_0", "a_1", "a_missing"]
    assert_array_equal(encode(cells)[[1, 3, 4]], [[0, 0, 1], [0, 0, 1], [0, 0, 0]])


def test_vectors_of_another_length_are_named():
    with pytest.raises(ValueError, match=r"'a' held 300 numbers .* cells of 299"):
        encode(list(VECTORS), sent=list(VECTORS[:1, 1:]))
    with pytest.warns(ColumnWarning, match="'a' holds lists of unequal length"):
        fit([row[: 2 + i % 3] for i, row in enumerate(VECTORS)])


def test_a_reason_names_the_column_of_vectors(tmp_path):
    truth = np.arange(200) % 2
    X = pd.DataFrame({"meaning": list(RNG.normal(size=(200, 16)) + truth[:, None])})
    audit = audit_labels(X, np.where(np.arange(200) < 20, 1 - truth, truth), cv=2, random_state=0)
    assert set(audit.to_recheck(9, X, random_share=0).reason) == {"meaning"}
    audit.write_workbook(tmp_path / "rows.xlsx", 9, X)
    assert len(pd.read_excel(tmp_path / "rows.xlsx")) == 9
