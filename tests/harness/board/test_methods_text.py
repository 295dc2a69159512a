"""Every sentence of methods.md is a claim that is listed here, and each claim is checked against the records."""

import re
from dataclasses import dataclass
from functools import cached_property

import pytest

from histobench.statistics import MIN_PATIENTS, RESAMPLES
from onnx_files import network
from scenes import SPLITS, board_of, edit, environment, histobench, install, records_of, run_on, table_of, write_dataset

TORCHED = """
from toys import Darkness
class Torched(Darkness):
    chooses_checkpoint = True
    def fit(self, train, val, context):
        import torch
        super().fit(train, val, context)
        self.threshold = 0.5
        self.threshold = context.best_threshold()
    def load(self, folder, setup):
        super().load(folder, setup)
        self.threshold = 0.5
"""
DARKNESS = "method=darkness", "augment=none", "budget.steps=3"
ONNX = "method=onnx", "method.mpp=1", "method.mean=0.5", "method.std=0.2", "method.classes=[tumour,stroma]"


@dataclass
class Facts:
    """Of one board's records, or of one entry's."""

    records: list
    rows: list
    data: object

    def of(self, name):
        (method,) = {row["method"] for row in self.rows if row["name"] == name}
        return Facts([each for each in self.records if each.model.recipe.method.name == method], self.rows, self.data)

    @cached_property
    def scored(self):
        return self.records[0].evaluations[-1]

    @property
    def model(self):
        return self.records[0].model

    @property
    def split(self):
        return self.scored.data.split

    @property
    def seeds(self):
        return [int(row["seeds"]) for row in self.rows]

    @property
    def patients(self):
        return len({case.patient for case in self.scored.cases if case.target_mm2})

    @property
    def foreign(self):
        return {row["name"] for row in self.rows if row["method"] in ("onnx", "predictions")}

    @property
    def states_split(self):
        return "split" in table_of(self.data / "manifest.csv")[0]

    def is_unseen(self):
        for record in self.records:
            seen = {case.patient for case in record.model.train + record.model.val}
            if not record.model.pooled and seen & {case.patient for case in record.evaluations[-1].cases}:
                return False
        return self.split["name"] != "patches"


def counts(text, cases):
    images, patients, sites = re.fullmatch(r"(\d+) images? of (\d+) patients? \(sites? (.*)\)", text).groups()
    stated = int(images), int(patients), set(sites.split(", "))
    return stated == (len(cases), len({case.patient for case in cases}), {case.site for case in cases})


def has_options(text, choice):
    stated = dict(re.findall(r"(\w+)=([\d.]+)\b", text or ""))
    return all(float(value) == choice.options[name] for name, value in stated.items() if name in choice.options)


def is_machine(facts, name, cores, details):
    cost = facts.model.fit.cost
    framework = "torch" if facts.model.recipe.method.name == "torched" else "numpy"
    return (name, int(cores)) == (cost.hardware.name, cost.hardware.cores) and details.split()[0] == framework


def is_chosen(facts, what):
    expected = {"torched": "checkpoint and threshold", "onnx": "threshold", "ensemble": "threshold"}
    return what == expected[facts.model.recipe.method.name] and facts.model.fit.threshold and facts.model.val


