"""All that one review is about, with the names that a snapshot gives it."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import msgspec

from qverdict.figures import Picture
from qverdict.validation import expects

_Name = Annotated[str, expects("text", min_length=1, max_length=200)]
_Parameters = Annotated[dict[str, Any], expects('an object, such as {"t1": {"value": 105.3, "unit": "μs"}}')]
_ParametersByTarget = Annotated[dict[str, dict[str, Any]], expects('an object, such as {"5": {"t1": 105.3}}')]


class Identifiers(msgspec.Struct, frozen=True):
    task_name: _Name
    chip_id: _Name
    qid: _Name
    task_id: _Name


class Context(msgspec.Struct, frozen=True, kw_only=True):
    task_knowledge_prompt: Annotated[str, expects("the task's knowledge, as text")]
    chip_id: _Name
    qid: _Name
    qubit_params: _Parameters = {}
    input_parameters: _Parameters = {}
    output_parameters: _Parameters = {}
    run_parameters: _Parameters = {}
    metric_value: Annotated[float | None, expects("a number")] = None
    metric_unit: Annotated[str, expects("text")] = ""
    r2_value: Annotated[float | None, expects("a number")] = None
    recent_values: Annotated[list[float | None], expects("a list of numbers")] = []
    history_results: Annotated[list[dict[str, Any]], expects("a list of objects with `output_parameters`")] = []
    neighbor_qubit_params: _ParametersByTarget = {}
    coupling_params: _ParametersByTarget = {}
    # QDash writes none of the rest.
    status: _Name = "unknown"
    message: Annotated[str, expects("text")] = ""
    figure_only: Annotated[bool, expects("true or false")] = False  # no fit was reported, as opposed to a failed one


@dataclass(frozen=True)
class ExpectedImage:
    alt_text: str
    picture: Picture


@dataclass(frozen=True)
class Case:
    source: Identifiers
    context: Context
    pictures: list[Picture]
    expected: list[ExpectedImage]
    warnings: list[str] = field(default_factory=list)
