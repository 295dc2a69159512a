"""Several entries compared at once: with the best, with a baseline, and each with every other."""

from dataclasses import dataclass

import numpy as np

from histobench.statistics.resampling import LEVEL, Resampled


@dataclass(frozen=True)
class Differences:
    """With 95% intervals that allow for the number of comparisons. Where one holds 0, the two are undecided."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray


def versus_best(found: Resampled) -> Differences:
    """Each score minus the best. An entry is worse exactly where its interval lies below 0.

    Entries leave the running one by one, the most clearly beaten first. One leaves if those that remain are not all
    alike, as in Hansen's model confidence set, and if one of them beats it by Hsu's comparison with the best.
    """
    running, gaps = list(range(len(found.scores))), found.scores - found.scores.max()
    (low, high), leader = np.zeros((2, len(gaps))), int(gaps.argmax())
    p_values = np.array([found.differences(entry, running).below for entry in running])

    def bounds(entry: int) -> tuple[float, float]:
        others = [place for place, each in enumerate(running) if each != entry]
        against = rest.differences(running.index(entry), others)
        margins = against.margins((-against.draws).max(axis=0))
        return gaps[entry] - margins[others.index(running.index(leader))], (against.values + margins).min()

    while len(running) > 1 and _differ(rest := found.among(running)):
        entry = min(set(running) - {leader}, key=lambda each: p_values[each, running].min())
        low[entry], high[entry] = bounds(entry)
        if high[entry] >= 0:
            break
        running.remove(entry)
    for entry in set(running) - {leader}:
        low[entry], high[entry] = bounds(entry)
        high[entry] = max(0, high[entry])
    return Differences(gaps, low.clip(-1), high.clip(max=1))


def _differ(found: Resampled) -> bool:
    """Whether any of them can be told from their mean.

    A departure from the mean is skewed, so an entry that met no bad patient seems both better and steadier than it is.
    So no margin is taken to be below that of the median standard error.
    """
    departures = found.departures()
    usual = np.median(departures.errors) * np.quantile(departures.extremes, LEVEL)
    return bool((np.abs(departures.values) > departures.margins(departures.extremes).clip(usual)).any())


def versus_baseline(found: Resampled, baseline: int) -> Differences:
    """Each score minus the baseline's, as in Dunnett's test."""
    against = found.differences(baseline, range(len(found.scores)))
    return _within(-against.values, against.margins(against.extremes))


def all_pairs(found: Resampled) -> Differences:
    """(entries, entries): each score minus each other, by max-T."""
    entries = range(len(found.scores))
    extremes = np.max([found.differences(entry, entries).extremes for entry in entries], axis=0)
    margins = np.array([found.differences(entry, entries).margins(extremes) for entry in entries])
    return _within(found.scores[:, None] - found.scores, margins)


def _within(values: np.ndarray, margins: np.ndarray) -> Differences:
    return Differences(values, (values - margins).clip(-1), (values + margins).clip(max=1))
