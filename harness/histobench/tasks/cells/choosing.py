"""The threshold and the class weights that do best on val, from one prediction of each case."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

import numpy as np

from histobench.api import Matching, OpenCase
from histobench.labels import Prediction
from histobench.tasks.cells.counting import matching_of
from histobench.tasks.cells.f1 import mean_f1
from histobench.tasks.cells.prediction import CellPrediction
from histobench.tasks.choosing import Rule, Trial, best_threshold, best_weights


def threshold_for_f1(predictions: Iterable[tuple[OpenCase, Prediction]]) -> float:
    matchings = [matching_of(case, prediction) for case, prediction in predictions]

    def merit(threshold: float) -> float:
        confusion = np.sum([_above(matching, threshold).confusion for matching in matchings], axis=0)
        return float(np.nan_to_num(mean_f1(confusion)))

    return best_threshold(merit)


def _above(matching: Matching, threshold: float) -> Matching:
    kept = matching.predicted.scores.sum(axis=1) >= threshold
    in_field = matching.predicted_in_field[kept]
    return replace(matching, predicted=matching.predicted.only(kept), predicted_in_field=in_field)


def choose(trial: Trial) -> tuple[Rule, float]:
    """The threshold, and then the weights."""
    method, own = trial.method, trial.method.threshold
    method.threshold = 0
    found = [trial.predict(case) for case in trial.tracked()]
    method.threshold = own

    def decided(prediction: Prediction, rule: Rule) -> Prediction:
        assert isinstance(prediction, CellPrediction)
        cells = prediction.cells.decided(rule.threshold, rule.weights)
        return prediction.with_cells(cells).renamed(trial.setup.classes, trial.classes)

    @cache
    def value(rule: Rule) -> float:
        return trial.value(trial.cases, (decided(prediction, rule) for prediction in found))

    def merit(threshold: float | None, weights: tuple[float, ...] | None = None) -> float:
        return trial.merit(value(Rule(threshold, weights)))

    threshold = max(own, best_threshold(merit), key=merit)
    best = Rule(threshold, best_weights(trial.tied, lambda weights: merit(threshold, weights)))
    best = max(Rule(own), Rule(threshold), best, key=lambda rule: merit(*rule))
    return Rule() if best == Rule(own) else best, value(best)
