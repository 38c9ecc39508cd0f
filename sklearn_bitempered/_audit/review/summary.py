"""An audit in words: its findings, a few tables, and what to do next."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ..._utils.tables import printable
from ..._utils.validation.index import pandas_index
from ..._utils.validation.label_matching import UNKNOWN
from ..noise.intervals import MIN_SAMPLE
from ..noise.log_odds import rivals
from .estimates import weigh_answers
from .record import Record
from .rendering import Section, Summary
from .sampling import find_skipped

N_CONFUSIONS = 3
N_TOP_ROWS = 5
N_ANNOTATORS = 6
# Rechecking pays while at least this share of the next suspects are wrong.
MIN_HIT_RATE = 0.1
NEXT_SUSPECTS = 50
# Few wrong labels are left if their upper bound is under this share of the rows, or of those found.
FEW_OF_ROWS = 0.01
FEW_OF_FOUND = 0.25
# A random sample of this size, with equal weights, gives any rate to within these points.
ADVISED_SAMPLE = 100
ADVISED_SAMPLE_POINTS = 8


def summarise(audit: Any, record: Record) -> Summary:
    most_left = _most_left(audit, record)
    findings = _findings(audit, record, most_left)
    advice = _advice(audit, record, most_left)
    n_labels = len(record.labels)
    if tags := record.tags:
        heading = f"{n_labels:,} cells: {tags.n_rows:,} rows with {len(tags.names):,} tags"
        sections = [_worst_tags(audit, tags.names), _top_rows(audit, record, "row, tag")]
        *findings, advice = (re.sub(r"\brow", "cell", line) for line in (*findings, advice))
    else:
        heading = f"{n_labels:,} rows in {len(audit.classes):,} classes"
        sections = [
            _confusions(audit),
            _top_rows(audit, record, "row"),
            _annotators(audit.annotators),
        ]
    sections = [each for each in sections if len(each.table) > 1]
    findings += _flaws_in_sample(record)  # it quotes an ID, which must not be reworded above
    return Summary(f"Label audit of {heading}", findings, sections, advice)


def _findings(audit: Any, record: Record, most_left: float) -> list[str]:
    lines = []
    if audit.is_verified.any():
        n_found = _count_found(record, record.labels)
        n_corrected = n_found - _count_found(record, record.labels_now)
        lines.append(
            f"Rechecked: {audit.is_verified.sum():,} rows, of which {n_found:,} were wrong"
        )
        lines[-1] += f"; {n_corrected:,} have since been corrected" * (n_corrected > 0)
    is_audited = ~np.isnan(audit.error_proba)
    if not record.has_rate:
        lines += _no_rate(audit, record)
    else:
        lines += _rate(audit, record, most_left)
    if record.has_verdict:
        n_open = (audit.is_suspect & ~audit.is_verified).sum()
        lines.append(f"Suspect rows: {n_open:,} ({n_open / is_audited.sum():.1%})")
    if not record.has_verdict:
        return lines
    if n_left := np.count_nonzero(~record.has_vote):
        lines += [f"Rows with no vote: {n_left:,}, whose likely_label is from the features alone"]
    inside = is_audited if record.in_segment is None else record.in_segment
    if 0 < (inside & is_audited).sum() < is_audited.sum():  # a batch may lie all on one side
        within, beyond = (np.nanmean(audit.error_proba[rows]) for rows in (inside, ~inside))
        if round(within, 2) <= round(beyond, 2):  # its errors have since been corrected
            return lines
        lines.append(
            f"Noisy segment: {printable(record.segment)}. Of its {inside.sum():,} labels about "
            f"{within:.0%} look wrong, against {beyond:.0%} elsewhere. It may have been labelled "
            "carelessly, or only be hard to predict"
        )
    return lines


def _rate(audit: Any, record: Record, most_left: float) -> list[str]:
    low, high = audit.noise_interval
    basis = "exact" if low == high else f"90% interval {low:.1%} to {high:.1%}"
    if np.isnan(low):
        basis = "a rough guess that an earlier release made with no random sample"
    unit = " of the weight" * _is_weighted(record)
    at_most = f", and up to {most_left:,.0f}" if low < high else ""
    return [
        f"Estimated noise rate: {audit.noise_rate:.1%}{unit} ({basis})",
        f"Wrong labels left: about {audit.errors_left:,.0f}{at_most}",
    ]


def _no_rate(audit: Any, record: Record) -> list[str]:
    lines = ["The true share of wrong labels is unknown until enough random rows are rechecked"]
    if record.is_restarted:
        lines.append(
            "The table's rows or labels have changed, so the answers stay, but the rate starts anew"
        )
    apparent = audit.apparent_noise_rate
    if np.isnan(apparent):
        return [*lines, "The features do not predict the labels: noise cannot be told from overlap"]
    amount = f"about {apparent * np.count_nonzero(record.weights):,.0f} ({apparent:.1%})"
    amount = f"{apparent:.1%} of the weight" if _is_weighted(record) else amount
    evidence = "the features and the votes" if record.votes else "the features"
    return [
        *lines,
        f"Labels that look wrong from {evidence}: {amount}",
        "With labels from people or models the true share is usually far higher, since most of "
        "their errors look like right labels",
    ]


def _flaws_in_sample(record: Record) -> list[str]:
    """Say what keeps answers from narrowing the interval, and the cure."""
    if not record.has_evidence:
        return []
    unit = "cell" if record.tags else "row"
    if len(skipped := find_skipped(record)):
        name = printable(pandas_index(record.index, skipped).tolist()[0])
        return [
            f"The random {unit} {name} was skipped. Answer it, or write ?, so that later ones count"
        ]
    is_loose = record.informative_answers >= 0
    is_loose[record.targeted_rows] = is_loose[record.drawn] = False
    if not (record.sample.is_enough or record.is_restarted) and is_loose.sum() >= MIN_SAMPLE:
        return [
            f"If you drew the rechecked {unit}s at random, pass them to update with "
            "is_random=True. If they are from sheets, verified=audit keeps their rate"
        ]
    return []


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


def _confusions(audit: Any) -> Section:
    labels = audit.given_label[audit.is_suspect], audit.suggested_label[audit.is_suspect]
    pairs = Counter(zip(*(part.tolist() for part in labels), strict=True)).most_common(N_CONFUSIONS)
    confusions = [[repr(given), repr(other), f"{count:,}"] for (given, other), count in pairs]
    return Section("Commonest confusions", [["labelled", "may be", "rows"], *confusions])


def _worst_tags(audit: Any, names: np.ndarray) -> Section:
    given = audit.given_label.reshape(-1, len(names))
    suspects = (audit.is_suspect & ~audit.is_verified).reshape(given.shape)
    counts = np.array([given, suspects * (1 - given), suspects * given]).sum(axis=1).T
    worst = np.argsort(-suspects.sum(axis=0), kind="stable")[:N_TOP_ROWS]
    rows = [[printable(names[j]), *(f"{n:,}" for n in counts[j])] for j in worst]
    header = ["tag", "given", "may be missed", "may be stray"]
    return Section("Tags with the most suspects", [header, *rows] if suspects.any() else [])


def _top_rows(audit: Any, record: Record, name: str) -> Section:
    """List the most doubtful rows that are still open, even if none is a suspect."""
    rows = np.flatnonzero(record.is_in_doubt & (record.answers == UNKNOWN))
    rows = rows[np.argsort(-audit.error_proba[rows], kind="stable")[:N_TOP_ROWS]]
    others = audit.classes[rivals(audit.true_proba[rows], record.labels_now[rows])[1]]
    index = pandas_index(record.index, rows)
    columns = index, audit.given_label[rows], others, audit.error_proba[rows]
    table = [[name, "labelled", "may be", "chance"]] + [
        [printable(row), repr(given), repr(other), f"{min(p, 0.99):.0%}"]
        for row, given, other, p in zip(*(column.tolist() for column in columns), strict=True)
    ]
    # With no verdict, `error_proba` is only a ranking.
    table = table if record.has_verdict else [line[:-1] for line in table]
    return Section("Most doubtful " + ("cells" if record.tags else "rows"), table)


def _annotators(frame: Any) -> Section:
    if frame is None:
        return Section("", [])
    worst = frame.dropna().sort_values("balanced_accuracy", kind="stable")[:N_ANNOTATORS]
    rows = [
        [printable(name), f"{n:,}", f"{accuracy:.0%}", f"{balanced:.0%}"]
        for name, n, accuracy, balanced, _ in worst.itertuples()
    ]
    is_whole = len(frame) <= N_ANNOTATORS
    title = "Annotators" if is_whole else f"The least accurate of {len(frame):,} annotators"
    return Section(title, [["annotator", "labels", "accuracy", "balanced accuracy"], *rows])


def _advice(audit: Any, record: Record, most_left: float) -> str:
    if not record.has_evidence:
        return "Next: to_frame() ranks the rows to recheck. Audit again to learn from the answers."
    for_tags = "train on audit.likely_label.reshape(Y.shape)."
    refit = for_tags if record.tags else "fit with verified=audit."
    error_proba = audit.error_proba[(record.answers == UNKNOWN) & record.is_in_doubt]
    if not len(error_proba):
        return f"Next: no row is left to recheck, so {refit}"
    hits = np.sort(error_proba)[-NEXT_SUSPECTS:].mean()
    outlook = f"Next: about {hits:.0%} of the next suspects are wrong."
    if not record.has_interval:
        return _how_to_learn_the_rate(record, len(error_proba))
    n_rows = np.count_nonzero(record.weights) / record.width
    if hits >= MIN_HIT_RATE:
        return f"{outlook} Go on with to_recheck(); when you stop, {refit}"
    if most_left <= max(FEW_OF_ROWS * n_rows, FEW_OF_FOUND * _count_found(record, record.labels)):
        return f"{outlook} Few wrong labels can be left, so stop, and {refit}"
    return (
        f"{outlook} Suspects no longer pay, but up to {most_left:,.0f} wrong labels may remain "
        "that look like right ones. More sheets would narrow that down."
    )


def _how_to_learn_the_rate(record: Record, n_open: int) -> str:
    if n_open <= ADVISED_SAMPLE:
        return f"Next: recheck all that is left, by to_recheck({n_open}), and pass it to update()."
    weights = record.weights[record.weights > 0]
    points = ADVISED_SAMPLE_POINTS * np.sqrt(np.mean(weights**2)) / weights.mean()
    return (
        f"Next: {ADVISED_SAMPLE} random rechecks will tell the share within {points:.0f} points. "
        f"Fill in to_recheck({ADVISED_SAMPLE}, random_share=1), and pass it to update(). "
        f"to_recheck({3 * ADVISED_SAMPLE}) tells as much, and also finds errors to correct."
    )
