"""Whatever users do, each ranked score is true, nothing is lost, and no test patient was seen. See histories.py."""

import contextlib

import pytest

from histories import Laboratory, try_histories
from store_faults import FAULTS

HISTORIES = {
    "same_recipe_other_weights": ["has lost a model", ("from_run", "A", "B", "second")],
    "lost_and_trained_again": [
        "has no weights",
        ("lose_files", "A", "model/weights.json", 0),
        ("train", "A", "ours", "0", 9),
    ],
    "moved_then_corrected": [
        "two versions",
        ("move_the_data", False),
        ("correct_a_mask", True, 0),
        ("train", "A", "ours", "0"),
    ],
    "every_seed_is_scored_again": [
        "has lost a model",
        ("correct_a_mask", True, 0),
        ("from_run", "B", "A", "toy"),
        ("from_run", "A", "A", "toy"),
    ],
    "source_is_dropped": ["has lost a model", ("from_run", "A", "B", "second"), ("drop", "A", 0, False)],
    "two_named_experiments": [
        "has lost a model",
        ("correct_a_mask", False, 0),
        ("train", "A", "theirs", "0"),
        ("prune", "A"),
    ],
    "library_is_upgraded": ["other code are averaged", ("upgrade_library", 2), ("train", "A", "ours", "2")],
}
"""For each fault, how the checks complain, and the steps that show it."""


@pytest.mark.parametrize("seed", range(2))
def test_random_histories(seed):
    try_histories(3, 20, seed)


@pytest.mark.parametrize("fault", HISTORIES)
def test_the_checks_catch_a_fault_that_is_put_back(fault):
    with contextlib.ExitStack() as stack:
        laboratory = Laboratory()
        stack.callback(laboratory.teardown)
        laboratory.start()
        stack.enter_context(FAULTS[fault]())
        stack.enter_context(pytest.raises(AssertionError, match=HISTORIES[fault][0]))
        for step, *arguments in HISTORIES[fault][1:]:
            getattr(laboratory, step)(*arguments)
            laboratory.each_ranked_score_is_that_of_the_weights_in_the_folder_on_the_current_data()
            laboratory.nothing_is_gone_that_was_not_listed()
