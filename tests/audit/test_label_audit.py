import pickle

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, flip
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold, RepeatedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from sklearn_bitempered import NoiseCalibratedClassifier, audit_labels


def quick_audit(X, y, **options):
    return audit_labels(X, y, **{"estimator": LogisticRegression(), "random_state": 0} | options)


def test_default_finds_the_wrong_labels_and_calibrates(noisy_digits):
    X, noisy, true, X_test, y_test = noisy_digits
    model = NoiseCalibratedClassifier(random_state=0).fit(X * 1000, noisy)
    audit, wrong = pickle.loads(pickle.dumps(model.audit_)), noisy != true
    assert audit.apparent_noise_rate == pytest.approx(wrong.mean(), abs=0.025)
    assert f1_score(wrong, audit.is_suspect) > 0.9
    assert np.mean(audit.suggested_label == true) > 0.94
    assert_array_equal(audit.is_suspect, audit.suggested_label != noisy)
    assert_allclose(audit.error_proba, 1 - audit.true_proba[np.arange(len(X)), noisy], atol=1e-12)
    assert_allclose(audit.transition_matrix.sum(axis=1), 1)
    confidence = model.predict_proba(X_test * 1000).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X_test * 1000, y_test), abs=0.04)
    assert f"{audit.apparent_noise_rate:.1%}" in str(audit)


def test_clean_labels_are_left_alone():
    X, y = blobs(600, separation=2)
    assert audit_labels(sparse.csr_array(X), y, random_state=0).is_suspect.mean() <= 0.015


@pytest.mark.parametrize("seed", range(3))
def test_most_of_the_overlap_is_not_taken_for_noise(seed):
    X, y = blobs(600, separation=1, seed=seed)
    overlap = 1 - LogisticRegression().fit(X, y).score(X, y)
    assert overlap > 0.1
    assert audit_labels(sparse.csr_array(X), y, random_state=0).is_suspect.mean() < overlap / 3


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.random.default_rng(0).permutation(300), name="id"),
        pd.Index([f"row {i % 7}" for i in range(300)]),
        pd.date_range("2020", periods=300, tz="Europe/Oslo"),
        pd.MultiIndex.from_product([range(100), list("abc")], names=["n", "letter"]),
    ],
)
def test_to_frame_points_at_the_right_rows(index):
    X, y = blobs(separation=4)
    y[17] = (y[17] + 1) % 3
    names = np.array(["cat", "dog", "eel"])[y]
    for data in ((pd.DataFrame(X, index), names), (X, pd.Series(names, index))):
        frame = quick_audit(*data).to_frame()
        assert frame.position.iloc[0] == 17
        assert frame.error_proba.is_monotonic_decreasing
        assert frame.index.tolist() == index[frame.position].tolist()
        assert frame.index.names == index.names
        assert_array_equal(frame.given_label, names[frame.position])


def test_pipelines_on_text_and_raw_tables():
    y = np.arange(200) % 2
    noisy, words = flip(y, 0.1), np.array(["awful film", "lovely film"])[y]
    table = pd.DataFrame({"word": words, "size": np.arange(200.0)})
    encoder = make_column_transformer((OneHotEncoder(), ["word"]), (StandardScaler(), ["size"]))
    for X, first in ((words.tolist(), CountVectorizer()), (table, encoder)):
        estimator = make_pipeline(first, LogisticRegression())
        model = NoiseCalibratedClassifier(estimator, n_jobs=2, random_state=0)
        assert_array_equal(model.fit(X, noisy, np.full(200, 2.0)).audit_.suggested_label, y)
        assert_array_equal(model.predict(X), y)
        assert not hasattr(estimator[-1], "coef_")
    with pytest.raises(ValueError, match="pass as estimator a Pipeline"):
        audit_labels(words.tolist(), noisy)


@pytest.mark.parametrize("groups", [[1.0, np.nan], ["a", None], pd.array(["a", pd.NA])])
def test_missing_groups_are_refused(groups):
    with pytest.raises(ValueError, match="groups has missing values"):
        audit_labels(*blobs(), groups=pd.Series(groups).repeat(150))


def test_last_step_of_a_pipeline_with_roc_auc():
    X, y = blobs(n_classes=2)
    model = make_pipeline(StandardScaler(), NoiseCalibratedClassifier(LogisticRegression()))
    assert cross_val_score(model, X, np.array(["a", "b"])[y], scoring="roc_auc").min() > 0.9


@pytest.mark.parametrize("estimator", [None, RandomForestClassifier(20, random_state=0)])
@pytest.mark.parametrize(
    "cv", [5, KFold(3), RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)]
)
def test_a_class_with_fewer_rows_than_folds(estimator, cv):
    X, y = blobs(90, 2, separation=3)
    audit = quick_audit(np.vstack([[[20] * 5], X]), np.r_[-1, y], estimator=estimator, cv=cv)
    assert_array_equal(audit.classes, [-1, 0, 1])
    assert_array_equal(audit.true_proba[1:].argmax(axis=1), y + 1)


def test_groups_keep_copies_from_vouching_for_each_other():
    X, y = blobs(150, separation=3)
    noisy, rows = flip(y, 0.15), np.arange(150).repeat(5)
    audit = quick_audit(
        X[rows], noisy[rows], groups=rows, estimator=KNeighborsClassifier(25, weights="distance")
    )
    assert f1_score((noisy != y)[rows], audit.is_suspect) > 0.8
    assert "segment" not in repr(audit)


def test_rows_of_zero_weight_are_as_if_removed():
    X, y = blobs(200, 4)
    kept, model = y < 3, NoiseCalibratedClassifier(LogisticRegression(), random_state=0)
    expected = model.fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(model.fit(X, y, kept).predict_proba(X), np.c_[expected, np.zeros(200)])
    assert_array_equal(model.audit_.given_label, y)
    assert_array_equal(np.isnan(model.audit_.error_proba), ~kept)


@pytest.mark.parametrize("estimator", [None, LogisticRegression()])
@pytest.mark.parametrize("scale", [0, 1])
def test_features_that_say_nothing(estimator, scale):
    X, codes = blobs(600, 10, separation=0)
    y, shares = np.digitize(codes, [6, 9]), [0.6, 0.3, 0.1]
    with pytest.warns(UserWarning, match="cannot tell noise from overlap"):
        model = NoiseCalibratedClassifier(estimator, random_state=0).fit(scale * X, y)
    assert np.isnan(model.audit_.apparent_noise_rate)
    assert not model.audit_.to_frame().is_suspect.any()
    assert "overlap" in str(model.audit_)
    proba = model.predict_proba(scale * blobs(600, 10, separation=0, seed=1)[0])
    assert_allclose(proba.mean(axis=0), shares, atol=0.03)
    assert np.abs(proba - shares).mean() < 0.04


def test_refusals():
    X, y = blobs()
    with pytest.raises(ValueError, match="predict_proba"):
        quick_audit(X, y, estimator=LinearSVC())
    with pytest.raises(ValueError, match="takes no sample_weight"):
        NoiseCalibratedClassifier(KNeighborsClassifier()).fit(X, y, y + 1)
    with pytest.raises(ValueError, match="y is empty"):
        audit_labels(X[:0], pd.Series([], dtype=object))
