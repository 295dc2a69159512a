"""methods.md: the data, the evaluation and the statistics, in the words of a paper, from the records."""

from collections.abc import Iterator, Sequence

from histobench.board.paper import citations as works
from histobench.board.paper.citations import Citations
from histobench.board.paper.methods_training import counted, listed, settings_table, training_paragraphs
from histobench.board.tables.summary import Summary
from histobench.board.tables.table import as_markdown, markdown
from histobench.entries import Entry
from histobench.statistics import MIN_PATIENTS
from histobench.store import Data
from histobench.tasks import TASKS

OPENING = (
    "histobench wrote this from the records beside it. Add where the slides came from, who annotated them, and your "
    "ethics approval: the records do not say."
)
SPLITS = {
    "site": "Whole sites were held out for testing.",
    "site_folds": "Each site was the test set in turn, and the predictions of all folds were pooled.",
    "kfold": "Patients outside the test split were divided into {k} folds, whose out-of-fold predictions were pooled.",
    "patches": "Overlapping patches were shuffled into {k} folds, so the same tissue was trained on and scored.",
}
DRAWN = {
    True: "About a fifth of the patients each were drawn for validation and test, balanced by site and target share.",
    False: "The data set itself stated which patients were scored.",
    None: "",
}


def methods_text(summaries: Sequence[Summary], by: str | None, notes: Sequence[str]) -> str:
    current = [each for each in summaries if _complete(each)]
    current.sort(key=_is_external)
    entries = list({entry.id: entry for each in reversed(current) for entry in _complete(each)}.values())
    entries.sort(key=lambda entry: entry.name)
    cite = Citations()
    cautions = dict.fromkeys(caution for each in current for caution in each.cautions)
    sections = {
        "Data": [" ".join(_data(each)) for each in current],
        "Models and training": [*training_paragraphs(entries, cite), *cautions],
        "Evaluation": [_once(_scores(current, cite)), _once(_biomarkers(current, cite)), _once(_readers(current))],
        "Statistics": [" ".join(_intervals(current, cite)), " ".join(_comparisons(current, by, cite))],
        "If you report histobench compare": [_planned_comparison(entries, cite)],
    }
    parts = ["# Methods", OPENING, *map(markdown, notes)]
    if current:
        for title, paragraphs in sections.items():
            parts += [f"## {title}", *map(markdown, filter(None, paragraphs))]
        parts += ["## References", "\n".join(f"- {markdown(work)}" for work in sorted(cite.cited))]
        parts.append(as_markdown([settings_table(entries)]).strip())
    return "\n\n".join(parts) + "\n"


def _complete(summary: Summary) -> list[Entry]:
    return [entry for entry in summary.shown_entries if entry.is_complete]


def _is_external(summary: Summary) -> bool:
    return all(entry.trained_on != summary.data.name for entry in _complete(summary))


