"""The rows' own columns on a sheet, and the reasons."""

import pickle
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, customers, flip, reviews, scored_rows, swap
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from sklearn_bitempered import audit_labels, audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows(200)


@cache
def first_audit():
    return audit_probabilities(PROBA, GIVEN, random_state=0)


def test_a_reason_names_the_cells_that_decide():
    table, truth = customers(900)
    audit = audit_labels(table, swap(truth, np.arange(900) % 8 == 0), random_state=0)
    sheet = audit.to_recheck(60, table)
    pd.testing.assert_frame_equal(sheet[table.columns], table.iloc[sheet.position])
    suspects = sheet[sheet.error_proba > 0.9]
    assert len(suspects) > 30
    for row in suspects.itertuples():
        name, value = row.reason.split("; ")[0].split(" = ")
        if name == "plan":
            assert value == row.plan
            assert (value == "basic") == (row.suggested_label == "left")
        else:
            assert (name, float(value)) == ("amount", pytest.approx(row.amount))
            assert (row.amount > table.amount.median()) == (row.suggested_label == "left")


def test_a_reason_quotes_words_as_they_were_written():
    table, truth = reviews(900, 3)
    table = table.assign(text=table.text.str.title())
    audit = audit_labels(table, flip(truth, 0.15), random_state=0)
    suspects = audit.to_recheck(45, table).query("error_proba > 0.9")
    assert len(suspects) > 20
    for row in suspects.itertuples():
        words = re.findall("'(.*?)'", row.reason)
        assert all(word in row.text for word in words)
        assert np.mean(truth[table.text.str.contains(words[0])] == row.suggested_label) > 0.9


def test_a_reason_tells_nothing_of_what_was_withheld():
    table, truth = reviews(400)
    table["age"] = np.random.default_rng(0).normal(truth).round(1)
    audit = audit_labels(table, flip(truth, 0.15), cv=2, random_state=0)
    assert audit.to_recheck(40, table).reason.str.contains("text: '").mean() > 0.5
    for shown in table[["age"]], table.assign(text="[redacted]"):
        reasons = audit.to_recheck(40, shown).reason
        assert reasons.str.fullmatch(r"(age = \S+)?").all()


def test_a_reason_shows_a_rare_word_that_the_audit_keeps_as_a_digest():
    words = np.array([f"word{number}x" for number in range(100)]).repeat(4)
    table = pd.DataFrame({"text": reviews(400, 1)[0].text.str[:17] + " " + words})
    audit = audit_labels(table, flip(np.arange(400) // 4 % 2, 0.05), random_state=0)
    sheet = audit.to_recheck(400, table)
    assert np.mean([words[row.position] in row.reason for row in sheet.itertuples()]) > 0.5
    assert not re.search(rb"word\d+x", pickle.dumps(audit))


def test_reasons_take_a_few_bytes_a_row():
    X, truth = blobs(2000, n_features=100)
    reasons = audit_labels(X, flip(truth, 0.1), cv=2, random_state=0)._record.reasons
    assert len(pickle.dumps(reasons)) < 20 * 2000


def test_columns_named_like_ours_are_kept_apart():
    names = ["Position", "verified_label", " REASON", "note", "note"]
    table = pd.DataFrame(np.arange(1000).reshape(200, 5), columns=names)
    sheet = first_audit().to_recheck(30, table)
    assert len({name.strip().lower() for name in sheet}) == 7 + 5
    assert_array_equal(sheet.iloc[:, 7:], table.iloc[sheet.position])
    audit = first_audit().update(sheet.assign(verified_label=TRUTH[sheet.position]))
    assert audit.verified_label[sheet.position].tolist() == TRUTH[sheet.position].tolist()


@pytest.mark.parametrize("kind", ["array", "sparse", "texts", "series", "records", "polars"])
def test_any_table_can_be_shown(kind):
    numbers = np.arange(200.0)
    X = {
        "array": lambda: numbers[:, None],
        "sparse": lambda: csr_array(numbers[:, None]),
        "texts": lambda: list(map(str, numbers)),
        "series": lambda: pd.Series(numbers),
        "records": lambda: [{"a": number} for number in numbers],
        "polars": lambda: pytest.importorskip("polars").DataFrame({"a": numbers}),
    }[kind]()
    sheet = first_audit().to_recheck(10, X)
    assert_array_equal(sheet.iloc[:, -1].astype(float), sheet.position)
    assert set(sheet.reason) == {""}


def test_another_table_is_refused():
    table = pd.DataFrame(PROBA)
    with pytest.raises(ValueError, match="X has 100 rows"):
        first_audit().to_recheck(10, PROBA[:100])
    with pytest.raises(ValueError, match="order"):
        audit_probabilities(table, GIVEN).to_recheck(10, table[::-1])
