"""Every sentence of methods.md is a claim that is listed here, and each claim is checked against the records."""

import re
from dataclasses import dataclass
from functools import cached_property

import pytest

from histobench.statistics import MIN_PATIENTS
from histobench.store import Run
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
        (run,) = {row["run"] for row in self.rows if row["name"] == name}
        family = Run(self.data.parent / "paper" / run).read().model.family
        return Facts([each for each in self.records if each.model.family == family], self.rows, self.data)

    def named(self, subject):
        """The entries that a sentence is about."""
        if subject == "Each trained model":
            return [self.of(row["name"]) for row in self.rows if row["steps"] != "0"]
        return list(map(self.of, names_in(re.sub("^(The entry|Each of) ", "", subject))))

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


def names_in(text):
    return re.split(", | and ", text)


def counts(text, cases):
    images, patients, sites = re.fullmatch(r"(\d+) images? from (\d+) patients? \(sites? (.*)\)", text).groups()
    stated = int(images), int(patients), set(sites.split(", "))
    return stated == (len(cases), len({case.patient for case in cases}), {case.site for case in cases})


def is_machine(facts, name, cores, details):
    cost = facts.model.fit.cost
    framework = "torch" if facts.model.recipe.method.name == "torched" else "numpy"
    return (name, int(cores)) == (cost.hardware.name, cost.hardware.cores) and (details or "numpy").startswith(
        framework
    )


def is_chosen(facts, what):
    expected = {"torched": "checkpoint and threshold", "shades": "class weights"}
    decided = facts.model.fit.threshold or facts.model.fit.class_weights
    return what == expected.get(facts.model.recipe.method.name, "threshold") and decided and facts.model.val


def took(facts, text):
    parts = [re.fullmatch(r"(\d+) steps(?: for (.*))?", each).groups() for each in text.split("; ")]
    stated = [(int(steps), own) for steps, names in parts for own in facts.named(names or "Each trained model")]
    is_each = len(stated) == len(facts.named("Each trained model"))
    return is_each and all(own.model.recipe.steps == steps for steps, own in stated)


COUNTED = r"(\d+ images? from \d+ patients? \(.*?\))"
OF_ENTRIES = {
    r"was the method (\w+)": lambda f, name: name == f.model.recipe.method.name,
    r"was a baseline that calls everything the target": lambda f: f.model.recipe.method.name == "constant",
    r"was .*, and was trained elsewhere": lambda f: f.model.recipe.method.name == "onnx",
    r"was another tool, .*": lambda f: f.model.recipe.method.name == "predictions",
    r"combined (\d) other entries": lambda f, count: len(f.model.members) == int(count),
    rf"learned from {COUNTED} of (\w+), with {COUNTED} for validation": lambda f, train, name, val: (
        name == f.model.data.name and counts(train, f.model.train) and counts(val, f.model.val)
    ),
    r"learned in each fold from the (patients|patches) of the other folds, .*": lambda f, parts: (
        f.model.pooled and (f.split["name"] == "patches") == (parts == "patches")
    ),
    r"had (\w+) augmentation": lambda f, name: {"no": "none"}.get(name, name) == f.model.recipe.augment.name,
    r"was trained once(?: with each of the seeds (.*))?": lambda f, seeds: (
        list(map(int, names_in(seeds or "0"))) == sorted(each.model.seed for each in f.records)
    ),
    r"was trained on (.*), (\d+) cores?(?: \((.*)\))?": is_machine,
    r"had its (.*) chosen on the validation set": is_chosen,
    r"could use the validation set .*": lambda f: f.model.recipe.steps and not f.model.fit.chosen_on_val,
    r"had its rule for labelling pixels chosen for (\w+)": lambda f, score: (
        f.model.recipe.goal.question.score == [score]
    ),
}
CLAIMS = {
    rf"We scored {COUNTED} of (\w+)": lambda f, cases, name: counts(cases, f.scored.cases) and name == "toy",
    r"The classes were (.*), and the target was tumour": lambda f, classes: (
        classes == "tumour (annotated as 1, 3) and stroma (annotated as 2)"
    ),
    r"What was annotated as (.*) was ignored": lambda f, codes: codes == "0",
    r"Of these images, (\d) had no annotation, .*": lambda f, count: (
        sum(not row["annotation"] for row in table_of(f.data / "manifest.csv")) == int(count)
    ),
    r"The data set itself stated which patients were scored": lambda f: (
        f.split["name"] == "manifest" and f.states_split
    ),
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
    r"No scored patient was among the training or validation patients of any( other)? model": lambda f, other: (
        f.is_unseen() and bool(other) == bool(f.foreign) and f.foreign != {row["name"] for row in f.rows}
    ),
    r"The training patients of (.*) are unknown, .*": lambda f, names: set(names_in(names)) == f.foreign,
    r"Training took up to (.*)": took,
    r"The score was the (tumour Dice|tsr error)": lambda f, title: (
        f.rows[0]["score_of"] == {"tumour Dice": "dice_tumour", "tsr error": "tsr_error"}[title]
    ),
    r"Dice is the overlap .*|It runs from 0 .*|Dice was pooled over the cases, .*": lambda f: all(
        case.numerator == 2 * case.confusion[0][0] for case in f.scored.cases
    ),
    r"The error is the mean absolute difference .*|Lower is better": lambda f: f.rows[0]["score_of"] == "tsr_error",
    r"The tsr is the area of stroma divided by that of all classes, .*": lambda f: f.rows[0]["tsr_error"],
    r"Its reference was the value in the column TSR": lambda f: "TSR" in table_of(f.data / "manifest.csv")[0],
    r"Agreement was measured over patients, .*": lambda f: f.rows[0]["tsr_bias"] and f.rows[0]["tsr_icc"],
    r"Agreement on whether the tsr was 0.5 or more .*": lambda f: f.rows[0]["tsr_kappa"],
    r"Another reader, (\w+), annotated (\d) of the scored images .*": lambda f, name, count: (
        sum(bool(row[f"annotation_{name}"]) for row in table_of(f.data / "manifest.csv")) == int(count)
    ),
    r"For an entry with several seeds, each score was averaged over them": lambda f: max(f.seeds) > 1,
    r"The 95% confidence intervals came from the jackknife .*|They were computed on the logit .*": lambda f: all(
        row["score_low"] for row in f.rows if row["rank"]
    ),
    r"Where an entry had several seeds, .*": lambda f: max(f.seeds) > 1,
    r"Entries were compared, .*|At each step, .*|An entry that another beat .*|Any other was undecided, .*": lambda f: (
        sum(bool(row["versus_leader"]) for row in f.rows) > 1
    ),
    r"Comparisons with (\w+) were two-sided, .*": lambda f, name: (
        [row["name"] for row in f.rows if row["versus_baseline"] == "baseline"] == [name]
    ),
    r"Subgroups by site were exploratory, .*": lambda f: (f.data.parent / "paper/subgroups.csv").exists(),
    r"For an entry with one seed, .*": lambda f: any(row["seeds"] == "1" and row["steps"] != "0" for row in f.rows),
    r"Folds share training patients, .*": lambda f: f.scored.out_of_fold,
    r"Fewer than (\d) patients of toy had what was scored, .*": lambda f, least: (
        f.patients < int(least) == MIN_PATIENTS and not any(row["score_low"] for row in f.rows)
    ),
    r"The entries on toy were not ranked": lambda f: not any(row["rank"] for row in f.rows),
    r"The expected calibration error, .*": lambda f: any("ece" in each.evaluations[-1].columns for each in f.records),
    r"HD95 was .*|A case in which none was found .*": lambda f: any(row.get("hd95_um") for row in f.rows),
    r"The area error was .*": lambda f: any("area" in each.evaluations[-1].scores for each in f.records),
}
CITATION = re.compile(r" \(([A-Z][^()]*), (\d{4})\)")