def _once(sentences: Iterator[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _data(summary: Summary) -> Iterator[str]:
    board, data = summary.board, summary.data
    yield f"We scored {counted(board.scored.cases)} of {board.cohort}."
    if bare := sum(bool(case.tissue_mm2) for case in board.scored.cases):
        yield f"Of these images, {bare} had no annotation, and all their tissue was predicted."
    yield from _classes(data, board.classes.target)
    if _is_external(summary):
        yield "This was an external cohort: the models were trained on another data set."
    elif not data.split.get("whole"):
        yield DRAWN[data.is_drawn] if board.rule == "manifest" else SPLITS[board.rule].format(**data.split)
    yield from _overlap(summary)
    yield data.caveat


def _classes(data: Data, target: str) -> Iterator[str]:
    codes = {name: [code for code in data.codes.get(name, []) if code != name.casefold()] for name in data.classes}
    named = [f"{name} (annotated as {', '.join(data.codes[name])})" if own else name for name, own in codes.items()]
    ending = f", and the target was {target}" if TASKS[data.task].needs_target else ""
    yield f"The classes were {listed(named)}{ending}."
    if data.ignored:
        yield f"What was annotated as {listed(data.ignored)} was ignored."
    if data.unlabelled:
        yield f"Tissue outside every drawn outline counted as {data.unlabelled}."


def _overlap(summary: Summary) -> Iterator[str]:
    """What the records tell of whether a scored patient had been seen."""
    if summary.board.scored.split == "val":
        yield "These cases served to choose settings, so their scores are no estimate for new patients."
        return
    outside = [entry for entry in _complete(summary) if entry.model.trained_elsewhere]
    if seen := [entry.name for entry in outside if entry.has_seen_its_cases]:
        yield f"The weights of {listed(seen)} had been trained on this data set, so they were not ranked."
    if unknown := [entry.name for entry in outside if not entry.has_seen_its_cases]:
        yield f"The training patients of {listed(unknown)} are unknown, and may include scored ones."
    if summary.board.rule != "patches" and len(outside) < len(_complete(summary)):
        whose = "any other model" if outside else "any model"
        yield f"No scored patient was among the training or validation patients of {whose}."


def _scores(summaries: Sequence[Summary], cite: Citations) -> Iterator[str]:
    titles = {each.board.score.title for each in summaries}
    for board in (each.board for each in summaries):
        where = f" on {board.cohort}" if len(titles) > 1 else ""
        yield f"The score{where} was the {board.score.title}."
        yield board.score.meaning
    for board in (each.board for each in summaries):
        words = TASKS[board.data.task].words
        yield words.counting.format(citation=cite(*filter(None, [words.reference])), match_um=board.data.match_um)
        for name, members in board.standard.question.groups.items():
            yield f"The classes {listed(members)} were also scored as one, {name.replace('_', ' ')}."
    entries = [entry for each in summaries for entry in _complete(each)]
    if _has_seeds(entries):
        yield "For an entry with several seeds, each score was averaged over them."
    for entry in entries:
        yield from (text for each in entry.evaluations for text in each.definitions.values())


def _biomarkers(summaries: Sequence[Summary], cite: Citations) -> Iterator[str]:
    found = [each for summary in summaries for each in summary.board.biomarkers]
    for each in found:
        yield each.definition
        if each.biomarker.column:
            yield f"Its reference was the value in the column {each.biomarker.column}."
        elif not each.biomarker.regions:  # else its definition has said so
            yield "Its reference was that of the annotation."
    if found:
        yield (
            "Agreement was measured over patients, by the mean absolute error, by the bias and limits of agreement"
            f"{cite(works.BLAND)}, and by the two-way, absolute-agreement, single-rater intraclass "
            f"correlation{cite(works.SHROUT)}."
        )
    for each in (each for each in found if each.biomarker.cutoff is not None):
        yield (
            f"Agreement on whether the {each.title} was {each.biomarker.cutoff:g} or more was measured by "
            f"kappa{cite(works.COHEN)}."
        )


def _readers(summaries: Sequence[Summary]) -> Iterator[str]:
    for board in (each.board for each in summaries):
        for name, tallies in board.readers.items():
            yield (
                f"Another reader, {name}, annotated {len(tallies.cases)} of the scored images of {board.cohort}, and "
                "was scored where both readers had annotated."
            )


def _intervals(summaries: Sequence[Summary], cite: Citations) -> Iterator[str]:
    if estimated := [each for each in summaries if each.board.ranking]:
        yield (
            f"The 95% confidence intervals came from the jackknife over patients{cite(works.EFRON)}, with Student's t "
            f"for the effective number of patients{cite(works.KISH)}."
        )
        yield "They were computed on the logit or log scale where a score's range has ends."
        entries = [entry for each in estimated for entry in _complete(each)]
        if _has_seeds(entries):
            yield f"Where an entry had several seeds, the variance between them was added{cite(works.SATTERTHWAITE)}."
        if any(entry.rests_on_one_seed for entry in entries):
            yield "For an entry with one seed, the intervals leave out how another training would score."
        if any(each.board.scored.out_of_fold for each in estimated):
            yield "Folds share training patients, which the intervals do not allow for."
    for board in (each.board for each in summaries if not each.board.ranking):
        if board.ranked:
            yield (
                f"Fewer than {MIN_PATIENTS} patients of {board.cohort} had what was scored, so no intervals were "
                "computed there."
            )
        else:
            yield f"The entries on {board.cohort} were not ranked."


def _comparisons(summaries: Sequence[Summary], by: str | None, cite: Citations) -> Iterator[str]:
    compared = [each for each in summaries if each.board.ranking and len(each.board.ranked) > 1]
    if compared:
        yield (
            "Entries were compared, paired by patient, by a model confidence set with the range statistic at the 5% "
            f"level{cite(works.HANSEN)}."
        )
        yield (
            f"At each step, all pairs of the remaining entries were compared by Tukey's test{cite(works.HOCHBERG)}, "
            "with no margin below what the pair's own variance called for, or below that of an entry further ahead."
        )
        yield "An entry that another beat was called worse and removed."
        yield "Any other was undecided, which is no evidence of equivalence."
    for name in dict.fromkeys(each.baseline.name for each in compared if each.baseline):
        yield f"Comparisons with {name} were two-sided, with simultaneous 95% intervals{cite(works.DUNNETT)}."
    if by:
        yield f"Subgroups by {by} were exploratory, and their intervals were not corrected for their number."


def _planned_comparison(entries: Sequence[Entry], cite: Citations) -> str:
    seeds = ""
    if _has_seeds(entries):
        seeds = f" and, for an entry with several seeds, from the variation between them{cite(works.COCHRAN)}"
    return (
        "The planned comparison was a two-sided paired t-test of the difference in the score. Its standard error came "
        f"from the jackknife over patients{cite(works.EFRON)}{seeds}. It was not corrected for other comparisons. "
        "Non-inferiority and equivalence were judged by whether its 95% confidence interval crossed the margin."
    )


def _has_seeds(entries: Sequence[Entry]) -> bool:
    return any(len(entry.seeds) > 1 for entry in entries)
