"""Prompt A against prompt B, word by word."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

import msgspec

from qverdict.questions.context import SAMPLE_CONTEXT
from qverdict.records.prompt import Prompt, as_text, example_figures
from qverdict.records.run import Plan, Subject
from qverdict.records.task_result import Figure

# Matching is quadratic, so a longer rewrite is shown whole.
_MOST_WORD_PAIRS = 4_000_000
_FEWEST_WORDS_KEPT = 4


class Span(msgspec.Struct, frozen=True):
    """A stretch of text that is in both prompts, or in one alone."""

    kind: Literal["same", "removed", "added"]
    text: str


class PromptDiff(msgspec.Struct, frozen=True, kw_only=True):
    """One way in which a question's prompt differs between two runs, and the targets that it holds for."""

    question: str
    targets: list[str]  # their keys in B
    spans: list[Span]
    figures_only_a: list[Figure]
    figures_only_b: list[Figure]


def prompt_diffs(a: Plan, b: Plan, pairs: Iterable[tuple[Subject, Subject]]) -> list[PromptDiff]:
    """One for each distinct way in which a question's prompt differs between these subjects of two runs."""
    groups: dict[tuple[int, int, str, str], list[str]] = {}
    for first, second in pairs:
        same = first.context == second.context
        contexts = (SAMPLE_CONTEXT.text, SAMPLE_CONTEXT.text) if same else (first.context, second.context)
        groups.setdefault((first.prompt_set, second.prompt_set, *contexts), []).append(second.key)
    diffs = []
    for question in (question for question in a.all_questions if question in b.all_questions):
        for (set_a, set_b, context_a, context_b), targets in groups.items():
            prompt_a, prompt_b = a.prompt_sets[set_a][question], b.prompt_sets[set_b][question]
            text_a, text_b = as_text(prompt_a, context_a), as_text(prompt_b, context_b)
            only_a, only_b = _figures_only_in(prompt_a, prompt_b), _figures_only_in(prompt_b, prompt_a)
            if text_a != text_b or only_a or only_b:
                spans = word_diff(text_a, text_b)
                diffs.append(
                    PromptDiff(
                        question=question, targets=targets, spans=spans, figures_only_a=only_a, figures_only_b=only_b
                    )
                )
    return diffs


def changed_questions(a: Plan, of_a: Subject, b: Plan, of_b: Subject) -> list[str]:
    """The questions whose requests about one figure are not the same in two runs."""

    def request(plan: Plan, subject: Subject, question: str) -> list[str]:
        return [part if isinstance(part, str) else part.sent for part in plan.prompt(subject, question)]

    shared = (question for question in a.all_questions if question in b.all_questions)
    return [question for question in shared if request(a, of_a, question) != request(b, of_b, question)]


def word_diff(a: str, b: str) -> list[Span]:
    spans: list[Span] = []
    for same, removed, added in _matched(a.splitlines(keepends=True), b.splitlines(keepends=True)):
        by_word = _matched(re.findall(r"\w+|\s+|.", removed), re.findall(r"\w+|\s+|.", added))
        for texts in [(same, "", ""), *by_word]:
            for span in (Span("same", texts[0]), Span("removed", texts[1]), Span("added", texts[2])):
                if span.text and spans and spans[-1].kind == span.kind:
                    spans[-1] = Span(span.kind, spans[-1].text + span.text)
                elif span.text:
                    spans.append(span)
    return spans


def _matched(a: Sequence[str], b: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """The (same, removed, added) stretches of two texts. The site's diff.js has the same rules.

    A few words that two changes share by chance do not part them, or a reworded sentence could not be read.
    """
    if len(a) * len(b) > _MOST_WORD_PAIRS:
        yield "", "".join(a), "".join(b)
        return
    at_a = at_b = 0
    for start_a, start_b, size in SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks():
        same = "".join(a[start_a : start_a + size])
        is_at_an_end = (start_a, start_b) == (0, 0) or (start_a + size, start_b + size) == (len(a), len(b))
        if is_at_an_end or "\n" in same or len(same.split()) >= _FEWEST_WORDS_KEPT:
            yield "", "".join(a[at_a:start_a]), "".join(b[at_b:start_b])
            yield same, "", ""
            at_a, at_b = start_a + size, start_b + size


def _figures_only_in(prompt: Prompt, other: Prompt) -> list[Figure]:
    theirs = {part.figure.sent for part in example_figures({"": other})}
    return [part.figure for part in example_figures({"": prompt}) if part.figure.sent not in theirs]
