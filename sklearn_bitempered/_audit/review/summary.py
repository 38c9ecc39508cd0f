"""An audit in words: its findings, a few tables, and what to do next."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..._utils.tables import printable
from ..._utils.validation.index import pandas_index
from ..noise.intervals import MIN_SAMPLE, UPPER_END
from ..noise.log_odds import rivals
from .estimates import weigh_answers
from .record import Record
from .rendering import Summary
from .sampling import find_skipped

# The most lines in a table of rows, tags or confusions, and in that of the annotators.
N_LISTED = 5
N_ANNOTATORS = 6
# Rechecking pays while at least this share of the next suspects are wrong.
MIN_HIT_RATE = 0.1
NEXT_SUSPECTS = 50
# Few wrong labels are left if their upper bound is under this share of the rows, or of those found.
FEW_OF_ROWS = 0.01
FEW_OF_FOUND = 0.25
# The number of random rows that an audit with no rate asks for.
ADVISED_SAMPLE = 100


def summarise(audit: Any, record: Record) -> Summary:
    n_labels, most_left = len(record.labels), _most_left(audit, record)
    if tags := record.tags:
        heading = f"{n_labels:,} cells: {tags.n_rows:,} rows with {len(tags.names):,} tags"
        tables = {"Tags with the most suspects": _worst_tags(audit, tags.names)}
    else:
        heading = f"{n_labels:,} rows in {len(audit.classes):,} classes"
        tables = {"Commonest errors, found or suspected": _confusions(audit)}
    tables[f"Most doubtful {record.unit}s"] = _top_rows(audit, record)
    if record.votes:
        title = f"Annotators ({len(audit.annotators):,} in all), the least accurate first"
        tables[title] = _worst_annotators(audit.annotators)
    findings = [
        *_rechecks(audit, record),
        *(_rate(audit, record, most_left) if record.has_rate else _no_rate(audit, record)),
        *(_suspects(audit, record) if record.has_verdict else ()),
        *(_flaws_in_sample(record) if record.has_evidence else ()),
    ]
    tables = {title: table for title, table in tables.items() if len(table)}
    advice = f"Next step: {_advice(audit, record, most_left)}"
    return Summary(f"Label audit of {heading}", findings, tables, advice)


def _rechecks(audit: Any, record: Record) -> Iterator[str]:
    if n_rechecked := audit.is_verified.sum():
        n_found = _count_found(record, record.labels)
        yield f"Rechecked: {n_rechecked:,} {record.unit}s, of which {n_found:,} were wrong."
        if (n_corrected := n_found - _count_found(record, record.labels_now)) > 0:
            yield f"Of those wrong labels, {n_corrected:,} have since been corrected."


def _rate(audit: Any, record: Record, most_left: float) -> Iterator[str]:
    low, high = audit.noise_interval
    basis = "exact" if low == high else f"90% confidence interval {low:.1%} to {high:.1%}"
    if np.isnan(low):
        basis = "a rough guess that an earlier release made with no random sample"
    share = "the share of the weight on" if _is_weighted(record) else "the share of"
    yield f"Estimated noise rate: {audit.noise_rate:.1%} ({basis}). This is {share} wrong labels."
    at_most = f", and up to {most_left:,.0f}" if low < high else ""
    yield f"Wrong labels that are not yet found: about {audit.errors_left:,.0f}{at_most}."


def _no_rate(audit: Any, record: Record) -> Iterator[str]:
    yield f"The true share of wrong labels is unknown until you recheck random {record.unit}s."
    if record.is_restarted:
        yield "The table has changed. Your answers are kept, but the rate must be measured again."
    if np.isnan(apparent := audit.apparent_noise_rate):
        yield "The features do not predict the labels, so noise cannot be told from class overlap."
        return
    amount = f"about {apparent * np.count_nonzero(record.weights):,.0f} ({apparent:.1%})"
    amount = f"{apparent:.1%} of the weight" if _is_weighted(record) else amount
    evidence = "the features and the votes" if record.votes else "the features"
    yield f"Labels that look wrong, judging by {evidence}: {amount}."
    yield (
        "If people or models gave the labels, the true share is usually far higher, because most "
        "of their errors look like right labels."
    )


def _suspects(audit: Any, record: Record) -> Iterator[str]:
    is_audited = ~np.isnan(audit.error_proba)
    n_open = (audit.is_suspect & ~audit.is_verified).sum()
    share = n_open / is_audited.sum()
    yield f"Suspects, whose labels are doubtful enough to recheck: {n_open:,} ({share:.1%})."
    if n_left := np.count_nonzero(~record.has_vote):
        yield f"Rows with no vote: {n_left:,}. Their likely_label comes from the features alone."
    inside = is_audited if record.in_segment is None else record.in_segment
    if 0 < (inside & is_audited).sum() < is_audited.sum():  # a batch may lie all on one side
        within, beyond = (np.nanmean(audit.error_proba[rows]) for rows in (inside, ~inside))
        if round(within, 2) > round(beyond, 2):  # or else its errors have since been corrected
            yield (
                f"Noisy segment: {printable(record.segment)}. Of the {inside.sum():,} labels in "
                f"this part of the table about {within:.0%} look wrong, against {beyond:.0%} "
                "elsewhere. It may have been labelled carelessly, or only be hard to predict."
            )


def _flaws_in_sample(record: Record) -> Iterator[str]:
    """Say what keeps answers from narrowing the interval, and the cure."""
    is_loose = record.informative_answers >= 0
    is_loose[record.targeted_rows] = is_loose[record.drawn] = False
    if len(skipped := find_skipped(record)):
        name = printable(pandas_index(record.index, skipped).tolist()[0])
        yield (
            f"The random {record.unit} {name} was skipped, so the random ones after it do not "
            "count toward the noise rate. Answer it, or write ? if nobody can decide."
        )
    elif not (record.sample.is_enough or record.is_restarted) and is_loose.sum() >= MIN_SAMPLE:
        yield (
            f"If you drew the rechecked {record.unit}s at random, pass them to update() with "
            "is_random=True. If they came from to_recheck(), pass that audit itself as verified."
        )


def _count_found(record: Record, labels: np.ndarray) -> int:
    return int(np.sum((record.answers >= 0) & (record.answers != labels) & record.has_vote))


def _most_left(audit: Any, record: Record) -> float:
    """Return the upper end of the interval in rows, less the errors found; NaN if there is none."""
    is_audited = record.weights > 0
    high = audit.noise_interval[1]
    if _is_weighted(record) and not np.isnan(high):  # that is a share of the weight
        high = weigh_answers(replace(record, weights=is_audited.astype(float))).noise_rate[2]
    return high * is_audited.sum() - _count_found(record, record.labels_now)


def _is_weighted(record: Record) -> bool:
    return bool(np.ptp(record.weights[record.weights > 0]))


def _confusions(audit: Any) -> pd.DataFrame:
    labels = audit.given_label[audit.is_suspect], audit.suggested_label[audit.is_suspect]
    pairs = Counter(zip(*(part.tolist() for part in labels), strict=True)).most_common(N_LISTED)
    lines = [[repr(given), repr(other), f"{count:,}"] for (given, other), count in pairs]
    return pd.DataFrame(lines, columns=["given label", "suggested label", "rows"])


def _worst_tags(audit: Any, names: np.ndarray) -> pd.DataFrame:
    given = audit.given_label.reshape(-1, len(names))
    suspects = (audit.is_suspect & ~audit.is_verified).reshape(given.shape)
    counts = np.array([given, suspects * (1 - given), suspects * given]).sum(axis=1).T
    worst = np.argsort(-suspects.sum(axis=0), kind="stable")[:N_LISTED]
    lines = [[printable(names[j]), *(f"{n:,}" for n in counts[j])] for j in worst if suspects.any()]
    return pd.DataFrame(lines, columns=["tag", "rows tagged", "may be missed", "may not apply"])


def _top_rows(audit: Any, record: Record) -> pd.DataFrame:
    """List the most doubtful rows that are still open, even if none is a suspect."""
    rows = np.flatnonzero(record.is_open)
    rows = rows[np.argsort(-audit.error_proba[rows], kind="stable")[:N_LISTED]]
    others = audit.classes[rivals(audit.true_proba[rows], record.labels_now[rows])[1]]
    columns = {
        record.unit: map(printable, pandas_index(record.index, rows).tolist()),
        "given label": map(repr, audit.given_label[rows].tolist()),
        "likeliest other label": map(repr, others.tolist()),
    }
    if record.has_verdict:  # without one, `error_proba` is only a ranking
        columns["error probability"] = map("{:.0%}".format, audit.error_proba[rows].clip(max=0.99))
    return pd.DataFrame(columns)


def _worst_annotators(annotators: pd.DataFrame) -> pd.DataFrame:
    worst = annotators.dropna().sort_values("balanced_accuracy", kind="stable")[:N_ANNOTATORS]
    lines = [
        [printable(name), f"{n:,}", f"{accuracy:.0%}", f"{balanced:.0%}"]
        for name, n, accuracy, balanced, _ in worst.itertuples()
    ]
    return pd.DataFrame(lines, columns=["annotator", "labels", "accuracy", "balanced accuracy"])


def _advice(audit: Any, record: Record, most_left: float) -> str:
    if not record.has_evidence:
        return "to_frame() ranks the rows to recheck. Audit again to learn from the answers."
    train = "fit NoiseCalibratedClassifier with verified=audit."
    train = "train a model on audit.likely_label.reshape(Y.shape)." if record.tags else train
    if not len(error_proba := audit.error_proba[record.is_open]):
        return f"no {record.unit} is left to recheck, so {train}"
    if np.isnan(audit.noise_interval[0]):
        return _how_to_learn_the_rate(record, len(error_proba))
    hits = np.sort(error_proba)[-NEXT_SUSPECTS:].mean().clip(max=0.99)
    outlook = f"of the most doubtful labels not yet rechecked, about {hits:.0%} are wrong."
    n_rows = np.count_nonzero(record.weights) / record.width
    if hits >= MIN_HIT_RATE:
        return f"{outlook} Go on with audit.to_recheck(). When you stop, {train}"
    if most_left <= max(FEW_OF_ROWS * n_rows, FEW_OF_FOUND * _count_found(record, record.labels)):
        return f"{outlook} Few wrong labels remain, so stop rechecking, and {train}"
    return (
        f"{outlook} Rechecking those finds little, but up to {most_left:,.0f} wrong labels may "
        "remain that look like right ones. More random rechecks would narrow that figure down."
    )


def _how_to_learn_the_rate(record: Record, n_open: int) -> str:
    how = "fill in its column verified_label, and pass it to audit.update()."
    if n_open <= ADVISED_SAMPLE:
        return f"recheck all that is left. Get the table audit.to_recheck({n_open}), {how}"
    # The margin is widest at a rate of one half, and unequal weights widen it further.
    weights = record.weights[record.weights > 0]
    margin = ndtri(UPPER_END) / 2 * np.sqrt(np.mean(weights**2) / ADVISED_SAMPLE) / weights.mean()
    return (
        f"{ADVISED_SAMPLE} random rechecks will measure the share of wrong labels to within "
        f"{100 * margin:.0f} percentage points. Get the table audit.to_recheck({ADVISED_SAMPLE}, "
        f"random_share=1), {how} To find errors as well, take to_recheck({3 * ADVISED_SAMPLE})."
    )
