"""write_workbook never costs anybody their work."""

import os

import numpy as np
import pandas as pd
import pytest
from datasets import scored_rows
from openpyxl import load_workbook
from openpyxl.comments import Comment

from sklearn_bitempered import audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows(200, 2)
AUDIT = audit_probabilities(PROBA, GIVEN, random_state=0)


@pytest.fixture
def path(tmp_path):
    AUDIT.write_workbook(tmp_path / "recheck.xlsx", 20)
    return tmp_path / "recheck.xlsx"


def answer(path, rows, labels=TRUTH):
    book = load_workbook(path)
    cells = {header.value: cells for header, *cells in book.active.iter_cols()}
    for row in rows:
        cells["verified_label"][row].value = labels.tolist()[cells["position"][row].value]
    book.save(path)


def assert_kept(audit, path, message):
    before = path.read_bytes()
    with pytest.raises(FileExistsError, match=message):
        audit.write_workbook(path, 5)
    assert path.read_bytes() == before


def test_a_workbook_is_replaced_once_its_answers_are_in(path):
    AUDIT.write_workbook(path, 30)
    answer(path, range(10))
    assert_kept(AUDIT, path, "update")
    later = AUDIT.update(pd.read_excel(path))
    answer(path, [10])
    assert_kept(later, path, "update")
    later = later.update(pd.read_excel(path))
    later.write_workbook(path, 7)
    assert len(pd.read_excel(path)) == 7
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("labels", [1 - TRUTH, np.full(200, "?"), np.full(200, "typo")])
def test_an_answer_that_was_changed_is_not_held(path, labels):
    answer(path, [0])
    later = AUDIT.update(pd.read_excel(path))
    answer(path, [0], labels)
    assert_kept(later, path, "answers")


def test_another_tables_answers_are_kept(path):
    answer(path, range(20))
    other = audit_probabilities(*scored_rows(200, 2, seed=1)[:2], random_state=0)
    assert_kept(other.update(scored_rows(200, 2, seed=1)[2]), path, "answers")


@pytest.mark.parametrize("part", ["page", "column"])
def test_notes_are_kept(path, part):
    book = load_workbook(path)
    page = book.create_sheet("Notes") if part == "page" else book.active
    page.cell(1, page.max_column + 1, "ask the supplier")
    book.save(path)
    assert_kept(AUDIT, path, "added")


def test_comments_are_kept(path):
    book = load_workbook(path)
    book.active["A2"].comment = Comment("ask the supplier", "a colleague")
    book.save(path)
    assert_kept(AUDIT, path, "added")


def test_a_sheet_that_pandas_saved_is_replaced_unless_it_has_notes(path):
    pd.read_excel(path).to_excel(path)
    AUDIT.write_workbook(path, 5)
    pd.read_excel(path).assign(note="ask the supplier").to_excel(path)
    assert_kept(AUDIT, path, "added")


def test_the_users_own_files_are_kept(path):
    pd.DataFrame(PROBA).to_excel(path)
    assert_kept(AUDIT, path, "not a workbook of rechecks")
    path.write_text("no workbook at all")
    assert_kept(AUDIT, path, "not a workbook of rechecks")


def test_a_full_disk_leaves_the_earlier_file_whole(path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"recheck\.xlsx"):
        AUDIT.write_workbook(path, 50)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
