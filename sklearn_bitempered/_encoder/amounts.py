"""Read numbers as people write them, such as "$1,200.50", "1.200,50 €", "(12)" or "15 km"."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

import numpy as np

from .._utils.validation.label_matching import BOOLEANS
from .cells import LONG_CELL_LENGTH, STRAY_ROW_SHARE, AmbiguousColumnError, Text, parse_number
from .fitted import Notation

# Only a currency may stand before a number. After any other word it is a code, as in "Ward 12".
CURRENCY = (
    r"[a-z]{0,3}[$£¥฿\u20a0-\u20c0]|rs\.?|kr\.?|rp|rm|zł|usd|eur|gbp|jpy|cny|inr|cad|aud|chf|brl"
    r"|mxn|sek|nok|dkk|pln|czk|huf|rub|krw|hkd|sgd|nzd|zar|aed|idr|ngn"
)
# Digits with any sign, currency and unit, in lower case: "-$1,200.50", "(12)", "12-" or "15 km".
AMOUNT = re.compile(
    rf"[-+(]? ?(?P<before>{CURRENCY})? ?[-(]?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d+)?)(?:[-)](?!\w))? ?"
    rf"(?:(?P<after>{CURRENCY})|(?P<unit>(?:[^\W\d_]|[%‰°/\"])[^\d()-]*[23]?))?[-)]?"
)
# Digits with "." as the decimal mark and any thousands separator: "1,200.5", or India's "1,20,000".
POINT_NUMBER = re.compile(r"([1-9]\d{0,2}(,\d\d)*([,' ]\d{3})+|\d*)(\.\d+)?(e[-+]?\d+)?")
SWAP_MARKS = str.maketrans(",.", ".,")
PLAIN_SIGNS = str.maketrans("\u2212\u2013\u2019", "--'")
# Units that scale a number. A bare number beside them is ambiguous: 15% may be 15 or 0.15.
MULTIPLIER_UNITS = (
    "%",
    "‰",
    "k",
    "m",
    "b",
    "mn",
    "bn",
    "thousand",
    "million",
    "billion",
    "lakh",
    "cr",
)


class Amount(NamedTuple):
    sign: int  # 1 or -1
    digits: str  # as written, with their separators
    currency: str  # or ""
    unit: str  # or ""


def split_amount(cell: str) -> Amount | None:
    text = unicodedata.normalize("NFKC", cell).translate(PLAIN_SIGNS).lower()
    if len(text) > LONG_CELL_LENGTH or not (found := AMOUNT.fullmatch(text)):
        return None
    digits = found["digits"]
    unit = (found["unit"] or "").rstrip(". ")
    unit = unit.removesuffix("s") if len(unit) > 2 else unit  # "years", but not "ms"
    is_negative = re.search(r"[-(]", text.replace(digits, ""))
    return Amount(-1 if is_negative else 1, digits, found["before"] or found["after"] or "", unit)


def are_codes(text: Text) -> bool:
    """Return whether leading zeros are common, or pad all cells to one width, as in postcodes."""
    is_padded = np.array([cell.startswith("0") and cell[1:].isdigit() for cell in text.cells])
    if not is_padded.any():
        return False
    widths = np.array(list(map(len, text.cells)))
    is_fixed_width = text.share(widths != widths[is_padded][0]) <= STRAY_ROW_SHARE
    return is_fixed_width or text.share(is_padded) > STRAY_ROW_SHARE


def find_notation(name: str, cells: np.ndarray) -> Notation:
    """Return the decimal mark, the currency and the unit of most of these texts."""
    amounts = list(filter(None, map(split_amount, cells)))
    numbers = [amount.digits for amount in amounts]
    n_points = sum(bool(POINT_NUMBER.fullmatch(digits)) for digits in numbers)
    n_commas = sum(bool(POINT_NUMBER.fullmatch(digits.translate(SWAP_MARKS))) for digits in numbers)
    dotted = [digits for digits in numbers if "." in digits]
    # "1.200" beside "999" is either 1.2 or 1200. Beside "0" or "2.5", it is a fraction.
    if dotted and n_commas == n_points and any(digits.strip("0").isdigit() for digits in numbers):
        raise AmbiguousColumnError(
            f"Column {name!r} has whole numbers beside ones such as {dotted[0]!r}, whose point may "
            "mark decimals or thousands. Convert it with pandas.to_numeric, or read the file with "
            "thousands='.' and decimal=','."
        )
    currencies = Counter(amount.currency for amount in amounts if amount.currency)
    units = Counter(amount.unit for amount in amounts if amount.unit)
    # A unit must be commoner than strays, so that one "3 weeks" does not set the column's unit.
    units[""] = int(STRAY_ROW_SHARE * len(amounts)) + 1
    return {
        "decimal": "," if n_commas > n_points else ".",
        "currency": max(currencies, key=currencies.__getitem__, default=""),
        "unit": max(units, key=units.__getitem__),
    }


def parse_amounts(cells: np.ndarray, notation: Notation | None) -> np.ndarray:
    """Return each text's value, or NaN. Without a `notation`, only plain numbers are read."""
    values = np.array([parse_number(cell) for cell in cells])
    is_plain = not notation or (
        notation["decimal"] == "." and notation["unit"] not in MULTIPLIER_UNITS
    )
    for j in np.flatnonzero((np.isnan(values) | (not is_plain)) & (cells != "")):
        if notation and (amount := split_amount(cells[j])):
            values[j] = _value(amount, notation)
        else:
            values[j] = BOOLEANS.get(cells[j].lower(), values[j])
    return values


def _value(amount: Amount, notation: Notation) -> float:
    """Return NaN for an amount in another unit or currency than the column's."""
    may_be_bare = notation["unit"] not in MULTIPLIER_UNITS or not amount.digits.strip("0.,")
    if amount.unit != notation["unit"] and (amount.unit or not may_be_bare):
        return np.nan
    if notation["currency"] and amount.currency not in ("", notation["currency"]):
        return np.nan
    # The column's decimal mark decides only where both would do, as in "1,200".
    spellings = [amount.digits, amount.digits.translate(SWAP_MARKS)]
    for digits in spellings if notation["decimal"] == "." else reversed(spellings):
        if POINT_NUMBER.fullmatch(digits):
            return amount.sign * float(re.sub("[,' ]", "", digits))
    return np.nan
