"""A vocabulary from the head of a GGUF file, rebuilt so that it gives llama.cpp's tokens. No weights are read."""

import mmap
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.models.tokens.vocabulary_size import check_vocabulary_size

MAGIC = b"GGUF"

_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
_NUMBER_FORMATS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_LENGTH = struct.Struct("<Q")


class _OverLimit(Exception):
    """The metadata is longer, or holds more values, than is read."""


class _Cursor:
    def __init__(self, head: mmap.mmap, file_size: int) -> None:
        self._data, self._at, self._file_size = head, len(MAGIC), file_size
        self._values_left = limits.VOCABULARY_VALUES

    def _check_end(self, end: int) -> None:
        if end > self._file_size:
            raise ValueError("a value runs past the end of the file")
        if end > len(self._data):
            raise _OverLimit

    def numbers(self, layout: str) -> tuple[Any, ...]:
        start = self._at
        self._at += struct.calcsize(f"<{layout}")
        self._check_end(self._at)
        return struct.unpack_from(f"<{layout}", self._data, start)

    def strings(self, count: int) -> list[str]:
        # A vocabulary is most of a million strings, so this loop keeps to local names.
        data, at, size, length_at = self._data, self._at, len(self._data), _LENGTH.unpack_from
        found = []
        for _ in range(count):
            start = at + _LENGTH.size
            at = start + length_at(data, at)[0] if start <= size else start
            if at > size:
                self._check_end(at)
            found.append(data[start:at].decode())
        self._at = at
        return found

    def values(self, kind: int, count: int) -> list[Any]:
        # No value is shorter than a byte.
        self._check_end(self._at + count)
        self._values_left -= count
        if self._values_left < 0:
            raise _OverLimit
        if kind == _STRING:
            return self.strings(count)
        if kind == _ARRAY:
            return [self.values(*self.numbers("IQ")) for _ in range(count)]
        return list(self.numbers(f"{count}{_NUMBER_FORMATS[kind]}"))


