"""The board's chart, and a saved view of the project."""

from collections.abc import Mapping, Sequence
from typing import Any

from histobench.api import UserError
from histobench_plugins.wandb_tracker.client import Destination


def score_against_time(rows: Sequence[Mapping[str, Any]]) -> Any:
    import wandb

    score = "score" if rows[0]["split"] == "test" else "val_score"
    points: list[Any] = [[row["name"], row["s_per_mm2"], row[score]] for row in rows]
    chart = wandb.Table(columns=["entry", "s_per_mm2", score], data=[each for each in points if None not in each])
    return wandb.plot.scatter(chart, "s_per_mm2", score, title="Score against time")


def build_view(entity: str, project: str) -> Any:
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    board: list[Any] = [
        panels.WeavePanelSummaryTable(table_name="leaderboard"),
        panels.WeavePanelSummaryTable(table_name="cohorts"),
        panels.ScatterPlot(
            title="Score against time",
            x=panels.SummaryMetric("test/s_per_mm2"),
            y=panels.SummaryMetric("test/score"),
            log_x=True,
        ),
    ]
    curves: list[Any] = [
        panels.LinePlot(title=name, x="step", y=[f"train/{name}"]) for name in ("loss", "val_score", "val_loss")
    ]
    sections = [
        workspaces.Section(name=name, panels=each, is_open=True)
        for name, each in [("Leaderboard", board), ("Training", curves)]
    ]
    return workspaces.Workspace(entity=entity, project=project, name="histobench", sections=sections)


def save_view(destination: Destination) -> str:
    """Returns the address of the saved view."""
    import wandb

    if destination.mode != "online":
        raise UserError("A saved view needs W&B online. Run `wandb login`, and unset WANDB_MODE.")
    return build_view(destination.entity or str(wandb.Api().default_entity), destination.project).save().url
