"""With no client, Dask's shuffles are not repeatable. Rows must keep their labels all the same."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_bitempered import BiTemperedClassifier

dd = pytest.importorskip("dask.dataframe")

from sklearn_bitempered.dask import DaskBiTemperedClassifier  # noqa: E402

NAMES = list("abcde")
X, Y = blobs(400)
TABLE = pd.DataFrame(X, columns=NAMES).assign(
    label=flip(Y, 0.1), weight=np.arange(400) % 3 + 1.0, id=np.arange(400) * 37 % 400
)
REORDERINGS = {
    "shuffle": lambda frame: frame.shuffle("id"),
    "on disk": lambda frame: frame.shuffle("id", shuffle_method="disk"),
    "set_index": lambda frame: frame.set_index(frame.id % 7),
    "sort": lambda frame: frame.sort_values("weight"),
    "merge": lambda frame: frame.drop(columns="label").merge(
        dd.from_pandas(TABLE[["id", "label"]][::-1], npartitions=3, sort=False), on="id"
    ),
    "filter": lambda frame: frame[frame.id >= 0],
}


@pytest.mark.parametrize("last", REORDERINGS)
@settings(max_examples=2)
@given(first=st.sampled_from(["shuffle", "sort", "merge"]), n_parts=st.integers(3, 6))
def test_a_fit_equals_the_one_in_memory_after_any_reordering(last, first, n_parts):
    frame = REORDERINGS[last](REORDERINGS[first](dd.from_pandas(TABLE, npartitions=n_parts)))
    lazy, eager = ((t[NAMES], t.label, t.weight) for t in (frame, TABLE))
    ours, theirs = DaskBiTemperedClassifier().fit(*lazy), BiTemperedClassifier().fit(*eager)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert ours.score(*lazy) == pytest.approx(theirs.score(*eager))


def test_arrays_from_separate_shuffles_are_refused():
    frame = dd.from_pandas(TABLE, npartitions=4).shuffle("id", shuffle_method="disk")
    with pytest.raises(ValueError, match="persist"):
        DaskBiTemperedClassifier().fit(
            frame[NAMES].to_dask_array(True), frame.label.to_dask_array(True)
        )


def test_outliers_are_ignored_as_in_memory():
    table = TABLE.assign(a=TABLE.a.mask(TABLE.id < 4, 999_999))
    frame = dd.from_pandas(table, npartitions=3)
    ours = DaskBiTemperedClassifier(tol=1e-6).fit(frame[NAMES], frame.label)
    assert_allclose(
        ours.coef_, BiTemperedClassifier(tol=1e-6).fit(table[NAMES], table.label).coef_, atol=1e-4
    )


def test_score_refuses_labels_of_another_type():
    with pytest.raises(ValueError, match="holds strings"):
        DaskBiTemperedClassifier().fit(X, Y).score(X, Y.astype(str))


@pytest.mark.parametrize(("n_copies", "weight"), [(20, 1), (1, 3000)])
def test_copies_across_partitions_and_survey_weights_raise_the_penalty(n_copies, weight):
    frame = dd.from_pandas(pd.concat([TABLE] * n_copies, ignore_index=True), npartitions=7)
    ours = DaskBiTemperedClassifier().fit(frame[NAMES], frame.label, frame.weight * 0 + weight)
    plain = BiTemperedClassifier().fit(TABLE[NAMES], TABLE.label)
    assert ours.alpha_ == pytest.approx(n_copies * weight * plain.alpha_, rel=0.05)
