"""Labels are never lost, invented or taken for what they are not."""

import numpy as np
import pandas as pd
import pytest
from datasets import blobs
from sklearn.linear_model import LogisticRegression

from sklearn_bitempered import BiTemperedClassifier, BiTemperedClassifierCV, audit_labels
from sklearn_bitempered.exceptions import LabelWarning

X, Y = blobs(60, separation=4)
CALLS = [
    lambda y: BiTemperedClassifier().fit(X, y),
    lambda y: BiTemperedClassifierCV(alphas=[1], temperatures=[(1, 1)], cv=2).fit(X, y),
    lambda y: audit_labels(X, y, estimator=LogisticRegression(), cv=2),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("call", CALLS[:2])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.arange(60), "ID column"),
        (np.array(["1", "1.0", "2"])[Y], r"\['1', '1.0'\]"),
        (np.array(["01", "1", "2"])[Y], r"\['01', '1'\]"),
        (np.array(["TRUE", "True", "no"])[Y], "TRUE"),
        (np.array(["a", "b", np.nan])[Y], "look like missing"),
    ],
)
def test_a_plain_classifier_warns_of_doubtful_labels(call, labels, message):
    with pytest.warns(LabelWarning, match=message) as caught:
        call(labels)
    assert [w.filename for w in caught if w.category is LabelWarning] == [__file__]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("names", "message"), [(["01", "1", "2"], r"\['01', '1'\]"), (["TRUE", "True", "no"], "TRUE")]
)
def test_an_audit_warns_of_lookalike_labels(names, message):
    with pytest.warns(LabelWarning, match=message) as caught:
        CALLS[2](np.array(names)[Y])
    assert [w.filename for w in caught if w.category is LabelWarning] == [__file__]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([2**53, 2**53 + 1, 1.0], "cannot hold"),
        ([2**63 + 1, 2**63 + 3, -1], "cannot hold"),
        (["a", "a\0", "b"], "cannot hold"),
        ([b"1", 1, 2], "all strings"),
        ([[1], [1, 2], [3]], "multilabel"),
        ([{"a"}, {"a", "b"}, {"b"}], "multilabel"),
    ],
)
def test_labels_that_would_be_lost_are_refused(call, values, message):
    with pytest.raises(ValueError, match=message):
        call([values[code] for code in Y])


@pytest.mark.parametrize("call", CALLS[1:])
def test_what_takes_no_matrix_of_tags_names_what_does(call):
    with pytest.raises(ValueError, match=r"multilabel.*audit_tags.*GridSearchCV"):
        call(np.array([[1, 0], [0, 1], [1, 1]])[Y])


def test_a_series_of_tags_is_refused():
    with pytest.raises(ValueError, match="one label for each row"):
        BiTemperedClassifier().fit(X, pd.Series([["a"], ["a", "b"]] * 30))


def test_an_arrow_null_is_not_given_a_label():
    arrow = pytest.importorskip("pyarrow")
    labels = arrow.chunked_array([arrow.array(["a", "b", None] * 20).dictionary_encode()])
    with pytest.raises(ValueError, match="missing label"):
        BiTemperedClassifier().fit(X, labels)


@pytest.mark.skipif(not hasattr(np.dtypes, "StringDType"), reason="needs NumPy 2")
@pytest.mark.parametrize("call", CALLS)
def test_numpys_string_dtype(call):
    result = call(np.array(["a", "b", "c"], np.dtypes.StringDType())[Y])
    assert list(getattr(result, "classes_", getattr(result, "classes", ()))) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="missing label"):
        call(np.array(["a", "b", None], np.dtypes.StringDType(na_object=None))[Y])
