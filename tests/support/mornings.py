"""A chip that is measured night by night, and a model that gives each figure the status that it was made with."""

from support.lab import plot
from support.nights import Nights

GOOD, BAD = "SUCCESS", "SHORT_T1"
MORNING = ("evaluate", "--all", "--questions", "status", "--yes")


class Chip(Nights):
    def measure(self, night, statuses, task="CheckT1", **fields):
        for qubit, status in enumerate(statuses):
            if status:
                name = f"{task}-n{night}-q{qubit}"
                self.labels[name], self.figures[name] = status, plot(30, mark=len(self.figures) + 1)
                when = {"finished_at": f"2026-09-{night:02}T03:00"} | fields
                self.lab.add_result(qubit, self.figures[name], name, task=task, **when)

    def judge(self, *more, exit=0):
        self.lab.run(*MORNING, *more, exit=exit)
        return len(self.lab.server.take())

    def cells(self, *keys, task="CheckT1"):
        cells = [cell for cell in self.lab.json("chip")["cells"] if cell["task"] == task]
        return [tuple(cell[key] for key in keys) if len(keys) > 1 else cell[keys[0]] for cell in cells]
