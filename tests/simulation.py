"""How often the statistics are right, where the truth is known. `python tests/simulation.py` prints the tables.

A patient's Dice is a logistic function of four normal terms: the patient's difficulty, which all methods share; how
the method suits the patient; the seed; and how that seed suits the patient. Patients' areas are log-normal, and some
patients have no tumour, so that only their false positives count. With one seed, an entry is one trained model, and so
its seed is a part of its truth.

A mean of Dice has a second class, with areas of its own. A biomarker's error is the size of a normal difference, with
a bias and with a scale that those four terms set.
"""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from unittest import mock

import numpy as np
from scipy.special import expit, stdtrit

from histobench.statistics import Estimate, Jackknife, compare_pair, comparisons, rank

MEAN, DIFFICULTY, SUITING, SEED_SUITING = 1.0, 0.6, 0.3, 0.2
WITHOUT_TUMOUR, FALSE_AREA = 0.15, 0.5
SEED_NOISE = 0.2
SLIGHTLY, FAR = 0.05, 1.5
AREAS = {"Dice": 0.6, "Dice, very unequal areas": 1.5, "Mean of two Dice": 0.6, "Biomarker's error": 0}
"""For each kind of score, the standard deviation of the logarithm of a patient's area."""


def terms(rng, kind, patients, seeds, advantages, seed_noise=SEED_NOISE):
    """For each entry, (columns, 2, seeds, patients): the numerators and denominators."""
    columns = 2 if kind.startswith("Mean") else 1
    shape = columns, 1, patients
    difficulty, shared = rng.normal(0, DIFFICULTY, patients), rng.normal(0.5, 0.7, patients)
    area, has_class, made = rng.lognormal(0, AREAS[kind], shape), rng.random(shape) > WITHOUT_TUMOUR, []
    for advantage in advantages:
        unsteady = 2 if advantage == -FAR else 1
        own = rng.normal(0, SUITING, shape) + rng.normal(0, unsteady * seed_noise * (seeds > 1), (seeds, 1))
        skill = advantage + difficulty + own + rng.normal(0, SEED_SUITING, (columns, seeds, patients))
        if kind.startswith("Biomarker"):
            errors = 0.05 * np.exp(-skill / 2) * np.abs(shared + rng.normal(0, 0.6, patients))
            made.append(np.stack([errors, np.ones_like(errors)], axis=1))
        else:
            dice = expit(MEAN + skill)
            below = np.where(has_class, 1, FALSE_AREA * (1 - dice))
            made.append(np.stack([area * has_class * dice, area * below], axis=1))
    return made


@cache
def true_score(kind, seeds, advantage=0.0, seed_noise=SEED_NOISE):
    """The mean over seeds of the score on very many patients. Areas are independent of scores, so they cancel."""
    points, weights = np.polynomial.hermite_e.hermegauss(9)
    offsets = advantage + seed_noise * (seeds > 1) * points
    with mock.patch.dict(AREAS, {kind: 0}):
        scores = [terms(np.random.default_rng(0), kind, 400_000, 1, [each])[0].sum(axis=(0, 2, 3)) for each in offsets]
    return np.array([above / below for above, below in scores]) @ weights / weights.sum()


def estimate(own):
    """Of the mean of an entry's columns, as the board makes it."""
    seeds = [[Jackknife.of_ratio(*column[:, seed]) for column in own] for seed in range(own.shape[2])]
    return Estimate.of([Jackknife.mean(each) for each in seeds])


def boards(trials, kind, patients, seeds, advantages):
    rng = np.random.default_rng([patients, seeds, len(advantages)])
    return [list(map(estimate, terms(rng, kind, patients, seeds, advantages))) for _ in range(trials)]


def ranking(kind, board):
    return rank([each.times(-1 if kind.startswith("Biomarker") else 1) for each in board])


