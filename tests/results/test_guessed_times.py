"""`add` says where it has only the file's time."""

import pytest

from support.lab import plot


@pytest.mark.parametrize(
    ("name", "mark", "is_unclear"),
    [
        ("T1_q8_250912.png", "(a guess)", True),
        ("T1_q8_12-09-26.png", "(the file's time)", True),
        ("250912/T1_q8.png", "(a guess)", True),
        ("T1_q8_100000shots.png", "(the file's time)", False),
        ("T1_q8_2026-09-12.png", None, False),
    ],
)
def test_a_guessed_time_is_marked_and_an_unread_date_is_named(lab, name, mark, is_unclear):
    lab.write(f"../plots/{name}", plot(33))
    done = lab.run("add", "../plots", "--task", "CheckT1")
    marks = [each for each in ("(the file's time)", "(a guess)") if each in done.stdout]
    assert (marks, "The date in" in done.stderr) == ([mark] if mark else [], is_unclear)
