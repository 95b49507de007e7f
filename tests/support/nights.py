"""Four nights of a 16-qubit chip, all labelled, and a scripted model that knows each figure by its bytes."""

from dataclasses import dataclass, field

from support.lab import TASK_FILE, plot

MARK = "very early"
QUBITS = 16


@dataclass
class Nights:
    """A qubit whose number is a multiple of four has a short T1. The model is right unless it is told otherwise."""

    lab: object
    labels: dict = field(default_factory=dict)  # by result id
    figures: dict = field(default_factory=dict)
    # What each side says in place of the label: a status, or a function of the request that gives the reply.
    shared: dict = field(default_factory=dict)
    draft: dict = field(default_factory=dict)
    is_draft: object = lambda asked: MARK in asked.text

    @classmethod
    def of(cls, lab, nights=4):
        made = cls(lab)
        lab.git("rm", "-rq", "task_results")
        for night in range(1, nights + 1):
            made.add_night(night)
        lab.commit()
        lab.server.script = made.answer
        return made

    def add_night(self, night, *, labelled=True, chip="chip"):
        for qubit in range(QUBITS):
            self.add(night, qubit, labelled=labelled, chip=chip)

    def add(self, night, qubit, *, labelled=True, chip="chip", status=None, **label):
        name = f"n{night}-q{qubit}"
        self.labels[name] = status or ("SUCCESS" if qubit % 4 else "SHORT_T1")
        self.figures[name] = plot(55 if qubit % 4 else 8, mark=night * QUBITS + qubit)
        fields = {"label": {"status": self.labels[name], **label}} if labelled else {}
        self.lab.add_result(qubit, self.figures[name], name, chip=chip, finished_at=f"2026-09-{night:02}", **fields)

    def name_of(self, asked):
        return next((name for name, figure in self.figures.items() if figure == asked.images[-1]), None)

    def answer(self, asked):
        if asked.question != "status":
            return None
        name = self.name_of(asked)
        said = (self.draft if self.is_draft(asked) else self.shared).get(name, self.labels.get(name))
        return said(asked) if callable(said) else said

    def edit(self):
        self.lab.edit(TASK_FILE, "ends early", f"ends {MARK}")

    def accept(self, *names):
        """Makes the draft accept these bad figures."""
        self.draft |= dict.fromkeys(names, "SUCCESS")

    def tried(self, *arguments, source="draft", exit=0):
        (outcome,) = self.lab.json("try", source, "--yes", *arguments, exit=exit)
        return outcome


def in_turn(*replies):
    """Gives these replies one after another, and then the last for ever."""
    left = list(replies)
    return lambda asked: left.pop(0) if len(left) > 1 else left[0]


def rows_with(comparison, key):
    return [row["result_id"] for row in comparison["rows"] if row[key]]
