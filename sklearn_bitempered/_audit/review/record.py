"""All that an audit knows: its rows, the evidence about them, and the answers so far."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..._utils.validation.index import Index
from ..._utils.validation.label_matching import UNKNOWN
from ..noise.intervals import MIN_SAMPLE, Sample
from ..validation.answers import UNDECIDED
from ..validation.slips import are_only_corrections
from ..validation.tag_layout import TagLayout
from ..votes import Votes
from .keys import combine, hash_ids, hash_names
from .reasons import Reasons

# A stored record holds these fields as plain dicts.
STORED_AS_DICTS = {"votes": Votes, "idle_votes": Votes, "tags": TagLayout, "reasons": Reasons}
no_positions = partial(np.empty, 0, np.intp)


@dataclass(frozen=True, eq=False)
class Record:
    """Its arrays are never changed in place, and have the shape (n_rows,) unless noted.

    A label or an answer is a position in `classes`. With tags, each cell is a row.
    """

    # The rows
    classes: np.ndarray  # (n_classes,)
    given_label: np.ndarray  # as the user wrote them
    labels_now: np.ndarray  # the same labels, as positions in `classes`
    # The label that a row had when it was rechecked, so that a later correction still counts as an
    # error. For any other row it equals `labels_now`.
    labels: np.ndarray
    weights: np.ndarray  # 0 for a row that is not audited
    index: Index
    # The answers
    answers: np.ndarray  # a true class, UNKNOWN or UNDECIDED
    # Sorting by these gives the order in which sheets take their random rows. They are NaN for a
    # row that was answered before that order began.
    draws: np.ndarray
    # Rechecked because they ranked highest, and so left out of the random sample.
    targeted_rows: np.ndarray = field(default_factory=no_positions)
    # Confirmed rows that are not learnt from, as the errors found beside them have left the table.
    ignored_rows: np.ndarray = field(default_factory=no_positions)
    is_restarted: bool = False  # whether answers came from a table of other rows or labels
    # The user's own random sample, if it was drawn from the whole table, rows with no vote included
    table_sample: np.ndarray = field(default_factory=no_positions)
    # The hashes of the rows' cells, if there were any. With tags, one for each row of the table.
    cells: np.ndarray | None = None
    columns: list[str] | None = None
    # Only in an audit that release 0.4.0 stored: that release's hashes of the rows, and the draw up
    # to which its sample is complete, although rows that were added later are still open there.
    stored_digests: np.ndarray | None = None
    stored_reach: float = -np.inf
    # What some kinds of label add
    trusted: np.ndarray = field(default_factory=no_positions)  # classes whose labels are right
    votes: Votes | None = None  # like `labels`, as they were when their row was rechecked
    idle_votes: Votes | None = None  # of voters who never vary, which are rated but are no evidence
    table_weights: np.ndarray | None = None  # beside votes: the weights of rows with none too
    annotator_names: list[Any] | None = None
    tags: TagLayout | None = None
    # The evidence, which the base models and the fit of the noise fill in
    # The posterior of the true classes before any `update`, of shape (n_rows, n_classes).
    first_proba: np.ndarray = field(default_factory=lambda: np.empty(0))
    # A summary of the features, from which answers show where errors lie: (n_rows, n_covariates).
    covariates: np.ndarray = field(default_factory=lambda: np.empty(0))
    has_signal: bool = False  # whether the features or further votes predict the labels at all
    apparent_rate: float = np.nan  # the share of the labels that look wrong from the features
    segment: str | None = None  # the noisy one, in words
    in_segment: np.ndarray | None = None
    reasons: Reasons | None = None
    # What the audit may claim, as `with_claims` last decided
    has_verdict: bool = False  # which labels are wrong
    has_rate: bool = False  # how many are

    def as_state(self) -> dict[str, Any]:
        """Return the fields as arrays, numbers and built-in types."""
        state = {name: getattr(self, name) for name in self.__dataclass_fields__}
        return state | {name: state[name]._asdict() for name in STORED_AS_DICTS if state[name]}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Record:
        nested = filter(state.get, STORED_AS_DICTS)
        return cls(**state | {name: STORED_AS_DICTS[name](**state[name]) for name in nested})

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
    def is_open(self) -> np.ndarray:
        """The rows in doubt that have no answer yet, not even "?"."""
        return self.is_in_doubt & (self.answers == UNKNOWN)

    @property
    def informative_answers(self) -> np.ndarray:
        """The answers that say something about other rows, and UNKNOWN in place of the rest."""
        answers = np.where(self.is_in_doubt, self.answers, UNKNOWN)
        answers[self.ignored_rows] = UNKNOWN
        # Corrections without the confirmations would teach that every label is wrong. The top
        # suspects may truly all be, but then only other rows can show where the errors end.
        loose = np.setdiff1d(np.flatnonzero(answers >= 0), np.r_[self.targeted_rows, self.drawn])
        if self.has_only_corrections(loose):
            answers[loose] = UNKNOWN
        if self.has_only_corrections(np.flatnonzero(answers >= 0)) and not self.sample.is_enough:
            answers[:] = UNKNOWN
        return answers

    def has_only_corrections(self, rows: np.ndarray) -> bool:
        """Return whether the answers on `rows` confirm far fewer labels than the audit expects."""
        if not self.has_evidence:
            return False
        n_expected = np.nansum(self.first_proba[rows, self.labels[rows]])
        return are_only_corrections(self.answers[rows], self.labels[rows], n_expected)

    @property
    def truth(self) -> np.ndarray:
        """Each row's true class by its answer or its trusted label, and negative if it is open."""
        if not len(self.trusted):
            return self.answers
        is_trusted = (self.weights > 0) & ~self.is_in_doubt
        return np.where(is_trusted & (self.answers < 0), self.labels, self.answers)

    @property
    def sample_end(self) -> float:
        """The draw of the first open row in the random order. The rows before it are the sample."""
        is_open = self.is_open & (self.draws > self.stored_reach)
        return float(self.draws.min(where=is_open, initial=np.inf))

    @cached_property
    def drawn(self) -> np.ndarray:
        """The positions of the random rows."""
        return np.flatnonzero(self.is_in_doubt & (self.draws < self.sample_end))

    @cached_property
    def sample(self) -> Sample:
        """The random rows that stand for others, and those others."""
        population = self.is_in_doubt & (np.isfinite(self.draws) | (self.answers == UNDECIDED))
        is_enough = len(self.drawn) >= min(MIN_SAMPLE, int(population.sum()))
        population[self.targeted_rows[self.answers[self.targeted_rows] >= 0]] = False
        rows = self.drawn[population[self.drawn]]
        return Sample(population, rows, rows // self.width, is_enough)

    @property
    def width(self) -> int:
        """The number of the record's rows for each row of the table."""
        return len(self.tags.names) if self.tags else 1

    @property
    def n_table_rows(self) -> int:
        return len(self.labels) // self.width

    @property
    def table_index(self) -> Index:
        return self.tags.row_index if self.tags else self.index

    @property
    def unit(self) -> str:
        """The user's word for a row of the record."""
        return "cell" if self.tags else "row"

    def first_error_proba(self, rows: np.ndarray) -> np.ndarray:
        """Return the first audit's probabilities that the labels of `rows` are wrong."""
        return 1 - self.first_proba[rows, self.labels[rows]]

    @cached_property
    def ids(self) -> np.ndarray | None:
        """The hashes of the table's IDs, if it has any."""
        return hash_ids(self.table_index, self.n_table_rows)

    @property
    def keys(self) -> np.ndarray:
        """The hashes that name the rows."""
        return self.keys_by_position() if self.ids is None else self._with_tags(self.ids)

    def keys_by_position(self, *, with_cells: bool = True) -> np.ndarray:
        """Name each row by its position, and by the cells of the whole table in their order."""
        positions = np.arange(self.n_table_rows)
        table = combine(positions, self.cells).sum() if with_cells and self.cells is not None else 0
        return self._with_tags(combine(table, positions))

    def _with_tags(self, keys: np.ndarray) -> np.ndarray:
        if not self.tags:
            return keys
        # A new tag shifts the numbers of unnamed ones, so those match only in a matrix as wide.
        width = self.width * (set(self.tags.names) == set(range(self.width)))
        return combine(keys[:, None], hash_names(self.tags.names.tolist()), width).ravel()

    def hash_labels(self, labels: np.ndarray) -> np.ndarray:
        """Return one hash, of shape (1,), of all the rows with these labels, in any order."""
        names = hash_names(self.classes.tolist())[labels] * self.has_vote
        return combine(self.keys, names).sum(keepdims=True)

    def hash_columns(self) -> np.ndarray:
        """Return one hash, of shape (1,), of the columns' names. It is 0 if there are none."""
        return hash_names(self.columns or []).sum(keepdims=True)

    def random_order(self, seed: int) -> np.ndarray:
        """Return `draws`, which ignore the order of the IDs, and are new for any other rows."""
        keys = self.keys
        return combine(seed, keys.sum(), keys) / 2.0**64
