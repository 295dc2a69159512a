"""The threshold with the best pooled score, from one prediction of each case."""

from collections.abc import Iterable

import numpy as np

from histobench.api import THRESHOLDS, Comparison, Overlaps, dice_terms


def best_for_pixels(blocks: Iterable[Comparison]) -> float:
    """By the target's F1."""
    false, true = np.sum([block.reaching for block in blocks], axis=0)
    return _best(*dice_terms(true, true[0], true + false))


def best_for_nuclei(cases: Iterable[tuple[Overlaps, np.ndarray]]) -> float:
    """By PQ, from each case's overlaps and its nuclei's scores. Dropping a nucleus changes no other's match."""
    numerator, denominator = np.zeros((2, len(THRESHOLDS)))
    for overlaps, scores in cases:
        kept = scores[overlaps.predicted_ids - 1, None] >= THRESHOLDS
        numerator += overlaps.matched_iou @ kept[overlaps.predicted[overlaps.matched]]
        denominator += (len(overlaps.true_px) + kept.sum(axis=0)) / 2
    return _best(numerator, denominator)


def _best(numerator: np.ndarray, denominator: np.ndarray) -> float:
    """Of the hundredths between 0 and 1; the middle one of those that tie."""
    scores = (numerator / np.maximum(denominator, 0.5))[1:-1]
    best = np.flatnonzero(scores == scores.max())
    return (int(best[len(best) // 2]) + 1) / 100
