"""The base models of an audit: the classifiers whose out-of-fold probabilities are blended."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from ..._utils.data.blocks import sample_rows
from ..._utils.data.folds import mean_by_row
from ..._utils.threads import openmp_threads_for, thread_map
from ..._utils.validation.routing import weights_unless_plain
from .classifiers import final_boosting
from .cross_fit import FittedModel, FoldFits, Job, cross_fit, fit_model, own_settings
from .encoded_table import dense_if_faster
from .feature_subsets import FeatureSubset
from .inputs import AuditInput
from .weights import takes_weights

# The final boosted trees drop 0.5% of the rows. On exactly balanced XOR-like data, no first split
# has any gain.
ROWS_PER_DROPPED_ROW = 200
# Each base model and fold copies its input, so on a table of more values they are fitted in turn.
MAX_SHARED_VALUES = 2**24
# The training weight of a row in a noisy segment, so that the models learn from the other rows.
# It is also the least weight of a row whose labeller was unsure.
LOW_TRUST_WEIGHT = 0.08
# The training weight of a verified row. It helps where people's errors follow a pattern.
VERIFIED_WEIGHT = 2.0


class BaseFit(NamedTuple):
    proba: np.ndarray  # out of fold, of shape (n_rows, n_classes) or (n_rows, n_tags)
    measures_noise: bool = True
    # Each fold's test rows and fold model. Only the linear base model keeps them, to give reasons.
    linear_models: Sequence[tuple[np.ndarray, FittedModel]] = ()
    final_model: FittedModel | None = None

    @property
    def is_scored(self) -> np.ndarray:
        """A mask of the rows that some fold tested."""
        return np.asarray(self.proba.sum(axis=1) > 0)


@dataclass(frozen=True)
class UsersModel:
    """A user's estimator, which gets `X` and the metadata as they came."""

    estimator: Any

    def __post_init__(self) -> None:
        estimator = self.estimator
        lacking = [method for method in ("fit", "get_params") if not hasattr(estimator, method)]
        if lacking or isinstance(estimator, type):
            raise ValueError(
                "estimator must be a scikit-learn classifier, such as LogisticRegression(); got "
                f"{estimator!r}, which lacks {' and '.join(lacking) or 'its brackets'}."
                + ("" if hasattr(estimator, "predict_proba") else " It needs predict_proba too.")
            )
        if not hasattr(estimator, "predict_proba"):
            raise ValueError(
                f"estimator needs predict_proba, which {self.name} lacks. Pass a classifier, if "
                "need be wrapped in CalibratedClassifierCV."
            )

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    def fit(self, given: AuditInput, job: Job) -> BaseFit:
        weights = _training_weights(given)
        is_reweighted = not np.array_equal(weights, job.data.weights)
        if is_reweighted and ("sample_weight" in job.metadata or takes_weights(self.estimator)):
            job = job._replace(metadata=job.metadata | {"sample_weight": weights})
        proba, _, final = cross_fit(self.estimator, job)
        return BaseFit(proba, final_model=final)


@dataclass(frozen=True)
class DefaultModel:
    """A classifier on some outputs of the encoder. Its final model is a Pipeline for raw tables."""

    name: str
    features: FeatureSubset
    classifier: Any
    # Trees learn uneven noise as if it were the truth, so they only help to predict.
    measures_noise: bool = True
    # A linear model's weights explain the suspects. Its folds run in turn, to save memory.
    is_linear: bool = False

    def fit(self, given: AuditInput, job: Job) -> BaseFit:
        # Early stopping and target encoding split the rows again, so keep one row of any copies.
        is_used = given.is_first_copy
        folds = [(rows[is_used[rows]], test[is_used[test]]) for rows, test in job.folds]
        X = dense_if_faster(self.features.transform(given.table))
        data = replace(job.data, X=X, weights=job.data.weights * is_used)
        merged = given.merge_copies(_training_weights(given))
        weights = weights_unless_plain(merged / merged[data.counted].mean())
        metadata = {} if weights is None else {"sample_weight": weights}
        own_job = job._replace(data=data, metadata=metadata, folds=folds)
        with openmp_threads_for(len(is_used), n_at_once=2):  # final trees, beside the MLP
            proba, models, final = self.fit_folds(own_job)
        if final:
            model = final.estimator
            fitted = model.named_steps.values() if isinstance(model, Pipeline) else [model]
            pipeline = make_pipeline(*self.features.head(given.table), *fitted)
            final = FittedModel(pipeline, final.columns)
        proba = proba if given.first_copies is None else proba[given.first_copies]
        tests = [test[given.data.weights[test] > 0] for _, test in job.folds]
        return BaseFit(proba, self.measures_noise, list(zip(tests, models, strict=False)), final)

    def fit_folds(self, job: Job) -> FoldFits:
        model = self.classifier
        model = make_pipeline(*self.features.learned, model) if self.features.learned else model
        job = job._replace(on_threads=job.on_threads and not self.is_linear)
        return cross_fit(model, job, keep_models=self.is_linear)


