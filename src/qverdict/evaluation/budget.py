"""What the calls will take, and whether each can fit, before any is paid for."""

from collections.abc import Sequence

import msgspec

from qverdict.config import ModelConfig
from qverdict.errors import Refusal
from qverdict.models.tokens.estimating import Estimate


class Budget(msgspec.Struct, frozen=True, kw_only=True):
    """Every figure is an estimate."""

    method: str
    input_tokens: int
    largest_prompt: int
    context_window: int | None
    input_cost: float | None
    most_output_cost: float | None

    @classmethod
    def of(cls, model: ModelConfig, method: str, estimates: Sequence[Estimate]) -> "Budget":
        total = sum(estimate.likely for estimate in estimates)
        most_output = model.max_output_tokens * len(estimates)
        return cls(
            method=method,
            input_tokens=total,
            largest_prompt=max((estimate.likely for estimate in estimates), default=0),
            context_window=model.context_window,
            input_cost=None if model.input_price is None else total * model.input_price / 1e6,
            most_output_cost=None if model.output_price is None else most_output * model.output_price / 1e6,
        )

    def __str__(self) -> str:
        window = f" of {self.context_window:,}" if self.context_window else ""
        costs = [f"about {self.input_cost:.3g} for input"] if self.input_cost is not None else []
        costs += [f"at most {self.most_output_cost:.3g} for output"] if self.most_output_cost is not None else []
        cost = f"; cost {' and '.join(costs)}" if costs else ""
        sizes = f"about {self.input_tokens:,} in, the largest prompt {self.largest_prompt:,}{window}"
        return f"{sizes}{cost} (estimated {self.method})"


def check_fits(model: ModelConfig, window: int | None, least_tokens: int, prompt: str) -> None:
    if window and least_tokens >= window:
        raise Refusal(
            f"{prompt} needs at least {least_tokens:,} tokens, and does not fit the context window of model "
            f"{model.name}, which is {window:,}. Use zero-shot, fewer examples, shorter knowledge or a larger window."
        )
