"""The judge and the editor as a search consults them. It is given the studied figures, and can reach no other."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from qverdict.core.errors import Refusal, Unreadable
from qverdict.core.hashing import sha256_of_json
from qverdict.history import History
from qverdict.improving.editor_prompts import EditorPrompt, StudiedFigure, editor_prompt, least_exchange
from qverdict.improving.editor_replies import read_editor_reply
from qverdict.improving.edits import TaskFile
from qverdict.improving.rounds import MOST_SHOWN, TRIES, Brief, Climb, Proposal, Ruling, Rulings
from qverdict.improving.waves import CallOutcome, SearchCall, Waves
from qverdict.labelled_set import KnownResult
from qverdict.models.caller import Caller
from qverdict.models.exchange import CannotContinue, TooManyImages
from qverdict.models.tokens.estimates import Estimate
from qverdict.models.wholeness import check_is_whole
from qverdict.questionnaires import questionnaire_of
from qverdict.questions.table import DIAGNOSIS
from qverdict.records.knowledge import OTHER
from qverdict.records.run import Plan, request_keys
from qverdict.results.checked_figures import CheckedFigures
from qverdict.results.selection import SelectedResults
from qverdict.runner.plan_builder import PlanBuilder, RunOptions
from qverdict.runner.reply_reader import ReplyReader
from qverdict.runner.reuse import gather_calls

# With more answers missing, a score would say more of the server than of the edit.
_MOST_MISSING = 0.2


class Consultation:
    """Turns a search's steps into calls, and their replies into rulings and proposals. It stores no run."""

    def __init__(
        self,
        history: History,
        file: TaskFile,
        studied: Sequence[KnownResult],
        checked: CheckedFigures,
        options: RunOptions,
        waves: Waves,
        judge: Caller,
        editor: Caller,
    ) -> None:
        self._file, self._options, self._waves, self._judge, self._editor = file, options, waves, judge, editor
        task, selected = file.shared.knowledge.task, SelectedResults([known.result for known in studied])
        self._builder, self._questionnaire = PlanBuilder(history, task, selected, checked), questionnaire_of(task)
        run = self._builder.build(file.shared, options)
        self._start = run.plan
        calls = gather_calls(history.store, [run], ReplyReader({run.plan.id: judge}).can_read)
        self._stored = {call.key: call.stored.reply for call in calls if call.stored}
        self.figures: dict[str, StudiedFigure] = {}
        for subject, known in zip(run.plan.subjects, studied, strict=True):
            events = history.evidence_on(run.plan.judged(subject), None).events
            notes = list(dict.fromkeys(event.note for event in events if event.note))
            self.figures[subject.key] = StudiedFigure(subject, str(known.status), notes)
        self.seen: set[str] = set()  # by key
        self._most_shown = MOST_SHOWN

    @property
    def calls_left(self) -> int:
        return self._waves.left

    def estimates(self) -> list[Estimate]:
        """Of the judge's prompts under the shared knowledge."""
        return [self._judge.estimator.estimate(call.prompt) for call in self._status_calls(self._start)]

    def least_for_the_editor(self) -> Estimate:
        return self._editor.estimator.estimate(least_exchange(self._file, self._start.subjects[0].figure))

    def judge(self, texts: Sequence[str]) -> list[Rulings]:
        plans = [self._builder.build(self._file.load(text), self._options).plan for text in texts]
        wanted = [
            (plan, subject.key, call)
            for plan in plans
            for subject, call in zip(plan.subjects, self._status_calls(plan), strict=True)
        ]
        found: dict[tuple[str, str], Ruling] = {}
        outcomes: list[CallOutcome] = []
        for attempt in range(TRIES):
            wanted = wanted[: self.calls_left] if attempt else wanted
            calls = [replace(call, key=f"{call.key} again", stored=None) if attempt else call for *_, call in wanted]
            outcomes += (replies := self._waves.ask(self._judge, calls))
            for (plan, key, _), outcome in zip(wanted, replies, strict=True):
                found[plan.id, key] = self._ruling(plan, key, outcome)
            wanted = [(plan, key, call) for plan, key, call in wanted if not found[plan.id, key].status]
        # An edit may well make the judge unreadable, which is then its score. The start has no such excuse.
        is_start = list(texts) == [self._file.text]
        failed = {outcome.key for outcome in outcomes if not outcome.reply}
        missing = [found[p.id, key] for p, key, call in wanted if is_start or call.key in failed]
        if len(missing) > _MOST_MISSING * len(found):
            raise CannotContinue(f"{len(missing)} of the judge's answers are missing, one because {missing[0].reason}")
        self._waves.accept(outcomes)
        return [{key: found[plan.id, key] for key in self.figures} for plan in plans]

    def edit(self, briefs: Sequence[Brief], climb: Climb) -> list[Proposal]:
        proposals: dict[int, Proposal] = {}
        outcomes: list[CallOutcome] = []
        for _ in range(TRIES):
            complaints = {turn: proposal.rejected for turn, proposal in proposals.items()}
            prompts, replies = self._ask_editor(climb, briefs, complaints)
            outcomes += replies
            again = []
            for brief, prompt, outcome in zip(briefs, prompts, replies, strict=True):
                self.seen.update(prompt.numbered, prompt.quoted)
                proposals[brief.turn] = self._proposal(prompt, outcome)
                if proposals[brief.turn].rejected:
                    # The size of the prompt may be why the call failed.
                    again.append(brief if outcome.reply else replace(brief, shown=brief.shown[:1]))
            briefs = again
        if not any(outcome.reply for outcome in outcomes):
            raise CannotContinue(f"the editor gave no reply: {outcomes[0].problem}")
        # More rounds would only end the same way.
        if len(climb.versions) == 1 and all(faults := [self._why_not_whole(outcome) for outcome in outcomes]):
            raise CannotContinue(f"the editor gave no whole reply: {faults[-1]}")
        self._waves.accept(outcomes)
        return list(proposals.values())

    def _ask_editor(
        self, climb: Climb, briefs: Sequence[Brief], complaints: Mapping[int, str | None]
    ) -> tuple[list[EditorPrompt], list[CallOutcome]]:
        """With fewer figures, if the server will not take so many images."""
        while True:
            fewer = (replace(brief, shown=brief.shown[: self._most_shown]) for brief in briefs)
            prompts = [self._fitting_prompt(climb, brief, complaints.get(brief.turn)) for brief in fewer]
            try:
                return prompts, self._waves.ask(self._editor, [self._editor_call(prompt, climb) for prompt in prompts])
            except TooManyImages as refusal:
                sent = max(len(prompt.numbered) for prompt in prompts)
                stated = re.search(r"at most ([0-9]{1,3})", str(refusal), re.IGNORECASE)
                self._most_shown = int(stated[1]) if stated and int(stated[1]) < sent else sent // 2
                if not self._most_shown:
                    raise

    def _why_not_whole(self, outcome: CallOutcome) -> str | None:
        if not outcome.reply:
            return f"The call failed: {outcome.problem}"
        try:
            check_is_whole(outcome.reply, self._editor.config)
        except Unreadable as doubt:
            return str(doubt)
        return None

    def _status_calls(self, plan: Plan) -> list[SearchCall]:
        is_structured = plan.settings.model.structured
        schema = self._questionnaire.schema(DIAGNOSIS, plan.knowledge.reference) if is_structured else None
        return [
            SearchCall(key, plan.prompt(subject, DIAGNOSIS), schema, self._stored.get(key))
            for subject, key in zip(plan.subjects, request_keys(plan, plan.answer_ids()), strict=True)
        ]

    def _ruling(self, plan: Plan, key: str, outcome: CallOutcome) -> Ruling:
        if not outcome.reply:
            return Ruling(None, is_right=False, reason=outcome.problem)
        try:
            check_is_whole(outcome.reply, self._judge.config)
            value = self._questionnaire.read(DIAGNOSIS, outcome.reply.text, plan.knowledge.reference)
        except Unreadable as doubt:
            return Ruling(None, is_right=False, reason=str(doubt))
        status, label = value["status"], self.figures[key].label
        is_new = status not in self._start.knowledge.reference.codes
        return Ruling(status, status == label or (label == OTHER and is_new), value["notes"] or "")

    def _fitting_prompt(self, climb: Climb, brief: Brief, rejected: str | None) -> EditorPrompt:
        """With as many of the brief's figures as leave room for the reply."""
        model = self._editor.config
        window = self._editor.server.context_window or model.context_window
        while True:
            prompt = editor_prompt(self._file, self.figures, climb, brief, rejected)
            needed = self._editor.estimator.estimate(prompt.parts).likely + model.max_output_tokens
            if not window or needed <= window or len(brief.shown) == 1:
                return prompt
            brief = replace(brief, shown=brief.shown[: len(brief.shown) * 3 // 4])

    def _editor_call(self, prompt: EditorPrompt, climb: Climb) -> SearchCall:
        model = self._editor.config
        parts = [part if isinstance(part, str) else model.name_as_sent(part) for part in prompt.parts]
        return SearchCall(sha256_of_json([model.answering_settings(), parts, len(climb.versions)])[:32], prompt.parts)

    def _proposal(self, prompt: EditorPrompt, outcome: CallOutcome) -> Proposal:
        if (fault := self._why_not_whole(outcome)) or not outcome.reply:
            return Proposal(rejected=fault)
        try:
            reply = read_editor_reply(outcome.reply.text, self._file.text)
        except Unreadable as doubt:
            return Proposal(rejected=str(doubt))
        by_number: Mapping[int, str] = dict(enumerate(prompt.numbered, 1))
        doubted = {by_number[number]: why for number, why in reply.doubts.items() if number in by_number}
        proposal = Proposal(why=reply.why, shown=prompt.numbered, doubted=doubted)
        try:
            return replace(proposal, text=self._file.vetted(reply.text))
        except Refusal as refusal:
            return replace(proposal, rejected=str(refusal))
