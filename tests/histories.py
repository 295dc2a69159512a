"""Random histories of ordinary commands on two folders of runs, checked after every step.

python tests/histories.py --minutes 10
python tests/histories.py --fault NAME   # with a fault of store_faults.py put back, it must fail
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from histobench.board.results import read_results
from histobench.store import has_runs
from scenes import edit, environment, histobench, install, load, save, write_dataset
from store_faults import FAULTS

PLUGIN = """
import json, os
from dataclasses import dataclass
import numpy as np
import toy_library
from histobench.api import Crops, Method

OFFSET = {offset}

@dataclass
class Toy(Method):
    '''Dark is tumour. Its weights also say whom it saw, and which code it had. $DRIFT stands for other hardware.'''
    bias: int = 0

    def fit(self, train, val, context):
        rgb, _ = Crops(train, context, 16, 1.0).batch(0, 4)
        level = round(rgb[..., 0].mean()) - 9.5 + self.bias + int(os.environ["DRIFT"])
        seen = sorted(each.patient for each in [*train, *val])
        self.weights = {{"level": level, "seed": context.seed, "seen": seen, "offset": OFFSET + toy_library.OFFSET}}

    def predict(self, block):
        dark = 1 / (1 + np.exp((block.rgb[..., 0] - self.weights["level"] - OFFSET - toy_library.OFFSET) / 20))
        return np.dstack([dark, 1 - dark])

    def save(self, folder):
        (folder / "weights.json").write_text(json.dumps(self.weights))

    def load(self, folder, setup):
        self.weights = json.loads((folder / "weights.json").read_text())
"""
FIRST, MOST_PATIENTS = "toy", 16
LOSSES = ["model/weights.json", "record.json", "evaluations", "statistics", "requests"]
REFUSALS = re.compile(
    r"among the (train|val) cases|now predicts otherwise|has no (test|val) cases|no trained model|cannot be loaded|"
    r"none can be tested|listed twice as a member|"
    r"cannot be a member|has no model with seed|could be several entries|There is no entry|already named"
)
"""Each is the right answer to some history."""
FOLDER, PICK = st.sampled_from("AB"), st.integers(0, 50)
NAMES = st.sampled_from(["", "ours", "theirs"])


@dataclass
class Memory:
    """What should be true of one folder, kept without histobench's help."""

    seen: set[str] = field(default_factory=set)
    """The patients who were trained or tuned on."""
    masks: dict = field(default_factory=dict)
    """For each data set and its test patients: the step that last scored them, and their files at that step."""
    promised: dict = field(default_factory=dict)
    """For each given name and seed, the weights that were last trained under it."""
    files: dict = field(default_factory=dict)


