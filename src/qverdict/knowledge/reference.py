"""Derives the background, the statuses and the parameters from a task file."""

import re
import unicodedata

from qverdict.knowledge.markdown import Block, Document, key_and_value
from qverdict.knowledge.records import Parameter, ParameterType, Reference, Status
from qverdict.knowledge.sections import read_sections
from qverdict.vocabulary import SUCCESS, as_code

_SEPARATORS = (" — ", " – ", ": ", "：", " --- ", " -- ", "——", "—", "――", "―")  # by priority, not by position
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+(?=[A-Z\[(]|a good result)|(?<=[。！？])\s*")
_GOOD_RESULT = re.compile(r"a good result\s*[:：]?\s*", re.IGNORECASE)


def generic_reference(task: str) -> Reference:
    """For a task that has no knowledge yet."""
    statuses = [
        Status(SUCCESS, "the data is clean enough to use for calibration"),
        Status("SUBOPTIMAL", "there is a signal, but this experiment's settings need to change"),
        Status("NO_SIGNAL", "the plot shows noise and nothing else"),
        Status("ANOMALOUS", "there is a signal, but it behaves in a way that the experiment does not explain"),
    ]
    return Reference(_background(task), statuses, [])


def derive_reference(task: str, document: Document) -> Reference:
    sections = read_sections(document)
    success = Status(SUCCESS, _success_criterion(sections.expected_plot))
    return Reference(
        _background(task, sections.intro, sections.expected_plot),
        [success, *_failures(sections.failures, document)],
        _parameters(sections.parameters, document),
    )


def _background(task: str, *paragraphs: str) -> str:
    return re.sub(r":$", ".", " ".join([f"This is a {task} experiment:", *filter(None, paragraphs)]))


def _success_criterion(expected_plot: str) -> str:
    sentences = _SENTENCE_BREAK.split(expected_plot)
    good = (sentence[match.end() :] for sentence in sentences if (match := _GOOD_RESULT.match(sentence)))
    return next(good, sentences[0]).rstrip(".。") or "The result matches the expected plot"


def _failures(bullets: list[Block], document: Document) -> list[Status]:
    statuses: dict[str, Status] = {}
    for bullet in bullets:
        if separator := next((mark for mark in _SEPARATORS if mark in bullet.text), None):
            title, _, remainder = bullet.text.partition(separator)
        else:
            title, remainder = " ".join(bullet.text.split()[:4]), bullet.text
            document.warn(bullet.line, "the first four words stand in for a title. Write `Title — what it looks like`.")
        # A Japanese title often has its English name in brackets.
        code = as_code(re.sub(r"[(（][^()（）]*[)）]", "", title)) or _code_in_brackets(title)
        if not code:
            code = "FAILURE"
            document.warn(bullet.line, f"the title `{title}` yields no code, so it is {code}. Add Latin words to it.")
        if code == SUCCESS or code in statuses:
            document.warn(bullet.line, f"`{title}` repeats the code {code} and is dropped. Reword its title.")
            continue
        criterion = re.split(r"[;；]", remainder)[0].strip().rstrip(".。")
        statuses[code] = Status(code, criterion or title.strip())
    return list(statuses.values())


def _code_in_brackets(title: str) -> str:
    name = re.search(r"[(（]([A-Za-z][A-Za-z0-9 _-]*)[)）]", title)
    return as_code(name[1]) if name else ""


def _parameters(bullets: list[Block], document: Document) -> list[Parameter]:
    parameters: dict[str, Parameter] = {}
    for bullet in bullets:
        name, description = key_and_value(bullet.text)
        name = re.sub("[０-ｚ]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), name)
        if name.lower().rstrip(".。") in ("none", "なし"):
            continue
        if not name.isidentifier():
            document.warn(
                bullet.line, f"`{name}` is not a parameter name and is dropped. Write `one_word: description`."
            )
        elif name in parameters:
            document.warn(bullet.line, f"the parameter `{name}` is repeated and is dropped. Rename or remove it.")
        else:
            parameters[name] = Parameter(name, _type_of(description.lower()), description)
    return list(parameters.values())


def _type_of(description: str) -> ParameterType:
    if re.search("bool|真偽", description):
        return "true | false"
    return "int" if re.search(r"\b(int|integer|count|number of)\b|整数(?!倍)|個数", description) else "float"
