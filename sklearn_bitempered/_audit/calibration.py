"""NoiseCalibratedClassifier."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter
from sklearn.utils.validation import check_is_fitted

from .._utils.state import all_or_nothing, store
from .._utils.stored import State, Versioned, public
from .._utils.validation.index import refuse_other_orders
from .._utils.validation.label_matching import match_labels
from .._utils.validation.labels import check_labels, kind_of
from .._utils.validation.parameters import draw_seed
from .._utils.validation.routing import check_metadata, fit_router
from .ensemble.cross_fit import FittedModel
from .ensemble.inputs import check_annotated, check_labelled
from .ensemble.new_rows import BatchSettings, Predictor, predict_defaults, predict_users
from .ensemble.pipeline import first_audit, run_audit
from .label_audit import LabelAudit
from .migrations import CALIBRATED_STEPS
from .noise.model import NoiseModel
from .review.new_classes import with_columns


@public
class NoiseCalibratedClassifier(Versioned, ClassifierMixin, BaseEstimator):
    """A classifier whose probabilities are those of the true class, not of the noisy label.

    A model that is trained on 40% noise is only 60% sure of anything. This one audits the labels
    as :func:`audit_labels` does, and takes the estimated noise out of its predictions. If the
    features hardly predict the labels, it corrects nothing.

    It takes labels that contradict the features for mistakes. That suits a judgement, such as a
    topic or a diagnosis. For a recorded outcome, such as churn, it can overstate the risk or the
    confidence.

    Parameters
    ----------
    estimator : classifier with predict_proba, default=None
        The model to correct. The default takes raw tables; see :func:`audit_labels`.
    trusted_classes : list of labels, default=None
        Labels that are certain, such as a confirmed diagnosis. Their rows are never suspects and
        never on a sheet.
    cv : int, splitter or iterable of splits, default=5
        An integer gives shuffled, stratified folds. Rows that no fold tests, such as the first
        ones of a ``TimeSeriesSplit``, are trained on but not audited.
    n_jobs : int, default=None
        The number of joblib workers.
    random_state : int, RandomState or None, default=None
        Seeds the folds and the default models.
    verbose : int, default=0
        Above 0, print each stage, and show a bar if the work takes long.

    Attributes
    ----------
    audit_ : LabelAudit
        The audit of the training labels. It lists the training rows, so it is left out when the
        model is pickled; store it by itself.
    estimators_ : list of classifiers
        The models that are corrected: a clone of `estimator` fitted on all rows, or the default
        Pipelines, which share one :class:`TableEncoder`. Each can be cloned and fitted alone, to
        a table of the same columns.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. A class whose rows all weigh 0 is not audited, and gets next to no
        probability.
    n_features_in_ : int
        The number of columns, if `X` had columns.
    feature_names_in_ : ndarray of shape (n_features,)
        The columns' names, if they were all strings.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn_bitempered import NoiseCalibratedClassifier
    >>> X, y = load_wine(return_X_y=True)
    >>> y[::5] = (y[::5] + 1) % 3
    >>> model = NoiseCalibratedClassifier(random_state=0).fit(X, y)
    >>> round(model.audit_.apparent_noise_rate, 1)
    0.2
    >>> bool(model.predict_proba(X).max(axis=1).mean() > 0.9)
    True
    """

    _migrations = CALIBRATED_STEPS

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ["sample_weight", "groups", "verified", "annotations", "label_proba"], True
    )

    audit_: LabelAudit
    classes_: np.ndarray
    estimators_: list[Any]
    # The private attributes are part of the stored format too.
    _audited_classes: np.ndarray  # those of classes_ that the estimators and the noise know
    _columns: list[np.ndarray]  # for each of estimators_, its columns' positions in those
    _is_default: bool  # whether they are Pipelines that share their encoder
    _noise: dict[str, np.ndarray]  # the fields of NoiseModel
    _batch: dict[str, Any] | None  # those of BatchSettings, which formats 1 and 2 did not keep
    _stores_audit = False  # it is set on a model that was stored with its audit, up to format 3

    def __init__(
        self,
        estimator: Any = None,
        *,
        trusted_classes: Any = None,
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.trusted_classes = trusted_classes
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def __getstate__(self) -> State:
        state = super().__getstate__()
        if not self._stores_audit:
            state.pop("audit_", None)
        return state

    # Copies would go through __getstate__, and so lose the audit.
    def __copy__(self) -> Self:
        twin: Self = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        twin: Self = object.__new__(type(self))
        memo[id(self)] = twin
        twin.__dict__.update(deepcopy(vars(self), memo))
        return twin

    if not TYPE_CHECKING:  # or any misspelt attribute would pass

        def __getattr__(self, name: str) -> Any:
            if name == "audit_" and "estimators_" in vars(self):
                raise AttributeError(
                    "This model has no audit_. That lists the training rows, so it is left out "
                    "when a model is stored, or fitted in another process, as with n_jobs. Store "
                    "model.audit_ by itself after a fit in this process, or call audit_labels."
                )
            return object.__getattribute__(self, name)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = tags.input_tags.string = self.estimator is None
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        verified: Any = None,
        annotations: Any = None,
        label_proba: Any = None,
        **params: Any,
    ) -> Self:
        """Audit the labels and fit the model. If this raises, the estimator is left as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            A raw table, with any text, dates and missing values; or whatever `estimator` takes.
        y : array-like of shape (n_samples,), default=None
            Their labels, of which some may be wrong. Beside `annotations` it may be left out, or
            else counts as one more annotator, who may leave blanks.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights for the model and the estimate of the noise. A row of weight 0 is not audited.
        groups : array-like of shape (n_samples,), default=None
            Passed to the splitter, and with metadata routing to an estimator that asks.
        verified : LabelAudit, dataframe or array-like of shape (n_samples,), default=None
            The audit that holds the answers, or the answers themselves, as in :func:`audit_labels`.
            From 30 answers, the default models learn from the audit's `likely_label`.
        annotations : dataframe or array-like of shape (n_samples, n_annotators), default=None
            The labels of several people, rules or models, as in :func:`audit_annotations`. The
            model then learns from the audit's `likely_label`.
        label_proba : array-like of shape (n_samples, n_classes), default=None
            The labeller's own confidence in each class, as in :func:`audit_labels`.
        **params : dict
            With metadata routing enabled, whatever else the splitter or the estimator asks for.

        Returns
        -------
        self
            The fitted estimator.
        """
        with all_or_nothing(self):
            metadata = check_metadata(self, params, sample_weight=sample_weight, groups=groups)
            if X is None:
                raise ValueError(
                    "X is None. To combine votes with no features, use audit_annotations."
                )
            if annotations is None:
                given = check_labelled(X, y, metadata, label_proba=label_proba)
            else:
                given = check_annotated(X, annotations, metadata, y, label_proba)
            given = given.trusting(self.trusted_classes)
            given = given.answering(verified, draw_seed(self.random_state))
            audit, predictor = run_audit(
                given, self.estimator, self.cv, self.n_jobs, self.verbose, for_new_rows=True
            )
            models, noise, settings = cast(Predictor, predictor)
            fitted = {
                "classes_": np.union1d(given.data.classes, given.record.given_label),
                "_audited_classes": given.data.classes,
                "audit_": audit,
                "estimators_": [model.estimator for model in models],
                "n_features_in_": getattr(models[0].estimator, "n_features_in_", None),
                "feature_names_in_": getattr(models[0].estimator, "feature_names_in_", None),
                "_columns": [model.columns for model in models],
                "_is_default": self.estimator is None,
                "_noise": noise._asdict(),
                "_batch": settings._asdict(),
                "_stores_audit": None,
            }
            store(self, fitted)
        return self

    def audit(self, X: Any, y: Any, *, verified: Any = None) -> LabelAudit:
        """Audit newly labelled rows by the fitted model and its noise, with no refit.

        A few rows are taken to be as noisy as the training rows. Hundreds show their own noise.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            New rows. Those that the model was fitted on are refused; see `audit_`. So is a column
            that was full in `fit` and is now often empty.
        y : array-like of shape (n_samples,)
            Their labels, from `classes_`.
        verified : LabelAudit, dataframe or array-like of shape (n_samples,), default=None
            Any answers on these rows, as in :func:`audit_labels`.

        Returns
        -------
        LabelAudit
            The findings on these rows. The model is unchanged.
        """
        check_is_fitted(self)
        if self._batch is None:
            raise ValueError(
                "This model was stored by an earlier release, which did not keep the noise of its "
                "labels. It still predicts; fit it again to audit new rows."
            )
        settings = BatchSettings(**self._batch)
        predictor = Predictor(self._models(), NoiseModel(**self._noise), settings)
        return first_audit(predictor.judge(X, y, verified, self._audited_classes))

    def _models(self) -> list[FittedModel]:
        return list(map(FittedModel, self.estimators_, self._columns))

    def get_metadata_routing(self) -> MetadataRouter:
        """Describe how `fit` routes metadata to the splitter and the estimator.

        Returns
        -------
        MetadataRouter
            As for ``GridSearchCV``, except that weights reach an estimator unless it declines them.
        """
        return fit_router(self, splitter=(self.cv, "split"), estimator=(self.estimator, "fit"))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate the probability of each true class.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. A list of dicts serves for a table with named columns.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns follow `classes_`.
        """
        check_is_fitted(self)
        models = self._models()
        k = len(self._audited_classes)
        if self._is_default:
            proba = predict_defaults(models, self.estimators_[0][0].transform(X), k)
        else:
            proba = predict_users(models, X, k)
        corrected = NoiseModel(**self._noise).prior(proba)
        return with_columns(corrected, self._audited_classes, self.classes_)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable true class of each row.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify. A list of dicts serves for a table with named columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. As in `fit`, ``"Cat "`` is a spelling of the class ``"cat"``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The rows to classify.
        y : array-like of shape (n_samples,)
            Their labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Their weights.

        Returns
        -------
        float
            The share of the rows whose label is the predicted one.
        """
        predicted = self.predict(X)
        refuse_other_orders(X=X, y=y, sample_weight=sample_weight)
        labels = check_labels(y)
        if kind_of(labels) == kind_of(self.classes_) == "strings":
            codes = match_labels(labels, self.classes_)
            labels = np.where(codes >= 0, self.classes_[codes.clip(0)], labels)
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))
