"""The one request of a review."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from qverdict.ai_review.case import Case, CaseContext
from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.targets import Target
from qverdict.core.units import is_number
from qverdict.core.validation import expects
from qverdict.figures import Picture
from qverdict.models.exchange import Image, Request, Turn
from qverdict.questions.context import describe_measurement
from qverdict.records.task_result import Figure, Quantity, TaskResult

_ROLE = """\
You check calibration results of superconducting qubits before their values are used. Write in English.
Images marked as references show what a good result looks like. They come from other measurements: \
take no value from them, and judge only the result's own figures."""

_RULES = """\
# How to decide
- PASS: the figure bears out every fitted value.
- PASS_WITH_NOTE: the values can be used, and there is a blemish that the lab should hear of.
- REVIEW: a person must look, because the evidence is weak, mixed or missing. Choose this when in doubt.
- FAIL: the figure shows no usable signal, or contradicts the fitted values.
Agreement with earlier results or with neighbours never makes up for a figure that does not show the value.
The label is CORRECT for a sound result, SUSPICIOUS for a doubtful one, MISASSIGNMENT where the fit took the wrong \
feature, NO_SIGNAL where there is only noise, and ANOMALY for a signal that the experiment does not explain."""

_FORMAT = """\
Answer with this Markdown block and nothing else. Fill in each line once, and write none where you have nothing to say.

**AI review**
- Decision: <one of PASS, PASS_WITH_NOTE, REVIEW, FAIL>
- Label suggestion: <one of CORRECT, SUSPICIOUS, MISASSIGNMENT, NO_SIGNAL, ANOMALY>
- Accepted parameter(s): <the fitted values that can be used, by name>
- Needs review: <the fitted values that a person must check, by name>
- Primary reason: <what in the figure decides it, in one sentence>
- Closest knowledge case: <the title of the known case or failure that is most alike>
- Suggested labels: <a few short tags>
- Recommended action: <the next step>
- Optional note: <anything else>"""


class Thresholds(msgspec.Struct, frozen=True, kw_only=True):
    """The levels at which a fitted value counts as excellent, good or bad."""

    excellent: Annotated[float | None, expects("a number")] = None
    good: Annotated[float | None, expects("a number")] = None
    bad: Annotated[float | None, expects("a number")] = None
    unit: Annotated[str, expects('a unit in quotes, such as "μs"')] = ""
    higher_is_better: Annotated[bool, expects("true or false")] = True


@dataclass(frozen=True)
class ReviewPrompt:
    """The system prompt and the message of one review."""

    system: str
    parts: list[str | Picture]

    @property
    def characters(self) -> int:
        return len(self.system) + sum(len(part) for part in self.parts if isinstance(part, str))

    def as_recorded(self) -> list[str | Figure]:
        return [part if isinstance(part, str) else part.figure for part in self.parts]

    def request(self) -> Request:
        parts = [part if isinstance(part, str) else Image(part.figure.sent, part.sent_bytes) for part in self.parts]
        return Request([Turn("user", parts)], system=self.system)


def user_message(message: str) -> str:
    return f"{message.strip()}\n\n{_FORMAT}"


def build_review_prompt(case: Case, message: str, scoring: Mapping[str, Thresholds]) -> ReviewPrompt:
    """What a task's results share comes first, so that a server can cache it."""
    blocks = [_ROLE, f"# The lab's knowledge\n{case.context.task_knowledge_prompt}", _RULES]
    if scoring:
        blocks.append("\n".join(["# Thresholds", *(_thresholds(name, entry) for name, entry in scoring.items())]))
    blocks += ["\n".join([f"# {title}", *lines]) for title, lines in _measurement(case) if lines]

    parts: list[str | Picture] = []
    for image in case.expected:
        parts += [f"[Reference: {image.alt_text}]", image.picture]
    for number, picture in enumerate(case.pictures, 1):
        parts += [f"[Result: figure {number} of {len(case.pictures)}]", picture]
    if not case.pictures:
        parts.append("[The result has no figure, so nothing bears out its values.]")
    prompt = ReviewPrompt("\n\n".join(blocks), [*parts, message])
    if prompt.characters > limits.PROMPT_CHARACTERS:
        raise Refusal(
            f"The prompt for {case.source.task_id} is over the limit of {limits.PROMPT_CHARACTERS:,} characters. "
            "Shorten the knowledge, the parameters or the message."
        )
    return prompt


def _measurement(case: Case) -> Iterator[tuple[str, list[str]]]:
    context = case.context
    yield "The result", [_how_measured(case.source.task_name, context)]
    yield "Values from earlier calibrations", _bullets(context.qubit_params)
    nothing = "None were supplied, so judge the figure alone." if context.figure_only else "The fit gave none."
    scores = {"metric": {"value": context.metric_value, "unit": context.metric_unit}, "R²": context.r2_value}
    given = {name: entry for name, entry in scores.items() if Quantity.of(entry).value is not None}
    yield "Fitted values under review", _bullets(given | context.output_parameters) or [nothing]
    yield "Earlier results of this task, newest first", [_earlier(entry) for entry in context.history_results]
    yield "Recent values", [f"- {Quantity(value, context.metric_unit)}" for value in context.recent_values]
    for title, by_target in (("Neighbours", context.neighbor_qubit_params), ("Couplings", context.coupling_params)):
        yield title, [f"- {_label(target)}: {_inline(values)}" for target, values in by_target.items()]


def _how_measured(task: str, context: CaseContext) -> str:
    result = TaskResult(
        id="",
        task=task,
        chip=context.chip_id,
        target=Target.parse(context.qid) or Target(context.qid),
        status=context.status,
        finished_at=None,
        folder="",
        figures=[],
        message=context.message,
        run_parameters=context.run_parameters,
        fitted={},
        label=None,
    )
    return describe_measurement(result).text


def _label(typed: str) -> str:
    target = Target.parse(typed)
    return target.label if target else typed


def _value(entry: Any) -> str:
    error = entry.get("error") if isinstance(entry, dict) else None
    return f"{Quantity.of(entry)}{f' (± {error:.3g})' if is_number(error) and error else ''}"


def _bullets(parameters: Mapping[str, Any]) -> list[str]:
    return [f"- {name}: {_value(entry)}" for name, entry in parameters.items()]


def _inline(parameters: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} {_value(entry)}" for name, entry in parameters.items())


def _earlier(entry: Mapping[str, Any]) -> str:
    outputs = entry.get("output_parameters")
    values = _inline(outputs) if isinstance(outputs, dict) else "no values"
    return f"- {values}{' (the task failed)' if entry.get('status') == 'failed' else ''}"


def _thresholds(name: str, entry: Thresholds) -> str:
    levels = {"excellent": entry.excellent, "good": entry.good, "bad": entry.bad}
    said = [f"{level} at {Quantity(value, entry.unit)}" for level, value in levels.items() if value is not None]
    return f"- {name}: {', '.join([*said, 'higher' if entry.higher_is_better else 'lower'])} is better"
