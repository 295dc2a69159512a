"""Any column as the score that ranks: from the stored counts of cases to its value on any set of patients."""

from histobench.measures import Tallies
from histobench.scores.asking import question_of, standard_of
from histobench.scores.biomarkers import Agreement
from histobench.scores.metrics import MetricMeasure
from histobench.scores.score import Score, Scores, own_measures, score_of, shifted_score, usual_score
