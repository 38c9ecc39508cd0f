"""TableEncoder(sparse_output=True)."""

import pickle
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from datasets import customers, reviews
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_bitempered import TableEncoder
from sklearn_bitempered._encoder import encoding, levels, words


def fit(X):
    return TableEncoder(sparse_output=True).fit(X)


def names(X):
    return fit(X).get_feature_names_out().tolist()


def one_column(values, **kwargs):
    return pd.DataFrame({"a": pd.Series(values, **kwargs)})


@parametrize_with_checks([TableEncoder(sparse_output=True)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_numbers_dates_and_few_levels_are_as_in_dense_output(monkeypatch):
    table = customers(300)[0].mask(np.random.default_rng(0).random((300, 5)) < 0.1)
    expected = TableEncoder().fit(table)
    monkeypatch.setattr(encoding, "SPARSE_BATCH_ROWS", 70)
    out = fit(table).transform(table)
    assert (out.format, out.dtype) == ("csr", np.float32)
    assert_array_equal(out.toarray(), expected.transform(table))
    assert names(table) == expected.get_feature_names_out().tolist()


def digest(text):
    """Stored encoders hold these, so they must never change."""
    return "#" + blake2b(text.encode(), digest_size=8).hexdigest()


def test_every_level_that_repeats_is_kept():
    levels = [f"u{i}" for i in range(500)]
    encoder = fit(one_column([*levels, *map(str.upper, levels), "once"]))
    assert sorted(encoder.get_feature_names_out()) == sorted(f"a={digest(each)}" for each in levels)
    out = encoder.transform(one_column(["U7 ", "once", "new"])).toarray()
    assert encoder.get_feature_names_out()[out[0] == 1].tolist() == [f"a={digest('u7')}"]
    assert not out[1:].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["pandas", "polars", "arrow"])
def test_a_categorical_dtype_is_a_category_even_of_numbers(form):
    codes = np.arange(90) % 30 + 10**18  # which float64 cannot tell apart
    X = one_column(codes, dtype="category")
    if form == "polars":
        polars = pytest.importorskip("polars")
        X = polars.DataFrame({"a": codes}).cast(polars.String).cast(polars.Categorical)
    elif form == "arrow":
        arrow = pytest.importorskip("pyarrow").array(codes).dictionary_encode()
        X = one_column(arrow, dtype=pd.ArrowDtype(arrow.type))
    assert names(X) == [f"a={code}" for code in codes[:30]]
    assert_array_equal(fit(X).transform(one_column(codes[:30])).toarray(), np.eye(30))


def test_words_and_pieces_are_scikit_learns_tfidf():
    texts = reviews(200)[0].text
    encoder = fit(one_column(texts))
    out = pd.DataFrame(encoder.transform(one_column(texts)).toarray())
    out.columns = encoder.get_feature_names_out()
    for sign, options in (
        (":", {"ngram_range": (1, 2), "min_df": 2}),
        ("~", {"analyzer": "char_wb", "ngram_range": (3, 4), "min_df": 3}),
    ):
        peer = TfidfVectorizer(sublinear_tf=True, max_df=199, **options).fit(texts)
        sizes = zip(peer.get_feature_names_out(), peer.transform(texts).getnnz(axis=0), strict=True)
        columns = [f"a{sign}{term if n_rows >= 5 else digest(term)}" for term, n_rows in sizes]
        assert len(columns) == out.columns.str.startswith(f"a{sign}").sum()
        assert_allclose(out[columns], 2**0.5 * peer.transform(texts).toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("first", "n_letters", "marks", "space"),
    [
        ("а", 30, "", " "),  # noqa: RUF001
        ("一", 300, "", ""),
        ("ぁ", 80, "", ""),
        ("ก", 40, "ิี", ""),
        ("क", 30, "ािी", " "),
        ("가", 300, "", " "),
    ],
    ids=["Cyrillic", "Han", "kana", "Thai", "Devanagari", "Hangul"],
)
def test_prose_in_any_script(first, n_letters, marks, space):
    rng = np.random.default_rng(0)
    letters = [chr(ord(first) + i) + mark for i in range(n_letters) for mark in marks or [""]]
    vocabulary, y = ["".join(rng.choice(letters, 3)) for _ in range(100)], np.arange(400) % 2
    texts = [
        space.join(rng.permutation([vocabulary[k], *rng.choice(vocabulary[2:], 5)])) for k in y
    ]
    model = make_pipeline(TableEncoder(sparse_output=True), LogisticRegression())
    assert (
        model.fit(one_column(texts[:300]), y[:300]).score(one_column(texts[300:]), y[300:]) > 0.97
    )
    assert not space or f"a:{vocabulary[0]}" in model[0].get_feature_names_out()


@pytest.mark.parametrize("form", ["C-{:05}", "Order {}", "{:08x}-{:04x}", "é{}"])
def test_ids_give_nothing(form):
    assert names(one_column([form.format(i * 7919, i) for i in range(2000)])) == ["a_constant"]


def test_texts_that_all_repeat_still_get_their_words():
    (table, y), (new, new_y) = reviews(300), reviews(200, seed=1)
    model = make_pipeline(TableEncoder(sparse_output=True), LogisticRegression())
    assert model.fit(pd.concat([table] * 5), np.tile(y, 5)).score(new, new_y) > 0.9


def test_huge_cells_and_many_strings_do_not_swell_the_encoder(monkeypatch):
    huge = ["word " * 40_000 + end for end in "ab"] + ["x" * 200_000]
    encoder = fit(one_column(huge * 5))
    assert len(pickle.dumps(encoder)) < 2000
    assert sorted(encoder.transform(one_column(huge)).indices) == [0, 1, 2]
    monkeypatch.setattr(levels, "MAX_SPARSE_LEVELS", 100)
    monkeypatch.setattr(words, "MAX_TERMS", 50)
    assert len(names(one_column([*reviews(300)[0].text] * 2 + huge))) == 100 + 2 * 50


def test_scaled_wide_input_is_left_as_it_is():
    X = sparse.random(40, 1200, density=0.05, format="csr", random_state=0)
    assert_allclose(fit(X).transform(X).toarray(), X.toarray(), rtol=1e-6)
    counts = 9 * X
    expected = TableEncoder().fit_transform(counts).toarray()
    assert_array_equal(fit(counts).transform(counts).toarray(), expected)


def test_any_text_gives_finite_values_whatever_its_neighbours():
    encoder = fit(reviews(100)[0])

    @given(st.lists(st.none() | st.text() | st.just("good GOOD w1"), min_size=1, max_size=4))
    def check(cells):
        out = encoder.transform(pd.DataFrame({"text": cells}, dtype=object)).toarray()
        alone = encoder.transform(pd.DataFrame({"text": cells[-1:]}, dtype=object)).toarray()
        assert np.isfinite(out).all()
        assert_allclose(out[-1:], alone, atol=1e-6)

    check()


def test_a_fitted_encoder_keeps_the_mode_of_its_fit():
    table = reviews(100)[0]
    assert sparse.issparse(fit(table).set_params(sparse_output=False).transform(table))
    with pytest.raises(ValueError, match="sparse_output"):
        TableEncoder(sparse_output="yes").fit(table)


@given(st.integers(0, 2**16), st.floats(0, 1), st.sampled_from([0, 2]))
def test_a_narrow_sparse_table_is_measured_as_its_dense_twin(seed, density, decimals):
    rng = np.random.default_rng(seed)
    X = (rng.standard_t(1, (80, 3)) + np.array([0, 3, -3])).round(decimals)
    X[rng.random(X.shape) < 0.05] = np.nan
    X[rng.random(X.shape) > density] = 0
    assert_allclose(
        TableEncoder().fit(sparse.csr_array(X)).transform(X),
        TableEncoder().fit_transform(X),
        atol=1e-6,
    )
