"""The learned judge against the number of labels, beside the baseline, on plots that it was not developed on.

`python -m benchmarks judges` takes some minutes, and needs the weights: run `qverdict weights` first.
"""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.other_plots import OTHER_KINDS
from benchmarks.simulated_plots import UNSEEN, statuses_of
from qverdict.figures import prepare
from qverdict.learned.classifier import Classifier
from qverdict.learned.feature_cache import model_features
from qverdict.models.exchange import Image
from qverdict.models.providers.baseline import _Look
from qverdict.site.look_alikes import grouped

GOOD = "SUCCESS"
GOOD_PLOTS, PLOTS_OF_A_FAULT, SPLITS = 100, 25, 20


@dataclass(frozen=True)
class Pool:
    """One task's plots. Each split labels some at random, and judges the rest."""

    statuses: np.ndarray
    features: np.ndarray
    distances: np.ndarray  # the baseline's, between each two

    @classmethod
    def of(cls, task, scratch):
        counts = {status: GOOD_PLOTS if status == GOOD else PLOTS_OF_A_FAULT for status in statuses_of(task)}
        made = [(status, seed) for status, count in counts.items() for seed in range(count)]
        pictures = [prepare(task.plot(status, 1000 + seed), "plot.png") for status, seed in made]
        contents = {picture.figure.sent: picture.sent_bytes for picture in pictures}
        features = model_features([p.figure for p in pictures], lambda figure: contents[figure.sent], scratch)
        looks = [_Look.of(Image(picture.figure.sent, picture.sent_bytes)) for picture in pictures]
        distances = [[one.distance(other) for other in looks] for one in looks]
        return cls(np.array([status for status, _ in made]), features, np.array(distances))

    def judged(self, statuses, counts, rng, values=None):
        """Each judge's answers by the true status, with `counts` of each status labelled."""
        values = values or [{}] * len(statuses)
        taught = np.concatenate([rng.permutation(np.flatnonzero(statuses == s))[:n] for s, n in counts.items()])
        classifier = Classifier(self.features[taught], statuses[taught].tolist(), [values[at] for at in taught])
        answers = {"learned": defaultdict(list), "baseline": defaultdict(list)}
        for at in np.setdiff1d(np.arange(len(statuses)), taught):
            answers["learned"][statuses[at]].append(classifier.classify(self.features[at], values[at]).status)
            answers["baseline"][statuses[at]].append(statuses[taught[self.distances[at, taught].argmin()]])
        return answers

    def actions(self, rng):
        """To label 36 good plots and 24 bad ones on the Label page: each failure in turn, then the rest."""
        codes = list(dict.fromkeys(self.statuses))
        rows = [
            at for s in codes for at in rng.permutation(np.flatnonzero(self.statuses == s))[: 36 if s == GOOD else 6]
        ]
        vectors = self.features / np.linalg.norm(self.features, axis=1, keepdims=True)
        clicks, groups = 0, [self.statuses[group].tolist() for group in grouped(vectors, rows)]
        for fault in codes[1:]:
            # Each figure, or else the group's button and each figure that does not belong.
            clicks += sum(min(group.count(fault), 1 + len(group) - group.count(fault)) for group in groups)
            groups = [[status for status in group if status != fault] for group in groups]
        return clicks + 1 + len(codes)


def share(answers, status):
    return answers.count(status) / len(answers)


def rates(by_status):
    """Right, bad accepted and good flagged. Each status counts alike, however many plots it has."""
    return (
        fmean(share(answers, status) for status, answers in by_status.items()),
        fmean(share(answers, GOOD) for status, answers in by_status.items() if status != GOOD),
        1 - share(by_status[GOOD], GOOD),
    )


def measure(pools):
    """By case and judge, the rates of every split."""
    found, rng = defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)

    def note(case, answers, only=None):
        for judge, by_status in answers.items():
            found[case][judge].append(rates({status: by_status[status] for status in only or by_status}))

    for name, pool in pools.items():
        codes = list(dict.fromkeys(pool.statuses))
        for _ in range(SPLITS):
            for count in (3, 5, 10, 15):
                note(f"{count} of each status", answers := pool.judged(pool.statuses, dict.fromkeys(codes, count), rng))
            note(f"{name}: 15 of each status", answers)
            for fault in codes[1:]:
                answers = pool.judged(pool.statuses, {code: 15 for code in codes if code != fault}, rng)
                note("15 of each, and a kind of failure with none", answers, only=(GOOD, fault))
                note(f"{name}: 15 of each, and none of {fault}", answers, only=(GOOD, fault))
            for count in (0, 2, 15):
                counts = {**dict.fromkeys(codes, count), GOOD: 60}
                note(f"60 good, and {count} of each failure", pool.judged(pool.statuses, counts, rng))
            # On free axes a short lifetime looks like any other.
            t1 = np.exp(rng.uniform(np.log(5), np.log(100), len(pool.statuses)))
            statuses = np.where((pool.statuses == GOOD) & (t1 < 20), "SHORT_T1", pool.statuses)
            answers = pool.judged(statuses, dict.fromkeys([*codes, "SHORT_T1"], 15), rng, [{"t1": v} for v in t1])
            note("15 of each, with a rule of under 20 μs", answers, only=(GOOD, "SHORT_T1"))
    return found


def print_table(found):
    print("\n| Labels | Right | Bad accepted | Good flagged |\n|---|---|---|---|")
    for case, by_judge in sorted(found.items(), key=lambda item: ":" in item[0]):
        learned, baseline = (np.mean(by_judge[judge], axis=0) for judge in ("learned", "baseline"))
        print(f"| {case} |", *(f"{ours:.1%} ({bar:.1%}) |" for ours, bar in zip(learned, baseline, strict=True)))


def print_actions(pools):
    print("\n| Task | Actions for 60 labels | At most |\n|---|---|---|")
    for name, pool in pools.items():
        counts = [pool.actions(np.random.default_rng(seed)) for seed in range(SPLITS)]
        print(f"| {name} | {fmean(counts):.1f} | {max(counts)} |")


def run(scratch):
    for tasks in (UNSEEN, OTHER_KINDS):
        pools = {task.name: Pool.of(task, scratch) for task in tasks}
        with threadpool_limits(1, "blas"):
            print_table(measure(pools))
        print_actions(pools)
