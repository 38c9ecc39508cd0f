import datetime
import io
import pickle
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_bitempered import TableEncoder
from sklearn_bitempered._encoder.estimator import describe_outputs, describe_rows


def encode(X):
    return TableEncoder().fit_transform(X)


def names(X):
    return TableEncoder().fit(X).get_feature_names_out().tolist()


def one_column(values, **kwargs):
    return pd.DataFrame({"a": pd.Series(values, **kwargs)})


def sentences(rng, topics):
    filler = [f"word{i}" for i in range(200)]
    return [" ".join([*rng.choice(filler, 6), topic]) for topic in topics]


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 200
    return pd.DataFrame(
        {
            "amount": rng.integers(0, 500, n) * 10,
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(size=n).round(3)),
            "branch": rng.choice(np.array(["north", "south", "east", None]), n),
            "opened": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 400, n), "D"),
            "waited": pd.to_timedelta(rng.integers(0, 5000, n), "min"),
            "note": sentences(rng, rng.choice(["refund", "thanks"], n)),
        }
    )


@parametrize_with_checks([TableEncoder()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_number_becomes_a_score_steps_and_a_flag():
    X = one_column([0, 1, 3, np.nan, np.inf])
    z = (np.array([0, 1, 3]) - 4 / 3) / np.std([0, 1, 3])
    out = encode(X)
    assert names(X) == ["a", "a_step1", "a_step2", "a_missing"]
    assert out.dtype == np.float32
    assert_allclose(out[:, 0], [*z / np.sqrt(1 + (z / 3) ** 2), 0, 0], rtol=1e-6)
    assert_array_equal(out[:3, 1:3], [[0, 0], [0.5, 0], [0.5, 0.5]])
    assert_array_equal(out[:, 3], [0, 0, 0, 1, 1])


@pytest.mark.parametrize("outlier", [9999, 1e30, -1e308])
@pytest.mark.parametrize("share_of_zeros", [0, 0.8])
def test_outliers_do_not_squash_the_others(outlier, share_of_zeros):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 1)) * (rng.random((500, 1)) > share_of_zeros)
    assert_allclose(encode(np.vstack([X, [[outlier]] * 5]))[:500, 0], encode(X)[:, 0], atol=1e-5)


def test_steps_go_where_the_values_vary():
    assert names(one_column([0] * 99 + [1])) == ["a"]
    assert len(names(one_column([0] * 950 + list(range(1, 51))))) == 9
    X = np.random.default_rng(0).normal(size=(50, 300))
    assert [encode(X[:, :k]).shape[1] / k for k in (64, 128, 300)] == [9, 5, 1]


@pytest.mark.parametrize("dtype", [float, "Int64", object, str])
def test_large_values_keep_their_digits(dtype):
    small = np.arange(40) % 20
    assert_allclose(
        encode(one_column(10**9 + small).astype(dtype)), encode(small[:, None]), atol=1e-6
    )


def as_text(table, gap):
    return table.astype(str).mask(table.isna(), gap)


def as_arrow(table):
    pytest.importorskip("pyarrow")
    return table.convert_dtypes(dtype_backend="pyarrow")


def as_polars(table):
    pytest.importorskip("pyarrow")
    return pytest.importorskip("polars").from_pandas(table)


def in_zone(table):
    return table.assign(opened=table.opened.dt.tz_localize("UTC"))


