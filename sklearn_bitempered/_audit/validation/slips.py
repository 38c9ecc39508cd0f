"""Notice answers that are well formed, but cannot be what the rechecker meant."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats.contingency import chi2_contingency, crosstab

from ..._utils.validation.label_matching import UNKNOWN
from ..._utils.warning_classes import LabelWarning, warn

# Texts that read_csv and read_excel turn into NaN.
READ_AS_BLANK = ("NA", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "None", "NULL", "null")
# Cohen's kappa between the labels and a complete set of answers is 0.2 for two classes with 40%
# noise, and about 0 for a mask or shuffled rows. Two versions of a table must agree as much.
# Booleans for non-boolean classes need the second figure.
MIN_KAPPA, MIN_BOOLEAN_KAPPA = 0.15, 0.5
# Fewer changed or moved labels than this, as on a short sheet, show nothing.
MIN_CHANGES = 10
# The significance level of a check on the user's input.
REFUSAL_LEVEL = 0.001
# On fewer rows, right answers may agree that little by chance.
MIN_KAPPA_ROWS = 50
# A habit of writing only the corrections shows in this many fewer confirmations than expected.
MIN_CORRECTIONS = 4
# Whoever writes only the corrections may still confirm a label now and then.
STRAY_CONFIRMATIONS = 0.1
NO_ANSWERS = (
    "The sheet has no answer in verified_label, so it changes nothing. Check that this is the file "
    "that was filled in and saved, and that the answers are in that column."
)
ONLY_CORRECTIONS = (
    "Nearly every answer corrects its label. A blank is no confirmation: it means that the row was "
    "not rechecked, so these answers say nothing of other rows. Write the given label in each row "
    "that was found right, as with sheet['verified_label'] = "
    "sheet['verified_label'].fillna(sheet['given_label']) on the rechecked rows."
)


def refuse_unrelated(
    cells: np.ndarray, answers: np.ndarray, given: np.ndarray, classes: np.ndarray
) -> None:
    """Refuse a vector that answers every row, if the answers are unrelated to the labels.

    `cells` are as the user gave them. `answers` and `given` are positions in `classes`, and
    negative for a cell that names none. All three have the shape (n_rows,).
    """
    if classes.dtype != bool and all(isinstance(cell, bool | np.bool_) for cell in cells):
        is_unrelated = kappa(answers, given) < MIN_BOOLEAN_KAPPA
    else:  # with a rare class even right answers have a low kappa, but they depend on the labels
        is_unrelated = (
            len(given) >= MIN_KAPPA_ROWS
            and bool((answers >= 0).all())
            and kappa(answers, given) < MIN_KAPPA
            and chi2_contingency(crosstab(answers, given).count).pvalue > REFUSAL_LEVEL
        )
    if is_unrelated:
        raise ValueError(
            "verified has an entry for every row, but those hardly agree with the labels. If it is "
            "a mask, pass numpy.where(mask, right_labels, None) in its place. If it is in another "
            "order, as a column of to_frame() is, put it in the order of X. If it is right, pass "
            "it as a sheet, with the columns position and verified_label."
        )


def kappa(first: np.ndarray, second: np.ndarray) -> float:
    """Return Cohen's kappa: the agreement of two vectors, from 0 by chance to 1 if it is full."""
    by_chance = pd.Series(first).value_counts(normalize=True).reindex(second, fill_value=0).mean()
    return float((np.mean(first == second) - by_chance) / max(1 - by_chance, 1e-12))


def warn_of_blanks(answers: np.ndarray, given: np.ndarray) -> None:
    """Warn of a sheet that is blank throughout, or wherever the label is right.

    Both arrays have an entry for each line. `given` is negative where the label is not known.
    """
    is_answered = answers != UNKNOWN
    n_skipped = int(np.sum(~np.trim_zeros(is_answered, "b")))
    if len(answers) and not is_answered.any():
        warn(LabelWarning(NO_ANSWERS))
    elif are_only_corrections(answers[given >= 0], given[given >= 0], n_skipped):
        warn(LabelWarning(ONLY_CORRECTIONS))


def are_only_corrections(answers: np.ndarray, given: np.ndarray, n_expected: float) -> bool:
    """Return whether hardly any answer confirms its label, where `n_expected` should."""
    n_confirmed = int((answers == given).sum())
    n_expected = min(int((answers >= 0).sum()), n_expected)
    is_habit = n_expected - n_confirmed >= MIN_CORRECTIONS
    return bool(is_habit and n_confirmed <= STRAY_CONFIRMATIONS * n_expected)


def check_lost_answers(
    cells: np.ndarray, classes: np.ndarray, shown: list[tuple[Any, Any]]
) -> None:
    """Refuse answers in which a class such as "None" was read as NaN, or warn if it may have been.

    `shown` has a pair for each other label on the sheet: as read, and as written (None if unknown).
    """
    at_risk = [label for label in classes.tolist() if label in READ_AS_BLANK]
    seen = {cell for cell in [*cells, *(cell for cell, _ in shown)] if isinstance(cell, str)}
    if not at_risk or not seen.isdisjoint(at_risk) or not any(map(_is_nan, cells)):
        return
    cure = "Read the answers with keep_default_na=False."
    if any(_is_nan(cell) and label in (None, *at_risk) for cell, label in shown):
        raise ValueError(
            f"The labels {at_risk} were read as blanks, so such answers are lost. {cure}"
        )
    if any(isinstance(cell, str) for cell in cells) or shown:
        warn(
            LabelWarning(
                f"Some answers are NaN and none is {at_risk}, which pandas reads as NaN, so such "
                f"answers may be lost. {cure}"
            )
        )


def _is_nan(cell: Any) -> bool:
    return not isinstance(cell, str) and str(cell) in ("nan", "<NA>")
