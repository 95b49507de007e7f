"""Flags an evaluation whose token counts leave no room for its figure. That takes no vocabulary."""

from collections.abc import Mapping

from qverdict.records.run import Answer, AnswerId, Plan, Subject

NO_ROOM_FOR_THE_FIGURE = (
    "The server counted too few tokens to hold an image, so the model may not have seen the figure. "
    "`qverdict doctor` tells a server that drops images from one that counts only what it has not cached. "
    "Such an answer is never reused, so once the server is mended, evaluate again."
)
# In a longer text, the doubt about its own tokens is more than a small image takes.
_SHORT_PROMPT = 500
_CHARACTERS_PER_TOKEN, _FEWEST_IMAGE_TOKENS = 4, 48


def image_warning(plan: Plan, subject: Subject, answers: Mapping[AnswerId, Answer]) -> str | None:
    """Goes by the first question that was answered, since for the others a server may have cached the figure."""
    found = (answers.get(AnswerId(subject.key, question, 0)) for question in plan.questions)
    first = next((answer for answer in found if answer and not answer.problem), None)
    if not (first and (reply := first.reply) and reply.input_tokens) or reply.is_prompt_whole:
        return None
    characters = sum(len(part) for part in plan.prompt(subject, first.question) if isinstance(part, str))
    least = characters // _CHARACTERS_PER_TOKEN + _FEWEST_IMAGE_TOKENS if characters <= _SHORT_PROMPT else 0
    return NO_ROOM_FOR_THE_FIGURE if reply.counts_next_to_nothing or reply.input_tokens < least else None
