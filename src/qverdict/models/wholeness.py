"""Whether a reply is whole: by the server's word where it gave one, and else by the reply itself."""

import re

import msgspec

from qverdict.core.errors import Unreadable
from qverdict.models.chat_templates import without_template
from qverdict.models.thinking import how_to_think_less
from qverdict.models.tokens.estimates import Estimate
from qverdict.models.tokens.prompt_counts import is_counted_short
from qverdict.records.model_config import ModelConfig
from qverdict.records.run import Reply

# Any other word is taken for a fault, since each service has its own words for those.
_OF_ITSELF = re.compile(
    r"stop(ped|_sequence)?|eos(_token)?|end(_turn)?|completed?|finished|tool_(calls?|use)|function_call", re.IGNORECASE
)
_AT_A_LIMIT = re.compile(r"length|max_\w*tokens|context_window|token_limit", re.IGNORECASE)
_LAST_WORD = re.compile(r"([.!?;。}\])`*\">|]|\b(none|n/a))\s*\Z", re.IGNORECASE)
_LOOSE_END = re.compile(r"([,:(\[{]| (the|an?|of|and|but|to|is|are|with|that)|\n(Suggested( \w*)?|Notes?|Reason))\Z")


def with_its_ending(reply: Reply, model: ModelConfig) -> Reply:
    """A new reply, marked as cut off or broken where the server's word or its count shows that."""
    if reply.ending and not _OF_ITSELF.fullmatch(reply.ending):
        is_at_a_limit = is_a_limit(reply.ending) or _has_used_its_tokens(reply, model)
        return msgspec.structs.replace(reply, cut_off=True, is_broken=not is_at_a_limit)
    return msgspec.structs.replace(reply, cut_off=_has_hit_the_limit(reply, model))


def as_if_new(stored: Reply, estimate: Estimate) -> Reply:
    """A stored reply, with today's checks made on it as far as they can be with no server."""
    is_cut = stored.is_prompt_cut or is_counted_short(stored, estimate, None)
    return msgspec.structs.replace(without_template(stored), is_prompt_cut=is_cut)


def is_a_limit(ending: str) -> bool:
    return bool(_AT_A_LIMIT.search(ending))


def ends_plainly(text: str) -> bool:
    """Whether a text ends as a finished one does."""
    return bool(_LAST_WORD.search(text[-100:])) and not _breaks_off(text)


def why_spoilt(reply: Reply, model: ModelConfig) -> str | None:
    """What the server did to a reply or to its prompt, if anything."""
    if reply.is_prompt_cut:
        loss = "cut the prompt or dropped an image" if model.tokenizer else "cut the prompt"
        return f"the server {loss}, as its count of tokens shows. To make room, {model.how_to_widen}"
    if reply.is_broken or (not (reply.ending or reply.cut_off or reply.tool_calls) and _breaks_off(reply.text)):
        return f"the server broke off the reply ({reply.ending or 'it gave no reason'}). Ask again"
    return None


def check_is_whole(reply: Reply, model: ModelConfig, output_limit: str = "`max_output_tokens`") -> None:
    """Raises Unreadable unless a reply is the model's last word on the whole prompt."""
    if fault := why_spoilt(reply, model):
        raise Unreadable(fault)
    has_only_thought = not reply.text.strip() and reply.reasoning
    if reply.cut_off or _has_hit_the_limit(reply, model):
        what = "the model only thought until it was cut off" if has_only_thought else "the reply was cut off"
        cures = [
            f"Raise {output_limit} from {model.max_output_tokens}",
            f"If it stopped short of that, {model.how_to_widen}",
            # Some services show no thinking, but only that nothing else was written.
            how_to_think_less(model) if reply.reasoning or not reply.text.strip() else None,
        ]
        raise Unreadable(". ".join([what, *filter(None, cures)]))
    if has_only_thought:
        raise Unreadable("the model only thought, and gave no answer. Ask again")
    if reply.tool_calls:
        raise Unreadable("the model stopped to call a tool, though it was given none. Ask again")


def _has_hit_the_limit(reply: Reply, model: ModelConfig) -> bool:
    """Some servers say `stop` even then."""
    return _has_used_its_tokens(reply, model) and not (reply.ending and ends_plainly(reply.text))


def _has_used_its_tokens(reply: Reply, model: ModelConfig) -> bool:
    """Servers differ on whether the first and the last token count, and some overshoot."""
    return reply.output_tokens is not None and reply.output_tokens >= model.max_output_tokens - 1


def _breaks_off(text: str) -> bool:
    """Whether a text plainly stops part-way."""
    is_open_json = text.lstrip().startswith("{") and text.count("{") > text.count("}")
    return is_open_json or text.count("```") % 2 == 1 or bool(_LOOSE_END.search(text.rstrip()[-100:]))
