"""The limits on a vocabulary. The tokenizers library ends the process if memory runs out, so these come first."""

import re
from collections.abc import Sequence

import msgspec

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.core.json_size import check_value_count

_CURE = "Name the model's own file, as it was published."
_REGEX = re.compile(rb'"Regex"\s*:\s*"((?:[^"\\]|\\.)*+)')


def check_vocabulary_size(tokens: int, merges: int, patterns: Sequence[str], shown_as: str) -> None:
    """Patterns are what is searched for in a text: added tokens, a Unigram model's pieces, and regexes."""
    if max(tokens, merges) > limits.VOCABULARY_TOKENS:
        raise Refusal(f"{shown_as}: has more than the limit of {limits.VOCABULARY_TOKENS:,} tokens or merges. {_CURE}")
    longest = max(map(len, patterns), default=0)
    size = sum(len(pattern.encode()) for pattern in patterns)
    if longest > limits.VOCABULARY_PATTERN_CHARACTERS or size > limits.VOCABULARY_PATTERN_BYTES:
        raise Refusal(
            f"{shown_as}: its added tokens, Unigram pieces or regexes are over the limit of "
            f"{limits.VOCABULARY_PATTERN_CHARACTERS:,} characters each, or "
            f"{limits.megabytes(limits.VOCABULARY_PATTERN_BYTES)} in all. {_CURE}"
        )


class _AddedToken(msgspec.Struct):
    content: str


def check_tokenizer_json(data: bytes, shown_as: str) -> None:
    """Raises an error of any kind where the file is no tokenizer.json."""
    check_value_count(data, limits.VOCABULARY_VALUES, shown_as, _CURE)
    decode = msgspec.json.decode
    file = decode(data, type=dict[str, msgspec.Raw])
    model = decode(file["model"], type=dict[str, msgspec.Raw])
    lists = (model["vocab"], model.get("merges", b"[]"), file.get("added_tokens", b"[]"))
    if len(data) - sum(map(len, lists)) > limits.TOKENIZER_RULES_BYTES:
        most = limits.megabytes(limits.TOKENIZER_RULES_BYTES)
        raise Refusal(f"{shown_as}: is over the limit of {most} without its tokens and merges. {_CURE}")
    # A Unigram model has the list, of pieces with their scores.
    vocabulary = decode(lists[0], type=dict[str, int] | list[tuple[str, float]])
    merges = decode(lists[1], type=list[str | tuple[str, str]])
    patterns = [token.content for token in decode(lists[2], type=list[_AddedToken])]
    patterns += [piece for piece, _ in vocabulary] if isinstance(vocabulary, list) else []
    patterns.append(b"".join(_REGEX.findall(data)).decode())
    check_vocabulary_size(len(vocabulary), len(merges), patterns, shown_as)
