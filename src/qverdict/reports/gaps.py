"""The answers that a run lacks, in any repeat: why, and what will get them."""

from collections import Counter
from collections.abc import Mapping

from qverdict.records.run import Answer, AnswerId, Attempt, StoredRun


class Gaps:
    """The missing answers of one run."""

    def __init__(self, run: StoredRun, answers: Mapping[AnswerId, Answer]) -> None:
        self._run, self.owed = run, run.owed_answers()
        self._failed = [answers[name] for name in self.owed if name in answers]
        keys = {name.subject for name in self.owed}
        places = [at for at, subject in enumerate(run.plan.subjects) if subject.key in keys]
        # For each target that lacks an answer, the last attempt that covered it.
        self.last_attempts: list[Attempt | None] = [
            next((attempt for attempt in reversed(run.attempts) if attempt.shard.holds(at)), None) for at in places
        ]
        latest = {answer.id: answer for attempt in run.attempts for answer in attempt.answers} if self.owed else {}
        self.obstacles = Counter(latest[name].obstacle for name in self.owed if name in latest)

    def problems(self) -> dict[str, int]:
        problems = [answer.problem for answer in self._failed if answer.problem and answer.obstacle != "setting"]
        traces = self._run.planner_traces().values()
        unplanned = {trace.subject: trace.problem for trace in traces if trace.problem and not trace.context}
        problems += [unplanned[name.subject] for name in self.owed if name.subject in unplanned]
        return dict(Counter(problems).most_common())

    def stops(self) -> list[str]:
        """A note for each cause that stopped the work."""
        # A planner's summing up and a trial's rechecks can be stopped too, with no required answer missing.
        attempts = self.last_attempts or self._run.attempts[-1:]
        causes = dict.fromkeys(attempt.cause for attempt in attempts if attempt and attempt.cause)
        then = " Then start a new run, since a run keeps its own settings." if self._is_stopped_by_a_setting() else ""
        return [f"Stopped early: {cause}{then}" for cause in causes]

    def advice(self) -> str | None:
        if not self.owed or self._is_stopped_by_a_setting():
            return None
        retry = f"`qverdict retry {self._run.plan.id}` asks for the missing answers"
        if self.obstacles["window"]:
            return (
                f"Once the window is larger, {retry}. "
                "Or start a new run with zero-shot, fewer examples or shorter knowledge."
            )
        return f"{retry}."

    def _is_stopped_by_a_setting(self) -> bool:
        stopped = {attempt.id for attempt in self.last_attempts if attempt and attempt.cause}
        parts = (attempt for attempt in self._run.attempts if attempt.id in stopped)
        return any(
            "setting" in {*(answer.obstacle for answer in part.answers), *(trace.obstacle for trace in part.plannings)}
            for part in parts
        )
