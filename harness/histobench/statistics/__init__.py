"""Intervals and comparisons, for the board, `compare` and the studies."""

from histobench.statistics.comparisons import Differences, all_pairs, versus_baseline, versus_best
from histobench.statistics.pair import Pair, compare_pair
from histobench.statistics.resampling import MIN_PATIENTS, RESAMPLES, Resampled, pooled_scores, resample
from histobench.statistics.significance import holm, paired_by_fold, welch
