"""Every version must open the records of every earlier one. `stored_maker.py` wrote them."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from qverdict.core.errors import Refusal
from qverdict.records.encoding import FORMAT
from qverdict.workspace.config import parse_config
from support.lab import Lab
from support.pages import check_links
from support.stored_maker import PULL, essentials

STORED = Path(__file__).parents[1] / "stored"
PATTERNS = {
    "run": "*/*/*/run.json",
    "attempt": "*/*/*/attempts/*.json",
    "verdict": "verdicts/*/*/*.json",
    "label": "labels/*/*.json",
    "note": "notes/*/*/*.json",
    "pull": "pulls/*/*/*.json",
}


def schema(name):
    document = json.loads((STORED.parents[1] / f"docs/schemas/{name}.json").read_text("utf-8"))
    Draft202012Validator.check_schema(document)
    return Draft202012Validator(document)


def opened(folder, version):
    """With nothing but runs/, since a run holds all that it read."""
    lab = Lab(folder / "lab")
    shutil.copytree(STORED / f"format-{version}/runs", lab.root / "runs")
    lab.git("init")
    lab.write("qverdict.toml", "")
    lab.commit()
    return lab


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_kind_of_run_is_shown_verified_and_put_on_the_site(tmp_path, version):
    lab = opened(tmp_path, version)
    expected = json.loads((STORED / f"format-{version}/expected.json").read_text("utf-8"))
    assert {kind: essentials(lab.json("show", run["id"])) for kind, run in expected.items()} == expected
    assert expected["cancelled"]["state"] == "cancelled"
    assert all(run["task"] in lab.run("show", run["id"]).stdout for run in expected.values())
    assert lab.json("verify")["runs"] == lab.json("site", "build")["runs"] == len(expected)
    check_links(lab.root / "_site")
    assert PULL in lab.read(f"_site/runs/{expected['draft from a zip']['id']}.html")
    assert "One clean decay." in lab.stored_text("_site/results")
    lab.run("draft", "zip", expected["draft from a zip"]["id"], "--out", "back.zip")
    assert (lab.root / "back.zip").read_bytes() == next(lab.root.glob("runs/objects/*/*.zip")).read_bytes()


@pytest.mark.parametrize("kind", PATTERNS)
def test_a_record_from_a_newer_version_is_refused_as_newer(tmp_path, kind):
    lab = opened(tmp_path, FORMAT)
    path = sorted(lab.root.glob(f"runs/{PATTERNS[kind]}"))[0]
    path.write_text(json.dumps({"format": FORMAT + 1, "everything": "has changed"}))
    said = lab.run("site", "build", exit=1).stderr
    assert f"{path.name}: was written by a newer qverdict" in said
    assert "damaged" not in said


@pytest.mark.parametrize("kind", PATTERNS)
def test_records_meet_their_published_schemas(kind):
    validator, paths = schema(kind), list(STORED.glob(f"format-{FORMAT}/runs/{PATTERNS[kind]}"))
    assert paths
    for record in (json.loads(path.read_bytes()) for path in paths):
        validator.validate(record)
        assert not validator.is_valid(record | {"format": FORMAT + 1})
        assert not validator.is_valid({"format": FORMAT})


MODEL = '[[models]]\nname = "lab"\nprovider = "ollama"\nmodel = "m"\n'


@pytest.mark.parametrize(
    ("text", "is_valid"),
    [
        (f'gate = []\n[github]\nmax_calls = 9\n[ai_review]\nscoring.t1.good = 5\n{MODEL}revision = "1"', True),
        (f"{MODEL}temprature = 0", False),
        (f"{MODEL}concurrency = 0", False),
        (MODEL.replace("ollama", "llama"), False),
        ("[github]\nmax_cals = 9", False),
    ],
)
def test_the_configs_schema_agrees_with_its_reader(text, is_valid):
    assert schema("config").is_valid(tomllib.loads(text)) == is_valid
    if is_valid:
        assert parse_config(text).model(None).revision == "1"
    else:
        with pytest.raises(Refusal):
            parse_config(text)


def test_runs_of_both_formats_compare_and_share_their_verdicts(tmp_path):
    lab = opened(tmp_path, 1)
    assert lab.json("show", "latest")["evaluations"][0]["reviewed_status"] == "SUCCESS"
    shutil.copytree(STORED / "format-2/runs", lab.root / "runs", dirs_exist_ok=True)
    lab.commit()
    old, new = (json.loads((STORED / f"format-{version}/expected.json").read_text("utf-8")) for version in (1, 2))
    comparison = lab.json("compare", old["model"]["id"], new["trial, draft"]["id"])
    assert [(row["result_id"], row["difference"]) for row in comparison["rows"]] == [
        ("r0", "same"),
        ("later", "only_b"),
    ]
    assert comparison["rows"][0]["a"]["reviewed_status"] == "SHORT_T1"
    trial = lab.json("compare", new["trial, shared"]["id"], new["trial, draft"]["id"])
    assert (trial["fixed"], trial["gate"]["passes"]) == (1, True)
