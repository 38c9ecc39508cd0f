"""write_workbook, read back by openpyxl and pandas."""

import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import scored_rows
from hypothesis import example, given, settings
from hypothesis import strategies as st
from openpyxl import load_workbook

from sklearn_bitempered import audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows(200, 2)


@cache
def first_audit():
    return audit_probabilities(PROBA, GIVEN, random_state=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "recheck.xlsx"


def columns(page):
    return {header.value: cells for header, *cells in page.iter_cols()}


@pytest.mark.parametrize(
    "classes", [["cat", "dog, large"], ["007", "1-2"], ["=A1", "x" * 300], [3, 7], [False, True]]
)
def test_answers_from_the_drop_down_come_back(path, classes):
    audit = audit_probabilities(PROBA, np.array(classes)[GIVEN], random_state=0)
    audit.write_workbook(path, 30, PROBA)
    book = load_workbook(path)
    (rule,), cells = book.active.data_validations.dataValidation, columns(book.active)
    page, span = rule.formula1.split("!")
    choices = [cell.value for (cell,) in book[page][span.replace("$", "")]]
    assert choices == [*classes, "?"]
    expected = np.full(200, None)
    for position, answer in zip(cells["position"], cells["verified_label"], strict=True):
        assert answer.coordinate in rule.sqref
        expected[position.value] = answer.value = choices[TRUTH[position.value]]
        answer.data_type = "s" if isinstance(classes[0], str) else answer.data_type
    book.save(path)
    assert audit.update(pd.read_excel(path)).verified_label.tolist() == expected.tolist()


@pytest.mark.parametrize(
    "classes",
    [
        ["cat\r", "dog\r"],
        ["two", "two\r\nlines"],
        ["a_x000D_", "b"],
        [4000123412341234, 4000123412341235],
        [9100123412341234, 9100123412341235],
        ["9100123412341234", "9100123412341235"],
        ["0100123412341234", "0100123412341235"],
    ],
)
@pytest.mark.parametrize("dtype", [None, str])
@pytest.mark.parametrize("n_answers", [20, 30])
def test_labels_that_excel_respells_come_back(path, classes, dtype, n_answers):
    labels = np.array(classes)
    audit = audit_probabilities(PROBA, pd.Series(labels[GIVEN]).rename_axis("id"), random_state=0)
    audit.write_workbook(path, 30)
    book = load_workbook(path)
    choices = [cell.value for cell in book["Instructions"]["A"][-3:]]
    cells = columns(book.active)
    rows = [cell.value for cell in cells["position"][:n_answers]]
    for row, answer in zip(rows, cells["verified_label"], strict=False):
        answer.value = choices[TRUTH[row]]
    book.save(path)
    later = audit.update(pd.read_excel(path, dtype=dtype))
    assert later.is_verified.sum() == n_answers
    assert later.verified_label[rows].tolist() == labels[TRUTH[rows]].tolist()


def test_the_header_stays_and_our_guesses_are_hidden(path):
    first_audit().write_workbook(path, 30, PROBA)
    page, guide = load_workbook(path).worksheets
    hidden = {
        page.cell(1, column).value
        for span in page.column_dimensions.values()
        for column in range(span.min, span.max + 1)
        if span.hidden
    }
    assert hidden == {"suggested_label", "error_proba", "is_suspect", "reason"}
    assert page.freeze_panes == "D2"
    assert "skip no row" in " ".join(str(cell.value) for cell in guide["A"])


@settings(max_examples=25)
@given(st.text(st.characters(categories="LNPS"), min_size=1).filter(lambda text: "_x" not in text))
@example("=1+1")
@example("{=A1}")
@example("007")
@example("https://example.org")
@example("<r><t>x</t></r>")
def test_text_stays_text(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("books") / "recheck.xlsx"
    first_audit().write_workbook(path, 1, pd.DataFrame({f"={text}": [text] * 200}))
    (cell,) = columns(load_workbook(path).active)[f"={text}"]
    assert (cell.value, cell.data_type, cell.hyperlink) == (text, "s", None)


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (12345678901234567, "12345678901234567"),
        (np.float32(0.1), 0.1),
        (np.inf, "inf"),
        (np.nan, None),
        (pd.NaT, None),
        (pd.Timestamp("1850-03-01"), "1850-03-01"),
        (pd.Timestamp("2024-03-01 10:00", tz="UTC"), "2024-03-01 10:00:00+00:00"),
    ],
)
def test_cells_that_excel_would_spoil(path, value, shown):
    first_audit().write_workbook(path, 1, pd.DataFrame({"cell": [value] * 200}))
    assert columns(load_workbook(path).active)["cell"][0].value == shown


def test_the_index_is_shown_and_an_empty_sheet_changes_nothing(path):
    labels = pd.Series(GIVEN, pd.Index([f"inv-{row}" for row in range(200)], name="invoice"))
    audit = audit_probabilities(PROBA, labels, random_state=0)
    audit.write_workbook(path, 5)
    assert pd.read_excel(path).invoice.tolist() == audit.to_recheck(5).index.tolist()
    audit.write_workbook(path, 0)
    assert not audit.update(pd.read_excel(path)).is_verified.any()


def test_a_row_is_as_tall_as_its_text(path):
    first_audit().write_workbook(path, 1, ["word " * 30 + "\nlast line"] * 200)
    assert load_workbook(path).active.row_dimensions[2].height == 4 * 15


def test_refusals(path, monkeypatch):
    with pytest.raises(ValueError, match=r"\.xlsx"):
        first_audit().write_workbook(path.with_suffix(".csv"), 5)
    with pytest.raises(ValueError, match="cannot hold"):
        first_audit().write_workbook(path, 1, np.zeros((200, 2**14)))
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(ImportError, match="excel"):
        first_audit().write_workbook(path, 5)
