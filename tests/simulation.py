"""How often the board's intervals are right, where the truth is known. `python tests/simulation.py` prints the table.

A patient's Dice is a logistic function of four normal terms: the patient's difficulty, which all methods share; how
the method suits the patient; the seed; and how that seed suits the patient. Patients' areas are log-normal.
"""

import numpy as np
from scipy.special import expit

from histobench.statistics import compare

MEAN, DIFFICULTY, SUITING, SEED_SUITING, AREA = 1.0, 0.6, 0.3, 0.2, 0.5


def true_score(seed_noise, advantage=0.0):
    """Over all patients and seeds. Areas are independent of scores, so this is the mean of the logistic."""
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    spread = np.linalg.norm([DIFFICULTY, SUITING, SEED_SUITING, seed_noise])
    return expit(MEAN + advantage + spread * points) @ weights / weights.sum()


def board(rng, patients, seeds, seed_noise, advantages):
    difficulty, area = rng.normal(0, DIFFICULTY, patients), np.tile(rng.lognormal(0, AREA, patients), (seeds, 1))
    entries = []
    for advantage in advantages:
        own = rng.normal(0, SUITING, patients) + rng.normal(0, seed_noise, (seeds, 1))
        dice = expit(MEAN + advantage + difficulty + own + rng.normal(0, SEED_SUITING, (seeds, patients)))
        entries.append(np.array([dice * area, area]))
    return compare(entries)


def rates(patients, seeds, seed_noise, advantages=(0, 0), trials=2000):
    """The share of intervals that cover the truth, and of boards on which any two entries are told apart."""
    rng = np.random.default_rng(0)
    truth = np.array([true_score(seed_noise, advantage) for advantage in advantages])
    boards = [board(rng, patients, seeds, seed_noise, advantages) for _ in range(trials)]
    covered = [(each.low <= truth) & (truth <= each.high) for each in boards]
    return np.mean(covered), np.mean([each.beats.any() for each in boards])


if __name__ == "__main__":
    print("| Patients | Seeds | Seed noise | Coverage | 2 equal methods told apart | Any of 5 equal told apart |")
    print("|--:|--:|--:|--:|--:|--:|")
    for setting in [(patients, *rest) for patients in (30, 12) for rest in [(3, 0.1), (3, 0.3), (2, 0.3), (5, 0.3)]]:
        (coverage, of_two), (_, of_five) = rates(*setting), rates(*setting, [0] * 5)
        print("| {} | {} | {} | {:.1%} | {:.1%} | {:.1%} |".format(*setting, coverage, of_two, of_five))
