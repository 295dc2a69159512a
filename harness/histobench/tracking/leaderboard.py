"""The leaderboard in W&B."""

from typing import Any

from histobench.board.publish import read_results
from histobench.board.rows import columns_of
from histobench.board.summary import Summary
from histobench.errors import UserError
from histobench.files import digest
from histobench.progress import track
from histobench.store import read_runs
from histobench.tracking.client import Destination
from histobench.tracking.jobs import JobRun, run_id


def publish(destination: Destination) -> int:
    """Send each finished job and each board that W&B lacks. Returns the number of runs that were made or added to."""
    jobs = [
        (run, record, evaluation)
        for run, record in read_runs(destination.out)[0].items()
        for evaluation in {run_id(record.model, each): each for each in record.evaluations}.values()
        if evaluation.status != "running"
    ]
    sent = sum(
        JobRun(destination, record.model, evaluation).finish(run, record, images=False)
        for run, record, evaluation in track(jobs, "sending to W&B")
    )
    return sent + sum(
        _send(destination, summary) for summary in read_results(destination.out, anonymous=True).summaries
    )


def build_view(entity: str, project: str) -> Any:
    import wandb_workspaces.reports.v2 as panels
    import wandb_workspaces.workspaces as workspaces

    board: list[Any] = [
        panels.WeavePanelSummaryTable(table_name="leaderboard"),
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


def _send(destination: Destination, summary: Summary) -> bool:
    import wandb

    board, columns = summary.board, [name for name in columns_of(summary.rows) if name not in ("log", "reason")]
    data: list[Any] = [[row.get(column) for column in columns] for row in summary.rows]
    identity = f"board-{digest([board.id, board.scored.split])}"
    if destination.has(identity, data):
        return False
    score = "score" if board.scored.split == "test" else "val_score"
    points: list[Any] = [[row["name"], row["s_per_mm2"], row[score]] for row in summary.rows if row[score] is not None]
    chart = wandb.Table(columns=["entry", "s_per_mm2", score], data=points)
    name = f"leaderboard-{summary.rows[0]['dataset']}-{board.scored.split}"
    with destination.open(
        identity, name=name, job_type="leaderboard", notes=" ".join([f"{summary.title}.", *summary.notes])
    ) as run:
        run.log(
            {
                "leaderboard": wandb.Table(columns=list(columns), data=data),
                "score_against_time": wandb.plot.scatter(chart, "s_per_mm2", score, title="Score against time"),
            }
        )
    destination.note(identity, data)
    return True
