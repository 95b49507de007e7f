"""Small GGUF files, with a vocabulary and no weights."""

import struct

from tokenizers import pre_tokenizers

BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())


def gguf_bytes(**entries):
    def string(text):
        return struct.pack("<Q", len(text.encode())) + text.encode()

    def value(given):
        if isinstance(given, str):
            return struct.pack("<I", 8) + string(given)
        if given and isinstance(given[0], int):
            return struct.pack(f"<IIQ{len(given)}i", 9, 5, len(given), *given)
        return struct.pack("<IIQ", 9, 8, len(given)) + b"".join(map(string, given))

    body = b"".join(string(f"tokenizer.ggml.{key}") + value(given) for key, given in entries.items())
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + body


def small_gguf(pre="qwen2", merges=("1 2", "12 3", "123 4", "a b", "Ġ ab"), alphabet=BYTES, model="gpt2"):
    tokens = [*alphabet, *(merge.replace(" ", "") for merge in merges), "xyz", "<|end|>"]
    kinds = [1] * (len(tokens) - 1) + [3]
    return gguf_bytes(model=model, pre=pre, tokens=tokens, merges=list(merges), token_type=kinds)
