"""The interval for a mean, beside the textbook's for a simple random sample."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import hypergeom, t

from sklearn_bitempered._audit.noise.intervals import Sample, estimate_means

N_ROWS = 2000
EVERY_ROW = np.ones(N_ROWS, bool)


def estimate(truth, guess, rows, clusters=None, groups=None):
    outcome = np.full(N_ROWS, np.nan)
    outcome[rows] = truth[rows]
    sample = Sample(EVERY_ROW, rows, rows if clusters is None else clusters, is_enough=True)
    return estimate_means(outcome, np.full(N_ROWS, guess), np.ones(N_ROWS), sample, groups)


def test_a_constant_guess_gives_students_interval():
    truth, rows = np.arange(N_ROWS) % 2 == 0, np.arange(200)
    error = np.sqrt((1 - 200 / N_ROWS) * truth[rows].var() / 200)
    assert_allclose(estimate(truth, 0.5, rows)[1:, 0], t.interval(0.9, 199, 0.5, error))


def test_a_group_has_the_interval_of_its_own_rows():
    truth, rows = np.arange(N_ROWS) % 2 == 0, np.r_[:100, 1000:1200]
    error = np.sqrt((1 - 100 / 1000) * truth[:100].var() / 100)
    ends = estimate(truth, 0.5, rows, groups=np.arange(N_ROWS) // 1000)[1:, 0]
    assert_allclose(ends, t.interval(0.9, 99, 0.5, error))


def test_equal_cells_of_one_row_count_as_one():
    truth, rows = np.arange(N_ROWS) // 4 % 2 == 0, np.arange(400)
    widths = [np.ptp(estimate(truth, 0.5, rows, clusters)) for clusters in (rows, rows // 4)]
    assert_allclose(widths[1], 2 * widths[0])


def test_a_sample_with_no_error_leaves_room_for_some():
    _, low, high = estimate(np.zeros(N_ROWS), 0, np.arange(100))[:, 0]
    assert low == 0
    assert 0.015 < high < 0.03


def test_the_high_end_holds_for_rare_errors_that_the_model_does_not_foresee():
    counts = np.arange(30)
    highs = np.array([estimate(np.arange(N_ROWS) < n, 0.01, np.arange(100))[2, 0] for n in counts])
    missed = [
        hypergeom.pmf(counts, N_ROWS, n_wrong, 100) @ (highs < n_wrong / N_ROWS)
        for n_wrong in range(40, 200, 5)
    ]
    assert np.mean(missed) < 0.08
