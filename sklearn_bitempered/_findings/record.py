"""All that an audit knows: its rows, the evidence about them, and the answers so far."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from .._data.votes import Votes
from .._noise.intervals import MIN_SAMPLE, Sample
from .._validation.answers import UNDECIDED, UNKNOWN
from .._validation.index import Index
from .._validation.slips import are_only_corrections
from .._validation.tags import TagLayout
from .keys import Keys
from .reasons import Reasons

# A stored record holds these fields as plain dicts.
NESTED = {"votes": Votes, "tags": TagLayout, "reasons": Reasons}
no_positions = partial(np.empty, 0, np.intp)


@dataclass(frozen=True, eq=False)
class Record:
    """Its arrays are never changed in place, and have the shape (n_rows,) unless noted.

    A label or an answer is a position in `classes`. With tags, each cell is a row.
    """

    # The rows
    classes: np.ndarray  # (n_classes,)
    given_label: np.ndarray  # as the user wrote them
    labels_now: np.ndarray
    labels: np.ndarray  # the same, but for a rechecked row as it was then: the pair is the evidence
    weights: np.ndarray  # 0 for a row that is not audited
    index: Index
    digests: np.ndarray | None  # None if rows are known only by their position
    # The answers
    answers: np.ndarray  # a true class, UNKNOWN or UNDECIDED
    draws: np.ndarray  # sort the rows into the random order; NaN for one that came answered
    known_anyway: np.ndarray = field(default_factory=no_positions)  # suspects, even if drawn too
    # What carries answers over from one table to the next
    cell_digests: np.ndarray | None = None  # beside those of IDs
    added: np.ndarray = field(default_factory=no_positions)  # rows that earlier sheets never saw
    aside: np.ndarray = field(default_factory=no_positions)  # rows whose answers teach nothing
    earlier_error: np.ndarray | None = None  # what those taught: the chance of an error, or NaN
    # What some kinds of label add
    trusted: np.ndarray = field(default_factory=no_positions)  # classes never wrong
    votes: Votes | None = None  # like `labels`, as they were when their row was rechecked
    annotator_names: list[Any] | None = None
    tags: TagLayout | None = None
    # The evidence, which the members and the fit of the noise fill in
    first_proba: np.ndarray = field(default_factory=lambda: np.empty(0))  # (n_rows, n_classes)
    covariates: np.ndarray = field(default_factory=lambda: np.empty(0))  # (n_rows, n_covariates)
    has_verdict: bool = False  # whether the features predict the labels at all
    apparent_rate: float = np.nan  # the share of the labels that look wrong from the features
    has_rate: bool = False  # whether that explains the models' mistakes, or a rate was once given
    segment: str | None = None  # the careless one, in words
    in_segment: np.ndarray | None = None
    reasons: Reasons | None = None

    def as_state(self) -> dict[str, Any]:
        """Return the fields as arrays, numbers and built-in types."""
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return state | {name: state[name]._asdict() for name in NESTED if state[name]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Record:
        nested = {name: kind(**state[name]) for name, kind in NESTED.items() if state.get(name)}
        return cls(**state | nested)

    @property
    def has_evidence(self) -> bool:
        return bool(self.first_proba.size)

    @property
    def has_vote(self) -> np.ndarray:
        """A row with none is not audited, but the features give it a class and so a label."""
        if self.votes is None:
            return np.ones(len(self.labels), bool)
        return np.bincount(self.votes.rows, minlength=len(self.labels)) > 0

    @cached_property
    def is_in_doubt(self) -> np.ndarray:
        """The audited rows whose label is not trusted."""
        return (self.weights > 0) & ~np.isin(self.labels, self.trusted)

    @property
    def telling_answers(self) -> np.ndarray:
        """The answers that say something about other rows, and UNKNOWN in place of the rest."""
        answers = np.where(self.is_in_doubt, self.answers, UNKNOWN)
        answers[self.aside] = UNKNOWN
        # Corrections without the confirmations would teach that every label is wrong. The top
        # suspects may truly all be, but then only other rows can show where the errors end.
        loose = np.setdiff1d(np.flatnonzero(answers >= 0), np.r_[self.known_anyway, self.drawn])
        if self._are_only_corrections(loose):
            answers[loose] = UNKNOWN
        if self._are_only_corrections(np.flatnonzero(answers >= 0)) and not self.sample.is_enough:
            answers[:] = UNKNOWN
        return answers

    def _are_only_corrections(self, rows: np.ndarray) -> bool:
        if not self.has_evidence:
            return False
        n_expected = self.expected_confirmations(rows)
        return are_only_corrections(self.answers[rows], self.labels[rows], n_expected)

    def expected_confirmations(self, rows: np.ndarray) -> float:
        """Return how many labels of `rows` the first audit takes to be right."""
        return float(np.nansum(self.first_proba[rows, self.labels[rows]]))

    @property
    def truth(self) -> np.ndarray:
        """Each row's true class by its answer or its trusted label, and negative if it is open."""
        if not len(self.trusted):
            return self.answers
        is_trusted = (self.weights > 0) & ~self.is_in_doubt
        return np.where(is_trusted & (self.answers < 0), self.labels, self.answers)

    @property
    def sample_end(self) -> float:
        """The draw at which the answered start of the random order ends."""
        is_old = self.is_in_doubt & np.isfinite(self.draws)
        is_open = is_old & (self.answers == UNKNOWN)
        is_old[self.added] = False
        # Earlier sheets passed over the rows that were added since, so those do not end it.
        end = self.draws.min(where=is_open & is_old, initial=np.inf)
        reach = self.draws.max(where=is_old & (self.draws < end), initial=-np.inf)
        return float(self.draws.min(where=is_open & (self.draws > reach), initial=np.inf))

    @cached_property
    def drawn(self) -> np.ndarray:
        """The positions of the random rows. Those added since an earlier audit may be open."""
        return np.flatnonzero(self.is_in_doubt & (self.draws < self.sample_end))

    @cached_property
    def sample(self) -> Sample:
        """The random rows that stand for others, and those others."""
        population = self.is_in_doubt & (np.isfinite(self.draws) | (self.answers == UNDECIDED))
        is_enough = len(self.drawn) >= min(MIN_SAMPLE, int(population.sum()))
        population[self.known_anyway[self.answers[self.known_anyway] >= 0]] = False
        rows = self.drawn[population[self.drawn]]
        return Sample(
            population, rows, rows // (len(self.tags.names) if self.tags else 1), is_enough
        )

    def first_doubt(self, rows: np.ndarray) -> np.ndarray:
        """Return the first audit's chances that the labels of `rows` are wrong."""
        return 1 - self.first_proba[rows, self.labels[rows]]

    def without_ids(self) -> Record:
        return self if self.cell_digests is None else replace(self, digests=self.cell_digests)

    def rows_with(self, digests: np.ndarray) -> np.ndarray:
        """Return the positions of all rows that have one of the `digests`."""
        return np.flatnonzero(pd.Index(self.digests, copy=False).isin(digests))

    def keys(self, among: Any = np.s_[:], labels: np.ndarray | None = None) -> Keys:
        """Return the keys of the rows `among`, with any `labels` in place of the record's."""
        labels = np.where(self.has_vote, self.labels if labels is None else labels, -1)
        digests = np.arange(len(labels), dtype=np.uint64) if self.digests is None else self.digests
        return Keys.of(digests[among], labels[among], self.classes)
