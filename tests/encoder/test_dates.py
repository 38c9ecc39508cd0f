"""Dates and times in text give what typed ones give, or else an error that names the cure."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from one_column import AMOUNTS, DAYS, IS_ON, MOMENTS, assert_read_as, encode, fit, names, table
from sklearn.dummy import DummyClassifier

from sklearn_bitempered import TableEncoder
from sklearn_bitempered._audit.ensemble.encoded_table import encode_for
from sklearn_bitempered._encoder.cells import pseudonym
from sklearn_bitempered._utils.data.dataset import check_dataset
from sklearn_bitempered.exceptions import ColumnWarning

pytestmark = pytest.mark.filterwarnings("error")

MONTHS = DAYS - pd.to_timedelta(DAYS.dt.day - 1, "D")
EARLY_DAYS = MONTHS + pd.to_timedelta(DAYS.dt.day % 12, "D")
TOKYO = MOMENTS.dt.tz_localize("Asia/Tokyo")
PARIS = MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Paris")
MIXED_UP = r"Column 'a' has dates such as .*pandas.to_datetime"


@pytest.mark.parametrize(
    ("times", "form"),
    [
        *((DAYS, form) for form in ("%d-%b-%y", "%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d%b%y")),
        *((DAYS, form) for form in ("%d %B %Y", "%A, %B %d, %Y", "%Y/%m/%d", "%Y年%m月%d日")),
        *((MONTHS, form) for form in ("%b-%y", "%b %Y", "%m/%Y", "%Y-%m", "%d-%b-%y")),
        *((MOMENTS, form) for form in ("%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M", "%b %d, %Y %H:%M")),
        *((MOMENTS, form) for form in ("%Y-%m-%d %I:%M %p", "%a %b %d %H:%M:%S +0900 %Y")),
        *((MOMENTS, form) for form in ("%Y-%m-%dT%H:%MZ", "%Y-%m-%d %H:%M:%S UTC")),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_dates_in_one_format(times, form):
    assert_read_as(times.dt.strftime(form), times)


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_any_letter_case(case):
    assert_read_as(MOMENTS.dt.strftime("%d-%b-%y %I:%M %p").map(case), MOMENTS)


def test_two_digit_years_keep_their_order_over_the_turn_of_the_century():
    births = pd.Timestamp("1935") + (DAYS - DAYS.min()) * 36
    assert_read_as(births.dt.strftime("%m/%d/%y"), births)


def test_only_iso_dates_may_differ_from_the_others():
    usual = DAYS.dt.strftime("%m/%d/%Y")
    assert_read_as(usual.where(IS_ON, DAYS.dt.strftime("%Y-%m-%d")), DAYS)
    named = DAYS.dt.strftime("%d %B %Y")
    for fitted, sent in (usual.where(IS_ON, named), None), (DAYS, named), (usual, named[:1]):
        with pytest.raises(ValueError, match=MIXED_UP):
            encode(fitted, sent)


ODD_FORMS = (
    "%H:%M:%S %d/%m/%Y",
    "%H:%M %d %b %Y",
    "%Y:%m:%d %H:%M:%S",
    "%d/%m/%Y at %H:%M",
    "%d.%m.%Y, %H:%M Uhr",
    "%a %b %d %Y %H:%M:%S GMT+0900",
    "%a %b %d %Y %H:%M:%S GMT+0900 (Japan Standard Time)",
    "%Y-%m-%d %H:%M EST",
    "%Y-%m-%d %H:%M UTC+9",
    "%B %dth, %Y %H:%M",
    "%Y-%m-%dT%H:%M+09:00[Asia/Tokyo]",
    "%Y-%d-%m %H:%M",
    "%Y%m%dT%H%M",
)


@pytest.mark.parametrize("form", ODD_FORMS)
@pytest.mark.parametrize("is_fitted", [False, True])
def test_any_other_form_is_read_right_or_refused(form, is_fitted):
    cells, clean = MOMENTS.dt.strftime(form), TOKYO if "+" in form else MOMENTS
    try:
        found = encode(cells if is_fitted else clean, cells)
    except ValueError as error:
        assert "Column 'a'" in str(error)
    else:
        assert_allclose(found, encode(clean), atol=1e-5)


@pytest.mark.parametrize(
    "cells",
    [
        DAYS.dt.strftime("%d août %Y"),
        DAYS.dt.strftime("%d. März %Y"),
        DAYS.dt.strftime("%Y-%m-%d").where(DAYS.index % 4 > 0, AMOUNTS.map("see note {}".format)),
        [f"{n % 9} days" if n % 4 else f"{n % 7}-{n % 7 + 2} days" for n in range(400)],
        MOMENTS.dt.strftime("%H:%M EST"),
    ],
)
def test_times_that_no_format_reads_never_become_levels(cells):
    with pytest.raises(ValueError, match=r"Column 'a' has d.*astype\('category'\)"):
        fit(cells)


@pytest.mark.parametrize("cell", ["3-5 days", "1,5 days", "3 5 days", "14:75", "2:35 pm tomorrow"])
def test_a_duration_is_parsed_strictly(cell):
    fitted = [f"{1 + n % 14} days" for n in range(280)]
    with pytest.warns(ColumnWarning, match="cannot be read"):
        assert_allclose(encode(fitted, [cell]), encode(fitted, [None]))


@pytest.mark.parametrize("form", ["{0}-{1}-{2}", "{2}/{1}/{0}", "{0}-{1}-{2} 00:00:00"])
def test_far_years_are_dates_on_any_pandas(form):
    days = [*DAYS.dt.strftime("%Y-%m-%d"), "9999-12-31", "0001-01-01", "1600-02-29"]
    assert_read_as([form.format(*day.split("-")) for day in days], np.array(days, "datetime64[s]"))


def test_a_stored_encoder_reads_the_dates_that_it_read_right():
    def stored(fitted):
        encoder = fit(fitted)
        encoder.__setstate__(encoder.__getstate__() | {"_format": 4})
        return encoder

    for form in "%d %B %Y %H:%M", "%Y-%m-%d %H:%M EST", "%Y/%m/%d %H:%M", "%b %dth, %Y %I:%M %p":
        assert_allclose(
            stored(MOMENTS).transform(table(MOMENTS.dt.strftime(form))), encode(MOMENTS)
        )
    for fitted, form in (MOMENTS, ODD_FORMS[0]), (MOMENTS, ODD_FORMS[2]), (TOKYO, ODD_FORMS[5]):
        with pytest.raises(ValueError, match=MIXED_UP):
            stored(fitted).transform(table(MOMENTS.dt.strftime(form)))


@pytest.mark.parametrize("stray", ["0000-00-00", "#VALUE!", "31/02/2022", "unknown"])
@pytest.mark.parametrize("where", [DAYS.index == 3, IS_ON], ids=["once", "often"])
@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%y"])
def test_a_stray_cell_is_a_gap(stray, where, form):
    assert_read_as(DAYS.dt.strftime(form).mask(where, stray), DAYS.mask(where))


@pytest.mark.parametrize("row", [0, 7, 3999])
def test_one_cell_can_show_that_the_day_comes_first(row):
    times = pd.concat([EARLY_DAYS + pd.Timedelta(hours=h) for h in range(10)], ignore_index=True)
    times[row] = pd.Timestamp("2022-03-25")
    assert_read_as(times.dt.strftime("%d/%m/%Y %H:%M"), times)


@pytest.mark.parametrize(
    "cells",
    [
        EARLY_DAYS.dt.strftime("%d/%m/%Y"),
        EARLY_DAYS.dt.strftime("%m/%d/%y").mask(IS_ON, "unknown"),
        EARLY_DAYS.dt.strftime("%d/%m/%Y").where(IS_ON, DAYS.dt.strftime("%d %b %Y")),
        MONTHS.dt.strftime("%d.%m.%Y"),
        DAYS.dt.strftime("%y-%m-%d"),
        DAYS.dt.strftime("%m/%d/%Y").where(IS_ON, DAYS.dt.strftime("%d/%m/%Y")),
    ],
)
def test_days_and_months_that_no_cell_tells_apart_are_refused(cells):
    with pytest.raises(ValueError, match=MIXED_UP):
        fit(cells)
    assert names(cells.astype("category"), sparse_output=True)[0].startswith("a=")
    # A user's estimator reads the column itself, and the audit still checks the table.
    assert encode_for(DummyClassifier(), check_dataset(table(cells), IS_ON, None))


def test_one_constant_date_is_not_refused():
    assert names(["01/02/2024"] * 9) == ["a_constant"]


@pytest.mark.parametrize("fitted", [DAYS, DAYS.dt.strftime("%m/%d/%Y")])
def test_another_order_at_prediction_is_refused(fitted):
    with pytest.raises(ValueError, match=MIXED_UP):
        encode(fitted, sent=DAYS.dt.strftime("%d/%m/%Y"))


def test_categorical_dates_are_dates():
    assert_read_as(DAYS.dt.strftime("%d %b %Y").astype("category"), DAYS)


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p"])
def test_times_of_day(form):
    assert_read_as(MOMENTS.dt.strftime(form), MOMENTS - DAYS)
    assert_read_as(MOMENTS.dt.strftime(form), MOMENTS - DAYS, sent=MOMENTS.dt.time)


def test_minutes_and_seconds_beside_hours():
    seconds = AMOUNTS.astype(int)
    cells = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:") for s in seconds]
    assert_read_as(cells, pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("zoned", [TOKYO, PARIS])
def test_hours_and_weekdays_are_local(zoned):
    local = zoned.dt.tz_localize(None)
    for cells in zoned, zoned.astype(str), zoned.astype(object):
        assert_read_as(cells, local)
        assert_read_as(cells, local, sent=zoned)
        assert_read_as(cells, local, sent=zoned.astype(str))
    for sent in zoned.dt.tz_convert("UTC"), zoned.dt.tz_convert("America/Lima").astype(str):
        assert_read_as(zoned, local, sent=sent)


def test_utc_may_come_with_or_without_its_zone():
    assert_read_as(MOMENTS.dt.tz_localize("UTC"), MOMENTS, sent=MOMENTS)
    assert_read_as(MOMENTS, MOMENTS, sent=MOMENTS.dt.tz_localize("UTC"))


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(
    ("fitted", "sent"),
    [
        (TOKYO, MOMENTS),
        (TOKYO, MOMENTS.astype(str)),
        (MOMENTS, TOKYO),
        (MOMENTS, TOKYO.astype(str)),
        (PARIS.astype(str), PARIS.dt.tz_convert("UTC")),
    ],
)
def test_times_that_lose_or_gain_a_zone_are_refused(fitted, sent, n_rows):
    with pytest.raises(ValueError, match=r"Column 'a' had .* in fit.*tz_localize"):
        encode(fitted, sent[:n_rows])


@pytest.mark.parametrize(("fitted", "sent"), [(DAYS, AMOUNTS * 1e6), (MOMENTS - DAYS, AMOUNTS + 1)])
def test_bare_numbers_at_prediction_are_named(fitted, sent):
    with pytest.warns(ColumnWarning, match="Column 'a' held d"):
        encode(fitted, sent)


@pytest.mark.parametrize("fitted", [DAYS, TOKYO, MOMENTS - DAYS])
def test_gaps_are_no_fault_at_prediction(fitted):
    assert not encode(fitted, [None, "", "?"])[:, 0].any()


def test_a_far_year_that_was_missing_in_a_stored_fit_stays_so():
    cells = DAYS.dt.strftime("%Y-%m-%d")
    encoder = fit(cells.mask(IS_ON))
    for column in encoder.columns_:  # as release 0.4.0 left it on pandas 2
        column["strays"] = [pseudonym("9999-12-31")]
    assert_allclose(
        encoder.transform(table(cells.mask(IS_ON, "9999-12-31"))), encode(DAYS.mask(IS_ON))
    )


@pytest.mark.parametrize("form", ["%b-%Y", "%b %Y", "%b/%Y", "%B-%Y", "%B %Y", "%m/%Y", "%b-%y"])
@pytest.mark.parametrize("n_months", [3, 40])
def test_months_are_read_in_every_usual_form(form, n_months):
    months = pd.DataFrame({"month": pd.date_range("2018", periods=n_months, freq="MS").repeat(20)})
    written = months.assign(month=months.month.dt.strftime(form))
    assert_allclose(*(TableEncoder().fit_transform(each) for each in (written, months)), atol=1e-5)
