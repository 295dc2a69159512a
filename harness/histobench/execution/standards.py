"""Keep, beside the runs, what their scores are set against: the question, its references, and other readers."""

from collections.abc import Sequence

from histobench.planning.plan import Plan
from histobench.scoring.readers import readings
from histobench.store import History, Standard, identity


def keep_standards(plans: Sequence[Plan]) -> None:
    """Nothing is written where nothing has changed, or where there is only the annotation."""
    tables = ((plan, planned) for plan in plans if plan.job.split.name != "patches" for planned in plan.evaluations)
    for own in identity.grouped(tables, lambda pair: (pair[0].job.out, pair[1].data.digest)):
        plan, planned = max(own, key=lambda pair: len(pair[1].metrics))
        history = History(plan.job.out)
        facts = plan.facts_of(planned)
        stored = history.standard(planned.data)
        earlier = stored or Standard(question=planned.data.question)
        standard = plan.standard(facts).model_copy(update={"readers": readings(plan, planned, facts, earlier)})
        if standard != earlier or not (stored or standard.question.is_plain):
            history.add_standard(planned.data, standard)
