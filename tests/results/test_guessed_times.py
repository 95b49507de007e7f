"""`add` says where it has only the file's time."""

import pytest

from support.lab import plot


@pytest.mark.parametrize(
    ("name", "is_guessed", "is_unclear"),
    [
        ("T1_q8_260912.png", True, True),
        ("T1_q8_12-09-26.png", True, True),
        ("260912/T1_q8.png", True, True),
        ("T1_q8_100000shots.png", True, False),
        ("T1_q8_2026-09-12.png", False, False),
    ],
)
def test_a_guessed_time_is_marked_and_an_unread_date_is_named(lab, name, is_guessed, is_unclear):
    lab.write(f"../plots/{name}", plot(33))
    done = lab.run("add", "../plots", "--task", "CheckT1")
    assert ("(the file's time)" in done.stdout, "The date in" in done.stderr) == (is_guessed, is_unclear)
