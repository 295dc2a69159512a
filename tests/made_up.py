"""Records made up for tests of the board."""

from datetime import UTC, datetime, timedelta

from histobench.store import (
    CaseScore,
    Choice,
    Cost,
    Data,
    Evaluation,
    Fit,
    Hardware,
    Model,
    Recipe,
    Request,
    Run,
)
from histobench.tasks import TASKS


def case(name, tp, fp, fn, patient=None, site="A"):
    return CaseScore(
        name=name,
        patient=patient or name,
        site=site,
        image=name,
        numerator=2 * tp,
        denominator=2 * tp + fp + fn,
        target_mm2=tp + fn,
        false_positive_mm2=fp,
        area_mm2=2,
        predict_s=1,
        confusion=[[tp, fn, 0], [fp, 100, 0]],
    )


def store(out, method, cases, seed=0, status="complete", data="d", code="c", minute=0, cpu="Z80", predict_s=6, **more):
    hardware = Hardware(device="cpu", name=cpu, cores=2, backend="numpy", precision="float32")
    cost = Cost(work_s=predict_s, startup_s=1, peak_mb=100, peak_gpu_mb=None, hardware=hardware, packages={})
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    fields = {"dataset": "toy", "task": "regions", "classes": ["tumour", "stroma"], "target": "tumour"} | more
    source = Choice(name="folder", options={"root": more.get("root", data)})
    cohort = Data(digest=data, name=fields["dataset"], source=source, split={"name": "manifest", "seed": 0}, **fields)
    choice, run = Choice(name=method, code=code), Run(out / f"run{len(list(out.glob('run*'))):03}")
    scored = {"split": "test", "method": choice, "metrics": [], "status": status, "cases": cases, "cost": cost}
    scored |= {"scoring_rules": TASKS[cohort.task].scoring_rules} | more.get("scored", {})
    name, trials = scored.pop("name", ""), scored.pop("trials", None)
    evaluation = Evaluation(id="e", data=cohort, device="cpu", started=started, weights="w", **scored)
    run.write(
        evaluation,
        Request(evaluation=evaluation.as_planned(), asked=started, trains=True, name=name, trials=trials),
        Model(
            id=run.folder.name,
            family=method + code + more.get("trained_on", data),
            recipe=Recipe(method=choice, augment=Choice(name="none"), steps=1, budget="cpu"),
            data=cohort,
            train=[],
            val=[],
            seed=seed,
            started=started,
            device="cpu",
            fit=Fit(cost=cost, curves={"loss": [(1, 0.9), (2, 0.4)]}, threshold=None, weights="w"),
        ),
    )
    return run
