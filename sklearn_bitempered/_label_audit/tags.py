"""An audit of tags: checked input, the members' scores, the noise, and a LabelAudit of cells."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils import indexable

from .._audit import LabelAudit, build_audit, warn_if_only_corrections
from .._data.dataset import Dataset, check_tagged_dataset
from .._data.folds import Fold, make_folds
from .._noise.observations import Observations
from .._noise.rechecks import Ledger
from .._noise.signal import has_signal
from .._noise.tags import judge_tags
from .._report.reasons import Reasons
from .._validation.answers import UNKNOWN, read_answers
from .._validation.features import as_pandas
from .._validation.index import Index, plain_index, refuse_other_order
from .._validation.labels import MAKE_TAG_MATRIX, check_groups
from .._validation.parameters import check_verbose
from .._validation.routing import route
from .._validation.tags import TagLayout, is_tag_matrix, tag_names, warn_if_one_hot
from .copies import find_originals, keep_together
from .cross_fit import FittedModel
from .encoded_table import N_COVARIATES, EncodedTable, encode_for
from .findings import warn_if_no_verdict
from .inputs import refuse_dask
from .leaks import warn_of_leaks
from .members import user_member
from .reasons import Baseline, find_reasons
from .tag_members import cross_fit_tags, default_tag_members

# An audit of so many cells takes 2 to 3 GB at its peak.
MAX_CELLS = 5_000_000
# A column that gives a tag away makes it easy, so it is sought only for the best predicted tags.
LEAK_SUSPECTS = 5
NO_AND_YES = np.array([0, 1])


class TaggedInput(NamedTuple):
    data: Dataset
    tags: np.ndarray  # a mask of shape (n_rows, n_tags), as it was given
    answers: np.ndarray  # (n_cells,): 0, 1, UNKNOWN or UNDECIDED
    groups: np.ndarray | None
    layout: TagLayout
    cell_index: Index


def check_tagged(X: Any, Y: Any, verified: Any, groups: Any) -> TaggedInput:
    refuse_dask(X)
    if not is_tag_matrix(Y := as_pandas(Y)):
        raise ValueError(
            "Y must be a matrix of 0 and 1, with a column for each of two or more tags. "
            f"{MAKE_TAG_MATRIX} For one label a row, use audit_labels."
        )
    n_rows, n_tags = np.shape(Y)
    if n_rows < 2 or n_rows * n_tags > MAX_CELLS:
        raise ValueError(
            f"Y has {n_rows:,} rows of {n_tags:,} tags, but an audit takes at least 2 rows and at "
            f"most {MAX_CELLS:,} cells. Beyond that, audit some of the rows or tags at a time."
        )
    if (index := plain_index(X, Y))[0]:
        refuse_other_order(Y, index, "Y")
    data = check_tagged_dataset(indexable(X)[0], Y, None, "Y")
    assert data.tags is not None
    warn_if_one_hot(data.tags)
    names = pd.Index(tag_names(Y) or range(n_tags), tupleize_cols=False)
    layout = TagLayout(n_rows, np.array(names), index)
    index, given = layout.cell_index(), data.tags.ravel().astype(int)
    answers = read_answers(layout.flatten(verified, "verified"), NO_AND_YES, given, index)
    return TaggedInput(data, data.tags, answers, check_groups(groups, data.codes), layout, index)


def run_tag_audit(
    given: TaggedInput, estimator: Any, cv: Any, n_jobs: int | None, seed: int, verbose: int
) -> LabelAudit:
    data, tags, verbose = given.data, given.tags, check_verbose(verbose)
    own = [] if estimator is None else [user_member(estimator)]
    split_params = route(
        cv, "split", {} if given.groups is None else {"groups": given.groups}, "groups"
    )
    strata = replace(data, classes=np.arange(tags.shape[1] + 1))  # the last is for no tag
    folds = make_folds(cv, strata, given.groups, split_params, seed)
    table = encode_for(estimator, data)
    originals = find_originals(table, data)
    folds = keep_together(folds, originals)
    members = default_tag_members(table, seed) if table and not own else own
    corrected = np.where(given.answers < 0, tags.ravel(), given.answers).reshape(tags.shape)
    proba, linear_models = cross_fit_tags(members, data.X, corrected, folds, n_jobs, verbose)
    is_tested = np.isin(np.arange(len(tags)), np.concatenate([test for _, test in folds]))
    ledger = _start_ledger(given, proba, is_tested, seed)
    groups = originals if given.groups is None else np.unique(given.groups, return_inverse=True)[1]
    if table:
        misses = np.square(tags - proba[0])[is_tested].mean(axis=0) / (tags.var(axis=0) + 1e-12)
        for tag in np.argsort(np.where(tags.any(axis=0), misses, np.inf))[:LEAK_SUSPECTS]:
            warn_of_leaks(table, tags[:, tag].astype(np.intp), NO_AND_YES, groups)
    has_verdict = _has_signal(np.mean(proba, axis=0)[is_tested], tags[is_tested], groups[is_tested])
    context = {"has_verdict": has_verdict, "tags": given.layout._asdict()}
    if table and linear_models:
        context["reasons"] = _find_reasons(table, ledger, folds, linear_models)._asdict()
    warn_if_only_corrections(given.answers, ledger)
    audit = build_audit(NO_AND_YES.copy(), ledger.given.copy(), ledger, context, *given.cell_index)
    return warn_if_no_verdict(audit)


def _start_ledger(
    given: TaggedInput, proba: list[np.ndarray], is_tested: np.ndarray, seed: int
) -> Ledger:
    """Each of `proba` has the shape (n_rows, n_tags), and the mask `is_tested` (n_rows,)."""
    tags, (n_rows, n_tags) = given.tags, given.tags.shape
    is_true = np.full(tags.shape, np.nan)
    is_true[is_tested] = judge_tags([part[is_tested] for part in proba], tags[is_tested])
    weights = np.repeat(is_tested, n_tags).astype(float)
    unanswered = np.flatnonzero((weights > 0) & (given.answers == UNKNOWN))
    # The answers may show that one of the commonest tags is worse than the others.
    commonest = np.argsort(-tags.sum(axis=0), kind="stable")[:N_COVARIATES]
    return Ledger(
        first_proba=np.column_stack([1 - is_true.ravel(), is_true.ravel()]),
        given=tags.ravel().astype(int),
        covariates=np.tile(np.arange(n_tags)[:, None] == commonest, (n_rows, 1)),
        weights=weights,
        random_order=np.random.default_rng([seed, 2]).permutation(unanswered),
        answers=given.answers,
    )


def _has_signal(proba: np.ndarray, tags: np.ndarray, groups: np.ndarray) -> bool:
    """Knowing which tags are common is no signal, and the cells of one row are not independent."""
    lift = (proba - proba.mean(axis=0)).ravel()
    labels = tags.ravel().astype(np.intp)
    cells = Observations.of_labels([np.column_stack([-lift, lift])], labels, np.ones(len(lift)))
    return has_signal(cells, np.repeat(groups, tags.shape[1]))


def _find_reasons(
    table: EncodedTable, ledger: Ledger, folds: list[Fold], models: list[Any]
) -> Reasons:
    """Only the most doubtful cells get reasons: as many as there are rows.

    To `find_reasons`, class 0 is the lack of a tag, and the tags are the classes from 1.
    """
    n_rows, cells = table.X.shape[0], np.arange(len(ledger.given))
    n_tags = len(cells) // n_rows
    doubtful = np.argsort(ledger.first_proba[cells, ledger.given], kind="stable")[:n_rows]
    unseen = [
        (doubtful[np.isin(doubtful // n_tags, test)], FittedModel(model, 1 + np.arange(n_tags)))
        for (_, test), model in zip(folds, models, strict=True)
    ]
    own, rival = 1 + cells % n_tags, 1 - ledger.given
    reasons = find_reasons(table, Baseline.of(table), unseen, own * ledger.given, own * rival)
    return reasons._replace(rival=rival.astype(np.int8))
