"""Reads which option an answer chose. Bold text and code fences are ignored; two options count as none."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice

import msgspec

from qverdict.core.errors import Unreadable
from qverdict.questions.json_objects import json_objects

_LABELS = r"classification|assessment|status|suggested[ _]range|reason(?:ing)?|notes?"
_QUALIFIERS = r"(?:(?:final|overall|my|the|fit(?![ *_]+status)|calibration|answer:?)[ *_]+){0,3}"
_LATEX_OPENING = r"(?:\\[\[(]\ ?)?(?:\\[a-z]{4,6}\{){0,3}"
_FIELD = re.compile(
    rf"""(?P<start>(?:^[ \t>#*_`<\[(•+$-]{{0,12}}{_LATEX_OPENING}(?:[0-9][.)][ *_]+)?
                    |(?<=[.;|])[ *_]+){_QUALIFIERS})?
         (?<![^\W_])(?P<label>{_LABELS})[*_`"'>\]}} ]{{0,6}}(?P<colon>[:：=]|$)""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_DECORATION = " \t\n*_`\"'“”‘’「」<>[]#•-–—"
_CLOSING = r"[*_`\"'“”‘’「」>\]}$]*"
# What may follow a choice: nothing, or the start of an explanation.
_END_OF_CHOICE = rf"{_CLOSING}(?:[ \t]*(?:$|\n|[.:;,!(（。、：—–])|[ \t]+(?:-+\s|(?:because|since)\b))"
_RETRACTION = re.compile(
    r"""\W*(?: (?:no|not|false|n/a)\W*$ | no[,.;] | \?
             | not\ (?:really|quite|entirely|fully|at\ all|applicable|met|the\ case|achieved|sure)\b
             | (?:unlikely|doubtful|ruled\ out|rejected|incorrect|does\ not\ apply)\W*$
             | (?:or|but|except|unless|if|however|although|though|maybe|perhaps|possibly)\b )""",
    re.IGNORECASE | re.VERBOSE,
)
# Explanations name other options all the time. It takes one of these to make that a change of mind.
_SECOND_THOUGHT = re.compile(
    r"""(?: (?:^|[.!?:;(—])[ *_]{0,4}(?:(?:but|no|oh|ok),?\ )?
            (?: actually | hmm+ | correction(?!\ \w) | wait(?!\ (?:an?|for|until|longer|some|about|before|and|\d+)\b) )
          | \b(?:on\ second\ thought|on\ reflection|look(?:ing)?\ again|i\ meant?|(?:revis|chang)\w+\ my)
        )\b[^\n]{0,200}""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_BEFORE_A_CLAIM = re.compile(
    r"""\b(?: actually | so | hence | therefore | thus | answer | correction | revised?(?:\ to)? | boxed
            | should\ (?:actually\ |really\ )?be(?:\ (?:classified|labell?ed|marked)\ as)?
            | (?:status|code|classification|assessment|answer|decision)\ is
        )\b[ ,:{]{1,4}
        | (?:^|[.!:]|\b(?:but|however,))[ *_]{0,4}the\ fit\ is\ """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
# What may lead up to "the status is": the start of a clause, and nothing in its sentence that takes it back.
_CLAUSE_START = re.compile(r"(?:^|[,:—]|\b(?:say|think|believe|conclude|that|and|but))[ *_#>-]*$", re.IGNORECASE)
_SENTENCE_START = re.compile(r"[.!?;\n]|\b(?:so|therefore|thus|hence)\b", re.IGNORECASE)
_SUPPOSITION = re.compile(
    r"""n['’]t\b | \b(?: (?:can)?not | never | if | unless | whether | when\w* | assum\w+ | suppos\w+ | doubt\w* | might
                       | may(?:be)? | could | perhaps | possibl[ey] | unlikely | examples? | earlier | previous\w*
                       | usually | normally | otherwise | wrong | false | claims? )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_CODE = r"[*`]{0,2}[A-Z][A-Z0-9_]{2,60}[*`]{0,2}"
# "Neither A nor B" is how a model explains that no listed option fits.
_DENIED_CODES = re.compile(
    rf"\b(?i:not|neither|none of)(?: match| fit)? {_CODE}(?:(?:, {_CODE}){{0,20}},? (?:n?or|and) {_CODE})?"
)
_LATEX_FONT = re.compile(r"\\(?:text[a-z]{0,2}|math[a-z]{2}|operatorname|mbox)\{([^{}]*+)\}")
_LATEX_MARK = re.compile(r"\$|\\[()\[\]]|\\(?=[_ ])")
_BOXED = "\\boxed{"
_LIST_BELOW = re.compile(r"[ *_]*\n\s*[-*•+] ")
_TEMPLATE_ECHO = re.compile(r"<[^<>\n]*>")
_LONGEST_CHOICE = 2000
_MOST_STATEMENTS = 20


@dataclass(frozen=True)
class AnswerField:
    """One `Label: text` part of an answer."""

    label: str
    text: str
    is_declared: bool  # it opens a line or a sentence, rather than being mentioned in one
    is_heading: bool = False


def read_fields(text: str) -> list[AnswerField]:
    """The `Label: text` fields of an answer, or the same given as JSON. Text before the first has an empty label."""
    from_json = [
        AnswerField(_label_key(key), value if isinstance(value, str) else msgspec.json.encode(value).decode(), True)
        for found in json_objects(text)
        for key, value in found.items()
        if re.fullmatch(_LABELS, key, re.IGNORECASE)
    ]
    marks = [mark for mark in _FIELD.finditer(text) if mark["colon"] or mark["start"] is not None]
    if from_json and (text[:1] + text[-1:] == "{}" or all(mark["start"] is None for mark in marks)):
        return from_json
    ends = [mark.start() for mark in marks] + [len(text)]
    fields = [
        AnswerField(_label_key(mark["label"]), text[mark.end() : end], mark["start"] is not None, not mark["colon"])
        for mark, end in zip(marks, ends[1:], strict=True)
    ]
    return [AnswerField("", text[: ends[0]], False), *fields, *from_json]


def field_text(fields: list[AnswerField], label: str) -> str | None:
    texts = (field.text.strip().lstrip("*_` \n").rstrip("` \n") for field in fields if field.label == label)
    # Bold that opened before the label closes after the text.
    texts = (text.removesuffix("**") if text.count("**") == 1 else text for text in texts)
    return next((text for text in texts if text and not is_template_echo(text)), None)


def is_template_echo(text: str) -> bool:
    return bool(_TEMPLATE_ECHO.fullmatch(text.strip(" \t\n*_`.")))


def _label_key(label: str) -> str:
    return {"reasoning": "reason", "note": "notes"}.get(label.lower(), label.lower().replace(" ", "_"))


@dataclass(frozen=True)
class OptionSet:
    """The options of one question, with the ways in which an answer may spell or mention each."""

    label: str
    spellings: Mapping[str, str]  # words -> the option that they choose
    mentions: Mapping[str, str]  # regular expression -> the option that it names, anywhere in a sentence
    other_names: tuple[str, ...] = ()  # what a sentence may call the answer, besides its label
    everyday_words: tuple[str, ...] = ()  # options that count only in capitals, unless they are given as the answer

    def chosen(self, fields: list[AnswerField]) -> str:
        fields = [replace(field, text=_without_latex(field.text)) for field in fields]
        ours = [field for field in fields if field.label == self.label]
        # A label that is only mentioned on the way to the answer, such as an example's, is no rival to it.
        ours = list(dropwhile(lambda field: not field.is_declared, ours)) or ours
        picks = {field: self._pick(field.text) for field in ours}
        for field in ours:
            is_echo = is_template_echo(_first_line(field.text))
            if field.is_declared and not (picks[field] or field.is_heading or is_echo):
                raise Unreadable(f"`{_first_line(field.text)[:80]}` is not plainly one of the options")
        found = {option for option in picks.values() if option}
        if not any(picks[field] for field in ours if field.is_declared):
            found |= self._stated(fields) or {self._bare_choice(fields[0])}
        for field in fields:
            found |= self._claimed(field.text)
        if len(found) > 1:
            raise Unreadable(f"it names several options: {', '.join(sorted(found))}")
        return found.pop()

    def _claimed(self, text: str) -> set[str]:
        """The options that an explanation puts forward as the answer."""
        claims = (text[lead.end() : lead.end() + 200].lstrip(_DECORATION) for lead in _BEFORE_A_CLAIM.finditer(text))
        found = {option for claim in claims if (option := self._opened_with(claim))}
        return found.union(*map(self._mentioned, _SECOND_THOUGHT.findall(text)))

    def _stated(self, fields: list[AnswerField]) -> set[str]:
        """For an answer that says "the status is …" in place of a label: that option, and any that it names besides."""
        found: set[str] = set()
        for text in (field.text for field in fields):
            for statement in islice(self._statement.finditer(text), _MOST_STATEMENTS):
                lead_in = _SENTENCE_START.split(text[: statement.start()])[-1]
                if _CLAUSE_START.search(lead_in[-40:]) and not _SUPPOSITION.search(lead_in):
                    if not (option := self._pick(text[statement.end() :])):
                        return set()
                    found |= {option, *self._mentioned(text)}
        return found

    def _bare_choice(self, opening: AnswerField) -> str:
        option = None if opening.label else self._pick(opening.text)
        if option in self.everyday_words and not (self._mentioned(opening.text) or len(opening.text.split()) == 1):
            option = None
        if not option or self._mentioned(opening.text) - {option}:
            raise Unreadable(f"it has no `{self.label.capitalize()}:` line, and is not just one option")
        return option

    def _pick(self, text: str) -> str | None:
        line, _, later = _opened(text)[:_LONGEST_CHOICE].partition("\n")
        option, rest = self._leading_option(line)
        explanation = re.split(r"[.!。]\s+(?=[A-Z][a-z]* [a-z])", rest)[0]
        rivals = self._mentioned(explanation) | {self._opened_with(_opened(rest.lstrip(_DECORATION + ".,;:(}")))}
        # A list of every option, copied from the question, chooses none.
        others = later.strip().splitlines()[: None if _LIST_BELOW.match(text) else 1]
        rivals |= {self._opened_with(_opened(other)) for other in others}
        return None if _RETRACTION.match(explanation) or rivals - {option, None} else option

    def _leading_option(self, line: str) -> tuple[str | None, str]:
        match = self._spelled.match(line)
        return (self.spellings[_words(match[1])], line[match.end(1) :]) if match else (None, "")

    def _opened_with(self, prose: str) -> str | None:
        option = self._leading_option(prose)[0]
        return None if option in self.everyday_words and not prose.startswith(str(option)) else option

    def _mentioned(self, text: str) -> set[str]:
        text = _DENIED_CODES.sub("", text)
        return {option for pattern, option in self.mentions.items() if re.search(pattern, text)}

    @cached_property
    def _statement(self) -> re.Pattern[str]:
        names = "|".join([self.label, *self.other_names, "answer", "verdict", "diagnosis"])
        return re.compile(
            rf"\b(?:(?:(?:the|my|its) )?(?:(?:final|overall|correct|appropriate|calibration) )?(?:{names})(?: code)?"
            r"(?: (?:here|(?:for|of) th(?:e|is) \w+))?[*_]{0,2} (?:is|would be|should be)(?: therefore| clearly)?"
            r"|I(?: would|['’]d)? classify (?:it|this|th(?:e|is) \w+) as)\b:?|(?=\\boxed\{)",
            re.IGNORECASE,
        )

    @cached_property
    def _spelled(self) -> re.Pattern[str]:
        longest_first = sorted(self.spellings, key=len, reverse=True)
        spelled = "|".join(words.replace(" ", r"(?:[ -]|\\?_)") for words in longest_first)
        return re.compile(f"((?a:{spelled}))(?={_END_OF_CHOICE})", re.IGNORECASE)


def _without_latex(text: str) -> str:
    """A text without LaTeX's fonts, escapes and delimiters. A box stays, since it puts its content forward."""
    # Fonts can be nested, as in \mathbf{\text{…}}.
    for _ in range(3):
        text = _LATEX_FONT.sub(r"\1", text)
    return _LATEX_MARK.sub("", text)


def _opened(text: str) -> str:
    """A text from its first word on."""
    return text.lstrip(_DECORATION + "}").removeprefix(_BOXED).lstrip(_DECORATION)


def _words(spelled: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", spelled.lower()))


def _first_line(text: str) -> str:
    return text.strip(" \t\n*_").partition("\n")[0]
