"""Derives the background, the statuses and the parameters from a task file, in each generation of the format."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import takewhile

from qverdict.core.vocabulary import SUCCESS
from qverdict.knowledge.documents import Block, Document, as_plain_text, bullets, key_and_value
from qverdict.knowledge.failures import read_failures
from qverdict.knowledge.sections import is_none, read_sections
from qverdict.knowledge.statuses import ANY_OTHER_FAULT, statuses_of
from qverdict.records.knowledge import Parameter, ParameterType, Reference, Status

_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z\[(]|a good result)|(?<=[。！？])\s*")
_ABBREVIATION = re.compile(
    r"\b(?:e\. ?g|i\. ?e|c\.?f|vs|viz|ca|approx|incl|excl|resp|esp|w\.r\.t|et al|figs?|eqn?s?|refs?|tab|sect|app"
    r"|suppl|ch|dr|prof|phys|rev|lett|appl|arb|std|avg|(?<![0-9] )(?:max|min|sec))\.\Z",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"[(（][^()（）]*+[)）]")
_COUNT = re.compile(r"\b(count|number of)\b|個数")
# A count that is averaged, divided or estimated need not be whole.
_NOT_WHOLE = re.compile(
    r"\b(mean|average[ds]?|avg|median|expect\w+|effective|estimated?|fitted|normali[sz]ed|relative|fraction\w*|rate|ratio"
    r"|per|density|error|deviation|variance|float|real|decimal|thermal|photons?|quanta|quasiparticles?|periods?|cycles"
    r"|oscillations|lifetimes|linewidths)\b|平均|率|あたり|当たり"
)
_GOOD_RESULT = re.compile(r"a good result\s*[:：]?\s*", re.IGNORECASE)


def generic_reference(task: str) -> Reference:
    """The reference of a task that has no knowledge yet."""
    statuses = [
        Status(SUCCESS, "the data is clean enough to use for calibration"),
        Status("SUBOPTIMAL", "there is a signal, but this experiment's settings need to change"),
        Status("NO_SIGNAL", "the plot shows noise and nothing else"),
        Status("ANOMALOUS", "there is a signal, but it behaves in a way that the experiment does not explain"),
        ANY_OTHER_FAULT,
    ]
    return Reference(_background(task, []), statuses, [])


def derive_reference(task: str, document: Document) -> Reference:
    sections = read_sections(document)
    expected = _with_good_visual(sections.expected_plot) if sections.is_older else sections.expected_plot
    failures, guidance = read_failures(sections, document)
    return Reference(
        _background(task, sections.intro + expected),
        statuses_of(_success_criterion(expected), failures, document),
        _parameters(sections.parameters, document),
        guidance,
    )


def opening_of_older_plot(blocks: Sequence[Block]) -> tuple[Block | None, Block | None]:
    """The first paragraph of an older Expected result and its `good_visual`, which task.md has as one paragraph."""
    facts = ((block, *key_and_value(block.text)) for block in blocks if block.kind == "bullet")
    good = next((block for block, key, value in facts if key == "good_visual" and value.rstrip(".")), None)
    return next((block for block in blocks if block.kind == "paragraph"), None) if good else None, good


def with_good_result(prose: str, good_visual: str) -> str:
    ending = "" if not prose or prose.rstrip("*_`").endswith((".", "!", "?", "。")) else "."
    return f"{prose}{ending} A good result: {key_and_value(good_visual)[1].rstrip('.')}.".strip()


def _with_good_visual(blocks: list[Block]) -> list[Block]:
    prose, good = opening_of_older_plot(blocks)
    if not good:
        return blocks
    opening = Block("paragraph", with_good_result(prose.text if prose else "", good.text), (prose or good).line)
    return [opening if block is (prose or good) else block for block in blocks if not (prose and block is good)]


def _background(task: str, blocks: Sequence[Block]) -> str:
    return re.sub(r":$", ".", as_plain_text([Block("paragraph", f"This is a {task} experiment:", 0), *blocks]))


def _success_criterion(expected_plot: Sequence[Block]) -> str:
    blocks = [block for block in expected_plot if block.is_text]
    for at, block in enumerate(blocks):
        for sentence in _sentences(block.text):
            if not (match := _GOOD_RESULT.match(sentence)):
                continue
            words = sentence[match.end() :]
            if not words or words.endswith((":", "：")):
                words = f"{words} {_what_follows(blocks[at + 1 :])}"
            if criterion := words.strip().rstrip(".。"):
                return criterion
    first = next((next(_sentences(block.text)) for block in blocks if block.kind == "paragraph"), "")
    return first.rstrip(".。") or "The result matches the expected plot"


def _sentences(text: str) -> Iterator[str]:
    """A stop ends no sentence inside brackets, or where it ends an abbreviation."""
    start, outside = 0, _BRACKETS.sub(lambda inside: "(" * len(inside[0]), text)
    for gap in _SENTENCE_BREAK.finditer(text):
        stop = gap.start()
        goes_on = outside[stop - 1] == "(" or bool(_ABBREVIATION.search(text, max(0, stop - 12), stop))
        # In "0.9 a.u. (normalised)", the bracket is no new sentence.
        goes_on = goes_on or (text.endswith("a.u.", 0, stop) and text.startswith(("(", "["), gap.end()))
        if not goes_on or _GOOD_RESULT.match(text, gap.end()):
            yield text[start:stop]
            start = gap.end()
    yield text[start:]


def _what_follows(blocks: Sequence[Block]) -> str:
    """The list, the table or the paragraphs that these blocks open with."""
    alike = takewhile(lambda block: block.kind == blocks[0].kind != "heading", blocks)
    return "; ".join(block.text.rstrip(".。") for block in alike)


def _parameters(blocks: Sequence[Block], document: Document) -> list[Parameter]:
    listed = bullets(blocks)
    above = takewhile(lambda block: block.kind != "bullet", blocks)
    if prose := [block for block in above if block.is_text and block.kind != "heading" and not is_none(block.text)]:
        if listed:
            document.leave_out(prose[0].line, "the text above the parameters")
        else:
            document.warn(
                prose[0].line, "this section has no bullets, so nothing is read from it. Start each with `- `."
            )
    for heading in (block for block in blocks if block.kind == "heading"):
        document.leave_out(heading.line, f"the heading `{heading.text}`")

    parameters: dict[str, Parameter] = {}
    for bullet in listed:
        name, description = _name_and_description(bullet.text)
        if is_none(name):
            continue
        if not name.isidentifier():
            document.warn(
                bullet.line, f"`{name}` is not a parameter name and is dropped. Write `one_word: description`."
            )
        elif name in parameters:
            document.warn(bullet.line, f"the parameter `{name}` is repeated and is dropped. Rename or remove it.")
        else:
            parameters[name] = Parameter(name, _type_of(description), description)
    return list(parameters.values())


def _name_and_description(text: str) -> tuple[str, str]:
    name, description = key_and_value(re.sub(r"^(\w+) [-–—] ", r"\1:", text))
    return re.sub("[０-ｚ]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name), description


def _type_of(description: str) -> ParameterType:
    words = description.lower()
    if re.search("bool|真偽", words):
        return "true | false"
    if re.search(r"(?<!non-)(?<!not an )\b(int|integer)\b(?! multiple)|(?<!非)整数(?!倍)", words):
        return "int"
    has_unit = Parameter("", "float", description).unit not in (None, "a.u.") or re.search(r"/ ?\w", words)
    return "int" if _COUNT.search(words) and not (has_unit or _NOT_WHOLE.search(words)) else "float"
