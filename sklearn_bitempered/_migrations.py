"""Every step from one stored format to the next. They run once, when an object is loaded.

Format N is that of release 0.N.0. Files of formats 1 to 3 carry no number, so they take all the
steps, and a step up to format 4 leaves alone what is already there.
"""

from collections.abc import Callable
from typing import Any
from unicodedata import normalize

import numpy as np

from ._validation.labels import match_columns

FORMAT = 5

State = dict[str, Any]


class Versioned:
    """Writes the format's number into a stored object, and brings an older one up to date."""

    def __getstate__(self) -> State:
        state: Any = super().__getstate__()
        return {**state, "_format": FORMAT}

    def __setstate__(self, state: State) -> None:
        state = dict(state)
        written = state.pop("_format", 1)
        if written > FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored in format {written}, by a later release of "
                f"sklearn-bitempered. This one reads up to format {FORMAT}, so upgrade the package."
            )
        names = {each.__name__ for each in type(self).__mro__}
        for new_format, class_name, step in STEPS:
            if written < new_format and class_name in names:
                step(state)
        getattr(super(), "__setstate__", vars(self).update)(state)


def _add_fitted_alpha(state: State) -> None:
    if "coefs_" in state:
        state.setdefault("alpha_", state["alpha"])


def _add_best_params(state: State) -> None:
    if "alpha_" in state:
        best = {name: state[f"{name}_"] for name in ("t1", "t2", "alpha")}
        state.setdefault("best_params_", best)


def _add_column_names(state: State) -> None:
    if "estimator_" in state:
        state.setdefault("_column_names", [])


def _add_verbose(state: State) -> None:
    state.setdefault("verbose", 0)


def _add_interval(state: State) -> None:
    state.setdefault("noise_interval", (np.nan, np.nan))


def _add_spreads(state: State) -> None:
    state.setdefault("spreads", None)


def _add_noise_model(state: State) -> None:
    """The chances of the labels were not kept, so this model of the noise only predicts."""
    state.setdefault("trusted_classes", None)
    if "_sharpness" not in state:
        return
    models = state["estimators_"]
    classes = state["classes_"]
    state["_columns"] = [match_columns(model, classes) for model in models]
    state["_is_default"] = len(models) > 1
    state["_noise"] = {
        "sharpness": np.atleast_1d(state.pop("_sharpness")),
        "bias": state.pop("_bias"),
        "vote_keys": np.empty(0, np.intp),
        "log_chances": np.empty((0, len(classes))),
    }


def _add_sparse_output(state: State) -> None:
    from ._tables.levels import level_key  # it is slow to import, and seldom needed here

    state.setdefault("sparse_output", False)
    if "columns_" not in state:
        return
    state.setdefault("_is_sparse", False)
    for column in state["columns_"]:
        if column["kind"] == "category" and "codes" not in column:
            levels = column["levels"]
            # Two levels may differ only in their Unicode form, so the exact spelling wins.
            spellings = [*enumerate(normalize("NFKC", each) for each in levels), *enumerate(levels)]
            codes = {level_key(spelling): position for position, spelling in spellings}
            column.update(codes=codes, vocabularies=[], is_closed=False)


def _mark_missing_batch_settings(state: State) -> None:
    if "estimators_" in state:
        state.setdefault("_batch", None)


def _keep_audit(state: State) -> None:
    """The file may be the only copy of the answers, so they must survive saving it again."""
    if "audit_" in state:
        state["_stores_audit"] = True


def _gather_record(state: State) -> None:
    """Move an audit's index, ledger and context into the fields of one Record."""
    from ._validation.answers import UNKNOWN  # it is slow to import, and seldom needed here

    index = state.pop("_index_levels"), state.pop("_index_names")
    context = state.pop("_context", {})
    n_rows = len(state["given_label"])
    # Format 1 kept too little to take rechecks, so its record has no evidence.
    ledger = state.pop("_ledger", None) or {
        "given": np.searchsorted(state["classes"], state["given_label"]),
        "weights": np.isfinite(state["error_proba"]).astype(float),
        "answers": np.full(n_rows, UNKNOWN),
        "random_order": np.arange(0),
    }
    order = ledger["random_order"]
    draws = np.full(n_rows, np.nan)
    draws[order] = (np.arange(len(order)) + 0.5) / max(1, len(order))
    kept = "weights", "answers", "trusted", "first_proba", "covariates"
    state["_record"] = context | {name: ledger[name] for name in kept if name in ledger}
    state["_record"] |= {
        "classes": state["classes"].copy(),
        "given_label": state["given_label"].copy(),
        "labels_now": ledger["given"],
        "labels": ledger["given"],
        "index": index,
        "draws": draws,
    }
    if "votes" in context:
        votes = zip(("rows", "annotators", "labels"), context["votes"], strict=True)
        state["_record"]["votes"] = dict(votes)
    state["true_proba"] = state["true_proba"].copy()  # it may be the ledger's own array


def _add_apparent_rate(state: State) -> None:
    """Earlier audits gave that as their `noise_rate`, until they had answers."""
    record = state["_record"]
    record.setdefault("has_verdict", not np.isnan(state["noise_rate"]))
    record["apparent_rate"] = state["noise_rate"]
    if (record["answers"] >= 0).any():
        rows = np.flatnonzero(record["weights"])
        doubt = 1 - record["first_proba"][rows, record["labels"][rows]]
        record["apparent_rate"] = float(np.average(doubt, weights=record["weights"][rows]))


