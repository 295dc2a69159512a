"""Records made up for tests of the board."""

from datetime import UTC, datetime, timedelta

from histobench.records import CaseScore, Choice, Config, Cost, Evaluation, Fit, Hardware, Record, Run


def case(name, tp, fp, fn, patient=None, site="A"):
    return CaseScore(
        name=name,
        patient=patient or name,
        site=site,
        image=name,
        earned=2 * tp,
        possible=2 * tp + fp + fn,
        target_mm2=tp + fn,
        false_positive_mm2=fp,
        area_mm2=2,
        predict_s=1,
        confusion=[[tp, fn, 0], [fp, 100, 0]],
        statistics={},
    )


def store(out, method, cases, seed=0, status="complete", data="d", code="c", minute=0, cpu="Z80", predict_s=6, **more):
    hardware = Hardware(device="cpu", name=cpu, cores=2, backend="numpy", precision="float32")
    cost = Cost(work_s=predict_s, startup_s=1, peak_mb=100, peak_gpu_mb=None, hardware=hardware, packages={})
    started = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)
    evaluation = Evaluation(
        id="e", split="test", data=data, options={}, metrics=[], started=started, status=status, cases=cases, cost=cost
    )
    config = Config(
        dataset=Choice(name="folder"),
        method=Choice(name=method, code=code),
        augment=Choice(name="none"),
        split={},
        budget="cpu",
        steps=1,
        seed=seed,
        device="cpu",
    )
    fields = {"dataset": "toy", "task": "regions", "classes": ["tumour", "stroma"], "target": "tumour"} | more
    fit = Fit(cost=cost, curves={"loss": [(1, 0.9), (2, 0.4)]}, threshold=None)
    run = Run(out / f"run{len(list(out.glob('run*'))):03}")
    record = Record(
        id=run.folder.name,
        entry=method + code,
        config=config,
        train=[],
        val=[],
        fit=fit,
        evaluations=[evaluation],
        **fields,
    )
    run.write(record)
    return run
