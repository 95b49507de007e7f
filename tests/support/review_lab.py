"""What the tests of the AI review share."""

import json

from qverdict.store.note_files import all_notes
from qverdict.store.run_files import Store
from qverdict.workspace.checkout import Workspace


def block(decision="PASS", suggestion="CORRECT", reason="One clean decay."):
    return (
        f"**AI review**\n- Decision: `{decision}`\n- Label suggestion: `{suggestion}`\n- Accepted parameter(s): `t1`\n"
        f"- Needs review: none\n- Primary reason: {reason}\n- Closest knowledge case: 1-good\n"
        "- Suggested labels: none\n- Recommended action: Continue.\n- Optional note: N/A\n"
    )


def system_of(call):
    assert call.body["messages"][0]["role"] == "system"
    return call.body["messages"][0]["content"]


def stored_notes(lab):
    return list(all_notes(Store(Workspace(lab.root))))


def capture(lab, output="snapshot.json", qubit=0, task="CheckT1", *options):
    names = ("--task-name", task, "--chip-id", "chip", "--qid", f"Q{qubit:02}", "--task-id", f"r{qubit}")
    lab.run("ai-review", "capture", *names, "--output", output, *options)
    return json.loads(lab.read(output))
