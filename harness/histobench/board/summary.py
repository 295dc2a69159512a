"""A board in words and rounded numbers: the one table that the terminal, the page, Markdown and LaTeX all show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from histobench.board.boards import Board
from histobench.board.differences import differences
from histobench.board.earlier import earlier_notes
from histobench.board.glossary import MEANINGS, OF_A_SITE
from histobench.board.metrics import Metrics, metrics_of
from histobench.board.rows import Row, earlier_row, make_rows, timed
from histobench.board.selection import Selection, key_of
from histobench.board.table import Table, number, with_interval
from histobench.entries import Entry
from histobench.statistics import MIN_PATIENTS
from histobench.store import Data
from histobench.tasks import TASKS


@dataclass(frozen=True)
class Column:
    """`key` is the row's value to sort by. A `detail` is left out where there is little room."""

    title: str
    key: str
    text: Callable[[Row], str]
    numeric: bool = True
    detail: bool = False

    @property
    def meaning(self) -> str:
        return MEANINGS.get(self.key, OF_A_SITE)


def score_name(data: Data) -> str:
    return f"{data.target} {TASKS[data.task].score_name}"


def tuning_notes(patients: int) -> list[str]:
    if not patients:
        return []
    return [
        f"Settings were tuned on {patients} of these patients, who were val patients in a study or under evaluate=val "
        "in this folder. The scores may flatter the entries whose settings were chosen there."
    ]


def _rank(row: Row) -> str:
    spread = row["rank_low"] is not None and row["rank_low"] != row["rank_high"]
    return number(row["rank"], 0) + (f" ({row['rank_low']}–{row['rank_high']})" if spread else "")


def _score(row: Row) -> str:
    if row["status"] != "complete":
        return str(row["status"])
    return with_interval(row["score"], row["score_low"], row["score_high"])


def _baseline(row: Row) -> str:
    if row.get("versus_baseline", "baseline") == "baseline":
        return row.get("versus_baseline", "")
    return "{versus_baseline}, {baseline_gap:+.3f} [{baseline_gap_low:+.2f}, {baseline_gap_high:+.2f}]".format_map(row)


def _trained_on(row: Row) -> str:
    return "unknown" if row["trained_elsewhere"] else row["trained_on"] * (row["trained_on"] != row["dataset"])


def _any(key: str) -> Column:
    """Any column of board.csv."""
    return Column(key, key, lambda row: number(v) if isinstance(v := row.get(key), float | None) else str(v))


def _seconds(key: str) -> Callable[[Row], str]:
    def text(row: Row) -> str:
        decimals = sum((row[key] or 0) < limit for limit in (10, 1, 0.1)) if key == "s_per_mm2" else 0
        return number(row[key], decimals) + "*" * bool(row["shared"] and row[key] is not None)

    return text


def _shifted(prefix: str) -> Callable[[Row], str]:
    return lambda row: " / ".join(filter(None, (number(row[prefix + key]) for key in ("shift_mean", "shift_worst"))))


def _site(site: str) -> Column:
    return Column(f"Site {site}", f"site_{site}", lambda row: number(row.get(f"site_{site}")))


def _parameters(row: Row) -> str:
    count = row["parameters"]
    return "" if count is None else f"{count / 1e6:.1f} M" if count >= 1e6 else f"{count:,}"