FORMS = {
    "object": lambda t: t.astype(object),
    "categorical": lambda t: t.astype(dict.fromkeys(t.columns[2:], "category")),
    "nullable": lambda t: t.convert_dtypes(),
    "arrow": as_arrow,
    "arrow zone": lambda t: as_arrow(in_zone(t)),
    "polars": as_polars,
    "polars zone": lambda t: as_polars(in_zone(t)),
    "polars categorical": lambda t: as_polars(t.astype({"branch": "category"})),
    "empty gaps": lambda t: as_text(t, ""),
    "blank gaps": lambda t: as_text(t, " "),
    "question marks": lambda t: as_text(t, "?"),
    "string array": lambda t: as_text(t, "N/a").to_numpy().astype(str),
    "object array": lambda t: t.to_numpy(),
    "rows": lambda t: t.to_numpy().tolist(),
    "integer labels": lambda t: t.set_axis(range(10, 16), axis=1),
    "repeated index": lambda t: t.set_axis([7] * len(t)),
    "month names": lambda t: t.assign(opened=t.opened.dt.strftime("%d %b %Y")),
    "date objects": lambda t: t.assign(opened=t.opened.dt.date),
    "zone": in_zone,
    "zone as text": lambda t: as_text(in_zone(t), ""),
    "decimals": lambda t: t.assign(amount=t.amount.map(Decimal)),
    "case and spaces": lambda t: t.assign(branch=" " + t.branch.str.upper()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_values(table, form):
    other, clean = FORMS[form](table), TableEncoder().fit(table)
    fitted, expected = TableEncoder().fit(other), clean.transform(table)
    assert_allclose(fitted.transform(other), expected, atol=1e-5)
    assert_allclose(fitted.transform(table), expected, atol=1e-5)
    if form == "month names":  # the fit saw no text, so it has no format but ISO 8601
        with pytest.raises(ValueError, match=r"'opened' has dates.*to_datetime"):
            clean.transform(other)
    else:
        assert_allclose(clean.transform(other), expected, atol=1e-5)


def test_dates_give_calendar_parts_and_keep_their_format():
    days = pd.Series(pd.date_range("2021-01-01", periods=90))
    encoder = TableEncoder().fit(one_column(days.dt.strftime("%d/%m/%Y")))
    scores = encoder.get_feature_names_out()[describe_outputs(encoder).role == "score"]
    assert scores.tolist() == ["a", "a_month", "a_weekday"]
    assert_array_equal(
        encoder.transform(one_column(["01/02/2021"])), encode(one_column(days))[[31]]
    )


@pytest.mark.parametrize(
    ("cell", "level"),
    [("1", "a=1"), ("1.0", "a=1"), ("007", "a=007"), ("TRUE", "a=True"), ("", "a_missing")],
)
def test_a_category_survives_the_typing_of_a_small_batch(cell, level):
    encoder = TableEncoder().fit(one_column(["1", "007", "True", "x", None] * 5))
    out = encoder.transform(pd.read_csv(io.StringIO(f"a,b\n{cell},0\n")))
    assert encoder.get_feature_names_out()[out[0] == 1].tolist() == [level]


def test_a_boolean_column_reads_text_and_gaps():
    encoder = TableEncoder().fit(one_column([True, False]))
    out = encoder.transform(one_column(["True", False, None, 1]))
    assert_allclose(out[:, 0], np.array([1, -1, 0, 1]) * 3 / np.sqrt(10), rtol=1e-6)


def test_rare_and_unseen_levels_are_all_zero():
    encoder = TableEncoder().fit(one_column(["x"] * 100 + ["y"] * 100 + ["rare"]))
    assert_array_equal(
        encoder.transform(one_column(["y", "rare", "new"])), [[0, 1], [0, 0], [0, 0]]
    )


@pytest.mark.parametrize(
    "values",
    [[1.5] * 300, ["x"] * 300, [None] * 300, [np.nan] * 300, ["?"] * 300]
    + [[f"{prefix}{i}" for i in range(300)] for prefix in ("C-", "Order ")],
)
def test_an_uninformative_table_gives_one_column_of_zeros(values):
    assert names(one_column(values)) == ["a_constant"]
    assert_array_equal(encode(one_column(values)), np.zeros((300, 1)))


def test_serial_numbers_and_many_strings_add_little():
    assert names(one_column(np.arange(300) + 1000)) == ["a"]
    assert len(names(one_column([f"s{i % 100}" for i in range(2000)]))) == 64
    assert len(names(one_column([f"s{i % 5000}" for i in range(30_000)]))) == 1


def test_prose_is_used():
    rng = np.random.default_rng(0)
    y = rng.choice(["refund", "thanks"], 400)
    X = pd.DataFrame({"note": sentences(rng, y), "noise": rng.normal(size=400)})
    model = make_pipeline(TableEncoder(), LogisticRegression(C=0.1)).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95


def test_columns_are_found_by_name(table):
    encoder = TableEncoder().fit(table)
    assert_array_equal(encoder.transform(table.iloc[:, ::-1].assign(extra=1)), encode(table))
    with pytest.raises(ValueError, match=r"lacks 1 .* 'branch'"):
        encoder.transform(table.drop(columns="branch"))
    with pytest.raises(ValueError, match="'x1'"):
        TableEncoder().fit(pd.DataFrame(np.eye(3))).transform(pd.DataFrame(np.eye(3))[[0, 2]])
    with pytest.raises(ValueError, match="2-dimensional"):
        encoder.fit(table.amount)


def test_names_are_unique_and_reach_set_output():
    X = pd.DataFrame([[0, 1, 0], [1, 0, 1], [None, 0, 1]], columns=["a", "a_missing", "a"])
    out = TableEncoder().set_output(transform="pandas").fit_transform(X.set_axis([5, 6, 7]))
    assert out.columns.tolist() == ["a", "a_missing", "a_missing (2)", "a (2)"]
    assert out.index.tolist() == [5, 6, 7]


@pytest.mark.parametrize("n_columns", [30, 1001])
@pytest.mark.parametrize("container", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_and_dense_agree(n_columns, container):
    X = sparse.random(40, n_columns, density=0.2, random_state=0).toarray()
    X[0, :2] = np.nan, np.inf
    stored = container(X)
    out = encode(stored)
    assert sparse.issparse(out) == (n_columns > 1000)
    assert_allclose(out.toarray() if sparse.issparse(out) else out, encode(X), rtol=1e-6)
    assert_array_equal(stored.toarray(), X)


def test_a_wide_table_may_have_text():
    X = np.tile([[0.0], [4.0]], (5, 1001))
    frame = pd.DataFrame(X).astype({5: str}).copy().assign(branch=["x", "y"] * 5)
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame), np.hstack([encode(X), np.tile(np.eye(2), (5, 1))]))


def test_an_output_too_large_is_refused_and_the_fit_is_kept():
    X = np.random.default_rng(0).normal(size=(50, 8))
    encoder = TableEncoder().fit(X)
    tall = np.lib.stride_tricks.sliding_window_view(np.resize(np.int8(range(99)), 31_000_000), 8)
    for method in (encoder.fit, encoder.transform):
        with pytest.raises(ValueError, match=r"limit is 8 GiB.*rows at a time"):
            method(tall)
    assert_array_equal(encoder.transform(X), encode(X))


@pytest.mark.parametrize(
    ("output", "cell", "above", "phrase"),
    [
        ("amount", 1200, True, "amount > 1,200"),
        ("income", 2.5, True, "income > 2.5"),
        ("income", 2.5, False, "income <= 2.5 or missing"),
        ("income_missing", 1, True, "income is missing"),
        ("income_missing", 1, False, "income is not missing"),
        ("branch=north", "east", True, "branch = 'north'"),
        ("branch=north", "east", False, "branch != 'north'"),
        ("branch_missing", "east", True, "branch is missing"),
        ("opened", "2021-03-04", False, "opened <= 2021-03-04"),
        ("opened_weekday", "2021-03-04", True, "weekday of opened > Thursday"),
        ("opened_month", "2021-03-04", False, "month of opened <= March"),
        ("waited", datetime.timedelta(hours=26), True, "waited > 1 day, 2:00:00"),
    ],
)
def test_rows_are_described_in_the_users_units(table, output, cell, above, phrase):
    encoder = TableEncoder().fit(table)
    index = encoder.get_feature_names_out().tolist().index(output)
    row = table[:1].assign(**{describe_outputs(encoder).source[index]: cell})
    assert describe_rows(encoder, index, encoder.transform(row)[0, index], above) == phrase


def test_outputs_have_sources_and_roles(table):
    sources, roles, *_ = describe_outputs(TableEncoder().fit(table))
    assert len(sources) == len(roles) == encode(table).shape[1]
    assert roles[sources == "income"].tolist() == ["score", *["step"] * 8, "missing"]
    assert roles[sources == "branch"].tolist() == ["category"] * 4
    assert roles[sources == "note"].tolist() == ["text"] * 30


def test_fit_is_repeatable_leaves_the_data_and_pickles(table):
    before = table.copy(deep=True)
    stored = pickle.dumps(TableEncoder().fit(table))
    assert b"_tables" not in stored
    assert_array_equal(pickle.loads(stored).transform(table), encode(table))
    pd.testing.assert_frame_equal(table, before)


def test_skops_needs_to_trust_only_the_encoder(table):
    skops, table = pytest.importorskip("skops.io"), table.drop(columns="note")
    stored = skops.dumps(TableEncoder().fit(table))
    loaded = skops.loads(stored, trusted=[TableEncoder])
    assert_array_equal(loaded.transform(table), encode(table))


def test_prose_is_the_scaled_svd_of_its_tfidf(table):
    peer = TfidfVectorizer(min_df=2, sublinear_tf=True).fit(table.note)
    # The SVD starts from random numbers, so its columns must come in the same order.
    order = np.argsort(peer.idf_, kind="stable")
    tfidf = peer.transform(table.note).astype(np.float32)[:, order]
    expected = TruncatedSVD(30, random_state=0).fit_transform(tfidf)
    expected *= 2 / np.sqrt(expected.var(axis=0).sum())
    assert_allclose(encode(table[["note"]]), expected, atol=1e-3)


@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_the_global_output_changes_only_the_container(table, output):
    pytest.importorskip(output)
    with config_context(transform_output=output):
        out = encode(table)
    assert_array_equal(np.asarray(out), encode(table))


def test_prediction_never_sets_a_warning_filter(table, monkeypatch):
    """The filters are the process's, so threads that set and restore them would garble them."""
    text, callers = as_text(table, ""), []
    encoder, original = TableEncoder().fit(text), warnings.catch_warnings.__init__

    def spy(self, **kwargs):
        callers.append(sys._getframe(1).f_globals["__name__"])
        original(self, **kwargs)

    monkeypatch.setattr(warnings.catch_warnings, "__init__", spy)
    encoder.transform(text)
    assert not [name for name in callers if name.startswith("sklearn_bitempered")]


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize(("one", "other"), [("caf\xe9", "cafe\u0301"), ("a b", "a\xa0b")])
def test_two_unicode_forms_are_one_level(one, other, sparse_output):
    encoder = TableEncoder(sparse_output=sparse_output).fit(one_column([one, other, "tea"] * 9))
    out = sparse.csr_array(encoder.transform(one_column([one, other, "tea"])))
    assert_array_equal(out.toarray(), [[1, 0], [1, 0], [0, 1]])


def test_surrogate_escapes_are_ordinary_text():
    X = one_column(["caf\udce9", "th\udce9", "12:30\udce9"] * 9, dtype=object)
    for form in X, X.to_numpy(), X.to_numpy().tolist():
        out = TableEncoder().set_output(transform="pandas").fit_transform(form)
        assert_array_equal(out[:3], np.eye(3)[[1, 2, 0]])
    dates = TableEncoder().fit(one_column(["2020-01-01", "2021-01-01"]))
    with pytest.warns(UserWarning, match="cannot be read"):
        assert not dates.transform(X).any()


@pytest.mark.parametrize("labels", [["a", "b", 0, 1], [0, 1, 2, 3], ["3", "2", "1", "0"]])
def test_columns_are_found_by_names_of_any_type(labels):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=labels)
    encoder, backwards = TableEncoder().fit(X), X.iloc[:, ::-1]
    for other in backwards, pd.read_csv(io.StringIO(backwards.to_csv(index=False))):
        assert_allclose(encoder.transform(other), encode(X), atol=1e-6)


