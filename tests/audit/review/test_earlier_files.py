"""write_workbook never costs anybody their work."""

import os
from functools import cache
from pathlib import Path

import pandas as pd
import pytest
from datasets import scored_rows

from sklearn_bitempered import audit_probabilities

PROBA, GIVEN, TRUTH = scored_rows(200, 2)


@cache
def first_audit():
    return audit_probabilities(PROBA, GIVEN, random_state=0)


@pytest.fixture
def path(tmp_path):
    first_audit().write_workbook(tmp_path / "recheck.xlsx", 20)
    return tmp_path / "recheck.xlsx"


def test_each_earlier_file_is_kept_under_the_next_number(path):
    contents = [path.read_bytes(), b"no workbook at all", b""]
    first_audit().write_workbook(path, 5)
    for content in contents[1:]:
        path.write_bytes(content)
        first_audit().write_workbook(path, 7)
    kept = [path.with_name(f"recheck.{number}.xlsx") for number in (1, 2, 3)]
    assert [file.read_bytes() for file in kept] == contents
    assert set(path.parent.iterdir()) == {path, *kept}
    assert len(pd.read_excel(path)) == 7


@pytest.mark.skipif(os.name != "posix", reason="needs links and permissions")
def test_a_link_stays_one_and_a_private_file_private(path):
    path.chmod(0o600)
    (link := path.with_name("link.xlsx")).symlink_to(path)
    first_audit().write_workbook(link, 5)
    assert link.is_symlink() and len(pd.read_excel(path)) == 5
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failure_after_the_renaming_undoes_it(path, monkeypatch):
    def rename(source, target, rename=Path.rename):
        if source.suffix == ".part":
            raise PermissionError(13, "Permission denied")
        return rename(source, target)

    before = path.read_bytes()
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(PermissionError):
        first_audit().write_workbook(path, 5)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before] == [path.read_bytes()]


def test_a_full_disk_leaves_the_earlier_file_whole(path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match=r"recheck\.xlsx"):
        first_audit().write_workbook(path, 50)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
