"""Choices from the site's pages, in a saved file or a pull request's comment."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qverdict.core.errors import Refusal
from qverdict.history import History
from qverdict.records.verdict import CommentSource, PullLink
from qverdict.verdicts.page_choices import decode_review
from qverdict.verdicts.reconciliation import Comment, reconcile
from qverdict.verdicts.seen_marks import MarkedName
from qverdict.workspace.checkout import Workspace
from support.lab import plot
from support.reviewer import labels_of


@pytest.fixture
def run(lab, server):
    """Of one unlabelled figure, whose status the model has yet to give."""
    lab.add_result(3, plot(9))
    lab.commit()
    server.script = lambda asked: "?" if asked.about(3, "status") else None
    shown = lab.evaluate(exit=1)
    server.script = lambda asked: None
    return shown


def agreement(run, qubit, /, **changes):
    seen = run["evaluations"][qubit]["seen"]
    choice = {"kind": "verdict", "id": f"0000000{qubit}", "at": datetime.now(UTC).isoformat(), "agree": True}
    return {**choice, "run": run["id"], "name": f"Q0{qubit}", "seen": seen, **changes}


def labelling(run, qubit, status, **changes):
    figure = {"task": "CheckT1", "target": str(qubit), "pixels": run["evaluations"][qubit]["figure"]["pixels"]}
    figure["result_path"] = f"task_results/chip/CheckT1/r{qubit}/result.json"
    choice = {"kind": "label", "id": f"1000000{qubit}", "at": datetime.now(UTC).isoformat(), "name": f"r{qubit}"}
    return {**choice, "figure": figure, "status": status, **changes}


def saved(lab, *choices, name="review.json"):
    lab.write(f"../{name}", json.dumps({"format": 1, "reviewer": "Ada", "choices": choices}))
    return lab.root.parent / name


def read_comments(lab, run, bodies):
    """As the pull request's job does. `bodies` are by the comment's id, which is also its order."""
    history, now = History(Workspace(lab.root)), datetime.now(UTC)
    comments = [
        Comment(CommentSource(pull=1, kind="comment", id=n), "Ada", body, now, now) for n, body in bodies.items()
    ]
    found = reconcile(history, 1, [PullLink(pull=1, url="", run=run["id"], role="draft")], comments, lambda _: True)
    history.verdicts.add(found.events)
    history.labels.add(found.labels)
    return found


def evaluation(lab, qubit):
    return lab.json("show", "latest")["evaluations"][qubit]


@pytest.mark.parametrize("way", ["file", "comment", "terminal"])
def test_every_way_in_carries_what_was_seen(lab, run, way):
    choice = agreement(run, 3)
    lab.run("retry", "latest", "--yes")
    if way == "file":
        assert "since Ada saw these: Q03" in lab.run("import", "verdicts", saved(lab, choice)).stderr
    elif way == "comment":
        read_comments(lab, run, {1: f"/agree {run['id']} Q03@{choice['seen'][:8]}.{choice['id']}"})
    else:
        lab.run("agree", "latest", f"Q03@{choice['seen']}")
    found = evaluation(lab, 3)
    assert (found["status"], found["verdicts"][0]["standing"], found["label"]) == ("SUCCESS", "outdated", None)


def test_a_choice_that_is_pasted_again_undoes_no_correction(lab, run):
    marked = [f"Q0{qubit}@{run['evaluations'][qubit]['seen'][:8]}.0000000{qubit}" for qubit in range(3)]
    first = f"/agree {marked[0]}\n/label r3@{run['evaluations'][3]['figure']['pixels'][:8]}.10000003 NO_SIGNAL"
    read_comments(lab, run, {1: first})
    lab.run("import", "verdicts", saved(lab, agreement(run, 1)))
    lab.run("disagree", "latest", 0, 1, "--category", "other", "--reviewer", "Ada")
    lab.run("label", "r3", "--status", "SHORT_T1")

    again = f"{first}\n/agree {marked[1]} {marked[2]}"
    found = read_comments(lab, run, {1: first, 2: again, 3: again})
    assert (len(found.events), found.labels, found.mistakes) == (1, [], [])
    assert not read_comments(lab, run, {1: first, 2: again, 3: again}).events
    (taken,) = lab.json("import", "verdicts", saved(lab, agreement(run, 0), labelling(run, 3, "NO_SIGNAL")))
    assert taken["already_there"] == 2
    assert [evaluation(lab, qubit)["verdict"]["agree"] for qubit in range(3)] == [False, False, True]
    assert labels_of(lab)["r3"] == "SHORT_T1"

    undone = saved(lab, agreement(run, 2, retracted=True))
    assert "Take it out of that comment" in lab.run("import", "verdicts", undone, exit=1).stderr
    read_comments(lab, run, {1: first, 4: again})
    assert evaluation(lab, 2)["verdict"]["comment"]["id"] == 4


def test_a_choice_counts_from_when_it_was_made_in_whatever_order_files_come(lab, run):
    early = labelling(run, 0, "NO_SIGNAL")
    lab.run("label", "r0", "--status", "SHORT_T1")
    ahead = labelling(run, 1, "NO_SIGNAL", at=(datetime.now(UTC) + timedelta(days=1)).isoformat())
    undone = saved(lab, labelling(run, 3, "OTHER", retracted=True), name="later.json")
    lab.run(
        "import", "verdicts", undone, saved(lab, early, labelling(run, 3, "OTHER")), saved(lab, ahead, name="b.json")
    )
    assert labels_of(lab)["r1"] == "NO_SIGNAL"
    lab.run("label", "r1", "--status", "OTHER")
    assert labels_of(lab) == {"r0": "SHORT_T1", "r1": "OTHER", "r2": "SHORT_T1", "r3": None}
    assert lab.git("status", "--porcelain") == ""


def test_a_choice_that_cannot_be_recorded_is_named_and_holds_up_no_other(lab, run):
    outside = labelling(run, 1, "OTHER", id="20000000")
    outside["figure"]["result_path"] = "task_results/../../r1/result.json"
    wrong = {
        "has no run": agreement(run, 0, run="abc", id="30000000"),
        "not among those": agreement(run, 1, seen="ffffffff"),
        "model's own status": agreement(run, 2, agree=False, category="diagnosis", status="SUCCESS"),
        "neither an Agree": agreement(run, 3, agree=False),
        "Did you mean SUCCESS": labelling(run, 0, "SUCESS"),
        "has another figure": labelling(run, 2, "OTHER"),
        "workspace has no task_results/..": outside,
    }
    lab.add_result(2, plot(6))
    said = lab.run("import", "verdicts", saved(lab, *wrong.values(), agreement(run, 0)), exit=1)
    assert [words for words in wrong if words not in said.stderr] == []
    assert "Recorded 1 verdict and 0 labels" in said.stdout

    good = saved(lab, agreement(run, 1))
    for text, words in (
        ("[]", "is not a review"),
        ('{"format": 9}', "Upgrade"),
        (good.read_text().replace("Ada", " "), "reviewer"),
    ):
        lab.write("../bad.json", text)
        assert words in lab.refused("import", "verdicts", good, "../bad.json")
    assert "model's own" in lab.refused("disagree", "latest", 2, "--category", "diagnosis", "--status", "success")
    (mistake,) = read_comments(lab, run, {1: "/disagree Q2 insufficient-evidence status=SUCCESS"}).mistakes
    assert "model's own" in mistake.reason


def test_reports_tell_blind_labels_from_those_given_after_an_answer(lab, run):
    def sources():
        return {
            source: found["total"] for source, found in lab.json("show", "latest")["score"]["status_by_source"].items()
        }

    lab.run("retry", "latest", "--yes")
    lab.run("import", "verdicts", saved(lab, labelling(run, 3, "SHORT_T1")))
    lab.run("label", "r0", "--status", "SUCCESS")
    assert sources() == {"results": 4, "reviews": 0}
    lab.run("agree", "latest", 1)
    lab.run("label", "r1", "--status", "SUCCESS")
    read_comments(lab, run, {1: "/label r2 SUCCESS"})
    assert sources() == {"results": 2, "reviews": 2}


@given(st.text(), st.binary())
def test_any_word_and_any_file_is_read_or_refused(word, data):
    assert MarkedName.of(word).seen or MarkedName.of(word).name == word
    encoded = "".join(f"%{byte:02x}" for byte in f"{word}x".encode())
    assert MarkedName.of(f"{encoded}@0123abcd.00ff00ff") == (f"{word}x", "0123abcd", "00ff00ff")
    with pytest.raises(Refusal):
        decode_review(data, "review.json")