def test_mixed_names_never_go_by_position():
    named, mixed = (pd.DataFrame(np.eye(3), columns=["a", "b", last]) for last in ("c", 0))
    for fitted, other in (named, mixed), (mixed, named):
        with pytest.raises(ValueError, match="lacks 1"):
            TableEncoder().fit(fitted).transform(other)


def test_arrow_tables_and_dask_frames_keep_their_names_and_dates(table):
    arrow, dask = pytest.importorskip("pyarrow"), pytest.importorskip("dask.dataframe")
    table = table.assign(opened=table.opened.dt.date)
    for convert in arrow.Table.from_pandas, lambda X: dask.from_pandas(X, npartitions=3):
        encoder = TableEncoder().fit(convert(table))
        assert_allclose(encoder.transform(convert(table.iloc[:, ::-1])), encode(table), atol=1e-6)


@given(
    st.lists(st.floats(), min_size=1, max_size=30), st.lists(st.floats(allow_nan=False), min_size=1)
)
def test_scores_are_bounded_and_keep_the_order(fitted, new):
    out = TableEncoder().fit(np.c_[fitted]).transform(np.c_[np.sort(np.nan_to_num(new))])
    assert np.all(np.abs(out) <= 3)
    assert np.all(np.diff(out, axis=0) >= 0)


