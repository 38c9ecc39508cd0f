"""Bring stored audits and noise-calibrated classifiers up to date. See `Versioned`."""

import numpy as np

from .._utils.stored import State, Steps
from .._utils.validation.label_matching import UNKNOWN
from .._utils.validation.labels import match_columns
from .noise.log_odds import rivals, with_errors


def _add_noise_model(state: State) -> None:
    """The probabilities of the labels were not kept, so this model of the noise only predicts."""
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


def _calibrated_to_format_4(state: State) -> None:
    state.setdefault("verbose", 0)
    state.setdefault("trusted_classes", None)
    if "estimators_" in state:
        state.setdefault("_batch", None)
    if "audit_" in state:  # the file may be the only copy of the answers, so it must keep them
        state["_stores_audit"] = True


def _calibrated_to_format_5(state: State) -> None:
    if "classes_" not in state:
        return
    state["_audited_classes"] = state["classes_"]
    noise = state["_noise"] = dict(state["_noise"])
    noise["vote_log_proba"] = noise.pop("log_chances")
    if batch := state["_batch"]:
        batch = {name: value for name, value in batch.items() if name != "has_rate"}
        state["_batch"] = batch | {"has_stored_digests": batch["baseline"] is None}


def _gather_record(state: State) -> None:
    """Move an audit's index, ledger and context into the fields of one Record."""
    state.setdefault("noise_interval", (np.nan, np.nan))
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
    record = state["_record"] = context | {name: ledger[name] for name in kept if name in ledger}
    record |= {
        "classes": state["classes"].copy(),
        "given_label": state["given_label"].copy(),
        "labels_now": ledger["given"],
        "labels": ledger["given"],
        "index": index,
        "draws": draws,
    }
    if "votes" in context:
        votes = zip(("rows", "annotators", "labels"), context["votes"], strict=True)
        record["votes"] = dict(votes)
    state["true_proba"] = state["true_proba"].copy()  # it may be the ledger's own array
    # These audits gave the apparent rate as their `noise_rate`, until they had answers.
    record.setdefault("has_verdict", not np.isnan(state["noise_rate"]))
    record["apparent_rate"] = state["noise_rate"]
    if (record["answers"] >= 0).any():
        rows = np.flatnonzero(record["weights"])
        doubt = 1 - record["first_proba"][rows, record["labels"][rows]]
        record["apparent_rate"] = float(np.average(doubt, weights=record["weights"][rows]))


def _drop_guesses(state: State) -> None:
    """Fold what an audit knew of changes to its table into the fields that are left."""
    record = state["_record"] = dict(state["_record"])
    record["stored_digests"] = record.pop("digests", None)
    record.pop("cell_digests", None)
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


def _separate_claims(state: State) -> None:
    """Rename three fields, and record what the audit may claim. It only showed NaN for the rest."""
    names = {"known_anyway": "targeted_rows", "aside": "ignored_rows", "has_verdict": "has_signal"}
    state["_record"] = {names.get(name, name): value for name, value in state["_record"].items()}
    state["_record"]["has_verdict"] = not np.isnan(state["transition_matrix"][0, 0])
    state["_record"]["has_rate"] = not np.isnan(state["noise_rate"])


CALIBRATED_STEPS: Steps = [
    (3, _add_noise_model),
    (4, _calibrated_to_format_4),
    (5, _calibrated_to_format_5),
]
AUDIT_STEPS: Steps = [(4, _gather_record), (5, _drop_guesses), (5, _separate_claims)]
