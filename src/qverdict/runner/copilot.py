"""Via Copilot: a planner model reads the result's evidence, writes the context, and calls the evaluation model."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from qverdict.models.caller import Caller
from qverdict.models.exchange import CallFailed, CannotContinue, Request, Tool, Turn
from qverdict.models.scheduler import unchained
from qverdict.records.run import Plan, PlannerTrace, Reply, Subject, ToolCall, ToolUse
from qverdict.reports.consensus import readable_values
from qverdict.runner.asker import Asker
from qverdict.runner.in_progress import RunInProgress
from qverdict.runner.reuse import gather_calls
from qverdict.store.journal import AnswerLog
from qverdict.store.run_files import Store

_EVIDENCE = Tool(
    "get_result_evidence",
    "Returns what is known of this measurement: its task, target, sweep, settings and message.",
    {"type": "object", "properties": {}},
)
_EVALUATE = Tool(
    "evaluate_figure",
    "Has the vision model judge the measurement's figure, and returns its six answers. Call it once.",
    {
        "type": "object",
        "properties": {
            "context": {"type": "string", "description": "A short, neutral summary of how it was measured."}
        },
        "required": ["context"],
    },
)
_SYSTEM = (
    f"You help a quantum lab check a calibration measurement. First call {_EVIDENCE.name}. Then call {_EVALUATE.name} "
    "with a summary of the evidence; you cannot see the figure, so say nothing of how it looks. Last, report the "
    "status, outcome and fit that came back in two or three sentences, and say whether they are consistent."
)
_MOST_TURNS = 6
_LONGEST_CONTEXT = 4000


def ask_via_planner(store: Store, run: RunInProgress, planner: Caller, journal: AnswerLog, asker: Asker) -> None:
    """Has the planner write each target's context, asks the questions with it, and lets the planner sum up."""
    folder, keys = store.folder_of(run.plan), {answer_id.subject for answer_id in run.wanted}
    earlier = store.load(folder).planner_traces()
    talks = [
        _Conversation(planner, run.plan, subject, earlier.get(subject.key))
        for subject in run.plan.subjects
        if subject.key in keys
    ]

    def begin(talk: _Conversation) -> None:
        try:
            talk.until_it_asks()
        finally:
            journal.append(talk.trace)

    planner.work_through(unchained(talk for talk in talks if not talk.trace.context), begin, asker.tick)

    planned = [talk for talk in talks if talk.trace.context]
    contexts = {talk.trace.subject: talk.trace.context for talk in planned}
    wanted = [answer_id for answer_id in run.wanted if answer_id.subject in contexts]
    with_contexts = replace(run, plan=run.plan.with_contexts(contexts), wanted=wanted)
    asker.answer(gather_calls(store, [with_contexts], asker.reader.can_read))
    answers = store.load(folder).current_answers()

    def conclude(talk: _Conversation) -> None:
        try:
            talk.to_its_end(readable_values(answers, talk.trace.subject))
        finally:
            journal.append(talk.trace)

    planner.work_through(unchained(planned), conclude, asker.tick)


class _Conversation:
    """Pauses where the planner calls for the evaluation, so that its questions take the usual path."""

    def __init__(self, model: Caller, plan: Plan, subject: Subject, earlier: PlannerTrace | None) -> None:
        self._model, self._evidence = model, subject.context
        self._turns = [
            Turn("user", [f"Check the {plan.task} result of target {subject.target} on chip {subject.chip}."])
        ]
        self._waiting: list[ToolCall] = []
        self.trace = PlannerTrace(subject=subject.key)
        if earlier and earlier.context:
            self.trace = msgspec.structs.replace(earlier, problem=None, obstacle=None)
            self._waiting = [
                ToolCall("call_0", _EVALUATE.name, msgspec.json.encode({"context": earlier.context}).decode())
            ]
            self._turns.append(Turn("assistant", [], self._waiting))
        self._note(max_output_tokens=model.config.output_limit_over(plan.settings.planner or model.config))

    def until_it_asks(self) -> None:
        """Talks until the planner calls for the evaluation. Without a `context`, the evaluation has failed."""
        self._converse(None)
        if not (self.trace.context or self.trace.problem):
            self._note(
                problem=f"the planner never called {_EVALUATE.name}. If it cannot use tools, name another for a new run"
            )

    def to_its_end(self, values: Mapping[str, Any]) -> None:
        result = msgspec.json.encode(values or {"error": "The vision model gave no readable answer."}).decode()
        self._turns += [Turn("tool", [self._result_of(call, result)], [call]) for call in self._waiting]
        self._converse(result)

    def _converse(self, evaluation: str | None) -> None:
        for _ in range(_MOST_TURNS):
            if not (reply := self._ask()):
                return
            if not reply.tool_calls:
                self._note(answer=reply.text.strip())
                return
            self._turns.append(Turn("assistant", [reply.text], reply.tool_calls, reply.echo))
            self._note(tool_calls=[*self.trace.tool_calls, *(ToolUse(c.name, c.arguments) for c in reply.tool_calls)])
            if evaluation is None and (context := next(filter(None, map(_context_in, reply.tool_calls)), None)):
                self._waiting = reply.tool_calls
                self._note(context=context)
                return
            self._turns += [Turn("tool", [self._result_of(call, evaluation)], [call]) for call in reply.tool_calls]
        self._note(problem=f"the planner was stopped after {_MOST_TURNS} turns of calling tools")

    def _ask(self) -> Reply | None:
        started = time.monotonic()
        try:
            reply = self._model.ask(Request(self._turns, _SYSTEM, tools=(_EVIDENCE, _EVALUATE)))
        except CallFailed as failure:
            self._note(problem=f"the planner's call failed: {failure}", obstacle=failure.obstacle)
            if isinstance(failure, CannotContinue):
                raise
            return None
        # `retry` takes up no target that has all of its answers.
        cure = "Raise its `max_output_tokens`" + (" for the next run" if self.trace.context else "")
        self._note(
            seconds=round(self.trace.seconds + time.monotonic() - started, 3),
            served_model=reply.served_model,
            input_tokens=self.trace.input_tokens + (reply.input_tokens or 0),
            output_tokens=self.trace.output_tokens + (reply.output_tokens or 0),
            problem=f"the planner's reply was cut off. {cure}" if reply.cut_off else None,
        )
        return None if reply.cut_off else reply

    def _result_of(self, call: ToolCall, evaluation: str | None) -> str:
        """The evidence holds no fitted value, so the planner cannot pass one on. A second evaluation is the first."""
        if call.name == _EVIDENCE.name:
            return self._evidence
        if call.name == _EVALUATE.name:
            return evaluation or f"Error: `context` must be text of 1 to {_LONGEST_CONTEXT} characters."
        return f"Error: the tools are {_EVIDENCE.name} and {_EVALUATE.name}."

    def _note(self, **changes: Any) -> None:
        self.trace = msgspec.structs.replace(self.trace, **changes)


class _Arguments(msgspec.Struct):
    context: str


def _context_in(call: ToolCall) -> str | None:
    try:
        context = msgspec.json.decode(call.arguments, type=_Arguments).context.strip()
    except (msgspec.DecodeError, RecursionError):
        return None
    return context if call.name == _EVALUATE.name and len(context) <= _LONGEST_CONTEXT else None