COUNTED = r"(\d+ images? of \d+ patients? \(.*?\))"
CLAIMS = {
    rf"Scores are of {COUNTED} of (\w+)": lambda f, cases, name: counts(cases, f.scored.cases) and name == "toy",
    r"The classes were (.*), and the target was tumour": lambda f, classes: (
        classes == "tumour (annotated as 1, 3), stroma (annotated as 2)"
    ),
    r"What was annotated as (.*) was ignored": lambda f, codes: codes == "0",
    r"Patients were divided into .* as the data set states": lambda f: f.split["name"] == "manifest" and f.states_split,
    r"About a fifth of the patients each were drawn .*": lambda f: (
        not f.states_split and len(f.scored.cases) == len(f.model.val) == 2
    ),
    r"Whole sites were held out for testing": lambda f: {case.site for case in f.scored.cases}.isdisjoint(
        case.site for case in f.model.train + f.model.val
    ),
    r"Each site was the test set in turn, .*": lambda f: (
        len({(case.site, case.fold) for case in f.scored.cases}) == len({case.fold for case in f.scored.cases}) == 2
    ),
    r"Patients outside the test split were divided into (\d) folds, .*": lambda f, k: (
        f.split["name"] == "kfold" and len({case.fold for case in f.scored.cases}) == int(k)
    ),
    r"Overlapping patches were shuffled into (\d) folds, .*": lambda f, k: (
        (f.split["name"], f.split["k"]) == ("patches", int(k))
    ),
    r"This was an external cohort: .*": lambda f: f.scored.from_run and f.model.data.name != f.scored.data.name,
    r"These cases served to choose settings, .*": lambda f: f.scored.split == "val",
    r"No scored patient was among a model's training or validation patients(?:, apart from (.*))?": lambda f, apart: (
        f.is_unseen() and set(apart.split("; ") if apart else []) == f.foreign != {row["name"] for row in f.rows}
    ),
    r"The training patients of (.*) are unknown, .*": lambda f, names: set(names.split("; ")) == f.foreign,
    r"The method was (\w+) of (\w+ [\d.]+)(?: \((.*)\))?": lambda f, name, source, options: (
        (name, source) == (f.model.recipe.method.name, f.model.recipe.method.distribution)
        and has_options(options, f.model.recipe.method)
    ),
    r"Its predictions were made elsewhere, .*": lambda f: f.model.recipe.method.name == "predictions",
    r"It combined (\d) trained models": lambda f, count: len(f.model.members) == int(count),
    r"It was not trained here": lambda f: not f.model.recipe.steps and not f.model.members,
    rf"It was trained for up to (\d+) steps on {COUNTED} of (\w+), with {COUNTED} for validation": (
        lambda f, steps, train, name, val: (
            (int(steps), name) == (f.model.recipe.steps, f.model.data.name)
            and counts(train, f.model.train)
            and counts(val, f.model.val)
        )
    ),
    r"For each fold, it was trained for up to (\d+) steps on the patients of the other folds, .*": lambda f, steps: (
        f.model.pooled and int(steps) == f.model.recipe.steps and f.split["name"] != "patches"
    ),
    r"For each fold, it was trained for up to (\d+) steps on the patches of the other folds, .*": lambda f, steps: (
        f.model.pooled and int(steps) == f.model.recipe.steps and f.split["name"] == "patches"
    ),
    r"The augmentation was (\w+) of .*": lambda f, name: name == f.model.recipe.augment.name,
    r"(?:The seed was|Training was repeated with the seeds) (.*)": lambda f, seeds: (
        sorted(map(int, seeds.split(", "))) == sorted(each.model.seed for each in f.records)
    ),
    r"It trained on (.*), (\d+) cores?, in (.*)": is_machine,
    r"Its (.*) (?:was|were) chosen on the validation set": is_chosen,
    r"It could use the validation set .*": lambda f: f.model.recipe.steps and not f.model.fit.chosen_on_val,
    r"The score was the tumour Dice, .*": lambda f: all(
        case.numerator == 2 * case.confusion[0][0] for case in f.scored.cases
    ),
    r"For an entry with several seeds, it was averaged over them": lambda f: max(f.seeds) > 1,
    r"The score's 95% confidence interval came from ([\d,]+) bootstrap resamples of the (\d+) patients(.*)": (
        lambda f, resamples, patients, rest: (
            (int(resamples.replace(",", "")), int(patients)) == (RESAMPLES, f.patients)
            and all(row["score_low"] for row in f.rows)
            and ("seeds" in rest) == (max(f.seeds) > 1)
        )
    ),
    r"All (\d+) entries were compared with the best, .*": lambda f, count: (
        sum(bool(row["versus_leader"]) for row in f.rows) == int(count)
    ),
    r"An entry was called worse if .*|Any other was undecided, .*": lambda f: len(f.rows) > 1,
    r"For an entry with one seed, .*": lambda f: any(row["seeds"] == "1" and row["steps"] != "0" for row in f.rows),
    r"Folds share training patients, .*": lambda f: f.scored.out_of_fold,
    r"With fewer than (\d) patients who have the target, .*": lambda f, least: (
        f.patients < int(least) == MIN_PATIENTS and not any(row["score_low"] for row in f.rows)
    ),
    r"These were reported without confidence intervals": lambda f: (
        not [column for column in f.rows[0] if column.endswith("_low") and column[:-4] in f.scored.columns]
    ),
    r"The expected calibration error, .*": lambda f: any("ece" in each.evaluations[-1].columns for each in f.records),
    r"HD95 was .*|A case in which none was found .*": lambda f: any(row.get("hd95_um") for row in f.rows),
    r"The area error was .*": lambda f: any("area" in each.evaluations[-1].scores for each in f.records),
}


