"""What a task's folder turns into. A run records these as they are."""

import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

from qverdict.core import units
from qverdict.core.hashing import sha256_of_json
from qverdict.core.validation import expects
from qverdict.core.vocabulary import Fit, Outcome
from qverdict.records.task_result import Figure

# The last status of every task, for a fault that no other describes.
OTHER = "OTHER"

ParameterType = Literal["float", "int", "true | false"]

_UNIT = re.compile(r"[(\[（【](?:in |units?: ?|単位[:： ]*+)?([^()\[\]（）【】]++)[)\]）】]|\bin ([^\s,;.]+)")
_Finite = Annotated[float, msgspec.Meta(ge=-sys.float_info.max, le=sys.float_info.max)]


class Status(msgspec.Struct, frozen=True):
    """One answer to the status question, and what a figure must show to get it."""

    code: str
    criterion: str


class Parameter(msgspec.Struct, frozen=True):
    """A value that the model is asked to read from a figure."""

    name: str
    type: ParameterType
    description: str

    @property
    def unit(self) -> str | None:
        """The unit in a description such as `lifetime (μs)`, `lifetime [μs]` or `lifetime in μs`."""
        found = _UNIT.findall(self.description)
        return next((unit for unit in map("".join, reversed(found)) if units.is_known(unit)), None)


class Reference(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the model is told of a task: its background, statuses and parameters."""

    background: str
    statuses: list[Status]
    parameters: list[Parameter]
    guidance: str = ""  # what is written of the failures as a whole

    @property
    def codes(self) -> list[str]:
        return [status.code for status in self.statuses]

    @property
    def booleans(self) -> set[str]:
        """The names of the parameters that are true or false."""
        return {parameter.name for parameter in self.parameters if parameter.type == "true | false"}


class Example(msgspec.Struct, frozen=True, kw_only=True):
    """A figure from a task's examples/ or cases/, with what is known of it."""

    id: str
    title: str
    figures: list[Figure]
    diagnosis: str
    status: str | None
    outcome: Outcome | None
    fit: Fit | None
    suggested_range: str | None
    parameters: dict[str, Any]


class NextAction(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the knowledge says to do after a status."""

    action: Annotated[
        Literal["continue", "retry", "run_task", "request_human"], expects("continue, retry, run_task or request_human")
    ]
    task: Annotated[str | None, expects("a task's name")] = None
    overrides: Annotated[dict[str, _Finite], expects("`name: number` pairs")] = {}
    suggested_range_parameter: Annotated[str | None, expects("a parameter's name")] = None
    note: Annotated[str | None, expects("text")] = None

    def __str__(self) -> str:
        verbs = {"continue": "Continue", "retry": "Measure again", "run_task": f"Run {self.task}"}
        settings = [f"{name} = {value:.15g}" for name, value in self.overrides.items()]
        if self.suggested_range_parameter:
            settings.append(f"{self.suggested_range_parameter} from the suggested range")
        action = verbs.get(self.action, "Ask a person") + (f" with {', '.join(settings)}" if settings else "")
        return f"{action}. {self.note or ''}".strip()


class Knowledge(msgspec.Struct, frozen=True, kw_only=True):
    """All that one task's folder turns into."""

    task: str
    folder: str | None = None  # None for a task that has no knowledge yet
    category: str | None = None
    reference: Reference
    examples: list[Example] = []
    next_actions: dict[str, NextAction] = {}
    renamed: dict[str, str] = {}  # each status's old code, with its new one
    warnings: list[str] = []
    files: dict[str, str] = {}  # path in the folder -> content name

    @property
    def version(self) -> str:
        """Changes with everything that can reach a model: the reference and the examples."""
        examples = [
            {**msgspec.structs.asdict(example), "figures": [figure.source for figure in example.figures]}
            for example in self.examples
        ]
        return sha256_of_json([self.reference, examples])[:12]

    @property
    def labelled_examples(self) -> list[Example]:
        return [example for example in self.examples if example.status]


@dataclass(frozen=True)
class StatusNames:
    """The codes that a task offers, and the renames by which older or newer codes mean the same."""

    codes: Sequence[str]
    renamed: Mapping[str, str]

    @classmethod
    def of(cls, knowledge: Knowledge) -> "StatusNames":
        return cls(knowledge.reference.codes, knowledge.renamed)

    def knowing(self, renamed: Mapping[str, str]) -> "StatusNames":
        return StatusNames(self.codes, {**renamed, **self.renamed})

    def offered_as(self, code: str) -> str:
        """The offered code that this one was renamed to, or from. Any other stays as it is."""
        if code in self.codes or not self.renamed:
            return code
        if later := next((name for name in self._later_names(code) if name in self.codes), None):
            return later
        earlier = [name for name in self.codes if code in self._later_names(name)]
        return earlier[0] if len(earlier) == 1 else code

    def _later_names(self, code: str) -> list[str]:
        names: list[str] = []
        while code in self.renamed and (code := self.renamed[code]) not in names:
            names.append(code)
        return names


class Origin(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Where a run's knowledge and templates were read."""

    kind: Literal["shared", "draft"]
    source: Literal["working-tree", "ref", "folder", "zip"]
    name: str  # of the branch, folder or zip
    commit: str | None = None
    zip: str | None = None  # content name

    def __str__(self) -> str:
        if self.kind == "shared":
            return "shared"
        if self.source == "ref":
            return f"draft: {self.name} at {str(self.commit)[:8]}"
        return f"draft: working tree on {self.name}" if self.source == "working-tree" else f"draft: {self.name}"
