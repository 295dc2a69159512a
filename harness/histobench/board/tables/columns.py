"""The columns of a board's table: their titles, and each row's text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from histobench.board.boards import Board
from histobench.board.rows import Row
from histobench.board.tables.glossary import MEANINGS, OF_A_SITE
from histobench.board.tables.table import decimals_for, heading, number, with_interval
from histobench.scores import Score
from histobench.tasks import TASKS

WEIGHTS = {True: "pretrained", False: "from scratch"}
TITLE_LETTERS = 32
OTHER_TITLES = {
    "patient_mean": "Mean of the patients' scores",
    "false_positive_mm2": "False alarms (mm²)",
    "predict_s": "Prediction (s)",
    "peak_gpu_mb": "GPU memory (MB)",
    "gap": "Difference from the leader",
}


@dataclass(frozen=True)
class Shown:
    """`key` is the row's value to sort by. A `detail` is left out where there is little room."""

    title: str
    key: str
    text: Callable[[Row], str]
    numeric: bool = True
    detail: bool = False
    own_meaning: str = ""

    @property
    def meaning(self) -> str:
        return self.own_meaning or MEANINGS[self.key]


def usual_columns(board: Board, rows: Sequence[Row]) -> list[Shown]:
    """Where each site was left out in turn, the sites follow the score."""
    decimals = score_decimals(rows)
    sites = board.sites if board.rule == "site_folds" else []
    usual = TASKS[board.data.task].words.short_score
    return [
        Shown("Rank", "rank", _rank, numeric=False),
        Shown("Method", "name", _name, numeric=False),
        Shown("Weights", "pretrained", lambda row: WEIGHTS.get(row["pretrained"], ""), numeric=False),
        Shown("Trained on", "trained_on", _trained_on, numeric=False),
        Shown("Tuning", "trials", _trials, numeric=False),
        Shown("Augment", "augment", _text("augment"), numeric=False),
        Shown("Seeds", "seeds", _text("seeds"), detail=True),
        Shown("Steps", "steps", lambda row: f"{row['steps']:,}" if row["steps"] else "", detail=True),
        Shown(f"{short_title(board.score)} [95% CI]", "score", lambda row: _score(row, decimals), numeric=False),
        Shown("To leader", "versus_leader", _text("versus_leader"), numeric=False),
        Shown("To baseline [95% CI]", "versus_baseline", lambda row: _baseline(row, decimals), numeric=False),
        Shown("Val", "val_score", _number("val_score", decimals)),
        *(
            Shown(f"Site {each}", f"site_{each}", _number(f"site_{each}", decimals), own_meaning=OF_A_SITE)
            for each in sites
        ),
        *class_columns(board),
        Shown(f"Shifted {usual}: mean / worst", "shift_worst", _shifted("")),
        Shown("Val shifted", "val_shift_worst", lambda row: _shifted("val_")(row) if row["split"] == "val" else ""),
        Shown("Training (s)", "fit_s", _seconds("fit_s")),
        Shown("Encoding (s)", "encode_s", _seconds("encode_s")),
        Shown("Prediction (s/mm²)", "s_per_mm2", _seconds("s_per_mm2")),
        Shown("Best at its speed", "pareto", lambda row: "yes" if row["pareto"] else "", numeric=False, detail=True),
        Shown("Memory (MB)", "peak_mb", _number("peak_mb", 0), detail=True),
        Shown("Parameters", "parameters", _parameters, detail=True),
        Shown("Device", "device", _text("device"), numeric=False, detail=True),
    ]


def class_columns(board: Board) -> list[Shown]:
    """The Dice or F1 of each class and group, so that the score hides no collapse of another."""
    names = TASKS[board.data.task].table_columns(board.classes, board.standard.question)
    scores = [board.score_of([name]) for name in names if name != board.score.key]
    return [Shown(heading(each.title), each.key, _number(each.key, 3), own_meaning=each.meaning) for each in scores]


def any_column(key: str, board: Board, rows: Sequence[Row], known: Mapping[str, Shown]) -> Shown:
    """Any column of board.csv."""
    if key in known:
        return known[key]
    values = [row.get(key) for row in rows]
    if not all(isinstance(value, float | None) for value in values):
        return Shown(heading(key.replace("_", " ")), key, _text(key))
    column = board.described(key)
    title = heading(column.title, column.unit) if column else OTHER_TITLES.get(key, key)
    return Shown(title, key, _number(key, decimals_for(values)))


def score_decimals(rows: Sequence[Row]) -> int:
    return decimals_for(row["score"] or row["val_score"] for row in rows)


def short_title(score: Score) -> str:
    return heading(score.title if len(score.title) <= TITLE_LETTERS else "score", score.column.unit)


def _text(key: str) -> Callable[[Row], str]:
    return lambda row: "" if row.get(key) is None else str(row[key])


def _trials(row: Row) -> str:
    return f"best of {row['trials']} trials" if row["trials"] else ""


def _number(key: str, decimals: int) -> Callable[[Row], str]:
    return lambda row: number(row.get(key), decimals)


def _rank(row: Row) -> str:
    spread = row["rank_low"] is not None and row["rank_low"] != row["rank_high"]
    return number(row["rank"], 0) + (f" ({row['rank_low']}–{row['rank_high']})" if spread else "")


def _name(row: Row) -> str:
    return f"{row['name']} (reader)" if row["status"] == "reference" else row["name"]


def _score(row: Row, decimals: int) -> str:
    if row["status"] not in ("complete", "reference"):
        return str(row["status"])
    return with_interval(row["score"], row["score_low"], row["score_high"], decimals)


def _baseline(row: Row, decimals: int) -> str:
    if row.get("versus_baseline", "baseline") == "baseline":
        return row.get("versus_baseline", "")
    gap, low, high = (f"{row[f'baseline_gap{end}']:+.{decimals}f}" for end in ("", "_low", "_high"))
    return f"{row['versus_baseline']}, {gap} [{low}, {high}]"


def _trained_on(row: Row) -> str:
    if row["trained_elsewhere"]:
        return "unknown"
    return "" if row["trained_on"] in (None, row["dataset"]) else row["trained_on"]


def _seconds(key: str) -> Callable[[Row], str]:
    def text(row: Row) -> str:
        decimals = sum((row[key] or 0) < limit for limit in (10, 1, 0.1)) if key == "s_per_mm2" else 0
        return number(row[key], decimals) + ("*" if row["shared"] and row[key] is not None else "")

    return text


def _shifted(prefix: str) -> Callable[[Row], str]:
    return lambda row: " / ".join(filter(None, (number(row[prefix + key]) for key in ("shift_mean", "shift_worst"))))


def _parameters(row: Row) -> str:
    if (count := row["parameters"]) is None:
        return ""
    return f"{count / 1e6:.1f} M" if count >= 1e6 else f"{count:,}"
