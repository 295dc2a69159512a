import json

import numpy as np

from histobench.board.publish import write_results
from made_up import case, store


def test_a_board_of_200_runs_with_200_cases(against, tmp_path):
    """Each run is an entry and each case a patient, which is the most work, with statistics of the real sizes."""
    rng = np.random.default_rng(0)
    statistics = {
        name: rng.integers(10**6, size=(2, 4)).tolist() for name in ("dice", "iou", "accuracy", "precision", "recall")
    }
    statistics["auroc"] = rng.integers(10**4, size=(2, 256)).tolist()
    for index in range(200):
        cases = [
            case(f"p{n}", *counts) for n, counts in enumerate(rng.integers(1, [200 + index, 50, 50], (200, 3)).tolist())
        ]
        store(tmp_path, f"method{index}", [each.model_copy(update={"statistics": statistics}) for each in cases])

    def parse():
        for path in tmp_path.glob("*/record.json"):
            json.loads(path.read_bytes())

    assert (
        against(
            "A board of 200 runs × 200 cases, against only parsing them",
            lambda: write_results(tmp_path),
            parse,
            rounds=2,
        )
        > 1 / 8
    )