def checked_text(data):
    """The text of the one board beside `data`, if each of its sentences holds."""
    out = data.parent / "runs"
    assert histobench("board", out, "--export", data.parent / "paper").returncode == 0
    text = (data.parent / "paper/methods.md").read_text().replace("\\", "")
    _, section, on_comparing = text.split("\n## ")
    board = Facts(records_of(out), board_of(out), data)
    assert ("seeds" in on_comparing) == (max(board.seeds) > 1)
    for line in filter(None, section.splitlines()[1:]):
        name, sentences = re.fullmatch(r"(?:- \*\*(.*)\.\*\* )?(.*)", line).groups()
        for sentence in [] if line.startswith("###") else re.split(r"\. (?=[A-Z])", sentences.removesuffix(".")):
            found = [(holds, match) for claim, holds in CLAIMS.items() if (match := re.fullmatch(claim, sentence))]
            assert len(found) == 1, sentence
            assert found[0][0](board.of(name) if name else board, *found[0][1].groups()), sentence
    return text


def merged_codes(root, splits=SPLITS, seed=0):
    data = write_dataset(root, splits, seed)
    edit(data / "dataset.yaml", "tumour: [1]", "tumour: [1, 3]")
    if "" in splits:
        edit(data / "manifest.csv", ",split", ",note")
    return data


def test_every_claim_holds_for_each_kind_of_method(tmp_path):
    data = merged_codes(tmp_path / "data")
    site = install(tmp_path / "site", "torched", "[histobench.methods]\ntorched = torched:Torched", torched=TORCHED)
    run_on(data, "-m", *DARKNESS, "seed=0,1", "metrics=paper")
    run_on(data, "method=torched", "augment=flips", "budget.steps=2", env=environment(site))
    run_on(data, "method=constant")
    run_on(data, "method=predictions", f"method.root={data / 'masks'}")
    run_on(data, *ONNX, f"method.file={network(tmp_path / 'own.onnx')}")
    run_on(data, "method=ensemble", "method.of=[darkness,constant]")
    text = checked_text(data)
    assert text.count("chosen on the validation set") == 3 and "annotated as 1, 3" in text
    assert (
        text.index("The score's 95% confidence interval") < text.index("### Other metrics") < text.index("area error")
    )


def test_of_a_tools_files_alone_it_does_not_say_that_no_scored_patient_was_trained_on(tmp_path):
    data = merged_codes(tmp_path / "data")
    run_on(data, "method=predictions", f"method.root={data / 'masks'}")
    assert "are unknown" in (text := checked_text(data)) and "No scored patient" not in text and "seed" not in text


@pytest.mark.parametrize(
    ("splits", "keys", "words"),
    [
        ([""] * 10, [], "were drawn"),
        (["train", "train", "val", "test"], [], "no intervals"),
        (["train", "train", "val", "test"], ["evaluate=val"], "no estimate for new patients"),
        ([""] * 10, ["split=site", "split.test=[B]"], "Whole sites"),
        ([""] * 10, ["split=site_folds"], "Each site"),
        (["train"] * 6 + ["test"], ["split=kfold", "split.k=2"], "out-of-fold"),
        (["train"] * 3 + ["test"], ["split=patches", "split.k=2", "split.patch_um=32"], "the same tissue"),
    ],
)
def test_every_claim_holds_for_each_split(tmp_path, splits, keys, words):
    data = merged_codes(tmp_path / "data", splits)
    run_on(data, *DARKNESS, *keys)
    assert words in checked_text(data)


def test_every_claim_holds_for_an_external_cohort(tmp_path):
    first, other = merged_codes(tmp_path / "first/data"), merged_codes(tmp_path / "data", ["test"] * 5, seed=1)
    edit(first / "dataset.yaml", "name: toy", "name: first")
    edit(other / "manifest.csv", "png,p", "png,other")
    run_on(first, *DARKNESS)
    run_on(other, f"from_run={tmp_path / 'first/runs/darkness'}")
    assert "external cohort" in checked_text(other)
