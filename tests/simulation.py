"""How often the statistics are right, where the truth is known. `python tests/simulation.py` prints the tables.

A patient's Dice is a logistic function of four normal terms: the patient's difficulty, which all methods share; how
the method suits the patient; the seed; and how that seed suits the patient. Patients' areas are log-normal, and some
patients have no tumour, so that only their false positives count. With one seed, an entry is one trained model, and so
its seed is a part of its truth.
"""

import itertools
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from scipy.special import expit

from histobench.statistics import compare_pair, resample, versus_best

MEAN, DIFFICULTY, SUITING, SEED_SUITING, AREA = 1.0, 0.6, 0.3, 0.2, 0.6
WITHOUT_TUMOUR, FALSE_AREA = 0.15, 0.5
SEED_NOISE = 0.2
SLIGHTLY, FAR = 0.05, 1.5
RELEASED = "5bee2b5:harness/histobench/board/statistics.py"


def true_score(seeds, advantage=0.0, seed_noise=SEED_NOISE):
    """The mean over seeds of the score on all patients. Areas are independent of scores, so they cancel."""
    points, weights = np.polynomial.hermite_e.hermegauss(40)
    weights, spread = weights / weights.sum(), np.linalg.norm([DIFFICULTY, SUITING, SEED_SUITING])
    dice = expit(MEAN + advantage + seed_noise * (seeds > 1) * points[:, None] + spread * points) @ weights
    return dice / (1 + WITHOUT_TUMOUR / (1 - WITHOUT_TUMOUR) * FALSE_AREA * (1 - dice)) @ weights


def entries(rng, patients, seeds, advantages, seed_noise=SEED_NOISE):
    difficulty, area = rng.normal(0, DIFFICULTY, patients), rng.lognormal(0, AREA, patients)
    has_tumour, made = rng.random(patients) > WITHOUT_TUMOUR, []
    for advantage in advantages:
        unsteady = 2 if advantage == -FAR else 1
        own = rng.normal(0, SUITING, patients) + rng.normal(0, unsteady * seed_noise * (seeds > 1), (seeds, 1))
        dice = expit(MEAN + advantage + difficulty + own + rng.normal(0, SEED_SUITING, (seeds, patients)))
        made.append(area * np.where(has_tumour, [dice, np.ones_like(dice)], [0 * dice, FALSE_AREA * (1 - dice)]))
    return made


def boards(trials, patients, seeds, advantages, seed_noise=SEED_NOISE):
    rng = np.random.default_rng([patients, seeds, len(advantages)])
    return (resample(entries(rng, patients, seeds, advantages, seed_noise)) for _ in range(trials))


def error_rates(trials, patients, seeds, count, seed_noise=SEED_NOISE):
    """The share of intervals that cover the truth, and the shares of boards with each of three mistakes."""
    truth, equal = true_score(seeds, 0, seed_noise), list(boards(trials, patients, seeds, [0] * count, seed_noise))
    slightly_best = boards(trials, patients, seeds, [SLIGHTLY] + [0] * (count - 1), seed_noise)
    best = max(2, count // 2)
    mixed = boards(trials, patients, seeds, [0] * best + [-FAR] * (count - best), seed_noise)
    return (
        np.mean([(each.low <= truth) & (truth <= each.high) for each in equal]),
        np.mean([versus_best(each).high[0] < 0 for each in slightly_best]),
        np.mean([(versus_best(each).high < 0).any() for each in equal]),
        np.mean([(versus_best(each).high[:best] < 0).any() for each in mixed]),
    )


def detectable(trials, patients, seeds):
    """Among 13 entries, one is ahead of twelve equal ones. The lead in score at which a given one of them is called
    worse 80% of the time: by comparing with the best, and by correcting for all pairs, as release 0.1.0 did."""
    leads, powers, rng, release = np.geomspace(0.3, 3, 14), [], np.random.default_rng(0), {}
    exec(subprocess.check_output(["git", "show", RELEASED], cwd=Path(__file__).parent), release)
    earlier = release["compare"]
    for lead in leads:
        made = [entries(rng, patients, seeds, [lead] + [0] * 12) for _ in range(trials // 40)]
        ours = [versus_best(resample(each)).high[1:] < 0 for each in made]
        powers.append([np.mean(ours), np.mean([each.beats[each.scores.argmax(), 1:] for each in map(earlier, made)])])
    gaps = [true_score(seeds, lead) - true_score(seeds) for lead in leads]
    return [np.interp(0.8, power, gaps) for power in np.transpose(powers)]


def power(trials, pilot, seeds, lead):
    """From pilots: the quartiles of `patients_needed` for the true difference, and the mean power with that many."""
    rng, difference = np.random.default_rng(0), true_score(seeds, lead) - true_score(seeds)
    pilots = [compare_pair(*entries(rng, pilot, seeds, [lead, 0], 0.05)) for _ in range(trials)]
    needed = [count for each in pilots if (count := each.patients_needed(difference))]
    found = [compare_pair(*entries(rng, count, seeds, [lead, 0], 0.05)).low > 0 for count in needed if count < 2000]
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
        header = "Patients | Seeds | Entries | Coverage | Best called worse | Any equal called worse | Among far worse"
        grid = itertools.product((12, 30), (1, 2, 3, 4, 5), (2, 5, 13))
        table(pool, trials, header, "{} | {} | {} | {:.1%} | {:.1%} | {:.1%} | {:.1%}", error_rates, grid)
        header = "Patients | Seeds | With the best | Over all pairs"
        table(pool, trials, header, "{} | {} | {:.3f} | {:.3f}", detectable, itertools.product((12, 30), (1, 3, 5)))
        header = "Pilot | Seeds | True difference | Patients needed | Power | Pilots that gave a number"
        grid = itertools.product((12, 30), (1, 3), (0.2, 0.35))
        table(
            pool, trials, header, "{0} | {1} | {3:.3f} | {5:.0f} ({4:.0f} to {6:.0f}) | {7:.0%} | {8:.0%}", power, grid
        )