TOO_FEW = f"Too few patients for an interval or a comparison: those need {MIN_PATIENTS} or more who have the target."
FOLDS_NOTE = "Folds share training patients. The intervals do not allow for that, so they are somewhat too narrow."
WEIGHTS = {True: "pretrained", False: "from scratch"}
COLUMNS = (
    Column("Rank", "rank", _rank, numeric=False),
    Column("Method", "name", lambda row: row["name"], numeric=False),
    Column("Weights", "pretrained", lambda row: WEIGHTS.get(row["pretrained"], ""), numeric=False),
    Column("Trained on", "trained_on", _trained_on, numeric=False),
    Column("Tuning", "trials", lambda row: f"best of {row['trials']} trials" if row["trials"] else "", numeric=False),
    Column("Augment", "augment", lambda row: row["augment"], numeric=False),
    Column("Seeds", "seeds", lambda row: str(row["seeds"]), detail=True),
    Column("Steps", "steps", lambda row: f"{row['steps']:,}" if row["steps"] else "", detail=True),
    Column("Test [95%]", "score", _score, numeric=False),
    Column("To leader", "versus_leader", lambda row: row["versus_leader"] or "", numeric=False),
    Column("To baseline [95%]", "versus_baseline", _baseline, numeric=False),
    Column("Val", "val_score", lambda row: number(row["val_score"])),
    Column("Shifted: mean / worst", "shift_worst", _shifted("")),
    Column("Val shifted", "val_shift_worst", lambda row: _shifted("val_")(row) if row["split"] == "val" else ""),
    Column("Fit s", "fit_s", _seconds("fit_s")),
    Column("Encode s", "encode_s", _seconds("encode_s")),
    Column("s/mm²", "s_per_mm2", _seconds("s_per_mm2")),
    Column("Best at its speed", "pareto", lambda row: "yes" * bool(row["pareto"]), numeric=False, detail=True),
    Column("Peak MB", "peak_mb", lambda row: number(row["peak_mb"], 0), detail=True),
    Column("Parameters", "parameters", _parameters, detail=True),
    Column("Device", "device", lambda row: row["device"] or "", numeric=False, detail=True),
)