def _vocabulary_of_prose(prose: Any) -> State:
    """Dense output had its own words: in format 2 skrub's StringEncoder, and in 3 a dict."""
    if isinstance(prose, dict):
        return prose | {"kind": "0.3.0", "length": 1.0}
    words = prose.vectorizer_.vocabulary_
    has_svd = hasattr(prose, "tsvd_")
    axes = prose.tsvd_.components_.T if has_svd else np.eye(len(words), prose.n_components_)
    scale = 2 / prose.scaling_factor_  # the encoder doubled skrub's output
    return {
        "kind": "0.2.0",
        "columns": dict(words),
        "idf": prose.vectorizer_.idf_,
        "length": 1.0,
        "axes": (scale * axes).astype(np.float32),
    }


def _keep_old_reading(state: State) -> None:
    """Say how an encoder read its columns: plain numbers, times in UTC, and the start of a text."""
    names = state.get("column_names_")
    for column in state.get("columns_", []):
        name = names[column["position"]] if names else f"x{column['position']}"
        column.update(name=name, is_literal=True, strays=[])
        if column["kind"] == "date":
            column.update(zone="UTC", offsets=[0], century=None)
        if column["kind"] == "category":
            column["exact"] = {}
            for vocabulary in column["vocabularies"]:
                vocabulary["max_characters"] = 10_000
            if (prose := column.pop("prose")) is not None:
                column["vocabularies"] = [_vocabulary_of_prose(prose)]
    if state.get("wide_"):
        state["wide_"].update(bound=np.inf, is_literal=True)


def _add_validation_curve(state: State) -> None:
    if "coefs_" in state:
        state["validation_loss_curve_"] = None


def _drop_automatic_class_weight(state: State) -> None:
    """Any weights that the search found are in its fitted models, which predict as they did."""
    if state["class_weight"] == "auto":
        state["class_weight"] = None


def _add_audited_classes(state: State) -> None:
    if "classes_" in state:
        state["_audited_classes"] = state["classes_"]


def _mark_stored_digests(state: State) -> None:
    if batch := state.get("_batch"):
        batch = {name: value for name, value in batch.items() if name != "has_rate"}
        state["_batch"] = batch | {"has_stored_digests": batch["baseline"] is None}


def _drop_guesses(state: State) -> None:
    """Fold what an audit knew of changes to its table into the fields that are left."""
    from ._noise.log_odds import rivals, with_errors
    from ._validation.answers import UNKNOWN

    record = state["_record"] = dict(state["_record"])
    record["stored_digests"] = record.pop("digests", None)
    for name in "cell_digests", "has_rate":
        record.pop(name, None)
    labels, draws = record["labels"], record["draws"]
    is_in_doubt = (record["weights"] > 0) & ~np.isin(labels, record.get("trusted", []))
    if len(added := record.pop("added", [])):  # sheets had passed over these rows
        is_old = is_in_doubt & np.isfinite(draws)
        is_old[added] = False
        end = draws.min(where=is_old & (record["answers"] == UNKNOWN), initial=np.inf)
        record["stored_reach"] = float(draws.max(where=is_old & (draws < end), initial=-np.inf))
    if (learnt := record.pop("earlier_error", None)) is not None:
        first = record["first_proba"]
        error = np.where(is_in_doubt & ~np.isnan(learnt), learnt, rivals(first, labels)[0])
        record["first_proba"] = with_errors(first, labels, error)
    if record.get("votes"):
        record["table_weights"] = np.where(record["weights"], record["weights"], 1)


def _keep_reading_any_format(state: State) -> None:
    for column in state.get("columns_", []):
        if column["kind"] == "date" and not column["is_literal"]:
            column["reads_any_format"] = True


def _add_choice(state: State) -> None:
    state.update(choice=None, gain=None)


# In order: the format that a step leads to, the class that it applies to, and the step itself.
STEPS: list[tuple[int, str, Callable[[State], None]]] = [
    (2, "BiTemperedClassifier", _add_fitted_alpha),
    (2, "BiTemperedClassifierCV", _add_best_params),
    (2, "NoiseCalibratedClassifier", _add_verbose),
    (2, "LabelAudit", _add_interval),
    (2, "TemperatureSearchDisplay", _add_spreads),
    (3, "DaskBiTemperedClassifier", _add_column_names),
    (3, "NoiseCalibratedClassifier", _add_noise_model),
    (3, "TableEncoder", _add_sparse_output),
    (4, "NoiseCalibratedClassifier", _mark_missing_batch_settings),
    (4, "NoiseCalibratedClassifier", _keep_audit),
    (4, "LabelAudit", _gather_record),
    (4, "LabelAudit", _add_apparent_rate),
    (4, "TableEncoder", _keep_old_reading),
    (5, "BiTemperedClassifier", _add_validation_curve),
    (5, "BiTemperedClassifierCV", _drop_automatic_class_weight),
    (5, "NoiseCalibratedClassifier", _add_audited_classes),
    (5, "NoiseCalibratedClassifier", _mark_stored_digests),
    (5, "LabelAudit", _drop_guesses),
    (5, "TableEncoder", _keep_reading_any_format),
    (5, "TemperatureSearchDisplay", _add_choice),
]