class Laboratory(RuleBasedStateMachine):
    counts = Counter()

    def __init__(self):
        super().__init__()
        self.home, self.step, self.memory = Path(tempfile.mkdtemp()), 0, {"A": Memory(), "B": Memory()}
        self.data = {FIRST: write_dataset(self.home / "first", ["train"] * MOST_PATIENTS)}
        self.data["second"] = write_dataset(self.home / "second", ["test"] * 2, seed=1)
        edit(self.home / "second/manifest.csv", "png,p", "png,q")
        edit(self.home / "second/dataset.yaml", FIRST, "second")
        self.patients, self.corrections, self.known = 6, 0, {}
        self.add_patients(2)
        self.edit_plugin(0)
        self.upgrade_library(0)

    def teardown(self):
        self.counts["histories"] += 1
        shutil.rmtree(self.home)

    @initialize()
    def start(self):
        self.train("A", "ours", "0,1")
        self.train("B", "ours", "0", drift=9)

    # Jobs

    @rule(
        out=FOLDER,
        name=NAMES,
        seeds=st.sampled_from(["0", "1", "0,1"]),
        drift=st.sampled_from([0, 9]),
        metrics=st.sampled_from(["[dice,iou]", "[dice]"]),
        split=st.sampled_from(["test", "test", "val"]),
    )
    def train(self, out, name, seeds, drift=0, metrics="[dice,iou]", split="test"):
        keys = ["method=toy", "augment=none", "budget=smoke", f"seed={seeds}", f"evaluate={split}"]
        keys += [f"name={name}"] if name else []
        if not self.run(out, FIRST, *keys, f"metrics={metrics}", drift=drift):
            return
        entries = [each for each in self.entries(out) if each.is_current and each.is_complete]
        own = [each for each in entries if each.scored.split == split and name in ("", each.given_name)]
        for number in map(int, seeds.split(",")):
            found = [weights_of(each) for entry in own for each in entry.seeds if not each.model.members]
            fresh = [each for (each,) in found if (each["seed"], each["offset"]) == (number, self.offset)]
            assert fresh, "what was just asked for is not current"
            promised = self.memory[out].promised
            if name:
                promised[name, number] = fresh
            else:  # a seed without a name can join a named entry
                promised.update({key: each + fresh for key, each in promised.items() if key[1] == number})

    @rule(out=FOLDER, name=NAMES, drift=st.sampled_from([0, 9]))
    def add_a_seed(self, out, name, drift):
        self.train(out, name, "2", drift)

    @rule(
        change=st.sampled_from(["a training mask", "a test mask", "the plugin", "the library"]),
        out=FOLDER,
        name=NAMES,
        seeds=st.sampled_from(["0", "2"]),
    )
    def change_and_train(self, change, out, name, seeds):
        """What users do most, so it is a step of its own."""
        if "mask" in change:
            self.correct_a_mask("test" in change, self.step)
        elif change == "the plugin":
            self.edit_plugin(7 - self.plugin_offset)
        else:
            self.upgrade_library(0 if self.library_offset else 2)
        self.train(out, name, seeds)

    @rule(source=FOLDER, out=FOLDER, cohort=st.sampled_from([FIRST, "second"]))
    def from_run(self, source, out, cohort):
        if self.entries(source) and self.run(out, cohort, f"from_run={source}", "metrics=[dice,iou]"):
            entries = [each for each in self.entries(out) if each.scored.data.name == cohort]
            tested = [each for each in entries if each.scored.split == "test" and not each.standing.is_outdated]
            self.check_promises(source, tested)

    @rule(out=FOLDER, source=FOLDER, picks=st.tuples(PICK, PICK))
    def ensemble(self, out, source, picks):
        runs = [path.parents[1] for path in self.in_order(source, "toy-*/model/weights.json")]
        members = {f"'{runs[pick % len(runs)]}'" for pick in picks if runs}
        if len(members) == 2 and all(Path(each[1:-1], "record.json").exists() for each in members):
            self.run(out, FIRST, "method=ensemble", f"method.of=[{','.join(sorted(members))}]", "metrics=[dice]")

    # Changes to the data and the code

    @rule(is_tested=st.booleans(), pick=PICK)
    def correct_a_mask(self, is_tested, pick):
        seen = self.memory["A"].seen
        cases = [index for index in range(self.patients) if (f"p{index}" not in seen) == is_tested] or [0]
        mask = load(path := self.data[FIRST] / f"masks/{cases[pick % len(cases)]}.png")
        self.corrections += 1
        mask[2 + self.corrections % 46, 6:] = 1
        save(path, mask)

    @rule(count=st.integers(1, 3))
    def add_patients(self, count):
        self.patients = min(MOST_PATIENTS, self.patients + count)
        rows = [f"images/{index}.png,masks/{index}.png,p{index},1.0\n" for index in range(self.patients)]
        (self.data[FIRST] / "manifest.csv").write_text("".join(["image,annotation,patient,mpp\n", *rows]))

    @rule(keeps_the_old=st.booleans())
    def move_the_data(self, keeps_the_old):
        move = shutil.copytree if keeps_the_old else shutil.move
        self.data[FIRST] = Path(move(self.data[FIRST], Path(tempfile.mkdtemp(dir=self.home), "data")))

    @rule(offset=st.sampled_from([0, 7]))
    def edit_plugin(self, offset):
        self.plugin_offset = offset
        install(self.home / "site", "toy", "[histobench.methods]\ntoy = toy:Toy", toy=PLUGIN.format(offset=offset))

    @rule(version=st.integers(0, 2))
    def upgrade_library(self, version):
        """Only the last version answers otherwise."""
        self.library_offset = [0, 0, -16][version]
        install(self.home / "libraries", "toy_library", "", toy_library=f"OFFSET = {self.library_offset}")
        edit(self.home / "libraries/toy_library-1.0.dist-info/METADATA", "Version: 1.0", f"Version: 1.{version}")

    # Changes to the folders

    @rule(out=FOLDER)
    def move_a_folder(self, out):
        """It is copied away and back, so that no hard link and no time of a file survives."""
        if (folder := self.home / out).exists():
            shutil.copytree(folder, self.home / "away", copy_function=shutil.copy)
            shutil.rmtree(folder)
            (self.home / "away").rename(folder)

    @rule(source=FOLDER, deletes_the_source=st.booleans())
    def merge(self, source, deletes_the_source):
        """Into a folder that is not there, this is a copy."""
        if not (self.home / source).exists():
            return
        out = "AB".replace(source, "")
        shutil.copytree(self.home / source, self.home / out, dirs_exist_ok=True)
        theirs, ours = self.memory[source], self.memory[out]
        ours.seen |= theirs.seen
        both = sorted([*ours.masks.items(), *theirs.masks.items()], key=lambda pair: pair[1][0])
        ours.masks, ours.promised = dict(both), {} if ours.files else dict(theirs.promised)
        ours.files = self.stored(out)
        if deletes_the_source:
            shutil.rmtree(self.home / source)
            self.memory[source] = Memory()

    @rule(out=FOLDER, part=st.sampled_from(LOSSES), pick=PICK)
    def lose_files(self, out, part, pick):
        if paths := self.in_order(out, f"*-seed*/{part}"):
            lost = paths[pick % len(paths)]
            run = self.home / out / lost.relative_to(self.home / out).parts[0]
            self.forget(out, [json.loads(path.read_text()) for path in run.glob("model/weights.json")])
            shutil.rmtree(lost) if lost.is_dir() else lost.unlink()
            self.memory[out].files = self.stored(out)

    @rule(out=FOLDER, pick=PICK)
    def rename(self, out, pick):
        if entries := self.entries(out):
            entry = entries[pick % len(entries)]
            self.command("runs", "rename", entry.name, f"renamed {self.step}", "--out", out)
            promised = self.memory[out].promised
            self.memory[out].promised = {key: each for key, each in promised.items() if key[0] != entry.given_name}

    @rule(out=FOLDER, pick=PICK, by_folder=st.booleans())
    def drop(self, out, pick, by_folder):
        if entries := [each for each in self.entries(out) if each.is_shown and (by_folder or not each.successor)]:
            entry = entries[pick % len(entries)]
            namesakes = [seed for each in self.entries(out) if each.name == entry.name for seed in each.seeds]
            doomed = entry.seeds[:1] if by_folder else namesakes
            self.forget(out, [weights for seed in doomed for weights in weights_of(seed)])
            self.delete(out, "drop", entry.seeds[0].run.folder if by_folder else entry.name)

    @rule(out=FOLDER)
    def prune(self, out):
        if self.entries(out):
            self.delete(out, "prune")

    # What must hold

    @invariant()
    def each_ranked_score_is_that_of_the_weights_in_the_folder_on_the_current_data(self):
        for out, memory in self.memory.items():
            tables = self.ranked(out)
            assert len({each.data.name for each in tables}) == len(tables), "two versions of a data set are ranked"
            for table in tables:
                key = table.data.name, tested_in(table)
                assert key in memory.masks, "an earlier version of a data set is ranked"
                for entry, row in zip(table.board.ranked, table.rows, strict=False):
                    check_row(row, [(each, weights_of(each)) for each in entry.seeds], key[1], memory.masks[key][1])

    @invariant()
    def nothing_is_gone_that_was_not_listed(self):
        self.counts["steps"] += 1
        for out, memory in self.memory.items():
            now = self.stored(out)
            assert now.items() >= memory.files.items(), f"gone or changed: {sorted(memory.files.items() - now.items())}"
            memory.files = now
            self.check_promises(out, self.entries(out))

    def check_promises(self, out, entries):
        """What was last trained under a name is among the entries, and nothing has replaced it."""
        for (name, _), promised in self.memory[out].promised.items():
            own = [seed for entry in entries if entry.given_name == name for seed in entry.seeds]
            assert any(each in promised for seed in own for each in weights_of(seed)), f"'{name}' has lost a model"

    # The means

    @property
    def offset(self):
        return self.plugin_offset + self.library_offset

    def command(self, *arguments, drift=0):
        self.step += 1
        done = histobench(
            *arguments, cwd=self.home, env=environment(self.home / "site", self.home / "libraries", DRIFT=str(drift))
        )
        self.counts["refused commands" if done.returncode else "commands"] += 1
        assert done.returncode == 0 or REFUSALS.search(done.stderr), done.stderr
        return done

    def run(self, out, cohort, *keys, drift=0):
        """Whether all its jobs succeeded."""
        memory, earlier = self.memory[out], set(self.home.glob(f"{out}/toy-*"))
        done = self.command(
            "run", "-m", "dataset=folder", f"dataset.root={self.data[cohort]}", *keys, f"out={out}", drift=drift
        )
        if "method=toy" in keys:
            trained = (path / "model/weights.json" for path in set(self.home.glob(f"{out}/toy-*")) - earlier)
            memory.seen.update(patient for path in trained for patient in json.loads(path.read_text())["seen"])
        if re.search(r"test [01]\.\d+", done.stderr):
            (tested,) = {tested_in(each) for each in self.ranked(out) if each.data.name == cohort}
            assert not tested & memory.seen, "a test patient was trained or tuned on"
            cases = {
                each: [load(self.data[cohort] / f"{part}/{each[1:]}.png") for part in ("images", "masks")]
                for each in tested
            }
            memory.masks = {key: each for key, each in memory.masks.items() if key[0] != cohort}
            memory.masks[cohort, tested] = self.step, cases
        return done.returncode == 0

    def delete(self, out, *arguments):
        said, memory = self.command("runs", *arguments, "--yes", "--out", out).stdout, self.memory[out]
        whole, scores = (re.findall(rf"^(\S+): {what}", said, re.M) for what in ("its model and", "the scores above"))
        memory.files = {
            path: content
            for path, content in memory.files.items()
            if path.parts[0] not in whole and not (path.parts[0] in scores and path.parts[1] == "evaluations")
        }

    def forget(self, out, weights):
        promised = self.memory[out].promised
        self.memory[out].promised = {
            key: own for key, own in promised.items() if not any(each in weights for each in own)
        }

    def stored(self, out):
        """The weights with their content, and the names of the evaluations."""
        folder = self.home / out
        weights = {path.relative_to(folder): path.read_text() for path in folder.glob("*/**/weights.json")}
        return weights | {path.relative_to(folder): "" for path in folder.glob("*/evaluations/*.json")}

    def in_order(self, out, pattern):
        """Folders have random names, so they are ordered by their place in the history."""
        paths = sorted((self.home / out).glob(pattern), key=lambda path: path.stat().st_mtime_ns)
        return sorted(
            paths, key=lambda path: self.known.setdefault(path.relative_to(self.home / out).parts[0], len(self.known))
        )

    def entries(self, out):
        entries = read_results(self.home / out).entries if has_runs(self.home / out) else []
        return sorted(entries, key=lambda entry: entry.asked)

    def ranked(self, out):
        summaries = read_results(self.home / out).summaries if has_runs(self.home / out) else []
        return [each for each in summaries if each.board.ranked]


