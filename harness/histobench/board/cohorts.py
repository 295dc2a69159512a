"""Several cohorts side by side: each entry's rank in each, and how their tissue differs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from histobench.board.rows import Row
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import Table, decimals_for, with_interval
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
    placed = [(cohort, entry, row) for cohort, summary in _cohorts(summaries) for entry, row in summary.ranked]
    boards = Counter(entry.id for _, entry, _ in placed)
    lines = defaultdict(list)
    for cohort, entry, row in placed:
        recipe = entry.model.recipe
        settings = digest([recipe.method.name, entry.options, recipe.augment.settings, recipe.steps, row["task"]])
        lines[entry.id if boards[entry.id] > 1 else settings].append(row | {"cohort": cohort})
    shared = [line for line in lines.values() if 1 < len({row["cohort"] for row in line}) == len(line)]
    names = Counter(line[0]["name"] for line in shared)
    rows = []
    for line in shared:
        name = line[0]["name"]
        if names[name] > 1:
            name += f" (trained on {line[0]['trained_on']})"
        rows += [{"name": name} | {key: row[key] for key in ("cohort", *STANDING)} for row in line]
    return rows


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
        target = summary.board.classes.target
        for entry, _ in summary.ranked:
            val = [each.val[-1] for each in entry.standings if each.val and not entry.scored.out_of_fold]
            for title, scored in (f"{cohort}, val", val), (cohort, [seed.scored for seed in entry.seeds]):
                rows += [{"cohort": title, "name": entry.name} | row for row in _mix(scored, target)]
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

    notes = list(MIX_NOTES)
    if len(names) > MIX_ENTRIES:
        notes.append(f"These are the first {MIX_ENTRIES} entries. case_mix.csv has them all.")
    return [
        table("Each class's share of what is labelled", ["Cohort"], shares),
        table("How much of each class is called the target", ["Method", "Cohort"], called, *notes),
    ]


def _mix(seeds: Sequence[Evaluation], target: str) -> Iterator[Row]:
    if not (seeds and np.any([case.confusion for case in seeds[0].cases])):
        return
    classes = seeds[0].data.classes
    confusion = np.sum([case.confusion for scored in seeds for case in scored.cases], axis=0)
    sizes = confusion[: len(classes)].sum(axis=1).tolist()
    called = confusion[:, classes.index(target)].tolist()
    false = sum(called) - called[classes.index(target)]
    for name, size, count in zip(classes, sizes, called, strict=False):
        yield {
            "class": name,
            "share": size / sum(sizes),
            "called_target": count / size if size else None,
            "false_share": count / false if false and name != target else None,
        }


def _cohorts(summaries: Sequence[Summary]) -> Iterator[tuple[str, Summary]]:
    """With their titles. Those that models were trained on come first."""
    current = [each for each in summaries if each.board.ranked]
    current.sort(key=lambda each: each.board.entries[0].trained_on != each.data.name)
    titles = [f"{each.data.name}, folds" if each.board.scored.out_of_fold else each.data.name for each in current]
    for title, summary in zip(titles, current, strict=True):
        yield f"{title} {summary.board.id}" if titles.count(title) > 1 else title, summary
