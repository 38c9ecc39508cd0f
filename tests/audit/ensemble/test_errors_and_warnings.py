"""An audit swallows no error, touches no warning filter, and says when a class is lost."""

import warnings

import numpy as np
import pandas as pd
import pytest
from datasets import blobs, filled, flip, tagged
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from sklearn_bitempered import audit_labels, audit_probabilities, audit_tags
from sklearn_bitempered._audit.ensemble import base_model
from sklearn_bitempered.exceptions import UnpredictedClassWarning

X, Y = blobs(separation=3)


def test_an_error_in_the_encoder_is_raised_beside_a_users_estimator():
    table = pd.DataFrame(X).add_prefix("x").assign(note=["x " * 600_000, *["ok"] * 299])
    model = make_pipeline(make_column_transformer(("passthrough", ["x0"])), LogisticRegression())
    with pytest.raises(ValueError, match="'note'"):
        audit_labels(table, Y, estimator=model)


class LibraryError(Exception):
    pass


class FailsOnTags(LogisticRegression):
    error = None

    def fit(self, X, y):
        if np.ndim(y) == 2:
            raise self.error("no matrix")
        return super().fit(X, y)


@pytest.mark.parametrize("error", [MemoryError, RuntimeError, OSError, TypeError, LibraryError])
def test_only_a_refusal_of_tags_leads_to_one_model_a_tag(error, monkeypatch):
    monkeypatch.setattr(FailsOnTags, "error", error)
    if error in (TypeError, LibraryError):
        assert audit_tags(*tagged(), estimator=FailsOnTags()).apparent_noise_rate < 0.02
    else:
        with pytest.raises(error, match="no matrix"):
            audit_tags(*tagged(), estimator=FailsOnTags())


def test_the_warning_filters_are_the_users_while_the_default_models_are_fitted(monkeypatch):
    seen, cross_fit = [], base_model.cross_fit

    def spy(*arguments, **options):
        seen.append(("ignore", None, UserWarning, None, 0) in warnings.filters)
        return cross_fit(*arguments, **options)

    monkeypatch.setattr(base_model, "cross_fit", spy)
    audit_labels(X, Y, random_state=0)
    assert seen and not any(seen)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_class_that_vanishes_gets_the_only_warning(n_jobs, capfd):
    labels = np.where(np.arange(300) < 4, "eel", np.array(["a", "b", "c"])[flip(Y, 0.1)])
    with pytest.warns(UserWarning) as caught:
        audit = audit_labels(X, labels, n_jobs=n_jobs, random_state=0)
    assert "eel" not in audit.likely_label
    assert [each.category for each in caught] == [UnpredictedClassWarning]
    assert "['eel']" in str(caught[0].message)
    assert "Warning" not in capfd.readouterr().err
    with pytest.warns(UnpredictedClassWarning, match="'eel'"):
        audit_probabilities(np.eye(3, 4)[Y] * 0.96 + 0.01, labels)


@pytest.mark.parametrize("name", ["row{}", "row {}"])
def test_the_summary_of_tags_quotes_an_id_as_it_is(name):
    rows, tags = tagged()
    table = pd.DataFrame(rows).rename(name.format)
    audit = audit_tags(table, tags, estimator=LogisticRegression(), random_state=0)
    sheet = filled(audit, 100, tags.ravel(), random_share=1)
    summary = repr(audit.update(sheet.drop(sheet.index[30])))
    assert f"random cell ('{sheet.index[30][0]}'" in summary
