"""Write a sheet of rows to recheck as an Excel workbook."""

from io import BytesIO
from os import PathLike
from pathlib import Path
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from ..._utils.tables import make_unique, printable
from ..._utils.validation.label_matching import EXACT_DIGITS
from ..._utils.validation.labels import is_missing
from ..validation.answers import CANNOT_DECIDE
from .files import write_keeping_earlier
from .record import Record
from .sheet import OPINIONS

# Excel's limits: of a cell, and of the numbers that it shows without an exponent.
MAX_EXCEL_CHARACTERS = 32_767
MAX_NUMBER = 1e11
# In characters. Longer text wraps.
MAX_WIDTH = 60
# In points: a line of text, and the tallest row that Excel allows.
LINE_HEIGHT = 15
MAX_HEIGHT = 409
HIDDEN = (*OPINIONS, "row_key")
INSTRUCTIONS = (
    "How to recheck",
    "1. On the page Recheck, read each row and choose its right label under verified_label.",
    "2. Answer also where given_label is right. A blank means that the row was not rechecked.",
    f"3. Choose {CANNOT_DECIDE} where nobody can decide.",
    "4. Work from the top and skip no row. You may stop at any row.",
    "5. Leave position and given_label as they are, and save the file as .xlsx.",
    "Rows may have been picked at random, so expect many labels to be right.",
    "Hidden columns hold each row's key, and a model's guesses that could sway you. Leave them be.",
    "",
)
TAG_LABELS = "Labels: 1 if the tag that is named under tag applies to the row, and 0 if not"


def write_workbook(path: str | PathLike[str], sheet: pd.DataFrame, record: Record) -> None:
    """Write the sheet as the first page, and the instructions and the labels as the second."""
    try:
        from xlsxwriter import Workbook
    except ImportError:
        raise ImportError(
            "write_workbook needs XlsxWriter. Install the extra `excel`, or run "
            "`pip install xlsxwriter openpyxl`."
        ) from None
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(f"path must end in .xlsx, or Excel will not open the file; got {path!r}.")
    columns = _columns(sheet)
    choices = [*map(_spaced_if_long, record.classes.tolist()), CANNOT_DECIDE]
    content = BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        page, guide = map(book.add_worksheet, ("Recheck", "Instructions"))
        bold = book.add_format({"bold": True})
        plain = book.add_format({"text_wrap": True, "valign": "top", "align": "left"})
        if page.write_blank(len(sheet), len(columns) - 1, None, plain) < 0:  # out of bounds
            raise ValueError(
                f"A page of Excel cannot hold {len(sheet):,} rows of {len(columns):,} columns. "
                "Lower n, or pass as X only the columns that a person needs."
            )
        # In a cell formatted as text, an answer such as 007 or 1-2 stays as it was typed.
        as_typed = {} if all(map(_is_short_number, choices[:-1])) else {"num_format": "@"}
        to_fill = book.add_format({"bg_color": "#FFF2CC", "valign": "top", "border": 4} | as_typed)
        for j, (name, cells) in enumerate(columns.items()):
            is_answer = name == "verified_label"
            shown = [name, *(choices if is_answer else cells)]
            width = min(max(len(str(cell)) for cell in shown) + 2, MAX_WIDTH)
            page.set_column(j, j, width, None, {"hidden": name in HIDDEN})
            _write_column(page, 0, j, [name], bold)
            _write_column(page, 1, j, cells, to_fill if is_answer else plain)
        in_view = (cells for name, cells in columns.items() if name not in HIDDEN)
        for row, line_cells in enumerate(zip(*in_view, strict=True), 1):
            # LibreOffice does not fit a row to its wrapped text on opening.
            page.set_row(row, min(LINE_HEIGHT * max(map(_count_lines, line_cells)), MAX_HEIGHT))
        lines = *INSTRUCTIONS, TAG_LABELS if record.tags else "Labels"
        guide.set_column(0, 0, max(map(len, lines)))
        for row, line in enumerate(lines):
            guide.write_string(row, 0, line, None if line.endswith(".") else bold)
        # A list that is written into the rule itself could hold no comma, and few labels.
        first = len(lines)
        _write_column(guide, first, 0, choices, plain)
        source = f"=Instructions!$A${first + 1}:$A${first + len(choices)}"
        answers = list(columns).index("verified_label")
        rule = {"validate": "list", "source": source, "error_message": "Choose from the list."}
        page.data_validation(1, answers, max(1, len(sheet)), answers, rule)
        page.freeze_panes(1, answers + 1)
    write_keeping_earlier(Path(path), content.getvalue())


def _spaced_if_long(label: Any) -> Any:
    """Group the digits of a long code. Beside blanks, read_excel would round it to a float."""
    is_long = str(label).isdigit() and len(str(label)) > EXACT_DIGITS
    return " ".join(wrap(str(label), 4)) if is_long else label


def _columns(sheet: pd.DataFrame) -> dict[str, list[Any]]:
    """Return the cells by column: first those that stay in view, and last the hidden ones."""
    first = ["position", "given_label", "verified_label"]
    hidden = [name for name in HIDDEN if name in sheet]
    own = [name for name in sheet if name not in (*first, *hidden)]
    levels = [sheet.index.get_level_values(j) for j in range(sheet.index.nlevels)]
    levels = [level for level in levels if level.tolist() != sheet["position"].tolist()]
    names = make_unique([*sheet, *(str(level.name or "index") for level in levels)])
    values = dict(zip(names, [*(sheet[name] for name in sheet), *levels], strict=True))
    order = [*first, *names[sheet.shape[1] :], *own, *hidden]
    return {name: _as_cells(values[name]) for name in order}


def _as_cells(column: Any) -> list[Any]:
    if column.dtype == np.float32:  # or 0.1 would show as 0.100000001
        return [float(str(number)) for number in np.asarray(column)]
    if column.dtype.kind in "Mm":  # Excel has no time zones, and no dates before 1900
        return np.where(pd.isna(column), np.array(None), column.astype(str)).tolist()
    return column.tolist()


def _is_short_number(cell: Any) -> bool:
    return isinstance(cell, int | float) and abs(cell) < MAX_NUMBER


def _count_lines(cell: Any) -> int:
    lines = str(cell)[:MAX_EXCEL_CHARACTERS].split("\n")
    return sum(len(wrap(line, MAX_WIDTH)) if len(line) > MAX_WIDTH else 1 for line in lines)


def _write_column(page: Any, start: int, column: int, cells: list[Any], style: Any) -> None:
    """Write each cell by its own type, so that no text becomes a formula, a link or a number."""
    for row, cell in enumerate(cells, start):
        if is_missing(cell):
            page.write_blank(row, column, None, style)
        elif isinstance(cell, bool):
            page.write_boolean(row, column, cell, style)
        elif _is_short_number(cell):
            page.write_number(row, column, cell, style)
        else:
            text = printable(cell)
            if len(text) > MAX_EXCEL_CHARACTERS:
                text = text[: MAX_EXCEL_CHARACTERS - 1] + "…"
            if text.startswith("<r>"):  # XlsxWriter would take it for XML of its own
                page.write_rich_string(row, column, text[0], text[1], text[2:], style)
            else:
                page.write_string(row, column, text, style)
