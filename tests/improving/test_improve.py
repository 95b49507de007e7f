"""`improve` through the command line, against a judge that accepts short lifetimes until task.md has the lab's rule."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress

import pytest
from PIL import Image

import qverdict
from support.actions import Actions
from support.github_server import GitHub
from support.lab import TASK_FILE, TASK_TEXT, encoded, git, plot, shared_runs
from support.model_server import Raw, completion

RULE = "the decay ends before the middle of the sweep"
GOOD = TASK_TEXT.replace("the decay ends early", RULE)
QUBITS = range(3, 39)


def proposing(text, prose="Why: The lab draws its line at the middle."):
    return f"{prose}\n\n```markdown\n{text}```\n"


def is_for_the_editor(asked):
    return "You maintain the task knowledge" in asked.text


class HouseRule:
    """Odd qubits decay fast, and are labelled SHORT_T1."""

    def __init__(self, lab):
        self.lab, self.server = lab, lab.server
        shutil.rmtree(lab.root / "task_results")
        self.figures = {q: plot(14 if q % 2 else 50, mark=q) for q in QUBITS}
        for q, figure in self.figures.items():
            lab.add_result(q, figure, label={"status": self.label(q)}, fitted={"t1": 100 + q})
        lab.commit()
        self.held_out = {int(result["target"]) for result in lab.json("results") if result["held_out"]}
        self.editor = lambda asked: proposing(GOOD)
        self.with_rule = self.label
        self.server.script = self.answer

    def label(self, qubit):
        return "SHORT_T1" if qubit % 2 else "SUCCESS"

    def answer(self, asked):
        if is_for_the_editor(asked):
            return self.editor(asked)
        qubit = int(re.search(r"on qubit (\d+) ", asked.text)[1])
        status = self.with_rule(qubit) if RULE in asked.text else "SUCCESS"
        return f"Status: {status}\nSuggested range: N/A\nNotes: Reason {qubit}."

    def improve(self, *arguments, exit=0):
        return self.lab.json("improve", "CheckT1", "--yes", *arguments, exit=exit)

    def branches(self):
        return self.lab.git("branch", "--format=%(refname:short)").split()


@pytest.fixture
def house(lab):
    return HouseRule(lab)


def test_mistakes_become_a_proven_branch_and_nothing_else_is_touched(house, server):
    lab, remote = house.lab, house.lab.publish()
    lab.edit(TASK_FILE, "Ask a colleague.", "My own edit.")
    lab.write("staged.txt", "mine")
    lab.git("add", "staged.txt")
    status, pushed = lab.git("status", "--short"), lab.git("ls-remote", remote)
    needless = GOOD.replace("Ask a colleague.", "Ask two.").replace("one slow decay.", "one slow\ndecay.  ")
    house.editor = lambda asked: proposing(needless, "Why: The lab draws its line at the middle. <b>")

    done = house.improve("--branch", "middle")
    short = sum(q % 2 for q in house.held_out)
    assert [done["comparison"][key] for key in ("labelled", "fixed", "broke")] == [len(house.held_out), short, 0]
    assert done["headline"].startswith("Better." if short >= 6 else "No difference shown.")
    assert "held-out figures alone" in done["headline"]
    assert done["calls"] == len(server.calls) <= 5 * len(QUBITS) + 6 * short
    assert lab.git("show", f"middle:{TASK_FILE}") == GOOD.strip()
    assert lab.git("diff", "--name-only", "main...middle") == TASK_FILE
    assert "draws its line at the middle" in lab.git("log", "-1", "--format=%b", "middle")
    assert done["pull_request_command"].endswith("gh pr create --fill --base main --head middle")
    assert (lab.git("status", "--short"), lab.git("ls-remote", remote)) == (status, pushed)
    runs = {done["comparison"][side] for side in "ab"}
    assert {run["id"] for run in lab.json("runs")} == shared_runs(lab.root) == runs
    lab.run("verify")

    reader = lab.clone("reader")
    reader.run("site", "build")
    [page] = (reader.root / "_site").glob("knowledge/draft-middle*.html")
    assert all(words in page.read_text() for words in ("How the search went", "draws its line", "&lt;b&gt;", "chosen"))

    [record] = (lab.root / "runs/searches").rglob("*.json")
    record.write_text(record.read_text().replace("middle", "end"))
    assert record.name in lab.run("verify", exit=1).output


def test_nothing_held_out_is_on_the_wire_until_the_proof(house, server):
    lab, secret = house.lab, min(q for q in house.held_out if q % 2)
    for q in (secret, min(q for q in QUBITS if q % 2 and q not in house.held_out)):
        lab.run("label", f"r{q}", "--status", "SHORT_T1", "--note", f"Remark {q}.")
    original = Image.open(io.BytesIO(house.figures[secret]))
    for q in range(50, 56):
        lab.add_result(q, encoded(original.resize((4 * q + 1, 8 * q // 3))), label={"status": "SHORT_T1"})
    lab.commit()
    held_out = {int(result["target"]) for result in lab.json("results") if result["held_out"]}
    copies = set(range(50, 56)) - held_out
    assert copies

    done = house.improve()
    edits = [at for at, call in enumerate(server.calls) if is_for_the_editor(call)]
    about = [{int(q) for q in re.findall(r"(?:on qubit|Reason|Remark) (\d+)", call.text)} for call in server.calls]
    proof = next(at for at, qubits in enumerate(about) if qubits & held_out)
    assert max(edits) < proof
    assert set().union(*about[:proof]) == set(QUBITS) - held_out
    assert set().union(*about[proof:]) == held_out
    shown = {image for at in edits for image in server.calls[at].images}
    assert {f"r{q}" for q, figure in house.figures.items() if figure in shown} == set(done["seen"])
    assert shown <= {figure for q, figure in house.figures.items() if q not in held_out}
    assert done["search"]["near_copies"] == len(copies)
    text = server.calls[edits[0]].text
    assert all(words in text for words in ("Labelled SHORT_T1, judged SUCCESS", "Remark", "Judged rightly", TASK_TEXT))


def test_an_edit_that_the_held_out_figures_do_not_bear_out_makes_no_branch(house):
    house.with_rule = lambda q: "SUCCESS" if q in house.held_out else house.label(q)
    done = house.improve()
    assert (done["branch"], house.branches(), done["comparison"]["fixed"]) == (None, ["main"], 0)
    assert "No branch was made" in done["headline"]
    assert len(shared_runs(house.lab.root)) == 2


def test_an_edit_that_fails_the_gate_makes_no_branch(house):
    house.lab.configure('gate = ["any-broke"]')
    broken = min(q for q in house.held_out if not q % 2)
    house.with_rule = lambda q: "NO_SIGNAL" if q == broken else house.label(q)
    done = qverdict.open_workspace(house.lab.root).improve("CheckT1")
    assert done.comparison.fixed > done.comparison.broke == 1
    assert (done.branch, house.branches()) == (None, ["main"])


def test_a_rejected_edit_is_never_scored_and_the_editor_hears_why(house, server):
    house.editor = lambda asked: proposing(GOOD.replace("Short T1", "Fast decay"))
    done = house.improve()
    assert (done["branch"], done["comparison"], house.lab.json("runs")) == (None, None, [])
    judged = [call for call in server.calls if not is_for_the_editor(call)]
    assert len(judged) == len(QUBITS) - len(house.held_out)
    assert "renames SHORT_T1" in server.calls[-1].text
    assert re.search("every edit was rejected.*renames SHORT_T1", done["outcome"])


def test_a_later_search_proves_its_branch_again_and_leaves_one_that_was_worked_on(house):
    lab = house.lab
    first = house.improve()
    for q in range(40, 46):
        lab.add_result(q, plot(14 if q % 2 else 50, mark=q), label={"status": house.label(q)})
    lab.commit()
    second = house.improve()
    assert second["comparison"]["labelled"] > first["comparison"]["labelled"]
    assert (house.branches(), second["search"]["commit"]) == ([first["branch"], "main"], first["search"]["commit"])
    assert "has this edit already" in second["outcome"]

    with lab.branch(first["branch"]):
        lab.edit(TASK_FILE, "Ask a colleague.", "Mine.")
    assert house.improve()["branch"] == f"{first['branch']}-2"
    assert "Mine." in lab.git("show", f"{first['branch']}:{TASK_FILE}")


def test_the_report_shows_an_edit_once_and_names_what_it_newly_accepts(house, server):
    lost = next(q for q in QUBITS if q % 2 and q not in house.held_out)
    house.with_rule = lambda q: "SUCCESS" if q == lost else house.label(q)

    def answer(asked):
        is_caught = not is_for_the_editor(asked) and asked.about(lost) and RULE not in asked.text
        return "Status: SHORT_T1" if is_caught else house.answer(asked)

    server.script = answer
    said = house.lab.run("improve", "CheckT1", "--yes", "--branch", "middle")
    assert (said.stderr.count("draws its line"), "edit 2: the same as edit 1." in said.stderr) == (1, True)
    lines = said.stdout.splitlines()
    assert {"  Was  - Short T1 (<20 μs) — the decay ends early; measure again.", "Made the draft branch middle."} <= {
        *lines
    }
    assert any(line.startswith(f"In the search it accepted r{lost},") for line in lines)


def test_a_doubted_label_is_named_and_earns_no_edit_anything(house):
    studied = [q for q in QUBITS if q not in house.held_out]
    slip = next(q for q in studied if q % 2)
    for q in set(studied) - {slip}:
        house.lab.add_result(q, house.figures[q], label={"status": "SUCCESS"})
    twin = min(q for q in house.held_out if q % 2)
    house.lab.add_result(60, house.figures[twin], label={"status": "NO_SIGNAL"})
    house.with_rule = lambda q: "SHORT_T1" if q == slip else "SUCCESS"
    house.editor = lambda asked: proposing(GOOD, "Why: To follow it.\nDoubtful: Figure 1: the others pass.")
    done = house.improve()
    assert done["comparison"] is None
    assert {doubt["result_id"]: doubt["why"] for doubt in done["search"]["doubts"]} == {
        f"r{slip}": "the editor doubts it: the others pass.",
        **dict.fromkeys((f"r{twin}", "r60"), "the same figure is labelled NO_SIGNAL and SHORT_T1"),
    }


def test_it_asks_first_and_says_how_many_labels_or_calls_it_needs(lab, server):
    assert re.search(r"Label about \d+ more", lab.refused("improve", "CheckT1", "--yes"))
    house = HouseRule(lab)
    assert "--yes" in lab.refused("improve", "CheckT1")
    assert "reads no prose" in lab.refused("improve", "CheckT1", "--yes", "--editor", "baseline")
    lab.configure(context_window=400, max_output_tokens=100)
    assert "the editor's prompt needs" in lab.refused("improve", "CheckT1", "--yes")
    lab.configure()
    least = int(re.search(r"at least (\d+)", lab.refused("improve", "CheckT1", "--yes", "--max-calls", 9))[1])

    # Every held-out decision changes, so the repeats do not fit.
    house.with_rule = lambda q: "NO_SIGNAL" if q in house.held_out else house.label(q)
    assert not house.improve("--max-calls", least, exit=1)["finished"]
    assert len(server.take()) == least
    done = house.improve("--max-calls", least)
    assert done["finished"]
    assert least + len(server.take()) == done["search"]["calls"] + 8 * len(house.held_out)


def test_the_calls_that_check_a_low_count_are_among_those_that_it_reports(house, server):
    house.lab.edit(TASK_FILE, "Measures the lifetime.", "Some more words. " * 400)
    house.lab.commit()
    text = house.lab.read(TASK_FILE).replace("the decay ends early", RULE)
    house.editor = lambda asked: proposing(text)

    def is_a_recount(asked):
        return bool(re.match(r"\d{9}\n", asked.text))

    # As a server does that counts only what it has not cached.
    server.script = lambda asked: completion(
        house.answer(asked), usage={"prompt_tokens": len(asked.text) // 4 + 256 if is_a_recount(asked) else 300}
    )
    done = house.improve()
    assert any(map(is_a_recount, server.calls))
    assert done["calls"] == len(server.calls)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.parametrize("stop_at", [30, 60, 80])
def test_ctrl_c_in_the_search_or_the_proof_pays_for_nothing_twice(house, server, stop_at):
    house.lab.configure(concurrency=1)
    reached, release = threading.Event(), threading.Event()

    def stalling(asked):
        if len(server.calls) == stop_at:
            reached.set()
            release.wait(0.6)
        return house.answer(asked)

    server.script = stalling
    process = house.lab.start("improve", "CheckT1", "--yes")
    assert reached.wait(120)
    process.send_signal(signal.SIGINT)
    said = "".join(process.communicate(timeout=120))
    assert "same command again" in said
    assert re.findall(r"It took (\d+) calls", said) in ([], [str(len(server.calls))])
    assert (process.returncode, house.branches()) == (1, ["main"])

    done = house.improve()
    assert done["branch"] in house.branches()
    times = Counter(json.dumps(call.body) for call in server.calls)
    assert Counter(times.values()) == {
        1: len(times) - 2 * done["comparison"]["fixed"],
        4: 2 * done["comparison"]["fixed"],
    }
    assert len(house.lab.json("runs")) == 2
    assert len(list((house.lab.root / "runs/searches").rglob("*.json"))) == 1


def test_a_server_that_fails_stops_the_search_and_a_pinned_model_is_never_asked_again(house, server):
    house.lab.configure(revision="1", max_retries=0)
    house.editor = lambda asked: Raw({"error": "overloaded"}, 500)
    assert "the editor gave no reply" in house.lab.run("improve", "CheckT1", "--yes", exit=1).stderr
    house.editor = lambda asked: proposing(GOOD)
    first = house.improve()
    server.take()
    again = house.improve()
    assert (again["search"], again["comparison"], again["calls"]) == (first["search"], first["comparison"], 0)
    assert not server.calls


def test_an_editor_that_is_cut_off_stops_the_search_and_one_that_takes_few_images_gets_few(house, server):
    house.editor = lambda asked: completion("<think>Let me", "length", usage={"completion_tokens": 2048})
    assert "Raise `max_output_tokens`" in house.lab.run("improve", "CheckT1", "--yes", exit=1).stderr
    server.take()
    house.lab.configure(max_output_tokens=4096)
    refusal = Raw({"error": {"message": "At most 6 image(s) may be provided in one prompt."}}, 400)
    house.editor = lambda asked: refusal if len(asked.images) > 6 else proposing(GOOD)
    done = house.improve()
    assert (bool(done["branch"]), done["calls"]) == (True, len(server.calls))
    assert {len(call.images) for call in server.calls if is_for_the_editor(call)} == {20, 6}


@pytest.mark.skipif(sys.platform == "win32", reason="it opens a terminal")
def test_at_a_terminal_it_asks_first_and_prints_each_round_above_the_bar(house):
    ours, its = os.openpty()
    command, environment = [sys.executable, "-m", "qverdict", "improve", "CheckT1"], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=house.lab.root, env=environment, stdin=its, stdout=its, stderr=its):
        os.close(its)
        os.write(ours, b"y\n")
        shown = b""
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    # The bar's line is erased first.
    assert re.search(rb"(?s)Go ahead.*Searching.*\x1b\[2KAt the start.*Made the draft branch", shown)


def test_a_search_of_ignored_figures_stays_in_the_clone(house):
    lab = house.lab
    lab.write(".gitignore", lab.add_result(40, plot(45), label={"status": "SUCCESS"}))
    lab.commit()
    search = house.improve()["search"]["id"]
    assert "runs/searches" not in lab.git("ls-files")
    lab.run("share", search)
    assert "runs/searches" in lab.git("ls-files")


@pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")
def test_a_maintainer_starts_it_from_a_workflow(house, tmp_path):
    house.lab.run("init")
    house.lab.commit()
    with GitHub(house.lab.publish()) as github:
        actions, inputs = Actions(github, tmp_path), {"task": "CheckT1", "editor": "", "max_calls": "300"}
        results = actions.trigger("workflow_dispatch", inputs=inputs, only="qverdict-improve.yml")
    assert results == {"improve": "success", "site": "success"}, actions.log
    [branch] = re.findall(r"gh pr create --fill --base main --head (\S+)", actions.summaries[-1])
    assert git(github.remote, "show", f"{branch}:{TASK_FILE}") == GOOD.strip()
    assert len(shared_runs(github.remote)) == 2
