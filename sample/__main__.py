"""Writes those of the sample chip's task results, and of the tasks' examples, whose folder is missing.

What is there stays, since stored runs know a figure by its bytes, and a fit to noise differs between machines.
"""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import yaml

from sample import house_rules, lattice, story
from sample.device import Device
from sample.drawing import draw, fit
from sample.experiment import Experiment, Measurement

ROOT = Path(__file__).parents[1]
SEED = 2027
CHIP = "simulated-16Q"
RESULTS = ROOT / "task_results" / CHIP
START = datetime(2026, 12, 14, 9, tzinfo=UTC)


def rounded(values: dict) -> dict:
    return {name: None if value is None else float(f"{value:.6g}") for name, value in values.items()}


def write_examples(experiment: Experiment, rng: np.random.Generator) -> None:
    folder = ROOT / "knowledge" / experiment.category / experiment.task / "examples"
    if folder.exists():
        return
    (folder / "figures").mkdir(parents=True)
    for number, (status, mode) in enumerate(experiment.modes.items(), 1):
        name = f"{number}-{status.lower().replace('_', '-')}"
        measured = experiment.measure(status, {}, rng)
        best = fit(experiment, measured)
        draw(experiment, measured, best, "Example").convert("RGB").save(folder / f"figures/{name}.png", optimize=True)
        labels = {
            "type": "qdash.calibration-example",
            "profile": "qdash-calibration/v1",
            "source": "simulated",
            "status": status,
            "outcome": mode.outcome,
            "fit": mode.fit if best else "no_fit",
            "suggested_range": mode.suggested_range,
            "parameters": rounded(measured.truth),
        }
        front_matter = yaml.safe_dump(labels, sort_keys=False, allow_unicode=True)
        body = f"# {mode.title}\n\n![Simulated: {mode.title.lower()}](figures/{name}.png)\n\n{mode.diagnosis}\n"
        (folder / f"{name}.md").write_text(f"---\n{front_matter}---\n\n{body}", "utf-8")


def write_result(
    experiment: Experiment, target: lattice.Qubits, night: int, finished: datetime, measured: Measurement, status: str
) -> None:
    name = "-".join(f"Q{qubit:02}" for qubit in target)
    when = {0: f"-{finished:%Y%m%d-%H}", 1: ""}.get(night, f"-{finished:%Y%m%d}")
    result_id = f"{experiment.task.removeprefix('Check')}-{name}{when}".lower()
    folder = RESULTS / experiment.task / result_id
    if folder.exists():
        return
    best = fit(experiment, measured)
    fitted = rounded(experiment.fitted(*best)) if best else dict.fromkeys(experiment.units)
    sweep = [round(float(measured.x[0]), 6), round(float(measured.x[-1]), 6), len(measured.x)]
    result = {
        "id": result_id,
        "task": experiment.task,
        "chip": CHIP,
        "target": "-".join(map(str, target)),
        "finished_at": finished.isoformat(),
        "figures": ["figure.png"],
        "run_parameters": {
            experiment.sweep: {"value": sweep, "value_type": "np.linspace", "unit": experiment.sweep_unit},
            **experiment.settings,
        },
        "output_parameters": {key: {"value": value, "unit": experiment.units[key]} for key, value in fitted.items()},
    }
    if night != story.NIGHTS[-1] or experiment.task in story.LABELLED_ON_THE_LAST_NIGHT:
        mode = experiment.modes[status]
        result["label"] = {
            "status": status,
            "outcome": mode.outcome,
            "fit": mode.fit if best else "no_fit",
            "parameters": rounded(measured.truth),
            "source": "simulated: the simulation's truth",
        }
    folder.mkdir(parents=True)
    draw(experiment, measured, best, name).save(folder / "figure.png", optimize=True)
    (folder / "result.json").write_text(json.dumps(result, indent=2, ensure_ascii=False) + "\n", "utf-8")


def write_night(device: Device, night: int) -> None:
    for number, (experiment, nights) in enumerate(story.SCHEDULE):
        if night not in nights:
            continue
        rng = np.random.default_rng([SEED, number, night])
        for minutes, (target, status) in enumerate(device.statuses(experiment, night, rng).items()):
            finished = START + timedelta(days=night - 1, hours=number, minutes=minutes)
            measured = experiment.measure(status, device.physics(target, night), rng)
            write_result(experiment, target, night, finished, measured, status)


def write_tuning() -> None:
    """The many labelled figures of the task with house rules, as night 0."""
    experiment = house_rules.SECOND_LEVEL
    for hour in range(story.TUNING_ROUNDS):
        rng = np.random.default_rng([SEED, 100, hour])
        for minutes, target in enumerate(lattice.QUBITS):
            status, finished = (
                house_rules.status_in_tuning(rng),
                START + timedelta(days=-1, hours=hour, minutes=minutes),
            )
            write_result(experiment, target, 0, finished, experiment.measure(status, {}, rng), status)


def main() -> None:
    for number, (experiment, _) in enumerate(story.SCHEDULE):
        write_examples(experiment, np.random.default_rng([SEED, number, 0]))
    write_tuning()
    device = Device(SEED)
    for night in story.NIGHTS:
        write_night(device, night)
    topology = yaml.safe_dump(lattice.TOPOLOGY, sort_keys=False, default_flow_style=None)
    (RESULTS / "topology.yaml").write_text(topology, "utf-8")


main()
