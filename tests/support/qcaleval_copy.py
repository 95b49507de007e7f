"""A small made-up data set in QCalEval's schema."""

import json

import pyarrow
import pyarrow.parquet

from support.lab import plot

IMAGES = {"fringes": [plot(11)], "jumps": [plot(lifetime) for lifetime in range(20, 25)]}


TOLERANCES = {"f": {"type": "pct", "tol_full": 0.05, "tol_half": 0.2}, "is_clean": {"type": "bool"}}


RIGHT = {
    "fringes": ("Suboptimal parameters", "Unreliable", '{"f": 2.0, "is_clean": false}', "Status: TOO_MANY_OSC"),
    "jumps": ("Anomalous behavior", "No fit", '{"f": "Unreliable"}', "Classification: EVENT"),
}


SAID = {
    "fringes 2": "**Classification:** Suboptimal parameters.\nReason: Aliased.",
    "fringes 4": "Assessment: Unreliable",
    "fringes 5": 'Here:\n```json\n{"f": 2.3, "is_clean": "false"}\n```',
    "fringes 6": "Status: SAMPLING_TOO_COARSE\nSuggested range: (0, 2) [μs]",
    "jumps 2": "Anomalous behavior",
    "jumps 4": "Assessment: No fit",
    "jumps 5": '{"f": null}',
    "jumps 6": "Classification: EVENT",
}


def row(name):
    outcome, fit, parameters, status = RIGHT[name]
    answers = ("{}", f"Classification: {outcome}", "Prose.", f"Assessment: {fit}", parameters, status)
    return {
        "id": name,
        "experiment_type": f"{name}_type",
        "experiment_family": "made_up",
        "images": [{"bytes": image, "path": None} for image in IMAGES[name]],
        "image_ids": [f"{name}{number}" for number in range(len(IMAGES[name]))],
        **{f"q{number}_prompt": f" {{{{ kept }}}} as typed\n|{name} {number}" for number in range(1, 7)},
        **{f"q{number}_answer": answer for number, answer in enumerate(answers, 1)},
        "q5_scoring": json.dumps({"f": {"type": "abs", "tol_full": 9, "tol_half": 9}}),
    }


def write_parquet(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
