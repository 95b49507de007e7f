"""Takes out of a reply what a chat template left in it: the thinking, and the template's own tokens."""

import re

import msgspec

from qverdict.records.run import Reply

_THINK = r"(?:\w{1,12}:)?(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(
    rf"""<{_THINK}> | \[THINK\] | ◁think▷ | <\|(?:start_thinking|begin_of_thought)\|>
       | <\|channel>(?:\s?thought)? | <unused94>(?:thought)? | <\|channel\|>(?:analysis|commentary)
       | \A\s*Here\ (?:is\ my\ thought\ process|are\ my\ reasoning\ steps):""",
    re.IGNORECASE | re.VERBOSE,
)
_CLOSING = re.compile(
    rf"""</{_THINK}> | \[/THINK\] | ◁/think▷ | <\|(?:end_thinking|end_of_thought)\|>
       | <channel\|> | <unused95> | <\|channel\|>final(?:\ ?<\|constrain\|>\w+)? | assistantfinal
       | \[BEGIN\ FINAL\ RESPONSE\]""",
    re.IGNORECASE | re.VERBOSE,
)
# Granite ends its thinking in plain words, which mean nothing where it did not open any.
_SPOKEN_THINKING = re.compile(r"\A\s*Here is my thought process:(.*?)Here is my response:", re.DOTALL)
_TURN = r"(?:<\|(?:im_start|start|start_header_id)\|>|<\|turn>|<start_of_turn>)"
# A model that misses its stop token goes on to write the next question.
_NEXT_QUESTION = re.compile(rf"{_TURN}user\b|<[|｜]user[|｜]>|\[INST\]", re.IGNORECASE)
_TOKEN = re.compile(
    rf"""{_TURN}(?:assistant|model)\b
       | <[|｜](?!(?:psi|phi|rho|alpha|beta)\b)[a-z/][a-z][\w▁]{{1,30}}[|｜]>  # not the mean of a magnitude
       | <\|turn> | <turn\|> | </?(?:answer|response)>
       | <(?:(?:start|end)_of_\w{{1,20}}|(?:seed:)?[be]os|pad|unused[0-9]{{1,4}})>
       | \[(?:/INST|END\ FINAL\ RESPONSE|\|endofturn\|)\] | \A\s*<s> | </s>(?=\s*+(?:</s>|\Z))
       | \Athought\n  # all that is left of Gemma's channel where a server drops special tokens""",
    re.IGNORECASE | re.VERBOSE,
)
_OPENS_AS_AN_ANSWER = re.compile(
    r"[\s*#_-]*+(?:[{`]|AI review|(?:status|classification|assessment|decision)\**:)", re.IGNORECASE
)


def without_template(reply: Reply) -> Reply:
    """A reply whose text is the answer alone."""
    text, thinking = split_reasoning(reply.text)
    reasoning = reply.reasoning or ""
    if thinking not in reasoning:
        reasoning = f"{reasoning}\n{thinking}".strip()
    return msgspec.structs.replace(reply, text=text, reasoning=reasoning or None)


def split_reasoning(content: str) -> tuple[str, str]:
    """The answer and the thinking. Some templates open the tag themselves, and a cut-off reply never closes it."""
    content, *run_on = _NEXT_QUESTION.split(_SPOKEN_THINKING.sub(r"<think>\1</think>", content))
    *closed, last = _CLOSING.split(content)
    answer: list[str] = []
    thoughts: list[str] = []
    after, *unclosed = map(_bare, _OPENING.split(last))
    ends_with_a_tag = not after.strip()
    for at, piece in enumerate(closed):
        before, *inside = map(_bare, _OPENING.split(piece))
        # With nothing after it, a closing tag that nothing opened may be a stray one at the end of the answer.
        is_stray = ends_with_a_tag and (at > 0 or "<channel|>" in content or _OPENS_AS_AN_ANSWER.match(before))
        (answer if inside or is_stray else thoughts).append(before)
        thoughts += inside
    answer.append(after)
    # What a model says before a thought that it never ends is not its last word.
    if "".join(unclosed).strip():
        answer, thoughts = [], [*thoughts, "".join(answer), *unclosed]
    return "".join(answer), "\n".join([*thoughts, *map(_bare, run_on)]).strip()


def _bare(text: str) -> str:
    return _TOKEN.sub("", text)
