"""A column is read, or named in a warning; a clean one gets no warning."""

import uuid

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_bitempered import TableEncoder
from sklearn_bitempered.exceptions import ColumnWarning

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
AMOUNTS = pd.Series(RNG.lognormal(6, 1, 400))
MOMENTS = pd.Series(pd.Timestamp("2022") + pd.to_timedelta(RNG.integers(10**6, size=400), "min"))
DAYS = MOMENTS.dt.normalize()
IS_ON = pd.Series(RNG.random(400) < 0.5)


def table(cells):
    return pd.DataFrame({"a": cells})


def encode(cells):
    return TableEncoder().fit_transform(table(cells))


@pytest.mark.parametrize(
    "form", ["%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M", "%b %d, %Y %H:%M", "%Y-%m-%d %I:%M %p"]
)
def test_times_in_one_format_are_read(form):
    assert_allclose(encode(MOMENTS.dt.strftime(form)), encode(MOMENTS))


@pytest.mark.parametrize("row", [0, 7, 399])
def test_one_cell_can_show_that_the_day_comes_first(row):
    days = DAYS - pd.to_timedelta(DAYS.dt.day - 1 - DAYS.dt.day % 12, "D")
    days[row] = pd.Timestamp("2022-03-25")
    assert_allclose(encode(days.dt.strftime("%d/%m/%Y")), encode(days))


@pytest.mark.parametrize(
    "cells",
    [
        *(DAYS.dt.strftime(form) for form in ("%m/%d/%y", "%d-%b-%y", "%b %Y")),
        DAYS.dt.strftime("%m/%d/%Y").where(IS_ON, DAYS.dt.strftime("%d %B %Y")),
        DAYS.dt.strftime("%Y-%m-%d").where(DAYS.index > 0, "unknown"),
        MOMENTS.dt.strftime("%H:%M"),
    ],
)
def test_other_dates_are_named_with_a_call_that_converts_them(cells):
    with pytest.warns(ColumnWarning, match=r"pandas.to_datetime\(X\['a'\], format='mixed'\)"):
        encode(cells)


@pytest.mark.parametrize("sparse_output", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        *("USD {:.2f}", "EUR {:.0f}", "{:.2f}kg", "{:.0f} months", "${:,.0f}", "US${:.2f}"),
        *("({:.2f})", "{:.0f}-", "\u2212{:.1f}", "{:.1f}%", "{:,.2f} \u20ac"),
    ],
)
def test_amounts_with_anything_around_them_are_named(form, sparse_output):
    cells = AMOUNTS.map(form.format)
    for column in cells, cells.where(IS_ON, AMOUNTS.round(2).astype(str)):
        with pytest.warns(ColumnWarning, match="'a' looks numeric.*to_numeric"):
            TableEncoder(sparse_output=sparse_output).fit(table(column))


@pytest.mark.parametrize("cell", ["#DIV/0!", "1,234.5", "1.234,5", "12 kg", "(3)", "\u20ac5"])
def test_one_odd_cell_is_the_example(cell):
    with pytest.warns(ColumnWarning, match="'a' looks numeric") as caught:
        encode([*map(str, range(30)), cell])
    assert repr(cell) in str(caught[0].message)


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize(
    "make",
    [
        *(form.format for form in ("C{:05}", "ID-{}", "Order {}", "#{}", "user{}@example.com")),
        *(form.format for form in ("INV-2023-{:04}", "555-010-{:04}", "T{}", "10.0.7.{}")),
        lambda i: str(uuid.UUID(int=hash((i, 1)) % 2**63 * 2**60)),
        lambda i: f"{i} {['Oak', 'Elm', 'Mill', 'High', 'Park', 'Lake'][i % 6]} Street",
        lambda i: f"{i % 30}-{i % 30 + 5}",
    ],
)
def test_ids_and_codes_get_no_warning(make, n_copies):
    assert len(encode([make(i) for i in range(1, 201)] * n_copies)) == 200 * n_copies


WAITS = pd.to_timedelta(AMOUNTS.round(), "min")
BRANCHES = IS_ON.map({True: "north", False: "south"})


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(
    ("fitted", "sent"),
    [
        (DAYS, DAYS.dt.strftime("%m/%d/%Y")),
        (DAYS.dt.strftime("%m/%d/%Y"), DAYS.dt.strftime("%d %b %Y")),
        (DAYS, AMOUNTS * 10**6),
        (AMOUNTS, (AMOUNTS + 1000).map("{:,.0f}".format)),
        (AMOUNTS, DAYS),
        (WAITS, AMOUNTS.round()),
        (IS_ON, IS_ON.map({True: "Yes", False: "No"})),
        (IS_ON.map({True: "Yes", False: "No"}), IS_ON),
        (BRANCHES, IS_ON.astype(int)),
    ],
)
def test_cells_that_cannot_be_read_at_prediction_are_named(fitted, sent, n_rows):
    encoder = TableEncoder().fit(table(fitted))
    with pytest.warns(ColumnWarning, match="Column 'a' held"):
        encoder.transform(table(sent)[:n_rows])


def test_so_are_a_part_of_them_and_levels_under_other_names():
    for fitted, sent in (AMOUNTS, AMOUNTS.map("{:,.0f}".format)), (BRANCHES, BRANCHES.str[0]):
        encoder = TableEncoder().fit(table(fitted))
        with pytest.warns(ColumnWarning, match="Column 'a' held"):
            encoder.transform(table(sent))


def test_so_is_a_column_of_a_wide_table():
    wide = pd.DataFrame(RNG.normal(size=(5, 1001))).add_prefix("gene")
    encoder = TableEncoder().fit(wide)
    with pytest.warns(ColumnWarning, match="'gene7'"):
        encoder.transform(wide.astype({"gene7": str}).replace({"gene7": {r"\.": ","}}, regex=True))


@pytest.mark.parametrize(
    ("fitted", "sent"),
    [
        *((fitted, [None, "", "?"]) for fitted in (AMOUNTS, DAYS, WAITS, IS_ON, BRANCHES)),
        (AMOUNTS, ["inf"]),
        (AMOUNTS, ["1.5"] * 99 + ["unknown"]),
        (BRANCHES, ["east"]),
        (BRANCHES, ["east", "west", "north"]),
    ],
)
def test_gaps_a_stray_cell_and_a_new_level_are_no_fault(fitted, sent):
    assert np.isfinite(TableEncoder().fit(table(fitted)).transform(table(sent))).all()
