"""How few calls are made, and how well they are kept in flight."""

from benchmarks.labs import TASK_FILE, new_lab
from benchmarks.measuring import QVERDICT, heading, measure, row
from benchmarks.server import serving

_DELAY = 0.2


def run(scratch):
    heading("An edit to one failure, 64 figures, fresh clone", "Calls", "Times fewer than both sides in full")
    with serving() as server:
        for name, revision in (("With `revision`", "1"), ("Without", None)):
            lab = new_lab(scratch / f"edit{revision}", server, 64, revision=revision)
            lab.evaluate()
            with lab.branch():
                lab.edit(TASK_FILE, "is clean but", "is smooth but")
            clone = lab.clone(f"clone{revision}")
            calls = []
            for options in ((), ("--fresh", "--questions", "all")):
                server.take()
                clone.run("try", "draft", "--yes", *options)
                calls.append(server.take()[0])
            row(name, calls[0], f"{calls[1] / calls[0]:.1f}")

    heading("200 ms answers, 64 figures", "Ideal", "First call to last answer", "Whole command", "Whole ÷ ideal")
    with serving(_DELAY) as server:
        for concurrency in (8, 64):
            lab = new_lab(scratch / f"slow{concurrency}", server, 64, concurrency=concurrency)
            cost = measure(QVERDICT, "evaluate", "CheckT1", "--yes", cwd=lab.root, times=3, before=server.take)
            calls, seconds = server.take()
            ideal = calls * _DELAY / concurrency
            row(
                f"{concurrency} in flight",
                f"{ideal:.2f} s",
                f"{seconds:.2f} s",
                f"{cost.wall:.2f} s",
                f"{cost.wall / ideal:.2f}",
            )
