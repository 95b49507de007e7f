"""The message of the commit that a search makes."""

import textwrap

from qverdict.records.search import Search


def commit_message(search: Search) -> str:
    """What changed and why, in the editor's words, and on what evidence."""
    start, best = search.candidates[0], search.candidates[search.best or 0]
    reasons, step = list[str](), best
    while step.parent is not None:
        reasons.insert(0, step.why)
        step = search.candidates[step.parent]
    assert start.standing
    assert best.standing
    evidence = (
        f"Proposed by {search.editor.title} through `qverdict improve`. On {search.studied} labelled figures that are "
        f"not held out, the right statuses of {search.judge.title} went from {start.standing.right} to "
        f"{best.standing.right}, and its false accepts from {start.standing.false_accepts} to "
        f"{best.standing.false_accepts}. The edit was chosen on those, so its proof is its trial on the "
        f"{search.held_out} held-out figures."
    )
    paragraphs = [textwrap.fill(text, 72) for text in (*reasons, evidence) if text]
    return "\n\n".join([f"Bring the criteria of {search.task} in line with its labels", *paragraphs]) + "\n"
