"""audit_labels and its siblings."""

from typing import Any

import numpy as np

from .._utils.validation.frames import as_pandas
from .._utils.validation.index import plain_index, refuse_other_orders
from .._utils.validation.parameters import draw_seed
from .ensemble.base_model import BaseFit
from .ensemble.inputs import check_annotated, check_labelled, check_tagged
from .ensemble.pipeline import audit_of_table, run_audit
from .ensemble.targets import fit_noise
from .label_audit import LabelAudit
from .review.new_classes import with_columns
from .validation.labels import check_scored_labels


def audit_labels(
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    verified: Any = None,
    trusted_classes: Any = None,
    label_proba: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> LabelAudit:
    """Estimate how noisy the labels are, and which of them are wrong.

    Each row is judged by models that were not trained on it.

    Parameters
    ----------
    X : {dataframe, array-like, sparse matrix} of shape (n_samples, n_features)
        A raw table, with any text, dates and missing values; or whatever `estimator` takes.
    y : array-like of shape (n_samples,)
        The labels to audit. Those that differ only in case or spaces are one class.
    estimator : classifier with predict_proba, default=None
        It is cloned, never changed. If it takes weights, verified rows get more and a noisy
        segment less. By default :class:`TableEncoder` feeds a blend of a linear model, an MLP,
        trees and naive Bayes on words, as far as they suit the table.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group, such as one patient's, stay in one fold. Exact copies do so unasked.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for the models and the noise rate. A row of weight 0 is not audited.
    verified : LabelAudit, dataframe or array-like of shape (n_samples,), default=None
        An earlier audit or a filled-in sheet, whose answers find their rows even if the table has
        changed. Or, by position, the right label where a row was rechecked and None or NaN
        elsewhere; then leave `y` as it was first given, since the pair is the evidence.
    trusted_classes : list of labels, default=None
        Labels that are certain, such as a confirmed diagnosis. Their rows are never suspects and
        never on a sheet.
    label_proba : array-like of shape (n_samples, n_classes), default=None
        The labeller's own confidence in each class, which is trusted as far as the features and
        the answers bear it out. Its columns are the sorted labels, or a dataframe's names.
    cv : int, splitter or iterable of splits, default=5
        An integer gives shuffled, stratified folds. Rows that no fold tests, such as the first
        ones of a ``TimeSeriesSplit``, are trained on but not audited.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds, the default models and the random rows of the sheets.
    verbose : int, default=0
        Above 0, print each stage, and show a bar if the work takes long.

    Returns
    -------
    LabelAudit
        The findings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import audit_labels
    >>> X, y = load_wine(return_X_y=True)
    >>> y[:4] = 2
    >>> audit = audit_labels(X, y, random_state=0)
    >>> audit.is_suspect[:6]
    array([ True,  True,  True,  True, False, False])
    >>> audit.suggested_label[:4]
    array([0, 0, 0, 0])
    """
    metadata = {"sample_weight": sample_weight, "groups": groups}
    given = check_labelled(X, y, metadata, label_proba=label_proba).trusting(trusted_classes)
    if label_proba is None and not given.data.class_totals.all():
        raise ValueError(
            "An audit needs rows of at least 2 classes with a weight above zero; got 1 class."
        )
    given = given.answering(verified, draw_seed(random_state))
    return run_audit(given, estimator, cv, n_jobs, verbose)[0]


def audit_probabilities(
    proba: Any,
    y: Any,
    *,
    classes: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    verified: Any = None,
    trusted_classes: Any = None,
    random_state: int | np.random.RandomState | None = None,
) -> LabelAudit:
    """Audit labels by the probabilities of any model. Nothing is trained.

    Parameters
    ----------
    proba : array-like of shape (n_samples, n_classes)
        Each row's must come from a model that was not trained on that row's label.
    y : array-like of shape (n_samples,)
        The labels to audit.
    classes : array-like of shape (n_classes,), default=None
        The class of each column. By default a dataframe's column names, or else the sorted labels.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group are not taken for independent evidence that the model has any skill.
    sample_weight, verified, trusted_classes, random_state
        As in :func:`audit_labels`. Unless `proba` or `y` has IDs as its index, answers find their
        rows by position, and the labels must agree.

    Returns
    -------
    LabelAudit
        The findings.

    Examples
    --------
    >>> from sklearn_bitempered import audit_probabilities
    >>> proba = [[0.9, 0.1]] * 50 + [[0.1, 0.9]] * 50
    >>> y = ["dog"] * 3 + ["cat"] * 47 + ["dog"] * 50
    >>> audit_probabilities(proba, y, random_state=0).likely_label[:4].tolist()
    ['cat', 'cat', 'cat', 'cat']
    """
    proba = as_pandas(proba)
    metadata = {"sample_weight": sample_weight, "groups": groups}
    refuse_other_orders(proba=proba, y=y, **metadata)
    values, classes, labels = check_scored_labels(proba, y, classes, sample_weight)
    given = check_labelled(proba, labels, metadata, classes)
    given = given.with_record(index=plain_index(proba, y))
    given = given.trusting(trusted_classes)
    given = given.answering(verified, draw_seed(random_state), has_cells=False)
    fit = BaseFit(with_columns(values, classes, given.data.classes))
    return audit_of_table(fit_noise(given, [fit])[0])


def audit_annotations(
    X: Any,
    annotations: Any,
    *,
    estimator: Any = None,
    groups: Any = None,
    verified: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> LabelAudit:
    """Audit labels from several people, rules or models, weighing each by its record.

    Parameters
    ----------
    X : {dataframe, array-like, sparse matrix} of shape (n_samples, n_features) or None
        A raw table, or whatever `estimator` takes. With None, the votes alone are weighed, as in
        Dawid and Skene's model.
    annotations : dataframe or array-like of shape (n_samples, n_annotators)
        Each annotator's label, and None, NaN, "" or "?" where there is none. Rows pair with those
        of `X` by position. A row with no label gets its `likely_label` from its features, and is
        not audited.
    estimator, groups, verified, cv, n_jobs, random_state, verbose
        As in :func:`audit_labels`.

    Returns
    -------
    LabelAudit
        Its `given_label` is the vote, its `likely_label` the one to train on, and its
        `annotators` rates each of them.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import audit_annotations
    >>> X, y = load_wine(return_X_y=True)
    >>> votes = pd.DataFrame({"first": y, "second": y, "idle": 0})
    >>> audit_annotations(X, votes, random_state=0).annotators.round(1)
            n_labels  accuracy  balanced_accuracy  coverage
    first        178       1.0                1.0       1.0
    second       178       1.0                1.0       1.0
    idle         178       0.3                0.3       1.0
    """
    if X is None and estimator is not None:
        raise ValueError("X is None, so the estimator has nothing to learn from. Leave it out.")
    given = check_annotated(X, annotations, {"groups": groups})
    given = given.answering(verified, draw_seed(random_state), has_cells=X is not None)
    if X is not None:
        return run_audit(given, estimator, cv, n_jobs, verbose)[0]
    # With no features, each row's prior is the classes' shares, as in Dawid and Skene's model.
    totals = given.data.class_totals
    prior = BaseFit(np.tile(totals / totals.sum(), (len(given.data.codes), 1)))
    return audit_of_table(fit_noise(given, [prior])[0])


def audit_tags(
    X: Any,
    Y: Any,
    *,
    estimator: Any = None,
    groups: Any = None,
    verified: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = 0,
) -> LabelAudit:
    """Find missed and stray tags, where a row may have any number of them.

    Each cell of `Y` is audited as a yes-or-no label, so one sheet covers all the tags.

    Parameters
    ----------
    X : {dataframe, array-like, sparse matrix} of shape (n_samples, n_features)
        A raw table, or whatever `estimator` takes.
    Y : {dataframe, array-like, sparse matrix} of shape (n_samples, n_tags)
        1 where a row was given a tag, and 0 elsewhere, in at most 5,000,000 cells. A dataframe's
        columns name the tags.
    estimator : classifier with predict_proba, default=None
        It is cloned, and fitted to each tag in turn if it refuses a matrix. By default
        :class:`TableEncoder` feeds a linear model and an MLP.
    groups : array-like of shape (n_samples,), default=None
        Rows of one group stay in one fold. Exact copies do so unasked.
    verified : LabelAudit, dataframe or array-like, default=None
        As in :func:`audit_labels`. By position, it may be a matrix like `Y` or a vector of its
        cells, with 0 or 1 where a cell was rechecked.
    cv, n_jobs, random_state, verbose
        As in :func:`audit_labels`. Folds hold whole rows.

    Returns
    -------
    LabelAudit
        Its rows are the cells, at ``position = row * n_tags + tag``. Its index is the table's, with
        a last level named `tag`, and its classes are 0 and 1.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import audit_tags
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> Y = pd.DataFrame({"barolo": y == 0, "red": y < 2})
    >>> Y.loc[3, "barolo"] = False
    >>> audit_tags(X, Y, random_state=0).to_frame().index.tolist()[0]
    (3, 'barolo')
    """
    given = check_tagged(X, Y, groups)
    given = given.answering(verified, draw_seed(random_state))
    return run_audit(given, estimator, cv, n_jobs, verbose)[0]
