import pytest

from support.github_server import REPOSITORY, WRITE_TOKEN, GitHub
from support.lab import TASK_FILE
from support.nights import Nights, rows_with


@pytest.fixture
def nights(lab):
    made = Nights.of(lab, 2)
    made.add_night(3, labelled=False)
    lab.commit()
    with lab.branch():
        made.edit()
    return made


@pytest.fixture
def github(nights, monkeypatch):
    with GitHub(nights.lab.publish()) as running:
        for name, value in {"API_URL": running.address, "REPOSITORY": REPOSITORY, "TOKEN": WRITE_TOKEN}.items():
            monkeypatch.setenv(f"GITHUB_{name}", value)
        running.push(nights.lab)
        yield running


def evaluate(lab, exit=0):
    return next(iter(lab.json("github", "evaluate", "--pr", "1", exit=exit)), None)


def review(lab):
    return lab.json("github", "reviews", "--pr", "1")


def push_main(lab):
    lab.commit()
    lab.git("push", "origin", "main")


def test_a_label_in_a_comment_turns_the_gate_and_goes_with_its_comment(nights, github, server):
    lab = nights.lab
    nights.accept("n1-q0", "n3-q4")
    first = evaluate(lab, exit=1)
    server.take()
    github.comment("reader", "/label n1-q0 n3-q4 SUCCESS")
    github.comment("bob", "/label Q0 SUCCESS")
    assert [mistake.split(": ")[1][:19] for mistake in review(lab)["mistakes"]] == [
        "It needs write perm",
        f"Run {first['b']} ha",
    ]

    comment = github.comment("bob", "/label n1-q0 n3-q4 SUCCESS - the rule has moved")
    assert (review(lab)["recorded"], review(lab)["recorded"], github.reactions) == (2, 0, [comment])
    assert "With today's labels: no difference shown, and the gate passes." in github.sticky
    assert (evaluate(lab)["b"], server.calls) == (first["b"], [])
    assert "n1-q0 from SHORT_T1 to SUCCESS, n3-q4 from none to SUCCESS" in github.sticky

    github.edit(comment, "/label n3-q4 SUCCESS")
    assert review(lab)["retracted"] == 1
    assert rows_with(evaluate(lab, exit=1), "new_false_accept") == ["n1-q0"]
    lab.clone("reader", github.remote).run("verify")


def test_a_pull_request_keeps_the_unlabelled_figures_of_its_first_trial(nights, github, server):
    lab = nights.lab
    first = evaluate(lab)
    nights.add_night(4, labelled=False)
    nights.add(5, 1)
    push_main(lab)
    second = evaluate(lab)
    assert {row["result_id"] for row in second["rows"]} == {row["result_id"] for row in first["rows"]} | {"n5-q1"}


def test_rechecks_count_against_the_cap(nights, github, server):
    nights.lab.configure("github = { max_calls = 100 }")
    push_main(nights.lab)
    nights.shared = {"n1-q0": "SUCCESS", "n1-q4": "SUCCESS"}
    assert (evaluate(nights.lab)["fixed"], len(server.calls)) == (0, 100)
    assert "Answers are missing about 2 figures" in github.sticky
    assert (evaluate(nights.lab)["fixed"], len(server.calls)) == (0, 100)


def test_runs_from_the_lab_stand_in_only_if_they_cover_the_labelled_set(nights, github):
    lab = nights.lab
    lab.configure("github = { ask_model = false }")
    push_main(lab)
    nights.accept("n1-q0")
    lab.run("try", "draft", "--yes", "--push", "--exclude", "n1-q0")
    evaluate(lab, exit=1)
    assert "do not cover today's trial" in github.sticky


def test_a_task_that_the_baseline_cannot_test_fails_the_check(nights, github):
    nights.lab.configure('github = { model = "baseline" }')
    push_main(nights.lab)
    with nights.lab.branch():
        nights.lab.edit(TASK_FILE, "is flat", "is level")
    evaluate(nights.lab, exit=1)
    assert all(
        text in github.sticky for text in ("**Not tested: the baseline reads no prose", "Try the edit with a model")
    )
