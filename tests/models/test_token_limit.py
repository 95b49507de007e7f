"""A server may say `stop` at its limit, and count a token more or less."""

import pytest

from support.model_server import completion


@pytest.mark.parametrize(("tokens", "is_cut"), [(2047, True), (2049, True), (2060, True), (2000, False)])
def test_a_reply_that_ends_mid_word_at_about_the_limit_is_cut_off(lab, server, tokens, is_cut):
    reply = completion("Status: SUCCESS\nNotes: The deca", usage={"prompt_tokens": 500, "completion_tokens": tokens})
    server.script = lambda asked: reply if asked.question == "status" else None
    (evaluation,) = lab.evaluate("--target", "0", exit=int(is_cut))["evaluations"]
    assert evaluation["status"] == (None if is_cut else "SUCCESS")
    assert ("was cut off" in evaluation["problems"].get("calibration_diagnosis", "")) == is_cut