class BoostedTrees(DefaultModel):
    """Boosted trees. The folds stop early, and so show how far the final model should go."""

    def fit_folds(self, job: Job) -> FoldFits:
        steps = list(self.features.learned)
        if job.metadata:  # the quantiles of weighted rows would take longer than all the trees
            rounding = FunctionTransformer(np.round, kw_args={"decimals": 2})
            steps.append(rounding.set_output(transform="default"))
        model = make_pipeline(*steps, self.classifier)
        proba, models, _ = cross_fit(model, job._replace(needs_final_model=False), keep_models=True)
        if not job.needs_final_model:
            return proba, [], None
        # A fold whose rows have a single class has no trees.
        fitted = [each.estimator[-1] for each in models if isinstance(each.estimator, Pipeline)]
        n_rounds = np.mean([each.n_iter_ for each in fitted] or [self.classifier.max_iter])
        model = make_pipeline(*steps, final_boosting(self.classifier, float(n_rounds)))
        rows = job.data.counted
        rows = rows[sample_rows(len(rows), len(rows) - len(rows) // ROWS_PER_DROPPED_ROW - 1)]
        return proba, [], fit_model(model, job, rows)


class SearchedMLP(DefaultModel):
    """A BiTemperedClassifierCV of MLPs. It is fitted once, as each network leaves out a fold."""

    def fit_folds(self, job: Job) -> FoldFits:
        data = job.data
        folds = [[rows[data.weights[rows] > 0] for rows in fold] for fold in job.folds]
        search = clone(self.classifier).set_params(cv=folds, n_jobs=job.n_jobs)
        search.set_params(ensemble_size=max(search.ensemble_size, len(folds)))
        # It leaves out the rows of weight 0 by itself, which spares a copy of X.
        weights = job.metadata.get("sample_weight", 1) * (data.weights > 0)
        search.fit(data.X, data.classes[data.codes], sample_weight=weights)
        search.set_params(**self.classifier.get_params())  # a clone makes its own folds
        final = FittedModel(search, np.searchsorted(data.classes, search.classes_))
        networks = search.estimators_
        tests = [test for _, (_, test) in zip(networks, cycle(job.folds))]
        parts = [
            FittedModel(network, final.columns).predict_proba(data.X[test], len(data.classes))
            for network, test in zip(job.progress.stage(networks, len(tests)), tests, strict=True)
        ]
        proba = mean_by_row(tests, parts, len(data.codes))
        return proba, [], final if job.needs_final_model else None


BaseModel = UsersModel | DefaultModel


def fit_base_models(base_models: Sequence[BaseModel], given: AuditInput, job: Job) -> list[BaseFit]:
    """Fit a user's estimator as it is. The default models share threads, or else processes."""

    def fit(base_model: BaseModel) -> BaseFit:
        job.progress.say(f"Fitting {base_model.name} to {len(job.folds)} folds")
        return base_model.fit(given, job)

    if isinstance(base_models[0], UsersModel):
        return list(map(fit, base_models))
    assert given.table
    is_small = given.table.X.nnz < MAX_SHARED_VALUES
    job = job._replace(on_threads=is_small and effective_n_jobs(job.n_jobs) == 1)
    with own_settings(), thread_map() if job.on_threads else nullcontext(map) as run:
        # Start the trees first: they take longest.
        return list(run(fit, base_models[::-1]))[::-1]


def _training_weights(given: AuditInput) -> np.ndarray:
    """Share out the user's total weight by how far each label is trusted; shape (n_rows,)."""
    data, record = given.data, given.record
    if record.tags:
        return data.weights
    trust = given.votes.share_of(data.codes)
    if given.label_proba is not None:
        trust *= given.label_proba[np.arange(len(trust)), data.codes].clip(LOW_TRUST_WEIGHT)
    if given.segment:
        trust[record.in_segment] *= LOW_TRUST_WEIGHT
    trust[record.answers >= 0] = VERIFIED_WEIGHT
    return data.weights * trust / np.average(trust, weights=data.weights)
