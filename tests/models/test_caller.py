"""Every bulk use of a model gets the same checks, and stops for the same reasons."""

import pytest

from support.lab import plot
from support.model_server import Raw

USES = {
    "evaluate": ("evaluate", "CheckT1", "--yes"),
    "ai-review": ("ai-review", "note", "--chip", "chip"),
    "programs": ("programs", "run", "--model", "lab", "--out", "report.json"),
}
every_use = pytest.mark.parametrize("command", USES.values(), ids=USES)


@every_use
def test_an_ollama_that_forwards_to_a_remote_host_is_sent_nothing(lab, server, command):
    lab.configure(provider="ollama")
    server.pages["/api/show"] = {"remote_host": "https://elsewhere.invalid"}
    assert "on to a remote server" in lab.refused(*command)


def test_an_ollama_at_a_bare_address_is_refused_with_a_cure_that_works(lab, server):
    server.pages |= {"/v1/models": {"data": [{"id": "m"}]}, "/api/tags": {"models": []}}
    message = lab.refused("programs", "run", "--model", server.url, "--out", "report.json")
    assert 'Set `provider = "ollama"`' in message
    assert "give the model an entry in qverdict.toml and pass its name" in message
    lab.configure(provider="ollama")
    server.pages["/api/show"] = {}
    server.script = lambda asked: Raw({"message": {"content": "No program."}})
    assert lab.json(*USES["programs"])["totals"]["unfinished"] == 0


@every_use
@pytest.mark.parametrize("told_by", ["config", "server"])
def test_a_prompt_that_cannot_fit_is_refused_before_any_call(lab, server, command, told_by):
    if told_by == "config":
        lab.configure(context_window=40)
    else:
        server.pages["/v1/models"] = {"data": [{"id": "m", "max_model_len": 40}]}
    assert "does not fit the context window of model lab, which is 40" in lab.refused(*command)


@pytest.mark.parametrize(("use", "exit"), [("evaluate", 1), ("ai-review", 1), ("programs", 2)])
def test_a_server_that_always_fails_is_given_up_on(lab, server, use, exit):
    for qubit in range(3, 80):
        lab.add_result(qubit, plot(qubit))
    task = "- {{id: t{}, ask: Do nothing., reference: 'qubit q;', intents: [{{state: {{0: 1}}}}]}}\n"
    lab.write("tasks.yaml", "tasks:\n" + "".join(map(task.format, range(80))))
    lab.configure(max_retries=0, concurrency=1)
    server.script = lambda asked: Raw({"error": "down"}, 500)
    options = ("--tasks", "tasks.yaml") if use == "programs" else ()
    assert "48 calls failed in a row" in lab.run(*USES[use], *options, exit=exit).output
    assert len(server.calls) == 48
