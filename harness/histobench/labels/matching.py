"""The true and the predicted cells of one case, paired one to one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from histobench.labels.cells import Cells
from histobench.labels.classes import IGNORE, MATCH_UM

TIE_UM = 1e-7
"""What a pair of unlike classes costs more, so that cells at one place pair with their like."""


@dataclass(frozen=True)
class Matching:
    """The cells are in µm. All take part, also those outside the fields, whose area is `field_mm2`.

    Cells within `match_um` are paired whatever their classes: as many as possible, by the least total distance.
    """

    true: Cells
    predicted: Cells
    true_in_field: np.ndarray
    predicted_in_field: np.ndarray
    field_mm2: float
    match_um: float = MATCH_UM

    @cached_property
    def partners(self) -> np.ndarray:
        """For each predicted cell, the index of its true one, or -1."""
        from histobench.labels.assignment import Edges, best_partners  # numba is slow to import

        edges = Edges.near(self.predicted.centres, self.true.centres, self.match_um)
        is_unlike = self.predicted.labels[edges.firsts] != self.true.labels[edges.seconds]
        edges = edges._replace(costs=edges.costs + TIE_UM * is_unlike)
        return best_partners(edges, len(self.predicted), len(self.true))

    @cached_property
    def true_counts(self) -> np.ndarray:
        """Whether each true cell counts: it lies in a field, and has a scored class."""
        return self.true_in_field & (self.true.labels != IGNORE)

    @cached_property
    def predicted_counts(self) -> np.ndarray:
        """Whether each predicted cell counts: its partner does, or it has none and lies in a field."""
        return np.where(self.partners < 0, self.predicted_in_field, np.append(self.true_counts, False)[self.partners])

    @cached_property
    def is_missed(self) -> np.ndarray:
        """Whether each true cell counts, and has no partner."""
        return self.true_counts & ~np.isin(np.arange(len(self.true)), self.partners)

    @cached_property
    def partner_labels(self) -> np.ndarray:
        """For each predicted cell, the class of its partner, or without one the number of classes."""
        return np.append(self.true.labels, self.true.scores.shape[1])[self.partners]

    @cached_property
    def confusion(self) -> np.ndarray:
        """(classes + 1, classes + 1): truth by row, prediction by column, and last the cells without a partner."""
        counted, classes = self.predicted_counts, self.true.scores.shape[1]
        confusion = np.zeros((classes + 1, classes + 1), np.int64)
        np.add.at(confusion, (self.partner_labels[counted], self.predicted.labels[counted]), 1)
        confusion[:-1, -1] = np.bincount(self.true.labels[self.is_missed], minlength=classes)
        return confusion

    def hits(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """The scores of a class's predicted cells that find a true cell of it, and of those that are false alarms.

        Only that class's cells are paired, from the highest score down, so the answer holds above any threshold.
        """
        from histobench.labels.assignment import Edges, partners_in_order

        true = self.true.centres[self.true_counts & (self.true.labels == label)]
        scores = self.predicted.own_scores
        own = np.flatnonzero(self.predicted.labels == label)
        own = own[np.argsort(-scores[own], kind="stable")]
        edges = Edges.near(self.predicted.centres[own], true, self.match_um)
        is_hit = partners_in_order(edges, len(own), len(true)) >= 0
        return scores[own[is_hit]], scores[own[~is_hit & self.predicted_counts[own]]]
