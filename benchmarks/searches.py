"""The search of `improve` beside `gepa`, on one budget. The judge and the editor are seeded simulations, not models.

Run it with `pip install gepa` and `python -m benchmarks.searches`.

A figure is one number for each of four faults, and the lab has a threshold on each. Knowledge is four thresholds, three
of them wrong at the start. The judge reads each number with an error, and slips now and then. The editor mends a
threshold from the figures that it is shown, which it too reads with an error; it may miss one, or spoil another.
"""

import json
import math
import random
import statistics
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace

import gepa

from qverdict.improving.call_budget import CALLS_FOR_EACH_LABEL
from qverdict.improving.rounds import MOST_SHOWN, Climb, Proposal, Ruling, search_edits

STATUSES = ("A", "B", "C", "D")
SEEDS, TEST_FIGURES = 200, 1000
JUDGE_ERROR, JUDGE_SLIPS, WRONG_LABELS = 0.02, 0.03, 0.02


@dataclass(frozen=True)
class Editor:
    error: float  # in reading a number
    notices: float  # the chance that one mistake leads it to the rule
    spoils: float  # the chance that it also moves a threshold for no reason


EDITORS = {"careful": Editor(0.02, 0.6, 0.1), "careless": Editor(0.06, 0.25, 0.4)}


def status_of(values, thresholds):
    return next((s for s, value, limit in zip(STATUSES, values, thresholds, strict=True) if value > limit), "SUCCESS")


