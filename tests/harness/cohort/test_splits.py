from dataclasses import replace

import numpy as np
import pytest

from histobench.api import Box, Case, Cohort, OpenCase, UserError, read_folder
from histobench.api import pooled as pooled_score
from histobench.cohort import SPLITS, by_site, examine, patch_folds, patient_folds, with_splits
from scenes import CLASSES, board_of, records_of, run_on, write_dataset

DARKNESS = "method=darkness", "augment=none", "budget=smoke"
SITES = Cohort(
    "c",
    "regions",
    CLASSES,
    tuple(Case(str(n), None, None, f"p{n}", site=site) for n, site in enumerate("AAAAAAAABBBBBCD")),
)


def sites_of(cohort):
    return ["".join(case.site for case in cohort.of(split)) for split in SPLITS]


def test_a_site_split_holds_out_the_named_sites_or_the_smallest():
    assert sites_of(by_site(SITES, 0, ["B"], ["C", "D"])) == ["A" * 8, "CD", "B" * 5]
    assert sites_of(by_site(SITES, 0, [], [])) == ["A" * 6, "AA", "BBBBBCD"]
    with pytest.raises(UserError, match="no site 'E'"):
        by_site(SITES, 0, ["E"], [])


@pytest.fixture
def twelve(tmp_path):
    return write_dataset(tmp_path / "data", ["train"] * 9 + ["val"] * 2 + ["test"])


def test_each_patient_is_left_out_once_and_is_never_on_two_sides(twelve):
    facts = examine(read_folder(twelve), ["train", "val"])[0]
    folds = [
        {split: [fact.case.patient for fact in own] for split, own in fold.items()}
        for fold in patient_folds(facts, 0, 4, 0)
    ]
    everyone = sorted(fact.case.patient for fact in facts)
    assert sorted(patient for fold in folds for patient in fold["test"]) == everyone
    assert all(all(fold.values()) and sorted(fold["train"] + fold["val"] + fold["test"]) == everyone for fold in folds)
    with pytest.raises(UserError, match="needs more patients"):
        patient_folds(facts, 0, 12, 0)


def test_patches_put_the_same_pixels_on_both_sides(twelve):
    fold = patch_folds(examine(read_folder(twelve), ["train"])[0][:1], 16, 5, 0)[0]
    trained, tested = (
        OpenCase(fold[split][0].case, CLASSES, 1).labels(Box(0, 0, 64, 48), 1) != 255 for split in ("train", "test")
    )
    assert 0.2 < tested.mean() < 0.8 and np.mean(trained[tested]) > 0.6


def test_folds_pool_into_one_entry_open_no_test_case_and_patches_are_never_ranked(twelve, tmp_path):
    (twelve / "images/11.png").unlink()
    run_on(twelve, *DARKNESS, "split=kfold", "split.k=2", "metrics=robustness")
    (pooled,), (row,) = records_of(tmp_path / "runs"), board_of(tmp_path / "runs")
    parts = [
        case for fold in records_of(tmp_path / "runs" / row["run"] / "folds") for case in fold.evaluations[-1].cases
    ]
    assert float(row["score"]) == pytest.approx(
        sum(c.numerator for c in parts) / sum(c.denominator for c in parts), abs=1e-6
    )
    assert (row["patients"], row["rank"], row["dice_tumour"]) == ("11", "1", row["score"]) and row["shift_worst"]
    assert {case.fold for case in pooled.evaluations[-1].cases} == {1, 2} and len(pooled.evaluations[-1].pictures) == 4
    said = run_on(twelve, *DARKNESS, "split=patches", "split.k=2", "split.patch_um=16").stdout
    assert "LEAKING" in said and "out-of-fold" in said
    assert {row["split_by"]: row["rank"] for row in board_of(tmp_path / "runs")} == {"kfold": "1", "patches": ""}


def test_folds_under_evaluate_val_are_not_ranked(twelve, tmp_path):
    run_on(twelve, *DARKNESS, "split=kfold", "split.k=2", "evaluate=val")
    (row,) = board_of(tmp_path / "runs")
    assert (row["split"], row["rank"], row["score"]) == ("val", "", "")
    assert run_on(twelve, *DARKNESS, "split=kfold", "split.k=2").stderr.count("already done") == 2
    (tested,) = board_of(tmp_path / "runs")
    assert (tested["rank"], tested["score"]) == ("1", row["val_score"])


def test_each_site_is_the_test_set_in_turn_and_has_its_column(twelve, tmp_path):
    said = run_on(twelve, *DARKNESS, "split=site_folds").stdout
    (row,) = board_of(tmp_path / "runs")
    assert "Site A" in said and "Site B" in said and (row["patients"], row["rank"]) == ("12", "1")
    for fold in records_of(tmp_path / "runs" / row["run"] / "folds"):
        cases = fold.evaluations[-1].cases
        (site,) = {case.site for case in cases}
        assert site not in {case.site for case in fold.model.train + fold.model.val}
        assert float(row[f"site_{site}"]) == pytest.approx(pooled_score(cases), abs=1e-6)


def test_the_default_split_balances_sites_and_the_targets_share(tmp_path):
    """Patient n has tumour in 10 + 4 (n % 10) of 64 columns, and is at site n % 2."""
    cohort = read_folder(write_dataset(tmp_path, ["train"] * 40))
    cohort = replace(cohort, cases=[replace(case, split=None) for case in cohort.cases])
    for seed in range(20):
        split = with_splits(cohort, seed)
        for cases in split.of("val"), split.of("test"):
            assert sorted(case.site for case in cases) == [*"AAAABBBB"]
            assert abs(np.mean([int(case.patient[1:]) % 10 for case in cases]) - 4.5) <= 1
