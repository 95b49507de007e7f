"""A run's digest: what the browser needs to join it with any other run, and to count as `compare` does."""

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from qverdict.core.hashing import sha256_of_json
from qverdict.core.targets import Target
from qverdict.questions.context import SAMPLE_CONTEXT
from qverdict.records.knowledge import StatusNames
from qverdict.records.prompt import as_text, example_figures
from qverdict.reports.comparison_notes import JUDGE_NOTES, drift_notes, has_drifted, notes_on_one_run
from qverdict.reports.comparison_rows import OwnMarks, ReportedRun
from qverdict.reports.difference import keys_of
from qverdict.reports.setting_rows import described_settings
from qverdict.site import addresses
from qverdict.site.renderer import Renderer, with_code
from qverdict.views import tables
from qverdict.views.reasons import reason_line


def run_digest(
    side: ReportedRun, marks: Sequence[OwnMarks], diagnoses: Mapping[str, Markup], renderer: Renderer
) -> dict[str, Any]:
    plan, report, part = side.plan, side.report, renderer.part
    names = StatusNames.of(plan.knowledge)
    return {
        "id": plan.id,
        "task": plan.task,
        "map": addresses.shared_map(plan.task, plan.chip),
        "comparedWith": plan.compared_with,
        "hasCutPrompts": bool(report.totals.prompts_cut),
        "statuses": names.codes,
        "renamed": {old: names.offered_as(old) for old in names.renamed if old not in names.codes},
        "names": [str(part("run_name", letter, report, of="comparison_parts.html")) for letter in "AB"],
        "notes": [[str(with_code(note)) for note in _notes(letter, side)] for letter in "AB"],
        "settings": [
            (key, text, sha256_of_json(value)[:12]) for key, (text, value) in described_settings(side).items()
        ],
        # Not its score, which rests on other figures than a comparison's.
        "totals": tables.totals_rows(report.totals) + report.benchmark_facts(),
        "placeholder": SAMPLE_CONTEXT.text,
        "prompts": [
            {
                question: {
                    "text": as_text(prompt, SAMPLE_CONTEXT.text),
                    "figures": {
                        e.figure.sent: str(part("picture", e.figure, e.figure.path))
                        for e in example_figures({question: prompt})
                    },
                }
                for question, prompt in prompts.items()
            }
            for prompts in plan.prompt_sets
        ],
        "targets": {
            evaluation.key: {
                "label": evaluation.title,
                "place": evaluation.target,
                "order": Target(evaluation.target).sort_key,
                "keys": keys_of(evaluation),
                "marks": own_marks,
                "decision": tables.decision_text(evaluation),
                "status": str(part("status", evaluation)),
                "figure": str(part("picture", evaluation.figure, evaluation.result_id)),
                "image": renderer.figure_url(evaluation.figure),
                "reason": reason_line(evaluation),
                "diagnosis": str(diagnoses[evaluation.key]),
                "prompts": subject.prompt_set,
                "context": subject.context,
            }
            for subject, evaluation, own_marks in zip(plan.subjects, report.evaluations, marks, strict=True)
        },
    }


def _notes(letter: str, side: ReportedRun) -> list[str]:
    on_the_judge = [f"{letter}: {note}" for note in JUDGE_NOTES if note in side.report.notes]
    drifted = [evaluation.name for evaluation in side.report.evaluations if has_drifted(evaluation)]
    return [*drift_notes(drifted), *notes_on_one_run(letter, side.report), *on_the_judge]
