"""Gives back the knowledge that a run read."""

from qverdict.errors import Refusal
from qverdict.knowledge.archive import task_zip
from qverdict.store.records import Plan
from qverdict.store.runs import Store


def knowledge_zip(store: Store, plan: Plan) -> bytes:
    """An uploaded zip comes back byte for byte."""
    if plan.origin.zip:
        return store.objects.read(plan.origin.zip)
    if not plan.knowledge.files:
        raise Refusal(f"Run {plan.id} read no knowledge: {plan.task} had none. Choose another run.")
    return task_zip(plan.task, {path: store.objects.read(name) for path, name in plan.knowledge.files.items()})
