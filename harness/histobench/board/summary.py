"""A board in words and rounded numbers: the one table that the terminal, the page, Markdown and LaTeX all show."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from histobench.board.entries import Board
from histobench.board.rows import Row, make_rows
from histobench.board.statistics import MIN_PATIENTS
from histobench.records import Record

PHANTOM_NOTE = "The phantom is generated, so these scores say nothing about tissue."


@dataclass(frozen=True)
class Column:
    """`key` is the row's value to sort by. A `detail` is left out where there is little room."""

    title: str
    key: str
    text: Callable[[Row], str]
    numeric: bool = True
    detail: bool = False


def number(value: float | None, decimals: int = 3) -> str:
    return "" if value is None else f"{value:.{decimals}f}"


def score_name(record: Record) -> str:
    return f"{record.target} {'PQ' if record.task == 'nuclei' else 'Dice'}"


def method_name(row: Row) -> str:
    weights = {True: "pretrained", False: "from scratch"}.get(row["pretrained"], "")
    variant = " ".join(word for word in row["variant"].split(" ") if not word.startswith("pretrained="))
    source = f"trained_on={row['trained_on']}"
    details = [weights, variant, source if row["trained_on"] != row["dataset"] and source not in variant else ""]
    details += [f"best of {row['trials']} trials"] if row["trials"] else []
    return row["method"] + (f" ({', '.join(filter(None, details))})" if any(details) else "")


def full_name(row: Row) -> str:
    return f"{method_name(row)} + {row['augment']}"


def _rank(row: Row) -> str:
    spread = row["rank_low"] is not None and row["rank_low"] != row["rank_high"]
    return number(row["rank"], 0) + (f" ({row['rank_low']}–{row['rank_high']})" if spread else "")


def _score(row: Row) -> str:
    bounds = "" if row["score_low"] is None else f" [{row['score_low']:.2f}, {row['score_high']:.2f}]"
    return number(row["score"]) + bounds if row["status"] == "complete" else row["status"]


def _seconds(key: str) -> Callable[[Row], str]:
    def text(row: Row) -> str:
        decimals = sum((row[key] or 0) < limit for limit in (10, 1, 0.1)) if key == "s_per_mm2" else 0
        return number(row[key], decimals) + "*" * bool(row["shared"]) + "†" * bool(row["pareto"] and key == "s_per_mm2")

    return text


def _shifted(prefix: str) -> Callable[[Row], str]:
    return lambda row: " / ".join(filter(None, (number(row[prefix + key]) for key in ("shift_mean", "shift_worst"))))


def _parameters(row: Row) -> str:
    count = row["parameters"]
    return "" if count is None else f"{count / 1e6:.1f} M" if count >= 1e6 else f"{count:,}"


COLUMNS = (
    Column("Rank", "rank", _rank, numeric=False),
    Column("Method", "method", method_name, numeric=False),
    Column("Augment", "augment", lambda row: row["augment"], numeric=False),
    Column("Seeds", "seeds", lambda row: str(row["seeds"]), detail=True),
    Column("Steps", "steps", lambda row: f"{row['steps']:,}" if row["steps"] else "", detail=True),
    Column("Test [95%]", "score", _score, numeric=False),
    Column("To leader", "gap", lambda row: row["versus_leader"] or "", numeric=False),
    Column("Val", "val_score", lambda row: number(row["val_score"])),
    Column("Shifted: mean / worst", "shift_worst", _shifted("")),
    Column("Val shifted", "val_shift_worst", lambda row: _shifted("val_")(row) if row["split"] == "val" else ""),
    Column("Fit s", "fit_s", _seconds("fit_s")),
    Column("s/mm²", "s_per_mm2", _seconds("s_per_mm2")),
    Column("Peak MB", "peak_mb", lambda row: number(row["peak_mb"], 0), detail=True),
    Column("Parameters", "parameters", _parameters, detail=True),
    Column("Device", "device", lambda row: row["device"] or "", numeric=False, detail=True),
)


@dataclass(frozen=True)
class Summary:
    board: Board

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.board)

    @cached_property
    def columns(self) -> list[Column]:
        """Those with anything to show."""
        return [column for column in COLUMNS if any(map(column.text, self.rows))]

    @property
    def record(self) -> Record:
        """Any one: they agree on the data set, its task and its target."""
        return self.board.entries[0].record

    @property
    def title(self) -> str:
        record, patients = self.record, self.board.patients
        who = f" of {patients} patient{'s' * (patients > 1)}" if patients else ""
        folded = self.board.rule in ("kfold", "patches")
        cases = "out-of-fold" if folded and self.board.split == "test" else self.board.split
        return f"{record.dataset}: {score_name(record)}, pooled over the {cases} cases{who}"

    @cached_property
    def notes(self) -> list[str]:
        """What a reader must know to read this table rightly."""
        ranked = [row for row in self.rows if row["rank"]]
        machines = sorted({row["hardware"] for row in self.rows if row["hardware"]})
        single = sum(row["seeds"] == 1 and row["steps"] > 0 for row in ranked)
        notes = {
            PHANTOM_NOTE: self.record.config.dataset.name == "phantom",
            "LEAKING: with split=patches, the same tissue is trained on and scored. These are not ranked.": (
                self.board.rule == "patches"
            ),
            "A search chose some entries on val, so their val scores flatter them.": any(
                row["trials"] for row in self.rows
            ),
            "These were run with evaluate=val, so they are not ranked.": self.board.split == "val",
            f"Too few patients for an interval or a comparison: those need {MIN_PATIENTS} or more.": (
                ranked and not self.board.comparisons
            ),
            "In brackets, the ranks that an entry could have. Tied: these patients cannot tell it from the leader.": (
                len(ranked) > 1 and self.board.comparisons
            ),
            f"With one seed ({single} of {len(ranked)} entries), a row is one trained model, not a method: "
            "another seed may score otherwise.": single,
            "† No entry on like hardware is both better and faster.": ranked,
            "* Timed while another job shared the device.": any(row["shared"] for row in self.rows),
            f"Timed on {'; '.join(machines)}.": len(machines) == 1,
            f"Times are from unlike hardware, and cannot be compared: {'; '.join(machines)}.": len(machines) > 1,
        }
        return [note for note, applies in notes.items() if applies]
