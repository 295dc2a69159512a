"""A data set's cases and classes: listed, split and checked."""

from histobench.cohort.cases import SPLITS, Case, Cohort, OpenCase, Split
from histobench.cohort.checks import examine
from histobench.cohort.facts import CaseFacts
from histobench.cohort.folder import read_folder, read_question, write_folder
from histobench.cohort.folds import Facts, fewer_patients, patch_folds, patient_folds, site_folds
from histobench.cohort.partners import Partners
from histobench.cohort.question import Biomarker, Names, Question
from histobench.cohort.references import References, read_references
from histobench.cohort.splits import ROLES, Role, by_site, with_one_spelling, with_splits
