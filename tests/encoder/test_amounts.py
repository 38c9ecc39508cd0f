"""Numbers as people write them give what plain numbers give, with no warning."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from one_column import AMOUNTS, DAYS, IS_ON, assert_read_as, encode, fit, names, table

from sklearn_bitempered import TableEncoder
from sklearn_bitempered._encoder.amounts import find_notation, parse_amounts
from sklearn_bitempered.exceptions import ColumnWarning

pytestmark = pytest.mark.filterwarnings("error")

SWAP = str.maketrans(",.", ".,")
WHOLE = AMOUNTS.round()


@pytest.mark.parametrize("marks", [{}, SWAP, str.maketrans(",.", "\u202f,"), {ord(","): "\u2019"}])
@pytest.mark.parametrize(
    "form", ["{}", "${}", "{} €", "USD {}", "R$ {}", "Rs. {}", "{}%", "{} km", "{}kg", "{} m²"]
)
def test_amounts_with_anything_around_them(form, marks):
    for values, digits in (AMOUNTS, "{:,.2f}"), (WHOLE, "{:,.0f}"):
        cells = [form.format(digits.format(v).translate(marks)) for v in values]
        if marks == SWAP and values is WHOLE:  # 1.200 beside 999
            with pytest.raises(ValueError, match=r"'a' has whole numbers beside.*thousands='\.'"):
                fit(cells)
        else:
            assert_read_as(cells, values)


@pytest.mark.parametrize(
    "form", ["({:,.2f})", "{:.2f}-", "\u2212{:.2f}", "-${:.2f}", "$-{:.2f}", "$({:.2f})", "({} €)"]
)
def test_negatives(form):
    values = (AMOUNTS - 1500).round(2)
    assert_read_as([form.format(-v) if v < 0 else str(v) for v in values], values)


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([{}, SWAP]),
    st.sampled_from(["{}", "£{}", "{} mi"]),
)
def test_any_cents_come_back(cents, marks, form):
    cells = np.array([form.format(f"{c / 100:,.2f}".translate(marks)) for c in cents], object)
    assert_array_equal(parse_amounts(cells, find_notation("a", cells)), np.array(cents) / 100)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "999"], [1200, 999]),
        (["1,200", "0,125"], [1.2, 0.125]),
        (["1.200", "999", "1.000.000"], [1200, 999, 10**6]),
        (["1.200", "1.125", "0"], [1.2, 1.125, 0]),
        (["1.200", "2.50", "3"], [1.2, 2.5, 3]),
        (["1.5", "2.5", "3,5"], [1.5, 2.5, 3.5]),
        (["1,20,000", "1,5e3"], [120_000, 1500]),
        (["1 year", "2 Years", "3"], [1, 2, 3]),
        (["5 ms", "6 ms", "7 m"], [5, 6, np.nan]),
        (["5%", "6%", "0", "0.07"], [5, 6, 0, np.nan]),
        (["$5", "$6", "€7", "1,2,3"], [5, 6, np.nan, np.nan]),
    ],
)
def test_the_column_decides_what_a_cell_cannot(cells, values):
    cells = np.array(cells, object)
    assert_array_equal(parse_amounts(cells, find_notation("a", cells)), values)


@pytest.mark.parametrize("stray", ["#DIV/0!", "-", "unknown", "12..5", "3 weeks"])
@pytest.mark.parametrize("where", [AMOUNTS.index == 5, IS_ON], ids=["once", "often"])
def test_a_stray_cell_is_a_gap(stray, where):
    for cells in AMOUNTS.astype(str), AMOUNTS.astype(object), AMOUNTS.map("${:,.2f}".format):
        assert_read_as(cells.mask(where, stray), AMOUNTS.mask(where))


def test_a_stray_cell_among_few_values_or_few_rows():
    for values in WHOLE % 3, AMOUNTS[:15]:
        assert_read_as(
            values.astype(str).mask(values.index == 5, "x"), values.drop(5).reindex(values.index)
        )


def test_booleans_in_text():
    assert_read_as(IS_ON.map({True: " TRUE", False: "false"}), IS_ON)


def test_two_frequent_words_among_numbers_stay_apart():
    cells = [*AMOUNTS.astype(str), *["<5", "refused"] * 9]
    assert {"a", "a_step1", "a_missing", "a=<5", "a=refused"} <= set(names(cells))


@pytest.mark.parametrize("other", ["{} lb", "{}k", "{}%"])
def test_mixed_units_are_named(other):
    usual = AMOUNTS.map("{} kg".format) if "lb" in other else AMOUNTS.astype(str)
    with pytest.warns(ColumnWarning, match="'a' mixes units"):
        fit(usual.where(IS_ON, AMOUNTS.map(other.format)))


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize(
    "make",
    [
        *(form.format for form in ("C{:05}", "C-{}", "Ward {}", "#{}", "user{}@example.com")),
        *(
            form.format
            for form in ("INV-2023-{:04}", "555-010-{:04}", "T{}", "10.0.7.{}", "ICU {}")
        ),
        lambda i: str(uuid.UUID(int=hash((i, 1)) % 2**63 * 2**60)),
        lambda i: f"{i} {['Oak', 'Elm', 'Mill', 'High', 'Park', 'Lake'][i % 6]} Street",
        lambda i: f"{i % 30}-{i % 30 + 5}",
        lambda i: f"{i % 3 + 1}.{i % 11}.{i % 23}",
        lambda i: f"{i % 30 + 1}{'ABCDEF'[i % 7 % 6]}",
        lambda i: f"{1990 + i % 20}-{1991 + i % 20}",
        lambda i: f"{i % 8 + 1}:00-{i % 8 + 2}:00",
    ],
)
def test_ids_and_codes_stay_categories(make, n_copies):
    encoder = fit([make(i) for i in range(1, 201)] * n_copies, sparse_output=True)
    assert {column["kind"] for column in encoder.columns_} <= {"category"}
    assert n_copies == 1 or encoder.columns_


def test_amounts_and_plain_numbers_serve_for_each_other_later():
    dollars = AMOUNTS.map("${:,.2f}".format)
    assert_read_as(AMOUNTS, AMOUNTS, sent=dollars)
    assert_read_as(dollars, AMOUNTS, sent=AMOUNTS)
    assert_read_as(AMOUNTS.map("{} km".format), AMOUNTS, sent=AMOUNTS)


def test_bare_numbers_for_percentages_are_refused():
    with pytest.raises(ValueError, match=r"'a' had the unit '%'.*Write them as in fit"):
        encode(AMOUNTS.map("{}%".format), sent=AMOUNTS / 100)


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(
    ("fitted", "sent"),
    [
        (AMOUNTS, DAYS),
        (AMOUNTS, AMOUNTS.map("{}%".format)),
        (AMOUNTS.map("${}".format), AMOUNTS.map("€{}".format)),
        (IS_ON, IS_ON.map({True: "Yes", False: "No"})),
    ],
)
def test_cells_that_cannot_be_read_at_prediction_are_named(fitted, sent, n_rows):
    with pytest.warns(ColumnWarning, match="Column 'a' held numbers"):
        encode(fitted, sent[:n_rows])


def test_so_is_a_column_of_a_wide_table():
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 1001))).add_prefix("gene")
    with pytest.warns(ColumnWarning, match="'gene7'"):
        TableEncoder().fit(wide).transform(wide.astype({"gene7": str}).assign(gene7="low"))


@pytest.mark.parametrize("sent", [[None, "", "?"], ["inf"], ["1.5"] * 99 + ["unknown"]])
def test_gaps_and_a_stray_cell_are_no_fault_at_prediction(sent):
    for fitted in AMOUNTS, IS_ON:
        assert fit(fitted).transform(table(sent))[-1, 0] == 0


@pytest.mark.parametrize("kind", [float, np.float32, Decimal])
def test_a_cell_that_is_a_number_is_not_read_again(kind):
    fitted = AMOUNTS.map("{:,.2f}".format).str.translate(SWAP)
    sent = pd.Series([kind("12.345"), "1,50", 7, None], dtype=object)
    for cells in sent, sent.astype("category"):
        assert_allclose(encode(fitted, cells), encode(fitted, [12.345, 1.5, 7, np.nan]), atol=1e-6)
    typed = pd.Series([1.125, 2, 3.375, 4.625, "?"], dtype=object)
    assert_read_as(typed, [1.125, 2, 3.375, 4.625, np.nan])


@pytest.mark.parametrize("codes", [["02134", "10001", "94110"], ["01", "02", "100"], ["007", "7"]])
def test_digits_with_leading_zeros_are_codes(codes):
    assert sorted(names(codes * 9)) == sorted(f"a={code}" for code in codes)


def test_one_leading_zero_makes_codes_only_of_digits_of_one_width():
    postcodes = ["02134", *[str(10_001 + row % 30) for row in range(300)]]
    assert names(postcodes)[0].startswith("a=")
    assert_read_as(["05", *WHOLE.astype(int).astype(str)], [5, *WHOLE])