def read_metadata(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    # Mapping the weights too would fail wherever address space is capped, as on a cluster.
    head_size = min(size, limits.GGUF_METADATA_BYTES)
    with path.open("rb") as file, mmap.mmap(file.fileno(), head_size, access=mmap.ACCESS_READ) as head:
        cursor = _Cursor(head, size)
        try:
            version, _tensors, entries = cursor.numbers("IQQ")
            if version not in _VERSIONS:
                raise Refusal(f"{path}: is not a little-endian GGUF file of version 2 or 3. Convert the model again.")
            metadata: dict[str, Any] = {}
            for _ in range(entries):
                [key], [kind] = cursor.strings(1), cursor.numbers("I")
                if key in metadata:
                    raise ValueError("a key is given twice")
                [metadata[key]] = cursor.values(kind, 1)
        except (struct.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise Refusal(f"{path}: its GGUF metadata is cut short or damaged. Download the file again.") from error
        except _OverLimit as error:
            raise Refusal(
                f"{path}: its GGUF metadata is damaged, or over the limit of "
                f"{limits.megabytes(limits.GGUF_METADATA_BYTES)} or {limits.VOCABULARY_VALUES:,} values. "
                "Download the file again, or name the model's tokenizer.json."
            ) from error
    return metadata


@dataclass(frozen=True)
class _Scheme:
    """What a GGUF file only names: how text is cut into words before the merges apply."""

    patterns: tuple[str, ...]
    whole_words_first: bool = False
    byte_level: bool = True


def _words(letter: str, digits: str) -> str:
    endings = "'[sStTmMdD]|'[rRvV][eE]|'[lL][lL]"
    return (
        rf"{endings}|[^\r\n\p{{L}}\p{{N}}]?[{letter}]+|\p{{N}}{digits}| ?[^\s{letter}\p{{N}}]+[\r\n]*"
        r"|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


_GPT2_WORDS = r"'[stmd]|'[rv]e|'ll| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_SCHEMES = {
    name: scheme
    for names, scheme in {
        ("qwen2", "deepseek-r1-qwen"): _Scheme((_words(r"\p{L}", ""),)),
        ("qwen35",): _Scheme((_words(r"\p{L}\p{M}", ""),)),
        ("llama-bpe", "llama3", "llama-v3"): _Scheme((_words(r"\p{L}", "{1,3}"),), whole_words_first=True),
        ("smollm", "starcoder", "refact"): _Scheme((r"\p{N}", _GPT2_WORDS)),
        ("gpt-2",): _Scheme((_GPT2_WORDS,)),
        ("gemma4",): _Scheme((r"\n+",), byte_level=False),
    }.items()
    for name in names
}
# GGUF's token types `unknown`, `control` and `user-defined`: llama.cpp finds these before it cuts words.
_MATCHED_FIRST = (2, 3, 4)
# It does the same for these end markers, whatever type the file gives them.
_END_MARKERS = ("</s>", "<eos>", "<|endoftext|>", "<|im_end|>", "<|eot_id|>", "<|end_of_text|>", "<end_of_turn>")


class _Stored(msgspec.Struct, rename=lambda name: f"tokenizer.ggml.{name}"):
    model: str
    tokens: list[str]
    pre: str = "default"
    merges: list[str] = []
    token_type: list[int] = []
    add_space_prefix: bool = False


def rebuild(metadata: dict[str, Any], shown_as: str) -> tuple[Tokenizer, frozenset[int]]:
    """The tokenizer, and the ids that stand for bytes which the vocabulary lacks and llama.cpp drops."""
    try:
        stored = msgspec.convert(metadata, _Stored)
    except msgspec.ValidationError as error:
        raise Refusal(f"{shown_as}: holds no vocabulary. Name the model's own GGUF file, not its projector.") from error
    scheme = _SCHEMES.get({"gpt2": stored.pre, "gemma4": "gemma4"}.get(stored.model, ""))
    if scheme is None or not stored.merges or stored.add_space_prefix:
        raise _inexact(shown_as, f"it is of the kind {stored.model[:40]}/{stored.pre[:40]}")

    special = [token for token, kind in zip(stored.tokens, stored.token_type, strict=False) if kind in _MATCHED_FIRST]
    check_vocabulary_size(len(stored.tokens), len(stored.merges), special, shown_as)
    ids = {token: number for number, token in enumerate(stored.tokens)}
    # A byte that is dropped still keeps its neighbours from merging, so it needs an id of its own.
    lacking = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - ids.keys()) if scheme.byte_level else []
    stand_ins = {character: number for number, character in enumerate(lacking, len(stored.tokens))}
    # The left half may itself start with a space. Of two equal merges, the first counts.
    merges = [(merge[: (cut := merge.find(" ", 1))], merge[cut + 1 :]) for merge in dict.fromkeys(stored.merges)]
    if not all(left in ids and right in ids and left + right in ids for left, right in merges):
        raise _inexact(shown_as, "a merge names a token that it lacks")
    tokenizer = Tokenizer(
        models.BPE(ids | stand_ins, merges, ignore_merges=scheme.whole_words_first, byte_fallback=not scheme.byte_level)
    )

    steps: list[Any] = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in scheme.patterns]
    if scheme.byte_level:
        steps.append(pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False))
    else:
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(steps)
    # In Gemma, `</s>` is the HTML tag.
    special += [marker for marker in _END_MARKERS if marker in ids and (scheme.byte_level or marker != "</s>")]
    tokenizer.add_tokens([AddedToken(token, normalized=False) for token in special])
    return tokenizer, frozenset(stand_ins.values())


def _inexact(shown_as: str, cause: str) -> Refusal:
    return Refusal(
        f"{shown_as}: its vocabulary cannot be rebuilt exactly, because {cause}. Name the model's tokenizer.json "
        f"instead. The GGUF kinds that can be rebuilt: {', '.join(_SCHEMES)}."
    )
