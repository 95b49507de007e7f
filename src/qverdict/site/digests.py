"""Opaque keys and escaped fragments: all that the browser needs to join any two runs."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from qverdict.analysis import tables
from qverdict.analysis.comparison import Side, described_settings
from qverdict.analysis.difference import keys_of
from qverdict.hashing import sha256_of_json
from qverdict.protocol.context import PLACEHOLDER
from qverdict.protocol.slots import as_text, example_figures
from qverdict.site.chip_map import ChipMap
from qverdict.site.rendering import Renderer
from qverdict.targets import target_label, target_order


def digest_of(side: Side, diagnoses: Mapping[str, Markup], chip_map: ChipMap, renderer: Renderer) -> dict[str, Any]:
    plan, report, part = side.plan, side.report, renderer.part
    return {
        "id": plan.id,
        "task": plan.task,
        "settings": [
            (key, text, sha256_of_json(value)[:12]) for key, (text, value) in described_settings(side).items()
        ],
        "totals": tables.run_rows(report),
        "map": str(part("blank_map", chip_map)),
        "placeholder": PLACEHOLDER.text,
        "prompts": [
            {
                question: {
                    "text": as_text(prompt, PLACEHOLDER.text),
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
            evaluation.target: {
                "label": target_label(evaluation.target),
                "order": _sortable(evaluation.target),
                "keys": keys_of(evaluation, plan.chip),
                "decision": tables.decision_text(evaluation),
                "figure": str(part("picture", evaluation.figure, evaluation.result_id)),
                "diagnosis": str(diagnoses[evaluation.target]),
                "prompts": subject.prompt_set,
                "context": subject.context,
            }
            for subject, evaluation in zip(plan.subjects, report.evaluations, strict=True)
        },
    }


def _sortable(target: str) -> str:
    kind, qubits, name = target_order(target)
    return f"{kind}{''.join(f'{qubit:06}' for qubit in qubits)}{name}"
