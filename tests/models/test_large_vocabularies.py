"""A vocabulary that would fill the memory is refused by the name of a limit."""

import json
import os
import struct

import pytest

from qverdict.core import limits
from qverdict.core.errors import Refusal
from qverdict.models.tokens.vocabularies import load_vocabulary
from support.gguf_files import gguf_bytes, small_gguf

BPE = {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]}


def load(folder, content, size=None):
    """A larger size is filled with zeros, which take no room on the disk."""
    path = folder / "vocabulary"
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    os.truncate(path, size or path.stat().st_size)
    return load_vocabulary(path)


def array_of(kind, count):
    return b"GGUF" + struct.pack("<IQQQ1sIIQ", 3, 0, 1, 1, b"k", 9, kind, count)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (array_of(0, 60_000_000), "over the limit of 64 MB or 4,000,000 values"),
        (array_of(8, 7_000_000), "over the limit of 64 MB or 4,000,000 values"),
        (array_of(8, 1) + struct.pack("<Q", 80 * limits.MB), "over the limit of 64 MB"),
        (array_of(9, 2**60), "cut short or damaged"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 2**60), "cut short or damaged"),
        (b"{", "over the limit of 100 MB for a tokenizer.json"),
    ],
    ids=["numbers", "strings", "one-string", "arrays", "entries", "json"],
)
def test_a_count_that_damage_made_huge_is_not_believed(tmp_path, start, words):
    with pytest.raises(Refusal, match=words):
        load(tmp_path, start, 101 * limits.MB)


def test_the_weights_after_the_metadata_do_not_count(tmp_path):
    assert load(tmp_path, small_gguf(), 101 * limits.MB).count("ab") == 1


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"model": BPE, "junk": [[]] * 2_000}, "limit of 2,000 JSON values"),
        ({"model": BPE | {"junk": "x" * limits.MB}}, "limit of 1 MB without its tokens"),
        ({"model": BPE | {"merges": ["a b"] * 301}}, "limit of 300 tokens or merges"),
        ({"model": {"type": "Unigram", "vocab": [["a" * 10_001, -1]]}}, "limit of 10,000 characters"),
        ({"model": BPE, "added_tokens": [{"content": "a" * 10_000}] * 420}, "4 MB in all"),
        ({"model": BPE, "pre_tokenizer": {"pattern": {"Regex": "a|" * 5_001}}}, "limit of 10,000 characters"),
        (small_gguf(merges=["a b"] * 50), "limit of 300 tokens or merges"),
        (gguf_bytes(model="gpt2", pre="qwen2", tokens=["a" * 10_001], merges=["a b"], token_type=[3]), "10,000"),
        ({"model": BPE, "normalizer": {"type": "Precompiled", "precompiled_charsmap": "AAAA"}}, "neither"),
    ],
    ids=["values", "rules", "merges", "piece", "added", "regex", "gguf-tokens", "gguf-added", "panic"],
)
def test_what_the_library_could_not_hold_is_refused_first(tmp_path, monkeypatch, content, words):
    monkeypatch.setattr(limits, "VOCABULARY_VALUES", 2_000)
    monkeypatch.setattr(limits, "VOCABULARY_TOKENS", 300)
    assert load(tmp_path, {"model": BPE}).count("abab") == 2
    with pytest.raises(Refusal, match=words):
        load(tmp_path, content)


def test_a_tokenizer_that_fails_on_a_text_is_named(tmp_path):
    vocabulary = load(tmp_path, {"model": {"type": "WordLevel", "vocab": {}, "unk_token": "lost"}})
    with pytest.raises(Refusal, match="vocabulary: cannot cut this text"):
        vocabulary.count("a")