class SimulatedLab:
    """Counts the calls, and the stages: the waves of calls that must wait for one another."""

    def __init__(self, seed, labelled, editor):
        self.chance = chance = random.Random(seed)
        self.editor, self.calls, self.stages = editor, 0, 0
        rules = [chance.uniform(0.75, 0.9) for _ in STATUSES]
        wrong = [rules[0] + 0.1, 1.2, rules[2] - 0.12, rules[3]]  # too lax, unstated, too strict, right
        self.start = json.dumps(wrong)
        figures = [[chance.random() for _ in STATUSES] for _ in range(labelled * 2 // 3 + TEST_FIGURES)]
        self.test = [(values, status_of(values, rules)) for values in figures[:TEST_FIGURES]]
        self.figures = {str(at): values for at, values in enumerate(figures[TEST_FIGURES:])}
        self.labels = {
            key: chance.choice(("SUCCESS", *STATUSES)) if chance.random() < WRONG_LABELS else status_of(values, rules)
            for key, values in self.figures.items()
        }
        # Less the proof, which asks each held-out figure on both sides.
        self.budget = CALLS_FOR_EACH_LABEL * labelled - 2 * (labelled - len(self.figures))

    @property
    def calls_left(self):
        return self.budget - self.calls

    def said(self, values, thresholds):
        if self.chance.random() < JUDGE_SLIPS:
            return self.chance.choice(("SUCCESS", *STATUSES))
        return status_of([self.chance.gauss(value, JUDGE_ERROR) for value in values], thresholds)

    def rulings(self, text, keys):
        self.calls += len(keys)
        thresholds = json.loads(text)
        said = {key: self.said(self.figures[key], thresholds) for key in keys}
        return {key: Ruling(status, status == self.labels[key]) for key, status in said.items()}

    def edited(self, text, shown):
        """`shown` has the judge's ruling on each figure that the editor sees."""
        self.calls += 1
        chance, thresholds = self.chance, json.loads(text)
        for at, status in enumerate(STATUSES):
            if any(
                status in (ruling.status, self.labels[key]) and chance.random() < self.editor.notices
                for key, ruling in shown.items()
                if not ruling.is_right
            ):
                telling = [key for key in shown if self.labels[key] not in STATUSES[:at]]
                seen = [
                    (chance.gauss(self.figures[k][at], self.editor.error), self.labels[k] == status) for k in telling
                ]
                thresholds[at] = best_cut(seen, thresholds[at])
        if chance.random() < self.editor.spoils:
            thresholds[chance.randrange(len(STATUSES))] += chance.gauss(0, 0.1)
        return json.dumps(thresholds)

    def judge(self, texts):
        self.stages += bool(texts)
        return [self.rulings(text, list(self.figures)) for text in texts]

    def edit(self, briefs, climb):
        self.stages += 1
        return [
            Proposal(self.edited(brief.parent.proposal.text, {key: brief.parent.rulings[key] for key in brief.shown}))
            for brief in briefs
        ]

    def tested(self, text):
        """The share of new figures that is right, and that is falsely accepted."""
        thresholds = json.loads(text)
        pairs = [(self.said(values, thresholds), label) for values, label in self.test]
        right, accepted = sum(s == label for s, label in pairs), sum(s == "SUCCESS" != label for s, label in pairs)
        return right / len(pairs), accepted / len(pairs)


def best_cut(seen, now):
    """The threshold that parts these figures best, and of those the nearest to the present one."""
    cuts = [now, *(value + step for value, _ in seen for step in (-0.02, 0.02))]
    return min(cuts, key=lambda cut: (sum((value > cut) != is_bad for value, is_bad in seen), abs(cut - now)))


def by_gepa(lab, seed, validating_share=1.0, *, is_helped=False, **settings):
    """Like `improve`, it begins no step that the budget could not pay for.

    With `is_helped` it has what `improve` has besides its search: no answer is paid for twice, and the editor is shown
    the same choice of mistakes.
    """
    known, turns = {}, count()

    def evaluate(batch, candidate, capture_traces=False):
        rulings = known.setdefault(candidate["task"], {}) if is_helped else {}
        owed = [key for key in dict.fromkeys(batch) if key not in rulings]
        lab.stages += bool(owed)
        rulings |= lab.rulings(candidate["task"], owed)
        scores = [1.0 if rulings[k].is_right else -2.0 if rulings[k].status == "SUCCESS" else 0.0 for k in batch]
        return gepa.EvaluationBatch(batch, scores, [(key, rulings[key]) for key in batch] if capture_traces else None)

    def propose(candidate, dataset, components):
        lab.stages += 1
        text, shown = candidate["task"], {case["key"]: case["ruling"] for case in dataset["task"]}
        if is_helped:
            climb = Climb({key: lab.labels[key] for key in known[text]}, text, known[text])
            shown = {key: known[text][key] for key in climb.brief(next(turns)).shown}
        return {"task": lab.edited(text, shown)}

    def reflect(candidate, batch, components):
        return {"task": [{"key": key, "ruling": ruling} for key, ruling in batch.trajectories]}

    keys = list(lab.figures)
    validating = keys[: round(validating_share * len(keys))]
    # The editor's call, the parent and the child on the step's figures, and the child on the validating ones.
    step = 1 + (0 if is_helped else 2 * settings.get("reflection_minibatch_size", 3)) + len(validating)
    return gepa.optimize(
        {"task": lab.start},
        keys,
        validating,
        SimpleNamespace(evaluate=evaluate, make_reflective_dataset=reflect, propose_new_texts=propose),
        stop_callbacks=lambda state: lab.calls_left < step or state.i >= lab.budget,
        logger=SimpleNamespace(log=lambda _: None),
        seed=seed,
        **settings,
    ).best_candidate["task"]


SEARCHES = {
    "No search": lambda lab, seed: lab.start,
    "`improve`": lambda lab, seed: search_edits(lab.labels, lab.start, lab).best.proposal.text,
    "`gepa`, its defaults": by_gepa,
    "`gepa`, 20 figures a step": lambda lab, seed: by_gepa(lab, seed, reflection_minibatch_size=MOST_SHOWN),
    "`gepa`, 20 a step, validating on half": lambda lab, seed: by_gepa(
        lab, seed, 0.5, reflection_minibatch_size=MOST_SHOWN
    ),
    "`gepa`, 20 a step, helped": lambda lab, seed: by_gepa(
        lab, seed, is_helped=True, reflection_minibatch_size=MOST_SHOWN
    ),
    "`gepa`, 20 a step, helped, always from its best": lambda lab, seed: by_gepa(
        lab, seed, is_helped=True, reflection_minibatch_size=MOST_SHOWN, candidate_selection_strategy="current_best"
    ),
}


def row(search, labelled, editor):
    found = []
    for seed in range(SEEDS):
        lab = SimulatedLab(seed, labelled, editor)
        found.append((*lab.tested(search(lab, seed)), lab.calls, lab.stages))
    right, accepted, calls, stages = map(statistics.mean, zip(*found, strict=True))
    margin = 1.96 * statistics.stdev(one[0] for one in found) / math.sqrt(SEEDS)
    return f"{right:.1%} ± {100 * margin:.1f} | {accepted:.1%} | {calls:.0f} | {stages:.0f}"


if __name__ == "__main__":
    for labelled in (60, 240):
        for kind, editor in EDITORS.items():
            print(f"\n| {labelled} labels, a {kind} editor (simulated) | Right | False accepts | Calls | Stages |")
            print("|---|---|---|---|---|")
            for name, search in SEARCHES.items():
                print(f"| {name} | {row(search, labelled, editor)} |", flush=True)
