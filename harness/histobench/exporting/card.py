"""The model card. It is made from the records as they may leave the machine, so it names no patient."""

from collections.abc import Iterator
from importlib.metadata import version

from histobench.api import Design
from histobench.board.paper.methods_training import counted, kind_of, listed
from histobench.board.results import read_results
from histobench.board.tables.table import Table, as_markdown, markdown
from histobench.inference.loading import trained_model
from histobench.prediction.naming import Named
from histobench.store import Model, Record, identity
from histobench.store.privacy import anonymise

STAINS = {
    "scale_density": "Each slide's optical density must first be scaled to a usual one",
    "macenko": "Each slide's stains must first be normalised by Macenko's method",
}


def card(named: Named, file_name: str, design: Design) -> str:
    model = anonymise(Record(trained_model(named.run), [])).model
    sections = {
        f"# {markdown(file_name)}": _what(model),
        "## Training": _training(model),
        "## Input and output": _running(design),
        "## Limits": _limits(model),
    }
    texts = [f"{title}\n\n{markdown(' '.join(sentences))}\n" for title, sentences in sections.items()]
    scores = _scores(named, model)
    return "\n".join([*texts, as_markdown([scores])] if scores.rows else texts)


def _what(model: Model) -> Iterator[str]:
    kind = kind_of(model, model.recipe.method.options, lambda *references: "").removeprefix("was ")
    yield f"This is a model of {model.data.task} in histology images, with the classes {listed(model.data.classes)}."
    yield f"It is {kind}. histobench {version('histobench')} exported it."


def _training(model: Model) -> Iterator[str]:
    if model.recipe.steps:
        yield f"It learned from {counted(model.train)} of {model.data.name},"
        yield f"with a budget of {model.recipe.steps:,} steps,"
        yield f"the augmentation {model.recipe.augment.name} and the seed {model.seed}."
    else:
        yield "Its training patients are unknown."
    if model.fit and model.fit.chosen_on_val:
        yield f"It had its {listed(model.fit.chosen_on_val)} chosen on {counted(model.val)}."


def _running(design: Design) -> Iterator[str]:
    yield f"It takes RGB from 0 to 1 at {design.mpp:g} µm per pixel, as (n, 3, rows, columns),"
    yield f"in windows of {design.window_px} px that overlap by {design.overlap_px + 2 * design.crop_px} px."
    if design.stains:
        yield f"{STAINS[design.stains]}, as histobench's manual describes."
    yield f"It gives a map of probabilities for each of {listed(design.classes)}."
    if design.crop_px:
        yield f"The map leaves out {design.crop_px} px on each side."
    yield "The file's metadata has these settings, and the rule that turns the maps into an answer."


def _limits(model: Model) -> Iterator[str]:
    if model.data.caveat:
        yield model.data.caveat
    yield "It is for research, and is not a medical device. It may do worse on another laboratory's slides."
    if model.recipe.method.options.get("pretrained"):
        yield "The licences of its encoder's published weights and of its training data apply to it."


def _scores(named: Named, model: Model) -> Table:
    """Of these weights with these options, and not of their entry's other seeds."""
    rows = []
    for summary in read_results(named.run.folder.parent, anonymous=True).summaries:
        board = summary.board
        for entry, tallies in board.tallies.items():
            for seed, own in zip(entry.seeds, tallies, strict=True):
                is_this = identity.model_id(seed.model) == identity.model_id(model) and named.is_scored_by(seed.scored)
                if is_this and (scores := board.score.of(own)).known is not None:
                    low, high = scores.interval
                    interval = f"{low:.3f} to {high:.3f}" if low is not None and entry in board.ranked else ""
                    rows.append([summary.title, f"{scores.known:.3f}", interval])
    return Table("Scores", ["What was scored", "Score", "95% confidence interval"], rows)
