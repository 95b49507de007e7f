"""Writes docs/schemas/ from the structs that read and write those files."""

import json
from pathlib import Path

import msgspec

from qverdict.ai_review.review_prompt import Thresholds
from qverdict.ai_review.review_settings import ReviewSettings
from qverdict.records.encoding import FORMAT
from qverdict.records.model_config import PROVIDERS, ModelConfig
from qverdict.records.note import Note
from qverdict.records.run import Attempt, Plan
from qverdict.records.search import Search
from qverdict.records.verdict import GivenLabel, PullLink, Verdict
from qverdict.workspace.config import Config

RECORDS = {
    "run": Plan,
    "attempt": Attempt,
    "verdict": Verdict,
    "label": GivenLabel,
    "note": Note,
    "pull": PullLink,
    "search": Search,
}


def record_schema(kind):
    schema = msgspec.json.schema(kind)
    record = schema["$defs"][schema["$ref"].rpartition("/")[2]]
    record["properties"]["format"] = {"enum": list(range(1, FORMAT + 1))}
    record["required"].insert(0, "format")
    return schema


def config_schema():
    """Config leaves some tables untyped, since each is read on its own so that an error can name it."""
    (top, model, review, thresholds), parts = msgspec.json.schema_components(
        [Config, ModelConfig, ReviewSettings, Thresholds]
    )
    parts["Config"]["properties"]["models"]["items"] = model
    parts["Config"]["properties"]["ai_review"] = review
    parts["ReviewSettings"]["properties"]["scoring"]["additionalProperties"] = thresholds
    parts["ModelConfig"]["properties"]["provider"]["enum"] = [*PROVIDERS, "baseline"]
    for part in parts.values():
        part["additionalProperties"] = False
    return {**top, "$defs": parts}


def files():
    schemas = {name: record_schema(kind) for name, kind in RECORDS.items()} | {"config": config_schema()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"docs/schemas/{name}.json": json.dumps(dialect | schema, indent=1, ensure_ascii=False, sort_keys=True) + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for name, text in files().items():
        path = Path(__file__).parents[1] / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