def holds(claims, sentence, facts):
    found = [(check, match) for claim, check in claims.items() if (match := re.fullmatch(claim, sentence))]
    return len(found) == 1 and found[0][0](facts, *found[0][1].groups())


def checked_text(data, *options):
    """The text of the one board beside `data`, if each of its sentences holds, and it lists what it cites."""
    out, paper = data.parent / "runs", data.parent / "paper"
    assert histobench("board", out, "--export", paper, *options).returncode == 0
    text = (paper / "methods.md").read_text().replace("\\", "")
    *sections, on_comparing, references, _ = text.split("\n## ")[1:]
    assert set(CITATION.findall("".join(sections) + on_comparing)) == set(re.findall(r"- (.*) \((\d{4})\)", references))
    board = Facts(records_of(out), [row for row in board_of(paper) if row["seeds"]], data)
    assert ("seeds" in on_comparing) == (max(board.seeds) > 1)
    for line in (line for section in sections for line in section.splitlines()[1:] if line):
        for sentence in re.split(r"\. (?=[A-Z])", CITATION.sub("", line).removesuffix(".")):
            about = re.fullmatch(r"((?:The entry|Each) .*?) ((?:was|had|could|learned|combined) .*)", sentence)
            if about and not sentence.startswith("Each site"):
                assert all(holds(OF_ENTRIES, about[2], each) for each in board.named(about[1])), sentence
            else:
                assert holds(CLAIMS, sentence, board), sentence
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
    text = checked_text(data, "--baseline", "constant", "--by", "site")
    assert text.count("chosen on the validation set") == 2 and text.count("learned from") == 1
    assert all(words in text for words in ("annotated as 1, 3", "area error", "Dunnett", "Subgroups"))


def test_every_claim_holds_for_a_biomarker_and_a_reader(tmp_path):
    data = merged_codes(tmp_path / "data")
    header, *lines = (data / "manifest.csv").read_text().splitlines()
    lines = [f"{line},0.{9 - n},{'masks/3.png' if n in (4, 5) else ''}" for n, line in enumerate(lines)]
    (data / "manifest.csv").write_text("\n".join([f"{header},TSR,annotation_ben", *lines]).replace("masks/7.png", ""))
    edit(data / "dataset.yaml", "ignore", "biomarkers: {tsr: {share: [stroma], column: TSR, cutoff: 0.5}}\nignore")
    run_on(data, "method=shades", *DARKNESS[1:], "score=tsr_error")
    text = checked_text(data, "--score", "tsr_error")
    assert all(words in text for words in ("had no annotation", "class weights", "Another reader", "Shrout"))


def test_a_name_that_is_on_two_boards_is_said_once_or_told_apart(tmp_path):
    data = merged_codes(tmp_path / "data", ["train"] * 5 + ["val", "test"])
    run_on(data, "-m", *DARKNESS, "seed=0,1")
    run_on(data, *DARKNESS, "split=kfold", "split.k=2")
    assert histobench("board", "--export", "paper", cwd=tmp_path).returncode == 0
    text = (tmp_path / "paper/methods.md").read_text()
    assert "The entry darkness was the method" in text and text.count("| darkness |") == 1
    assert "The entry darkness (as cross-validated on toy) was trained once." in text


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
