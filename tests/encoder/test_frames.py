"""A sheet shows the cells of a polars or Arrow table as they are."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import TableEncoder, audit_labels

IDS = [*range(15 * 10**17, 15 * 10**17 + 59), None]
SENT = pd.Timestamp("2024-03-02 08:00", tz="Asia/Tokyo")


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_long_ids_beside_a_gap_and_zoned_times(library, tmp_path):
    module = pytest.importorskip(library)
    make = module.DataFrame if library == "polars" else module.table
    shown = make({"post": IDS, "sent": [SENT.to_pydatetime()] * 60})
    if library == "polars":
        shown = shown.with_columns(module.col("sent").dt.convert_time_zone("Asia/Tokyo"))
    audit = audit_labels(*blobs(60), estimator=LogisticRegression(), random_state=0)
    sheet = audit.to_recheck(60, shown).sort_values("position")
    assert sheet.post[:59].tolist() == IDS[:59]
    assert set(sheet.sent.astype(str)) == {"2024-03-02 08:00:00+09:00"}
    audit.write_workbook(tmp_path / "rows.xlsx", 60, shown)
    written = pd.read_excel(tmp_path / "rows.xlsx", dtype=str)
    assert sorted(written.post.dropna().map(int)) == IDS[:59]


def test_an_index_that_arrow_stored_is_no_column():
    arrow = pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": [0.5, 1.5, np.nan], 7: [1.5, 0, 1]}, [9, 4, 7]).rename(columns=str)
    for X in arrow.Table.from_pandas(frame), arrow.RecordBatch.from_pandas(frame):
        assert TableEncoder().fit(X).feature_names_in_.tolist() == ["a", "7"]
    unnamed = arrow.Table.from_pandas(pd.DataFrame(np.eye(3)))
    assert TableEncoder().fit_transform(unnamed).shape == (3, 3)
