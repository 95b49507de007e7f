import json

import pytest

from support.review_lab import block


@pytest.mark.parametrize(
    ("stored", "decision", "calls"),
    [
        ({"reply": {"text": f"<|channel>thought\nDecision: PASS<channel|>{block('FAIL')}"}, "problem": "x"}, "FAIL", 1),
        ({"reply": {"text": "Decision: PASS\nPrimary reason: It decays, but"}}, "PASS", 2),
    ],
)
def test_a_stored_review_meets_todays_reader(lab, server, stored, decision, calls):
    server.script = lambda asked: block()
    lab.run("ai-review", "note", "r0")
    (path,) = lab.root.glob("runs/notes/*/*/*.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | stored))
    lab.git("commit", "-a", "--amend", "--no-edit")
    (note,) = lab.json("ai-review", "note", "r0")["notes"]
    assert (note["decision"], note["is_new"], len(server.calls)) == (decision, True, calls)
