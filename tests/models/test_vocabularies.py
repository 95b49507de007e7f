import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, processors

from qverdict.core.errors import Refusal
from qverdict.models.tokens.vocabularies import load_vocabulary
from support.gguf_files import gguf_bytes, small_gguf


def loaded(folder, data):
    (folder / "vocabulary").write_bytes(data)
    return load_vocabulary(folder / "vocabulary")


@pytest.mark.parametrize(
    ("pre", "digits", "whole_word"), [("qwen2", 4, 3), ("smollm", 4, 3), ("llama-bpe", 2, 1), ("gpt-2", 1, 3)]
)
def test_the_named_scheme_decides_how_text_is_cut(tmp_path, pre, digits, whole_word):
    vocabulary = loaded(tmp_path, small_gguf(pre) + b"\xff weights that are never read")
    counts = [vocabulary.count(text) for text in ("1234", "xyz", "ab ab<|end|>", "", "é", "\ud800")]
    assert counts == [digits, whole_word, 3, 0, 2, 1]


def test_gemma_writes_spaces_as_a_mark_and_falls_back_to_bytes(tmp_path):
    alphabet = ["a", "b", "▁", "\n", "<0xC3>", "<0xA9>"]
    vocabulary = loaded(tmp_path, small_gguf(merges=("▁ a", "▁a b", "b \n"), alphabet=alphabet, model="gemma4"))
    assert [vocabulary.count(text) for text in (" ab", "é", "b\n")] == [1, 2, 2]


def test_a_byte_that_the_vocabulary_lacks_is_dropped_and_still_parts_its_neighbours(tmp_path):
    vocabulary = loaded(tmp_path, small_gguf(merges=("a b",), alphabet=["a", "b"]))
    assert (vocabulary.count("ab"), vocabulary.count("aqb"), vocabulary.size) == (1, 2, 5)


def test_a_tokenizer_json_is_counted_without_its_start_token_padding_or_truncation(tmp_path):
    tokenizer = Tokenizer(models.BPE({"a": 0, "<s>": 1}, []))
    tokenizer.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.enable_truncation(3)
    tokenizer.enable_padding(length=9)
    assert loaded(tmp_path, tokenizer.to_str().encode("utf-8-sig")).count("aaaaa") == 5


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (small_gguf("tekken"), "cannot be rebuilt exactly, because it is of the kind gpt2/tekken"),
        (small_gguf(model="llama"), "cannot be rebuilt exactly"),
        (small_gguf(merges=("a b", "ab lost")), "a merge names a token that it lacks"),
        (gguf_bytes(), "holds no vocabulary"),
        (small_gguf()[:200], "cut short or damaged"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "little-endian"),
        (json.dumps({"model_max_length": 9}).encode(), "neither a GGUF file nor a tokenizer.json"),
        (b"", "neither a GGUF file nor a tokenizer.json"),
    ],
    ids=["scheme", "model", "merge", "projector", "short", "big-endian", "other-json", "empty"],
)
def test_what_cannot_be_counted_exactly_is_refused_by_name(tmp_path, data, cause):
    with pytest.raises(Refusal, match=cause) as refusal:
        loaded(tmp_path, data)
    assert str(tmp_path / "vocabulary") in str(refusal.value)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(Refusal, match="cannot be read"):
        load_vocabulary(tmp_path / "absent.gguf")


@given(at=st.integers(0, 250), noise=st.binary(min_size=1, max_size=9))
def test_a_damaged_gguf_is_refused_or_still_counts(tmp_path, at, noise):
    data = small_gguf(merges=("a b",), alphabet=["a", "b"])
    try:
        outcome = loaded(tmp_path, data[:at] + noise + data[at + len(noise) :]).count("ab")
    except Refusal as refusal:
        outcome = str(refusal).partition(": ")[0]
    assert outcome in (0, 1, 2, str(tmp_path / "vocabulary"))