@dataclass(frozen=True)
class Summary:
    board: Board
    selection: Selection
    has_namesake: bool = False
    """Whether another board would have the same title."""
    tuned_patients: int = 0
    """How many of its patients had served to choose settings."""
    of_folder: Sequence[str] = ()
    """The notes that every table of the folder has."""
    with_earlier: bool = True
    """False for an export, which gives no score that is out of date."""

    @property
    def baseline(self) -> Entry | None:
        return next((entry for entry in self.board.ranked if key_of(entry) in self.selection.baseline), None)

    @cached_property
    def metrics(self) -> Metrics:
        return metrics_of(self.board.entries)

    @cached_property
    def rows(self) -> list[Row]:
        return make_rows(self.board, self.metrics.values, self.baseline)

    @cached_property
    def all_rows(self) -> list[Row]:
        """With those of the entries that are no longer ranked."""
        return self.rows + [earlier_row(entry, self.board) for entry in self.board.earlier if self.with_earlier]

    @property
    def shown(self) -> list[tuple[Entry, Row]]:
        """The entries that were selected, or else all."""
        pairs, keys = zip(self.board.entries, self.rows, strict=True), self.selection.rows
        return [(entry, row) for entry, row in pairs if not keys or key_of(entry) in keys]

    @property
    def shown_rows(self) -> list[Row]:
        return [row for _, row in self.shown]

    @cached_property
    def columns(self) -> list[Column]:
        """Those with anything to show. Where each site was left out in turn, the sites follow the score."""
        sites = [_site(site) for site in self.sites] * (self.board.rule == "site_folds")
        after = [column.key for column in COLUMNS].index("val_score") + 1
        usual = [*COLUMNS[:after], *sites, *COLUMNS[after:]]
        return [column for column in usual if any(map(column.text, self.rows))]

    def table(self, details: bool = True) -> Table:
        columns, keys = [each for each in self.columns if details or not each.detail], self.selection.columns
        if keys:
            known = {column.key: column for column in COLUMNS}
            columns = [known.get(key) or _any(key) for key in (keys if "name" in keys else ["name", *keys])]
        cells = [[column.text(row) for column in columns] for row in self.shown_rows]
        titles, wordy = [column.title for column in columns], [column.title for column in columns if not column.numeric]
        notes = self.notes_for({column.key for column in columns})
        cut = f"These are {len(cells)} of {len(self.rows)} entries. Ranks and verdicts count all of them."
        return Table(self.title, titles, cells, notes + [cut] * (len(cells) < len(self.rows)), 0, wordy)

    @property
    def data(self) -> Data:
        return self.board.data

    @property
    def score_meaning(self) -> str:
        return TASKS[self.data.task].score_meaning.format(target=self.data.target)

    @property
    def speed_key(self) -> str:
        """For a plot of score against time."""
        if len({row["hardware"] for row in timed(self.rows)}) < 2:
            return "Filled: none is both better and faster."
        return "Filled: none on the same hardware is both better and faster. Times on unlike hardware do not compare."

    @property
    def sites(self) -> list[str]:
        return sorted({case.site for case in self.board.scored.cases})

    @property
    def title(self) -> str:
        board, patients = self.board, self.board.patients
        who = f" of {patients} patient{'s' * (patients > 1)}" if patients else ""
        where = f" at {', '.join(self.sites)}" if patients and board.rule == "site" else ""
        cases = "out-of-fold" if board.scored.out_of_fold else board.scored.split
        title = f"{board.cohort}: {score_name(self.data)}, pooled over the {cases} cases{who}{where}"
        return f"{title} ({board.label.removeprefix(f'{board.cohort}: ')})" if self.has_namesake else title

    @cached_property
    def cautions(self) -> list[str]:
        """What sets some entries, or some patients, apart from the others."""
        return differences(self.board.entries) + tuning_notes(self.tuned_patients)

    @property
    def notes(self) -> list[str]:
        return self.notes_for({column.key for column in self.columns})

    def notes_for(self, keys: set[str]) -> list[str]:
        """What a reader must know to read a table with these columns rightly."""
        ranked = [row for row in self.rows if row["rank"]]
        machines = sorted({row["hardware"] for row in self.rows if row["hardware"]})
        single = sum(len(entry.seeds) == 1 and entry.model.depends_on_seed for entry in self.board.ranked)
        complete = [entry for entry in self.board.entries if entry.is_complete]
        stale = "; ".join(entry.name for entry in complete if any(each.is_retrained for each in entry.standings))
        weightless = "; ".join(entry.name for entry in complete if any(seed.is_lost for seed in entry.seeds))
        outside = "; ".join(row["name"] for row in self.shown_rows if row["trained_elsewhere"])
        notes = {
            self.data.caveat: self.data.caveat,
            "LEAKING: with split=patches, the same tissue is trained on and scored. These are not ranked.": (
                self.board.rule == "patches"
            ),
            f"These have since been trained again with other code or files, but not yet scored here: {stale}.": stale,
            f"The folder has the scores of these, but not all their models: {weightless}.": weightless,
            f"The training patients of these are unknown, and may include the scored ones: {outside}.": outside,
            FOLDS_NOTE: self.board.scored.out_of_fold and self.board.resampled,
            "A search chose some entries on val, so their val scores flatter them.": any(
                row["trials"] for row in self.rows
            ),
            "These were run with evaluate=val, so they are not ranked.": self.board.scored.split == "val",
            TOO_FEW: ranked and not self.board.resampled,
            "In brackets are the ranks that an entry could have.": "rank" in keys
            and ranked[1:]
            and self.board.resampled,
            f"Undecided: {self.board.patients} patients are too few to tell whether it is worse than the best. "
            "That does not make it as good.": "versus_leader" in keys
            and any(row["versus_leader"] == "undecided" for row in ranked),
            f"With one seed ({single} of {len(ranked)} entries), a row is one trained model, not a method: "
            "another seed may score otherwise.": single,
            "Best at its speed: no entry on like hardware is both better and faster.": "pareto" in keys,
            "Encode s is a frozen encoder's time on the training and val cases. It is cached, so only the first seed "
            "pays it on top of Fit s.": "encode_s" in keys,
            "* Timed while another job shared the device.": any(row["shared"] for row in self.rows),
            f"Timed on {'; '.join(machines)}.": len(machines) == 1,
            f"Times are from unlike hardware, and cannot be compared: {'; '.join(machines)}.": len(machines) > 1,
        }
        usual = [note for note, applies in notes.items() if applies]
        earlier = earlier_notes(self.board.earlier, self.with_earlier, {each.name for each in complete})
        return [*self.of_folder, *self.cautions, *usual, *self.metrics.notes, *earlier]
