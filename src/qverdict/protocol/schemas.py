"""JSON schemas that hold a small model to each question's answer format."""

from typing import Any

from qverdict.knowledge.records import Reference
from qverdict.protocol import questions

_TEXT = {"type": "string"}
_JSON_TYPES = {"float": "number", "int": "integer", "true | false": "boolean"}


def answer_schema(question: str, reference: Reference) -> dict[str, Any] | None:
    """None for prose, and for parameters whose names are not known."""
    match question:
        case questions.READING:
            axis = _object(
                label=_TEXT, scale=_one_of("linear", "log"), range={"type": "array", "items": {"type": "number"}}
            )
            plot_type = _one_of("scatter", "line", "heatmap", "histogram")
            return _object(plot_type=plot_type, x_axis=axis, y_axis=axis, main_features=_TEXT)
        case questions.OUTCOME:
            outcome = _one_of("Expected behavior", "Suboptimal parameters", "Anomalous behavior", "Apparatus issue")
            return _object(classification=outcome, reason=_TEXT)
        case questions.FIT:
            return _object(assessment=_one_of("Reliable", "Unreliable", "No fit"), reason=_TEXT)
        case questions.PARAMETERS if reference.parameters:
            return _object(**{p.name: {"type": [_JSON_TYPES[p.type], "null"]} for p in reference.parameters})
        case questions.DIAGNOSIS:
            return _object(status=_one_of(*reference.codes), suggested_range=_TEXT, notes=_TEXT)
    return None


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _one_of(*options: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(options)}
