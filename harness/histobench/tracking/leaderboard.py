"""The leaderboard in W&B."""

from typing import Any

from histobench.board.results import read_results
from histobench.board.rows import Row, columns_of, timed
from histobench.board.selection import View
from histobench.board.summary import Summary
from histobench.errors import UserError
from histobench.files import digest
from histobench.progress import track
from histobench.store import read_store
from histobench.store.identity import tracked_id
from histobench.tracking.client import Destination
from histobench.tracking.jobs import JobRun

PRIVATE = ("log", "reason")


def publish(destination: Destination, view: View) -> int:
    """Send each finished job and each board that W&B lacks. Returns the number of runs that were made or added to."""
    jobs = [
        (run, record, evaluation)
        for run, record in read_store(destination.out).records.items()
        for evaluation in {tracked_id(record.model, each): each for each in record.evaluations}.values()
        if evaluation.status != "running"
    ]
    sent = sum(
        JobRun(destination, record.model, evaluation).finish(run, record, images=False)
        for run, record, evaluation in track(jobs, "sending to W&B")
    )
    results = read_results(destination.out, view, anonymous=True)
    sent += sum(_send_board(destination, summary) for summary in results.summaries)
    further = {"cohorts": results.cohorts, "case_mix": results.mix * bool(results.cohorts)}
    further["subgroups"] = [row for rows in results.subgroups for row in rows]
    for name, rows in further.items():
        key = f"{name}-{view.by}" if name == "subgroups" else name
        sent += bool(rows) and _send(destination, key, name, "", {name: rows})
    return sent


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


def _send_board(destination: Destination, summary: Summary) -> bool:
    split, columns = summary.board.scored.split, [each for each in columns_of(summary.rows) if each not in PRIVATE]
    rows = [{column: row.get(column) for column in columns} for row in summary.rows + summary.reader_rows]
    key, name = f"board-{digest([summary.board.scored.data.digest, split])}", f"leaderboard-{summary.data.name}-{split}"
    notes = " ".join([f"{summary.title}.", *summary.notes])
    if summary.board.asked:  # a run of its own, beside that of the data set's score
        key, name = f"{key}-{digest(summary.board.score.key)}", f"{name}-{summary.board.score.key}"
    return _send(destination, f"{key}-{summary.board.scored.scoring_rules}", name, notes, {"leaderboard": rows})


def _send(destination: Destination, key: str, name: str, notes: str, tables: dict[str, list[Row]]) -> bool:
    import wandb

    if destination.has(key, tables):
        return False
    with destination.writing(key, name=name, job_type="leaderboard", notes=notes) as run:
        logged: dict[str, Any] = {
            title: wandb.Table(columns=list(rows[0]), data=[list(row.values()) for row in rows])
            for title, rows in tables.items()
        }
        if board := tables.get("leaderboard"):
            score = "score" if board[0]["split"] == "test" else "val_score"
            points: list[Any] = [
                [row["name"], row["s_per_mm2"], row[score]] for row in timed(board) if row[score] is not None
            ]
            chart = wandb.Table(columns=["entry", "s_per_mm2", score], data=points)
            logged["score_against_time"] = wandb.plot.scatter(chart, "s_per_mm2", score, title="Score against time")
            run.summary.update(
                {f"verdict/{row['name']}": row["versus_leader"] for row in board if row["versus_leader"]}
            )
        run.log(logged)
    destination.note(key, tables)
    return True
