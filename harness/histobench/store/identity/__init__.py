"""What is the same, what replaces what, and what is current. These are pure functions, and no other module decides it.

A model is known by its weights. Its recipe, cases and seed only find it for reuse. A data set is known by its name and
its images. What was asked for last is current, within one given name and seed by seed.
"""

from histobench.store.identity.differences import changes, code_versions, training_changes, training_versions
from histobench.store.identity.ids import (
    MemberKey,
    code_id,
    data_id,
    evaluation_id,
    family_id,
    grouped,
    is_of_model,
    members_id,
    members_settings_id,
    model_id,
    pooled_evaluation_id,
    pooled_family_id,
    pooled_weights_id,
    prediction_id,
    rechosen_family_id,
    recipe_id,
    search_id,
    tracked_id,
    weights_id,
)
from histobench.store.identity.reuse import copy_of, holds_under, reusable, upgraded
from histobench.store.identity.roles import drawing_rule, kept_roles, splits_told_by
from histobench.store.identity.scored import AnsweredRequest, ScoredModel, table_of
from histobench.store.identity.standing import Standing, are_known, entry_id, models_in_use, row_id, standings
from histobench.store.identity.versions import earlier_name, is_new_version, split_rule, tuned_patients, version_of
