"""Put a new workbook in the place of an earlier one, without losing anybody's work."""

import os
import shutil
import uuid
from collections.abc import Collection
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

from .answers import holds_answers
from .record import Record

PAGES = ("Recheck", "Instructions")
# A property of the file, by which columns that were added to it show.
WIDTH_PROPERTY = "sheet_width"


def refuse_to_erase(path: Path, record: Record, columns: Collection[str]) -> None:
    """Raise FileExistsError, unless the record and a sheet of `columns` have all of any file."""
    if path.exists() and path.stat().st_size and (loss := _find_loss(path, record, columns)):
        raise FileExistsError(f"{str(path)!r} {loss} Or write to another name, or delete the file.")


def _find_loss(path: Path, record: Record, columns: Collection[str]) -> str | None:
    not_ours = "is not a workbook of rechecks, and would be lost. Move it."
    try:
        book = pd.ExcelFile(path, engine="openpyxl")
    except (ImportError, OSError):
        raise
    except Exception:  # each kind of damage has an error of its own
        return not_ours
    with book:
        header = pd.read_excel(book, nrows=0).columns
        if not {"position", "given_label", "verified_label"} <= set(header):
            return not_ours
        sheet = pd.read_excel(book, dtype=object, keep_default_na=False)
        properties = {each.name: each.value for each in book.book.custom_doc_props}
        has_more_pages = not set(book.sheet_names[1:]) <= set(PAGES)
    if not holds_answers(record, sheet):
        return (
            "has answers that this audit lacks. Take them in first, with "
            "audit = audit.update(pandas.read_excel(path))."
        )
    # pandas saves a sheet without the property, and with its index as a column.
    n_known = sum(name in columns or str(name).startswith("Unnamed") for name in sheet)
    has_more_columns = sheet.shape[1] > float(properties.get(WIDTH_PROPERTY, n_known))
    with ZipFile(path) as parts:
        has_comments = any("comment" in name.lower() for name in parts.namelist())
    if has_more_pages or has_more_columns or has_comments:
        return "has pages, columns or comments that somebody added, which would be lost. Move it."
    return None


def write_atomically(path: Path, content: bytes) -> None:
    """Leave any earlier file whole if the write fails, as on a full disk."""
    path = path.resolve()  # a link stays one
    if path.exists() and not os.access(path, os.W_OK):
        raise PermissionError(f"{str(path)!r} is read-only. Write to another name.")
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
