"""How often the gate fails a draft when the model is noisy: a seeded simulation, through the code that judges trials.

Run it with `python -m benchmarks.noise`.
"""

import random
from dataclasses import dataclass
from datetime import UTC, datetime

from qverdict.questions.questionnaire import KnowledgeQuestionnaire
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.knowledge import Knowledge, Origin, Reference, Status
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import WHOLE_RUN, Answer, Attempt, Plan, RunSettings, StoredRun, Subject, TrialFacts
from qverdict.records.task_result import Figure, Label
from qverdict.reports.comparison import ScoringRules, compare
from qverdict.reports.comparison_rows import ReportedRun
from qverdict.reports.evaluator import GroundTruth
from qverdict.reports.labelling import LabelEvidence
from qverdict.reports.run_report import build_report
from qverdict.runner.trial_rounds import RECHECKS
from qverdict.workspace.config import Config

FIGURES, FLIPS = 200, 0.05
GOOD, BAD = "SUCCESS", "SHORT_T1"
NOW = datetime(2026, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Case:
    """Half of the figures are bad. Every answer flips between good and bad with a chance of FLIPS."""

    accepted: int = 0  # bad figures that the draft accepts
    accepted_share: float = 1.0  # of the times that it is asked
    tosses: int = 0  # figures, half of them bad, that are a coin's toss on both sides


CASES = {
    "A harmless edit": Case(),
    "Three steady false accepts": Case(accepted=3),
    "A harmless edit, with 20 figures that are a coin's toss": Case(tosses=20),
    "Five bad figures accepted half the time": Case(accepted=5, accepted_share=0.5),
}


def answer(case: Case, number: int, *, is_draft: bool, chance: random.Random) -> str:
    is_accepted = number % 2 == 0
    if number >= FIGURES - case.tosses:
        is_accepted = chance.random() < 0.5
    elif is_draft and number % 2 and number // 2 < case.accepted:
        is_accepted = chance.random() < case.accepted_share
    return GOOD if is_accepted != (chance.random() < FLIPS) else BAD


def reported(answers: dict[int, list[str]], *, is_draft: bool) -> ReportedRun:
    subjects = [
        Subject(
            target=str(number),
            result_id=str(number),
            result_path=f"task_results/chip/Task/{number}/result.json",
            figures=[Figure("", 0, "", "", 1, 1, f"{number:x}")],
            context="",
            prompt_set=0,
        )
        for number in answers
    ]
    plan = Plan(
        id="b" if is_draft else "a",
        created_at=NOW,
        qverdict="",
        task="Task",
        chip="chip",
        settings=RunSettings(model=ModelConfig(name="noisy", provider="openai")),
        compared_with="a" if is_draft else None,
        trial=TrialFacts(rechecks=RECHECKS, drafts_tried=1, labelled_left_out=0, first_labels={}) if is_draft else None,
        origin=Origin(kind="draft" if is_draft else "shared", source="ref", name=""),
        knowledge=Knowledge(task="Task", reference=Reference("", [Status(GOOD, ""), Status(BAD, "")], [])),
        templates={},
        prompt_sets=[{DIAGNOSIS: [str(is_draft)]}],
        subjects=subjects,
        skipped=[],
    )
    said = [
        Answer(subject=str(number), question=DIAGNOSIS, repeat=repeat, key="", value={"status": status})
        for number, statuses in answers.items()
        for repeat, status in enumerate(statuses)
    ]
    attempt = Attempt(
        id="", started_at=NOW, ended_at=NOW, ending="finished", shard=WHOLE_RUN, context_window=None, answers=said
    )
    evidence = {str(number): LabelEvidence(Label(status=BAD if number % 2 else GOOD), [], []) for number in answers}
    truth = GroundTruth(evidence, {}, Config().tolerance_of, NOW)
    return ReportedRun(plan, build_report(StoredRun(plan, [attempt]), truth, KnowledgeQuestionnaire))


def trial(case: Case, chance: random.Random) -> tuple[bool, bool]:
    """Whether the gate fails, and whether it fails or puts an unstable accept before the reviewers."""
    sides: list[dict[int, list[str]]] = [{}, {}]
    for number in range(FIGURES):
        asked = [
            [answer(case, number, is_draft=is_draft, chance=chance) for _ in range(1 + RECHECKS)]
            for is_draft in (False, True)
        ]
        # A figure whose first answers agree is not asked again, and cannot move the gate.
        if asked[0][0] != asked[1][0]:
            sides[0][number], sides[1][number] = asked
    rules = ScoringRules(Config().tolerance_of, Config().gate, lambda figure, example: False)
    comparison = compare(reported(sides[0], is_draft=False), reported(sides[1], is_draft=True), rules)
    assert comparison.gate
    drafted = [row for row in comparison.rows if int(row.target) % 2 and int(row.target) // 2 < case.accepted]
    return not comparison.gate.passes, not comparison.gate.passes or any(row.unstable_accept for row in drafted)


def rates(case: Case, trials: int) -> list[float]:
    chance = random.Random(0)
    return [sum(column) / trials for column in zip(*(trial(case, chance) for _ in range(trials)), strict=True)]


def failure_rate(case: Case, trials: int) -> float:
    return rates(case, trials)[0]


if __name__ == "__main__":
    for name, each in CASES.items():
        fails, is_seen = rates(each, 2000)
        print(
            f"{name}: fails {fails:.1%}"
            + (f"; fails or is put before reviewers {is_seen:.1%}" if each.accepted else "")
        )