def error_rates(trials, kind, patients, seeds, count):
    """The share of intervals that cover the truth, and the shares of boards with each of three mistakes."""
    truth, equal = true_score(kind, seeds), boards(trials, kind, patients, seeds, [0] * count)
    slightly_best = boards(trials, kind, patients, seeds, [SLIGHTLY] + [0] * (count - 1))
    best = max(2, count // 2)
    mixed = boards(trials, kind, patients, seeds, [0] * best + [-FAR] * (count - best))
    return (
        np.mean([low <= truth <= high for board in equal for each in board for low, high in [each.interval(0, 1)]]),
        np.mean([ranking(kind, each).is_worse[0] for each in slightly_best]),
        np.mean([ranking(kind, each).beats.any() for each in equal]),
        np.mean([ranking(kind, each).beats[:best, :best].any() for each in mixed]),
    )


def over_boards(trials, kind, patients, seeds):
    """The range of the coverage and the highest of each error rate, over boards of 2, 5 and 13 entries."""
    rates = np.array([error_rates(trials, kind, patients, seeds, count) for count in (2, 5, 13)])
    return rates[:, 0].min(), *rates.max(axis=0)


def without_corrections(trials, kind, patients, count):
    """How often equal entries are told apart: as the board does it, and without each of its two additions."""

    def by_pooled_variance(found):
        mean = np.square(found.errors)[~np.eye(len(found.by_seeds), dtype=bool)].mean()
        freedom = found.patient_freedom * (len(found.by_seeds) - 1)
        return np.full_like(found.errors, np.sqrt(mean)) * stdtrit(
            freedom, comparisons.tukey_level(len(found.by_seeds))
        )

    def rate(made):
        return np.mean([ranking(kind, each).beats.any() for each in made])

    rng, equal = np.random.default_rng(0), []
    unsteadiness = np.where(np.arange(count) % 4 == 0, 0.12, 0.04)[:, None]  # every fourth entry varies more
    for _ in range(trials):
        area, dice = rng.lognormal(0, AREAS[kind], patients), rng.normal(0.7, 0.06, patients)
        own = dice + unsteadiness * rng.standard_normal((count, patients))
        equal.append([Estimate.of([Jackknife.of_ratio(area * each, area)]) for each in own])
    every_patient = [[replace(each, patient_freedom=patients - 1) for each in board] for board in equal]
    with mock.patch.object(comparisons, "tukey_margins", by_pooled_variance):
        pooled = rate(equal)
    return rate(equal), rate(every_patient), pooled


def detectable(trials, patients, seeds):
    """Among 13 entries, one is ahead of twelve. The lead at which a given one is called worse 80% of the time."""
    leads, gaps, powers = np.geomspace(0.3, 3, 14), [], []
    for lead in leads:
        made = boards(trials // 40, "Dice", patients, seeds, [lead] + [0] * 12)
        powers.append(np.mean([rank(each).is_worse[1:] for each in made]))
        gaps.append(true_score("Dice", seeds, lead) - true_score("Dice", seeds))
    return [np.interp(0.8, powers, gaps)]


def power(trials, pilot, seeds, lead):
    """From pilots: the quartiles of `patients_needed` for the true difference, and the mean power with that many."""
    rng, difference = (
        np.random.default_rng(0),
        true_score("Dice", seeds, lead, 0.05) - true_score("Dice", seeds, 0, 0.05),
    )

    def compared(patients):
        return compare_pair(*map(estimate, terms(rng, "Dice", patients, seeds, [lead, 0], 0.05)))

    needed = [count for _ in range(trials) if (count := compared(pilot).patients_needed(pilot, difference))]
    found = [compared(count).low > 0 for count in needed if count < 2000]
    return difference, *np.percentile(needed, [25, 50, 75]), np.mean(found), len(needed) / trials


def table(pool, trials, header, line, function, settings):
    print(f"\n| {header} |\n{'|--:' * (header.count('|') + 1)}|")
    settings = list(settings)
    for setting, result in zip(
        settings, pool.map(function, itertools.repeat(trials), *zip(*settings, strict=True)), strict=True
    ):
        print(f"| {line.format(*setting, *result)} |", flush=True)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 4000
    with ProcessPoolExecutor() as pool:
        header = "Score | Patients | Seeds | Coverage | Best called worse | Equals told apart | Among far worse"
        line = "{} | {} | {} | {:.1%} to {:.1%} | {:.1%} | {:.1%} | {:.1%}"
        table(pool, trials, header, line, over_boards, itertools.product(AREAS, (12, 30), (1, 2, 3)))
        header = "Score | Entries | The board | With every patient counted | With the pooled variance alone"
        grid = itertools.product(list(AREAS)[:2], [12], (2, 13))
        table(pool, trials, header, "{0} | {2} | {3:.1%} | {4:.1%} | {5:.1%}", without_corrections, grid)
        table(
            pool,
            trials,
            "Patients | Seeds | Lead",
            "{} | {} | {:.3f}",
            detectable,
            itertools.product((12, 30), (1, 3, 5)),
        )
        header = "Pilot | Seeds | True difference | Patients needed | Power | Pilots that gave a number"
        grid = itertools.product((12, 30), (1, 3), (0.2, 0.35))
        table(
            pool, trials, header, "{0} | {1} | {3:.3f} | {5:.0f} ({4:.0f} to {6:.0f}) | {7:.0%} | {8:.0%}", power, grid
        )