def tested_in(table):
    return frozenset(case.patient for case in table.board.ranked[0].scored.cases)


def weights_of(scored):
    """Those in its folder: its own, or its members'."""
    return [json.loads(path.read_text()) for path in sorted(scored.holder.run.folder.glob("**/weights.json"))]


def check_row(row, seeds, patients, cases):
    assert all(weights for _, weights in seeds), "a ranked model has no weights in its folder"
    assert not any(patients & set(each["seen"]) for _, weights in seeds for each in weights), (
        "a model saw a test patient"
    )
    assert len({weights[0]["offset"] for _, weights in seeds}) == 1, "seeds of other code are averaged"
    red, mask = (np.stack([each[part] for each in cases.values()]) for part in (0, 1))
    red, truth = red[..., 0][mask > 0], mask[mask > 0] == 1
    dice = []
    for scored, weights in seeds:
        score = np.mean([1 / (1 + np.exp((red - each["level"] - each["offset"]) / 20)) for each in weights], axis=0)
        found = score > (scored.model.fit.threshold or 0.5)
        dice.append(2 * np.sum(found & truth) / (found.sum() + truth.sum()))
    tolerance = 0.01 if seeds[0][0].model.members else 1e-9  # an ensemble's scores are rounded before they are cut
    assert abs(row["score"] - np.mean(dice)) < tolerance, f"{row['name']} has {row['score']}, not {np.mean(dice)}"
    if len(seeds) == 1 and row.get("iou_tumour") is not None:
        assert abs(row["iou_tumour"] - dice[0] / (2 - dice[0])) < tolerance, "a row has the scores of two models"


def try_histories(count, steps, first_seed=0):
    quick = settings(
        max_examples=count,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(first_seed)(Laboratory), settings=quick)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--fault", choices=FAULTS)
    given, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as cache, FAULTS[given.fault]() if given.fault else contextlib.nullcontext():
        os.environ["HISTOBENCH_CACHE"] = cache
        rounds = 0
        while time.monotonic() - began < 60 * given.minutes:
            try_histories(20, 40, given.seed + rounds)
            rounds += 1
            print(f"All holds after {time.monotonic() - began:.0f} s: {dict(Laboratory.counts)}", flush=True)


if __name__ == "__main__":
    main()
