"""When two runs count as the same judge's. Each identity here is narrower than the one before it."""

import msgspec

from qverdict.core.hashing import sha256_of_json
from qverdict.questions.prompts import question_of
from qverdict.questions.table import DIAGNOSIS, QUESTIONS
from qverdict.records.run import Plan

_DIGITS = 12


def model_of(plan: Plan) -> str:
    """Alike for two runs of the same weights with the same sampling.

    The learned judge is one model whatever its labels. They are added daily, and if each made another, every new
    failure would be put down to that.
    """
    model = plan.settings.model
    return _digest((msgspec.structs.replace(model, revision=None) if model.is_learned else model).answering_settings())


def way_of_asking(plan: Plan) -> str:
    """Alike where the model is also asked in the same way, so that answers under one knowledge may be pooled."""
    return _digest([model_of(plan), plan.settings.prompt, _sees_examples(plan)])


def judge_of(plan: Plan) -> str:
    """Alike where it is also told the same about the status, so that another status is news about the qubit."""
    knowledge = plan.knowledge
    told = [getattr(knowledge.reference, part) for part in QUESTIONS[DIAGNOSIS].depends_on]
    templates = [text for name, text in plan.templates.items() if question_of(name) == DIAGNOSIS]
    examples = _sees_examples(plan) and [(e.status, [f.pixels for f in e.figures]) for e in knowledge.labelled_examples]
    return _digest([way_of_asking(plan), told, templates, examples])


def setup_of(plan: Plan) -> str:
    """Alike where every setting and all the knowledge are the same, so that one run's answers stand for the other's."""
    settings = plan.settings
    rest = msgspec.structs.asdict(settings) | {"model": None, "planner": None, "fresh": None}
    models = [(m.answering_settings(), m.max_image_pixels) for m in (settings.model, settings.planner) if m]
    return _digest([models, rest, plan.knowledge_version])


def _sees_examples(plan: Plan) -> bool:
    return plan.settings.model.is_built_in or plan.settings.examples == "in-context"


def _digest(facts: object) -> str:
    return sha256_of_json(facts)[:_DIGITS]
