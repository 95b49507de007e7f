"""Small data folders, laid out as each calibration framework saves them."""

import json

import h5py
import numpy as np
import yaml

from support.lab import plot


def _write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return folder


def node(root, number=1, name="05_T1", day="2026-09-12", fits=None, figures=None, state=None, data=None, **parameters):
    fits = {"qA1": {"t1": 42_000.0, "t1_error": 900.0, "success": True}} if fits is None else fits
    figures = {"raw_fit": plot(40, number)} if figures is None else figures
    place = f"{day}/#{number}_{name}_101500"
    described = {
        "created_at": f"{day}T10:15:00+02:00",
        "metadata": {"name": name, "data_path": place},
        "data": {"parameters": {"model": {"qubits": None, **parameters}}, "outcomes": {}, "quam": "./quam_state.json"},
        "id": number,
    }
    results = {"fit_results": fits, "figures": {key: f"./figures.{key}.png" for key in figures}, **(data or {})}
    files = {"node.json": described, "data.json": results} | {f"figures.{k}.png": v for k, v in figures.items()}
    return _write(root / place, files | ({"quam_state.json": state} if state else {}))


def ufloat(value, error):
    return {"__dtype__": "UFloat", "nominal_value": value, "std_dev": error}


def analysis(root, name="T1 q3", kind="T1Analysis", tuid="20260912-101500-357-70a986", figures=("fit",), **quantities):
    folder = root / tuid[:8] / f"{tuid}-{name}"
    files = {f"figs_mpl/{figure}.png": plot(10 + 10 * at) for at, figure in enumerate(figures)}
    quantities = quantities or {"fit_success": True, "T1": ufloat(4.2e-5, 9e-7), "fit_result": {"max": float("inf")}}
    _write(folder / f"analysis_{kind}", files | {"quantities_of_interest.json": quantities})
    with h5py.File(folder / "dataset.hdf5", "w") as dataset:
        dataset["x0"] = np.linspace(0, 1e-4, 51)
        dataset["x0"].attrs.update(units="s", long_name="Delay")
    return folder


def workflow_events(name, fits, figure="T1", clash="", second=3):
    def artifact(title):
        files = [{"filename": f"{title.replace('_', '-')}{clash}.png"}]
        return {"event": "artifact", "artifact_name": title, "artifact_type": "Figure", "artifact_files": files}

    given = {"qubits": list(fits), "delays": [{"filename": "delays.npy"}]}
    return [
        {"event": "start", "workflow": name, "input": given},
        {"event": "task_end", "task": "run_experiment"},
        {"event": "start", "workflow": "analysis_workflow"},
        {"event": "task_end", "task": "extract_qubit_parameters", "output": {"new_parameter_values": fits}},
        *(artifact(f"{title}_{qubit}") for title in ("Raw_data", figure) for qubit in fits),
        {"event": "end", "workflow": "analysis_workflow"},
        {"event": "end", "workflow": name, "time": f"2026-09-12 08:15:0{second}.5+00:00"},
    ]


def workflow(root, events=None, name="20260912T101500-lifetime-measurement"):
    fits = {"q1": {"ge_T1": {"value": 4.2e-5, "std_dev": 9e-7}}, "q10": {}}
    events = events or workflow_events("lifetime_measurement", fits)
    names = [file["filename"] for event in events for file in event.get("artifact_files", ())]
    log = "".join(json.dumps(event) + "\n" for event in events).encode()
    folder = _write(root / name[:8] / name, {"log.jsonl": log} | {n: plot(30, at) for at, n in enumerate(names)})
    np.save(folder / "delays.npy", [np.linspace(0, 1e-4, 21), np.linspace(0, 5e-5, 21)])
    return folder


def report(root, actions=None, name="run", started="2026-09-12 08:00:00+00:00"):
    """Each action is its operation, its targets, and its results by quantity and target."""
    actions = actions or {"t1-0": ("t1", ["B1", "B2"], {"t1": {"B1": [42_000.0, 900.0]}})}
    meta = {"platform": "qw5q", "start_time": started, "end_time": "2026-09-12 08:15:00+00:00", "targets": []}
    files, page = {"meta.json": meta, "history.json": list(actions)}, ""
    for action, (operation, targets, results) in actions.items():
        sweep = {"delay_start": 16, "delay_end": 20_000, "delay_step": 1000, "circuit": "/home/lab/circuit.json"}
        described = {"id": action, "operation": operation, "targets": targets, "parameters": sweep}
        files[f"data/{action}/action.yml"] = yaml.safe_dump(described).encode()
        files[f"data/{action}/results.json"] = {
            json.dumps(quantity): {json.dumps(target): value for target, value in values.items()}
            for quantity, values in results.items()
        }
        for target in targets:
            shown = f"{action}-{tuple(target) if isinstance(target, list) else target}"
            page += f'<div id="{shown}" style="scroll-margin-top: 4em;">'
            for figure in ("first", "first", "second"):
                traces = json.dumps([{"type": "scatter", "y": [1, 3, 2], "name": f"{shown} {figure}"}])
                page += f'<div id="{figure}" class="plotly-graph-div"></div>'
                page += f'<script>Plotly.newPlot("{figure}", {traces}, {{}})</script>'
            page += "</div>"
    return _write(root / name, files | {"index.html": f"<html><body>{page}</body></html>".encode()})


def imported(lab, framework, *arguments, exit=0):
    """Each new result's result.json, with the bytes of its figures as `images`."""
    records = []
    for result in lab.json("import", framework, *arguments, exit=exit)["results"]:
        record = json.loads(lab.read(f"{result['folder']}/result.json"))
        records.append(record | {"images": [(lab.root / result["folder"] / n).read_bytes() for n in record["figures"]]})
    return records
