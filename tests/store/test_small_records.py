"""What a run leaves out of its files, since it can be had again exactly."""

import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from PIL.PngImagePlugin import PngInfo

from qverdict.core.hashing import sha256
from qverdict.core.image_metadata import without_metadata
from qverdict.records.abridging import abridged, fill_in
from qverdict.records.encoding import decode_record, encode_record
from qverdict.records.run import Answer, Attempt, Reply
from qverdict.store.journal import Notepad
from support.lab import TASK_FILE, plot
from support.pages import check_links

_TEXTS = st.sampled_from(["", " ", "a", "μ b\n", "Notes: a", '{"t1": 1}', 'x {"t1": 1.0} y', '{"a": "a"', "}{", "{}"])
_VALUES = st.none() | _TEXTS | st.dictionaries(st.sampled_from(["t1", "a"]), _TEXTS | st.sampled_from([1, 1.0, None]))
_NAMES = st.sampled_from([None, "", "one", "two"])
_ANSWERS = st.builds(
    lambda **rest: Answer(subject="0", question="q", key="k", **rest),
    reply=st.none() | st.builds(lambda **keys: Reply(**keys), text=_TEXTS, ending=_NAMES, served_model=_NAMES),
    value=_VALUES,
    problem=st.sampled_from([None, None, "unreadable"]),
)


def tagged(lifetime):
    tags = PngInfo()
    tags.add_text("Software", "a plotting library")
    return plot(lifetime, pnginfo=tags)


def stored_images(lab):
    return {path.read_bytes() for path in lab.root.glob("runs/objects/*/*.png")}


@given(st.lists(_ANSWERS, max_size=4))
def test_any_attempt_is_read_back_as_it_was(answers):
    attempt = msgspec.structs.replace(Notepad().attempt, answers=answers)
    written = encode_record(attempt)
    assert encode_record(fill_in(decode_record(encode_record(abridged(attempt)), Attempt, "x"))) == written
    assert encode_record(attempt) == written


def test_a_reply_is_filed_once_and_shown_in_full(lab):
    (evaluation,) = lab.evaluate("--target", "0")["evaluations"]
    (path,) = lab.root.glob("runs/*/*/*/attempts/*.json")
    for said in ("one decay", "It decays.", "The qubit is usable.", "Fine.", "weights-1", '"stop"'):
        assert path.read_text("utf-8").count(said) == 1
    answers = {answer["question"]: answer for answer in json.loads(path.read_bytes())["answers"]}
    assert answers["calibration_diagnosis"]["tail"] == ["notes", 44]
    assert (evaluation["notes"], evaluation["parameters"]["t1"]) == ("Fine.", 50.0)
    assert lab.json("show", "latest")["evaluations"] == [evaluation]


def test_an_image_that_is_its_file_less_metadata_is_made_again(lab, server):
    lab.add_result(0, tagged(50))
    run = lab.evaluate("--target", "0", "--plan-only")
    assert tagged(50) in stored_images(lab)
    assert plot(50) not in stored_images(lab)
    lab.add_result(0, plot(9))
    lab.run("retry", run["id"], "--yes")
    assert {call.images[-1] for call in server.take()} == {plot(50)}
    assert lab.json("verify")["problems"] == []
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert "a plotting library" not in lab.stored_text("_site")

    next(lab.root.glob(f"runs/objects/*/{sha256(tagged(50))}.png")).write_bytes(tagged(51))
    assert "does not match its hash" in lab.run("verify", exit=1).stdout


def test_a_drafts_run_stores_the_image_that_a_pull_request_links_to(lab):
    lab.add_result(0, tagged(50))
    lab.commit()
    with lab.branch():
        lab.edit(TASK_FILE, "ends early", "ends very early")
    lab.run("try", "draft", "--yes")
    assert stored_images(lab) >= {tagged(50), plot(50)}


def test_what_is_taken_out_of_a_png_stays_as_stored_runs_expect():
    def chunk(kind):
        return b"\0\0\0\1" + kind + b"xSUM."

    start, end = b"\x89PNG\r\n\x1a\n", b"\0\0\0\0IEND\xaeB`\x82"
    kept = [b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IDAT"]
    others = [b"tEXt", b"iTXt", b"zTXt", b"pHYs", b"sRGB", b"gAMA", b"iCCP", b"sBIT", b"cHRM", b"bKGD", b"eXIf"]
    file = start + b"".join(map(chunk, [kept[0], *others, *kept[1:]])) + end
    assert without_metadata(file) == start + b"".join(map(chunk, kept)) + end


def test_a_sparse_checkout_has_each_figure_once(lab, server):
    first = lab.evaluate("--plan-only")
    lab.git("sparse-checkout", "set", "--no-cone", "/*", "!/runs/objects/")
    lab.add_result(3, tagged(33))
    lab.commit()
    lab.evaluate("--target", "3")
    assert not stored_images(lab)
    lab.run("retry", first["id"], "--yes")
    assert len({call.images[-1] for call in server.take()}) == 4
    lab.run("site", "build")
    check_links(lab.root / "_site")
    assert lab.json("verify")["problems"] == []
    assert lab.git("status", "--porcelain", "runs") == ""


def test_an_abridged_file_is_read_as_the_manual_says():
    stored = json.loads(encode_record(Notepad().attempt)) | {"usual": {"ending": "stop", "served_model": "m"}}
    said = [
        {"reply": {"text": " Prose.\n"}},
        {"reply": {"text": '```json\n{"t1": 5}\n```', "served_model": "other"}},
        {"reply": {"text": "μ: A\nNotes: Fine. \n"}, "value": {"status": "A"}, "tail": ["notes", 12]},
        {"reply": {"text": "Cut", "ending": "length"}, "problem": "cut off"},
    ]
    stored["answers"] = [{"target": "0", "question": "q", "key": "k", **each} for each in said]
    answers = fill_in(decode_record(json.dumps(stored).encode(), Attempt, "x")).answers
    assert [(answer.value, answer.reply.ending, answer.reply.served_model) for answer in answers] == [
        ("Prose.", "stop", "m"),
        ({"t1": 5}, "stop", "other"),
        ({"status": "A", "notes": "Fine."}, "stop", "m"),
        (None, "length", "m"),
    ]


def test_a_figure_that_is_deleted_from_the_checkout_is_read_from_git_and_named_by_verify(lab):
    run = lab.evaluate("--plan-only")
    next(lab.root.glob(f"runs/objects/*/{sha256(plot(50))}.png")).unlink()
    assert lab.json("retry", run["id"], "--yes")["state"] == "completed"
    assert ".png: is missing" in lab.run("verify", exit=1).stdout
