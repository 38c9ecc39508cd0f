"""Bring stored classifiers, searches and their displays up to date. See `Versioned`."""

from .._utils.stored import State, Steps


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


def _add_spreads(state: State) -> None:
    state.setdefault("spreads", None)


def _add_validation_curve(state: State) -> None:
    if "coefs_" in state:
        state["validation_loss_curve_"] = None


def _drop_automatic_class_weight(state: State) -> None:
    """Any weights that the search found are in its fitted models, which predict as they did."""
    if state["class_weight"] == "auto":
        state["class_weight"] = None


def _add_l1_ratio(state: State) -> None:
    state["l1_ratio"] = "auto"


def _keep_far_counts(state: State) -> None:
    """A stream's unfinished window also counted the cells that are not 0."""
    if window := state.get("_stream", {}).get("window"):
        window["n_far"] = window["counts"][0]


def _add_choice(state: State) -> None:
    state.update(choice=None, gain=None)


CLASSIFIER_STEPS: Steps = [
    (2, _add_fitted_alpha),
    (5, _add_validation_curve),
    (5, _keep_far_counts),
    (5, _add_l1_ratio),
]

SEARCH_STEPS: Steps = [
    (2, _add_best_params),
    (5, _drop_automatic_class_weight),
    (5, _add_l1_ratio),
]

DASK_STEPS: Steps = [
    (3, _add_column_names),
    (5, _add_l1_ratio),
]

DISPLAY_STEPS: Steps = [
    (2, _add_spreads),
    (5, _add_choice),
]
