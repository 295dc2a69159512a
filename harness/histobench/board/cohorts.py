"""Several cohorts side by side: each entry's rank in each, and how their tissue differs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, decimals_for, with_interval
from histobench.entries import Entry
from histobench.files import digest
from histobench.store import Evaluation

STANDING = ("rank", "score", "score_low", "score_high", "versus_leader", "patients", "trained_on", "score_of")
MIX_ENTRIES = 5
MIX_NOTES = (
    "In brackets is the share of the false positives that fall on that class.",
    "If these rates hold and the classes' shares differ, the score has moved with the case mix. If a rate changes, "
    "that class looks different to the model: it holds other kinds of tissue, or is stained otherwise. "
    "metrics=robustness shows how much stain alone can do.",
)


def related(summaries: Sequence[Summary]) -> list[list[Summary]]:
    """Those that can stand in one table: they have one score, and share a model or their classes."""

    def marks(summary: Summary) -> set[object]:
        data, score = summary.data, summary.board.score.key
        return {(score, data.task, *data.classes, data.caveat), *((score, each.id) for each in summary.board.ranked)}

    groups: list[list[Summary]] = []
    for summary in summaries:
        joined = [group for group in groups if any(marks(each) & marks(summary) for each in group)]
        groups = [group for group in groups if group not in joined]
        groups.append([*(each for group in joined for each in group), summary])
    return groups


def cohort_rows(summaries: Sequence[Summary]) -> list[Row]:
    """For each entry that is ranked on several boards: the same models, or else the same recipe trained on each."""
    placed = [(cohort, entry, row) for cohort, summary in _cohorts(summaries) for entry, row in _shown(summary)]
    boards, lines = Counter(entry.id for _, entry, _ in placed), defaultdict(list)
    for cohort, entry, row in placed:
        recipe = entry.model.recipe
        settings = digest([recipe.method.name, entry.options, recipe.augment.settings, recipe.steps, row["task"]])
        lines[entry.id if boards[entry.id] > 1 else settings].append((cohort, row))
    shared = [line for line in lines.values() if 1 < len({cohort for cohort, _ in line}) == len(line)]
    names = Counter(line[0][1]["name"] for line in shared)
    return [
        {"name": first["name"] + f" (trained on {first['trained_on']})" * (names[first["name"]] > 1), "cohort": cohort}
        | {key: row[key] for key in STANDING}
        for line in shared
        for first in [line[0][1]]
        for cohort, row in line
    ]


def cohort_table(rows: Sequence[Row], score: str, caveats: Sequence[str]) -> Table:
    decimals = decimals_for(row["score"] for row in rows)
    sizes = {row["cohort"]: row["patients"] for row in rows}
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        value = with_interval(row["score"], row["score_low"], row["score_high"], decimals)
        cells[row["name"]][row["cohort"]] = f"{row['rank']}. {value} {row['versus_leader'] or ''}".strip()
    header = ["Method", *(f"{cohort} (n = {count})" for cohort, count in sizes.items())]
    lines = [[name, *(own.get(cohort, "") for cohort in sizes)] for name, own in cells.items()]
    note = f"Each cell has the rank, the {score} with its 95% interval, and the verdict. n counts patients."
    return Table("The ranks in each cohort", header, lines, [note, *caveats], len(header))


def mix_rows(summaries: Sequence[Summary]) -> list[Row]:
    """For each cohort, entry and class, from the confusion matrices. A test split's val split is a cohort too."""
    rows = []
    for cohort, summary in _cohorts(summaries):
        for entry, _ in _shown(summary):
            val = [each.val[-1] for each in entry.standings if each.val and not entry.scored.out_of_fold]
            for title, scored in (f"{cohort}, val", val), (cohort, [seed.scored for seed in entry.seeds]):
                rows += [
                    {"cohort": title, "name": entry.name} | row for row in _mix(scored, summary.board.classes.target)
                ]
    return rows


def mix_tables(rows: Sequence[Row]) -> list[Table]:
    classes, names = (list(dict.fromkeys(row[key] for row in rows)) for key in ("class", "name"))
    shares: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    called: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: names.index(row["name"])):
        shares[row["cohort"],][row["class"]] = f"{row['share']:.1%}"
        if row["called_target"] is not None and row["name"] in names[:MIX_ENTRIES]:
            false = "" if row["false_share"] is None else f" ({row['false_share']:.0%})"
            called[row["name"], row["cohort"]][row["class"]] = f"{row['called_target']:.0%}{false}"

    def table(title: str, labels: list[str], cells: dict[tuple[str, ...], dict[str, str]], *notes: str) -> Table:
        lines = [[*key, *(own.get(name, "") for name in classes)] for key, own in cells.items()]
        return Table(title, labels + classes, lines, notes, len(labels))

    more = [f"These are the first {MIX_ENTRIES} entries. case_mix.csv has them all."] * (len(names) > MIX_ENTRIES)
    return [
        table("Each class's share of what is labelled", ["Cohort"], shares),
        table("How much of each class is called the target", ["Method", "Cohort"], called, *MIX_NOTES, *more),
    ]


def _mix(seeds: Sequence[Evaluation], target: str) -> Iterator[Row]:
    if any(any(map(any, case.confusion)) for scored in seeds[:1] for case in scored.cases):
        confusion, data = np.sum([case.confusion for scored in seeds for case in scored.cases], axis=0), seeds[0].data
        sizes, called = confusion[: len(data.classes)].sum(axis=1), confusion[:, data.classes.index(target)]
        false = int(called.sum() - called[data.classes.index(target)])
        for name, size, count in zip(data.classes, sizes.tolist(), called.tolist(), strict=False):
            yield {
                "class": name,
                "share": size / sizes.sum().item(),
                "called_target": count / size if size else None,
                "false_share": count / false if false and name != target else None,
            }


def _cohorts(summaries: Sequence[Summary]) -> list[tuple[str, Summary]]:
    """Those that models were trained on come first."""
    current = [each for each in summaries if each.board.ranked]
    current.sort(key=lambda each: each.board.entries[0].seeds[0].trained_on != each.data.name)
    titles = [each.data.name + ", folds" * each.board.scored.out_of_fold for each in current]
    return [(t + f" {each.board.id}" * (titles.count(t) > 1), each) for t, each in zip(titles, current, strict=True)]


def _shown(summary: Summary) -> list[tuple[Entry, Row]]:
    return [(entry, row) for entry, row in summary.shown if row["rank"]]
