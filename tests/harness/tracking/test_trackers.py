"""Someone else's tracker, and plugins that require what is not installed."""

import json

from scenes import environment, histobench, install, run_on

SOURCE = """
import json
from dataclasses import dataclass
from histobench.api import Augmentation, Tracker

@dataclass
class Diary(Tracker):
    file: str = "diary.json"

    def start(self, out):
        self.path = out / self.file
        return "in a diary."

    def finish(self, job, result):
        return self.write([job.name, result.summary()["test/score"], len(result.curves["level"])])

    def publish(self, table):
        return self.write([table.kind, table.rows[0]["score"]])

    def write(self, line):
        with self.path.open("a") as file:
            return bool(file.write(json.dumps(line) + "\\n"))

class Needy(Augmentation):
    requires = {"not_here": "not-here>=2", "json": "nothing"}

    def apply(self, rgb, labels, rng):
        import not_here
"""
POINTS = "[histobench.trackers]\ndiary = own:Diary\n[histobench.augmentations]\nneedy = own:Needy"


def test_a_tracker_is_found_by_its_entry_point_and_gets_jobs_and_boards(data, tmp_path):
    env = environment(install(tmp_path / "site", "own", POINTS, own=SOURCE))
    run_on(data, "method=darkness", "budget.steps=5", "tracker=diary", "tracker.file=mine.json", env=env)
    name, score, points = json.loads((tmp_path / "runs/mine.json").read_text())
    assert (name, points) == ("darkness-stain-seed0", 5)
    assert "It has them in a diary." in histobench("board", "--tracker", "diary", cwd=tmp_path, env=env).stdout
    lines = map(json.loads, (tmp_path / "runs/diary.json").read_text().splitlines())
    assert list(lines) == [[name, score, 5], ["leaderboard", score]]


def test_what_a_plugin_lacks_is_told_before_any_job(data, tmp_path):
    env = environment(install(tmp_path / "site", "own", POINTS, own=SOURCE))
    said = run_on(data, "-m", "method=darkness", "augment=none,needy", env=env, succeeds=False).stderr
    assert said.endswith("pip install 'not-here>=2'\n") and not (tmp_path / "runs").exists()
    assert "needs: pip install 'not-here>=2'" in histobench("plugins", "list", env=env).stdout
