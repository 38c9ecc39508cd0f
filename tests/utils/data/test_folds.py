import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut, TimeSeriesSplit

from sklearn_bitempered._utils.data.dataset import Dataset
from sklearn_bitempered._utils.data.folds import folds_for_a_third, make_folds

ALTERNATING = np.arange(60) % 2
ONLY_AT_FIRST = np.r_[[2] * 20, ALTERNATING[20:]]


@pytest.mark.parametrize(
    ("cv", "codes", "n_kept"),
    [
        (5, ALTERNATING, 2),
        (2, ALTERNATING, 2),
        (LeaveOneOut(), ALTERNATING, 20),
        (TimeSeriesSplit(5), ALTERNATING, 2),
        (LeaveOneGroupOut(), ALTERNATING, 2),
        (LeaveOneGroupOut(), ONLY_AT_FIRST, 5),
    ],
)
def test_the_last_folds_that_test_a_third_of_each_class(cv, codes, n_kept):
    data = Dataset(np.zeros((60, 1)), codes, np.ones(60), np.arange(3))
    params = {"groups": np.arange(60) // 10} if isinstance(cv, LeaveOneGroupOut) else {}
    folds = make_folds(cv, data, None, params, seed=0)
    kept = folds_for_a_third(folds, data)
    assert list(map(id, kept)) == list(map(id, folds[-n_kept:]))
