"""Writes the sample chip's task results and each task's examples. It leaves the task.md files alone."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import yaml

from sample import decays, oscillations, spectra
from sample.drawing import draw, fit
from sample.experiment import Experiment

ROOT = Path(__file__).parents[1]
SEED = 2027
CHIP = "simulated-16Q"
SIDE = 4
START = datetime(2026, 12, 14, 9, tzinfo=UTC)
# The qubit whose drive line is cut, so that it fails every task that drives it.
UNDRIVEN_QUBIT = 11
EXPERIMENTS = (
    spectra.RESONATOR,
    spectra.QUBIT,
    oscillations.RABI,
    decays.T1,
    oscillations.RAMSEY,
    decays.T2_ECHO,
    decays.BENCHMARKING,
    oscillations.CROSS_RESONANCE,
)


def couplings() -> list[list[int]]:
    """Each edge of the square lattice as [control, target], with the controls on a checkerboard."""
    edges = [(q, q + 1) for q in range(SIDE**2) if (q + 1) % SIDE] + [(q, q + SIDE) for q in range(SIDE * (SIDE - 1))]
    return sorted([a, b] if sum(divmod(a, SIDE)) % 2 == 0 else [b, a] for a, b in edges)


def rounded(values: dict) -> dict:
    return {name: None if value is None else float(f"{value:.6g}") for name, value in values.items()}


def write_examples(experiment: Experiment, rng: np.random.Generator) -> None:
    folder = ROOT / "knowledge" / experiment.category / experiment.task / "examples"
    shutil.rmtree(folder, ignore_errors=True)
    for number, (status, mode) in enumerate(experiment.modes.items(), 1):
        name = f"{number}-{status.lower().replace('_', '-')}"
        measured = experiment.measure(status, rng)
        best = fit(experiment, measured)
        draw(experiment, measured, best, "Example", folder / "figures" / f"{name}.png")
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


def choose_statuses(experiment: Experiment, targets: list[list[int]], rng: np.random.Generator) -> list[str]:
    """Every failure at least once, and a little over half of the chip good."""
    failures = list(experiment.modes)[1:]
    undriven = next((status for status in failures if status in ("NO_SIGNAL", "NO_PEAK")), None)
    free = [target for target in targets if not (undriven and UNDRIVEN_QUBIT in target)]
    bad = (3 * [status for status in failures if status != undriven])[: len(free) * 2 // 5]
    drawn = iter(rng.permutation(bad + ["SUCCESS"] * (len(free) - len(bad))))
    return [str(next(drawn)) if target in free else str(undriven) for target in targets]


def write_results(experiment: Experiment, rng: np.random.Generator, started: datetime) -> None:
    targets = couplings() if experiment.is_coupling else [[qubit] for qubit in range(SIDE**2)]
    for number, (qubits, status) in enumerate(zip(targets, choose_statuses(experiment, targets, rng), strict=True)):
        label = "-".join(f"Q{qubit:02}" for qubit in qubits)
        result_id = f"{experiment.task.removeprefix('Check').lower()}-{label.lower()}"
        folder = ROOT / "task_results" / CHIP / experiment.task / result_id
        measured, mode = experiment.measure(status, rng), experiment.modes[status]
        best = fit(experiment, measured)
        draw(experiment, measured, best, label, folder / "figure.png")
        fitted = rounded(experiment.fitted(*best)) if best else dict.fromkeys(experiment.units)
        sweep = [round(float(measured.x[0]), 6), round(float(measured.x[-1]), 6), len(measured.x)]
        result = {
            "id": result_id,
            "task": experiment.task,
            "chip": CHIP,
            "target": "-".join(map(str, qubits)),
            "finished_at": (started + timedelta(minutes=number)).isoformat(),
            "figures": ["figure.png"],
            "run_parameters": {
                experiment.sweep: {"value": sweep, "value_type": "np.linspace", "unit": experiment.sweep_unit},
                **experiment.settings,
            },
            "output_parameters": {name: {"value": v, "unit": experiment.units[name]} for name, v in fitted.items()},
            "label": {
                "status": status,
                "outcome": mode.outcome,
                "fit": mode.fit if best else "no_fit",
                "parameters": rounded(measured.truth),
                "source": "simulated: the simulation's truth",
            },
        }
        (folder / "result.json").write_text(json.dumps(result, indent=2, ensure_ascii=False) + "\n", "utf-8")


def write_topology() -> None:
    topology = {
        "id": "simulated-square-16",
        "name": "Simulated square lattice",
        "grid_size": SIDE,
        "num_qubits": SIDE**2,
        "direction_convention": "checkerboard_cr",
        "qubits": {qubit: {"row": qubit // SIDE, "col": qubit % SIDE} for qubit in range(SIDE**2)},
        "couplings": couplings(),
    }
    text = yaml.safe_dump(topology, sort_keys=False, default_flow_style=None)
    (ROOT / "task_results" / CHIP / "topology.yaml").write_text(text, "utf-8")


def main() -> None:
    shutil.rmtree(ROOT / "task_results" / CHIP, ignore_errors=True)
    for number, experiment in enumerate(EXPERIMENTS):
        write_examples(experiment, np.random.default_rng([SEED, number, 0]))
        write_results(experiment, np.random.default_rng([SEED, number, 1]), START + timedelta(hours=number))
    write_topology()


main()