CELLS = st.one_of(
    st.sampled_from([None, "?", "North", "1", "true", "now", "2021-03-04", "1 days", "refund me"]),
    *(st.floats(), st.integers(), st.booleans(), st.text(max_size=5), st.dates()),
)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
def test_a_row_does_not_depend_on_its_neighbours(table):
    encoder = TableEncoder().fit(table)

    @given(st.lists(CELLS, min_size=2, max_size=4))
    def check(cells):
        rows = [[cell] * table.shape[1] for cell in cells]
        out = encoder.transform(pd.DataFrame(rows, dtype=object))
        assert np.isfinite(out).all()
        assert_allclose(encoder.transform(rows[-1:]), out[-1:], atol=1e-6)

    check()


@pytest.mark.parametrize("start", [2**53, 202401010000000000, 10**18, 9 * 10**18])
@pytest.mark.parametrize("step", [1, 7, 1000])
def test_ids_beyond_a_floats_digits_stay_finite(start, step):
    assert np.isfinite(TableEncoder().fit_transform(start + step * np.arange(400)[:, None])).all()


FRAGMENTS = st.sampled_from(
    [*"0129", "12", "31", "2021", "9999", "Aug", "PM", "e5", "days", "[", "]", *"-/.,: ($%+Z"]
)


@pytest.mark.filterwarnings("ignore::sklearn_bitempered.exceptions.ColumnWarning")
@given(
    st.lists(st.lists(FRAGMENTS, max_size=7).map("".join) | CELLS, min_size=1, max_size=4),
    st.sampled_from([[], ["$5", "$7"], ["19-Aug-23", "20-Aug-23"], ["14:35", "9:00"], [[1, 2.5]]]),
)
def test_any_column_is_encoded_or_refused_by_name(cells, usual):
    try:
        assert np.isfinite(encode(one_column(usual * 99 + cells, dtype=object))).all()
    except ValueError as error:
        assert str(error).startswith("Column 'a' ")
