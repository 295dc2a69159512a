"""The stored counts of cases as arrays, and what turns them into columns."""

from histobench.measures.measure import Measure, Ratios, Values, ratio
from histobench.measures.tallies import Key, Tallies
