import re

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from qverdict.models.tokens.estimates import image_tokens
from qverdict.records.model_config import ModelConfig
from support.model_server import GOOD_ANSWERS, completion


@pytest.fixture
def by_words(lab):
    """A vocabulary in which each word is one token."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    lab.write("vocabularies/words.json", tokenizer.to_str())
    lab.configure(tokenizer="vocabularies/words.json", image_tokens=100, input_price=2, output_price=10)
    return lab


def test_the_summary_and_the_preview_estimate_with_the_models_vocabulary(by_words, server):
    summary = by_words.run("evaluate", "CheckT1", "--yes", "--target", "0", "--examples", "in-context").stderr
    total = sum(len(call.text.split()) + 100 * len(call.images) + 10 for call in server.calls)
    assert re.search(
        rf"Tokens +about {total:,} in.*at most 0.123 for output \(estimated by the model's vocabulary", summary
    )
    tokens = by_words.json("preview", "CheckT1", "--target", "0", "--examples", "in-context")["tokens"]
    assert (tokens["input_tokens"], tokens["input_cost"]) == (total, pytest.approx(total * 2e-6))
    assert "vocabularies" not in by_words.stored_text()


def test_without_a_vocabulary_the_estimate_says_that_it_is_rough(lab):
    assert "estimated roughly" in lab.run("preview", "CheckT1").stdout


def test_a_count_that_leaves_out_the_image_is_no_judgment(by_words, server):
    server.script = lambda asked: completion(
        GOOD_ANSWERS[asked.question], usage={"prompt_tokens": len(asked.text.split()) + 10}
    )
    evaluation = by_words.evaluate("--target", "0", exit=1)["evaluations"][0]
    assert (len(evaluation["missing"]), "dropped an image" in evaluation["problems"]["fit_reliability"]) == (6, True)


@pytest.mark.parametrize(
    ("provider", "model", "size", "tokens"),
    [
        ("openai", "gpt-4o", (1024, 1024), 765),
        ("openai", "gpt-4o", (2048, 4096), 1105),
        ("openai", "gpt-4.1-mini", (1024, 1024), 1659),
        ("openai", "gpt-5.5", (800, 600), 475),
        ("anthropic", "claude-sonnet-4-5", (1000, 1000), 1296),
        ("anthropic", "claude-sonnet-4-20250514", (4000, 4000), 1568),
        ("anthropic", "claude-opus-4-7", (4000, 4000), 4784),
    ],
)
def test_image_rules(provider, model, size, tokens):
    assert image_tokens(ModelConfig(name="m", provider=provider, model=model), *size) == tokens
