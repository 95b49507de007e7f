"""What each framework's folders become."""

import json
import zlib
from datetime import datetime

import h5py
import numpy as np
import pytest
from PIL import Image

from qverdict.importers.labs import qibocal_reports
from support.lab import encoded, plot
from support.lab_folders import analysis, imported, node, report, ufloat, workflow, workflow_events

T1 = {"t1": {"value": 42.0, "error": 0.9, "unit": "μs"}}


@pytest.fixture
def source(tmp_path):
    return tmp_path / "data"


def drawing_of(name):
    return plot(20, zlib.crc32(name.encode()))


@pytest.fixture
def quick_drawing(monkeypatch):
    """A picture that tells which figure was drawn, with no browser."""
    monkeypatch.setattr(qibocal_reports, "draw_plotly", lambda figures, _: [drawing_of(figures[0]["data"][0]["name"])])


def test_a_node_of_many_qubits_gives_each_a_result_that_names_its_panel(lab, source):
    fits = {"qA1": {"t1": 42e3, "t1_error": 900, "success": True}, "qB2": {"t1": float("nan"), "success": False}}
    node(source, fits=fits, min_wait_time_in_ns=16, max_wait_time_in_ns=100_000, wait_time_num_points=50, timeout=9)

    good, bad = imported(lab, "qualibrate", source)

    assert [(r["task"], r["target"], r["panel"], r["status"]) for r in (good, bad)] == [
        ("CheckT1", "qA1", "qA1", "completed"),
        ("CheckT1", "qB2", "qB2", "failed"),
    ]
    assert (good["finished_at"], good["output_parameters"]) == ("2026-09-12T10:15:00+02:00", T1)
    assert "output_parameters" not in bad
    lab.evaluate("--target", "a1")
    asked = json.dumps(lab.server.calls, default=str)
    assert "wait_time 16 to 100000 ns, 50 points" in asked
    assert "Judge only the panel titled" in asked
    assert "timeout" not in asked


def test_each_node_has_its_own_units(lab, source):
    node(source, 1, "06b_echo", fits={"q1": {"T2_echo": 2e-5, "T2_echo_error": 1e-6}})
    node(source, 2, "06a_ramsey", fits={"q1": {"decay": 3e-5, "freq_offset": -25e4}})
    node(source, 3, "04b_power_rabi", fits={"q1": {"t1": 7, "opt_amp": 0.2}})

    assert [(r["task"], r["output_parameters"]) for r in imported(lab, "qualibrate", source)] == [
        ("CheckT2Echo", {"t2_echo": {"value": 20, "error": 1, "unit": "μs"}}),
        ("CheckRamsey", {"t2_star": {"value": 30, "unit": "μs"}, "freq_offset": {"value": -0.25, "unit": "MHz"}}),
        ("04b_power_rabi", {"t1": {"value": 7}, "opt_amp": {"value": 0.2}}),
    ]


def test_a_figure_that_names_a_qubit_is_shown_to_no_other(lab, source):
    figures = {"raw_q1": plot(5), "fit_q1": plot(6), "fit_q10": plot(7), "fit_q7": plot(8)}
    node(source, fits={}, figures=figures, qubits=["q1", "q10", "q2"])

    results = {r["target"]: r["images"] for r in imported(lab, "qualibrate", source)}

    assert results == {"1": [plot(6), plot(5)], "10": [plot(7)], "7": [plot(8)]}


def test_a_set_of_figures_with_one_for_each_qubit_is_never_shared(lab, source):
    figures = {"delayq1": plot(5), "delayq2": plot(6), "trace_0": plot(7), "trace_1": plot(8)}
    node(source, fits={}, figures=figures, qubits=["q2", "q1"])

    assert {r["target"]: r["images"] for r in imported(lab, "qualibrate", source)} == {
        "1": [plot(5)],
        "2": [plot(6)],
        "plot:figures.trace_0": [plot(7)],
        "plot:figures.trace_1": [plot(8)],
    }


@pytest.mark.parametrize(
    ("settings", "targets"),
    [
        ({"name": "custom"}, ["plot:custom"]),
        ({"state": {"active_qubit_names": ["alice", "bob"]}}, ["alice", "bob"]),
        ({"qubit_pairs": ["qA1-qA2", "coupler_q1_q2"]}, ["qA1-qA2", "1-2"]),
        ({"name": "two_qubit_rb", "qubits": ["q2", "q1"]}, ["2-1"]),
        ({"data": {"q0.resonator": {"f": 1}, "raw_data": {"I": 1}}}, ["0"]),
        ({"qubits": ["q5"], "data": {"fit_results": {"ground": {"mean": 1}}}}, ["5"]),
    ],
)
def test_the_targets_of_a_node_without_fits_by_qubit(lab, source, settings, targets):
    node(source, fits={}, **settings)
    assert [r["target"] for r in imported(lab, "qualibrate", source)] == targets


def test_a_new_fit_of_old_data_keeps_the_time_of_the_measurement(lab, source):
    node(source, 1, day="2025-01-01")
    node(source, 2, day="2026-09-12", load_data_id=1)
    node(source, 4, load_data_id=3)
    node(source, 5, simulate=True)

    run = lab.json("import", "qualibrate", source)

    first, again = (datetime.fromisoformat(result["finished_at"]) for result in run["results"])
    assert 0 < (again - first).total_seconds() < 1
    assert ["node #3" in run["skipped"][0]["problem"], "simulation" in run["skipped"][1]["problem"]] == [True, True]


def test_a_blank_figure_is_left_out(lab, source):
    node(source, figures={"fit": encoded(Image.new("RGBA", (1500, 900), "white")), "raw": plot(9)})
    assert imported(lab, "qualibrate", source)[0]["images"] == [plot(9)]


def test_an_analysis_has_its_qubit_time_sweep_and_values(lab, source):
    analysis(source)

    (result,) = imported(lab, "quantify", source)

    assert (result["task"], result["target"], result["output_parameters"]) == ("CheckT1", "3", T1)
    assert datetime.fromisoformat(result["finished_at"]) == datetime(2026, 9, 12, 10, 15, 0, 357000).astimezone()
    assert result["run_parameters"] == {"Delay": {"value": {"start": 0, "stop": 100, "points": 51}, "unit": "μs"}}


def test_kinds_of_analysis(lab, source):
    figures = ("S21-RealImag", "S21-MagnPhase", "S21-complex")
    analysis(source, "Res 4.48GHz", "ResonatorSpectroscopyAnalysis", figures=figures, fr=ufloat(4.48e9, float("nan")))
    analysis(source, "Rabi D1", "RabiAnalysis", "20260912-101600-000-aaaaaa", fit_success=False, x=ufloat(1, 1))

    resonator, rabi = imported(lab, "quantify", source)

    assert (resonator["target"], resonator["judged_figure"]) == ("plot:Res_4.48GHz", "figure-1.png")
    assert resonator["images"] == [plot(20), plot(10), plot(30)]
    assert resonator["output_parameters"] == {"resonator_frequency": {"value": 4.48, "unit": "GHz"}}
    assert (rabi["task"], rabi["target"], rabi["status"]) == ("RabiAnalysis", "D1", "failed")


def test_the_lifetime_of_the_second_excited_state_is_a_task_of_its_own(lab, source):
    analysis(source, "T1_ef q3")
    assert [(r["task"], r["target"]) for r in imported(lab, "quantify", source)] == [("T1Analysis_ef", "3")]


def test_a_sweep_is_not_read_from_another_file(lab, source):
    other = analysis(source.with_name("other")) / "dataset.hdf5"
    with h5py.File(analysis(source) / "dataset.hdf5", "w") as dataset:
        dataset["x0"] = h5py.ExternalLink(other, "x0")

    assert "run_parameters" not in imported(lab, "quantify", source)[0]


def test_a_workflow_judges_the_fit_and_shows_the_raw_data_beside_it(lab, source):
    folder = workflow(source)

    good, bad = imported(lab, "laboneq", source)

    assert [(r["target"], r["status"]) for r in (good, bad)] == [("1", "completed"), ("10", "failed")]
    assert good["images"] == [(folder / name).read_bytes() for name in ("T1-q1.png", "Raw-data-q1.png")]
    assert (good["finished_at"], good["output_parameters"]) == ("2026-09-12T08:15:03.500000Z", T1)
    assert [r["run_parameters"]["delays"]["value"]["stop"] for r in (good, bad)] == [100, 50]


def test_a_tune_up_gives_each_of_its_experiments_a_task_and_a_time(lab, source):
    value = {"value": 4.2e-5, "std_dev": 9e-7}
    events = [
        {"event": "start", "workflow": "tune_up"},
        *workflow_events("lifetime_measurement", {"q0": {"ge_T1": value}}, second=1),
        *workflow_events("lifetime_measurement", {"q0": {"ef_T1": value}}, clash="-1", second=2),
        *workflow_events("amplitude_rabi", {"q0": {"ge_drive_amplitude_pi": 0.5}}, "Rabi", "-2", second=3),
        {"event": "end", "workflow": "tune_up"},
    ]
    workflow(source, events)

    assert [(r["task"], r["target"], r["finished_at"][17:19]) for r in imported(lab, "laboneq", source)] == [
        ("CheckT1", "0", "01"),
        ("lifetime_measurement_ef", "0", "02"),
        ("amplitude_rabi", "0", "03"),
    ]


def test_a_pickled_sweep_is_not_opened(lab, source):
    np.save(workflow(source) / "delays.npy", np.array([[1], [1, 2]], dtype=object))
    assert not any("run_parameters" in result for result in imported(lab, "laboneq", source))


@pytest.mark.usefixtures("quick_drawing")
def test_a_report_gives_each_action_and_target_its_own_figures(lab, source):
    report(
        source,
        {
            "t1-0": ("t1", ["B1", "B10"], {"t1": {"B1": [42_000.0, 900.0]}, "pcov": {"B1": [[1, 2], [3, 4]]}}),
            "t1-1": ("t1_signal", ["B1"], {"t1": {"B1": 7000}}),
            "my cz-0": ("chevron", [["B1", "B2"]], {"duration": {("B1", "B2"): 24}, "centre": {("B1", "B2"): [1, 2]}}),
        },
    )

    good, bad, later, pair = results = imported(lab, "qibocal", source)

    assert [(r["chip"], r["task"], r["target"], r["status"]) for r in results] == [
        ("qw5q", "CheckT1", "B1", "completed"),
        ("qw5q", "CheckT1", "B10", "failed"),
        ("qw5q", "CheckT1", "B1", "completed"),
        ("qw5q", "chevron", "B1-B2", "completed"),
    ]
    assert bad["images"] == [drawing_of("t1-0-B10 first"), drawing_of("t1-0-B10 second")]
    assert pair["images"][0] == drawing_of("my cz-0-('B1', 'B2') first")
    assert (good["output_parameters"], pair["output_parameters"]) == (T1, {"duration": {"value": 24}})
    assert good["run_parameters"] == {"delay": {"value": {"start": 16, "stop": 20000, "step": 1000}, "unit": "ns"}}
    assert good["finished_at"] < later["finished_at"] < "2026-09-12T08:15"


@pytest.mark.usefixtures("quick_drawing")
def test_a_report_that_is_written_over_is_new(lab, source):
    report(source)
    assert len(imported(lab, "qibocal", source, "--chip", "chip")) == 2
    report(source, started="2026-09-13 08:00:00+00:00")
    assert len(imported(lab, "qibocal", source, "--chip", "chip")) == 2
    assert imported(lab, "qibocal", source) == []


@pytest.mark.usefixtures("quick_drawing")
@pytest.mark.parametrize(
    ("framework", "count", "task", "target", "time", "name", "value"),
    [
        ("qualibrate", 10, "CheckResonatorSpectroscopy", "1", "2024-04-19T12:04:09+02", "resonator_if", 46.850535),
        ("qualibrate", 10, "CheckQubitSpectroscopy", "1", "2024-04-19T12:29:22+02", "qubit_if", 253.444725),
        ("quantify", 6, "CheckRamsey", "0", "2021-08-27T17:50:04.087", "t2_star", 10.431854),
        ("laboneq", 2, "CheckT1", "1", "2027-01-02T12:25:33", "t1", 29.340101),
        ("qibocal", 4, "CheckT1", "0", "2027-01-02T12:23:00", "t1", 15.727862),
    ],
)
def test_real_folders(lab, data, framework, count, task, target, time, name, value):
    results = imported(lab, framework, data / "labs" / framework)

    assert len(results) == count
    (result,) = (each for each in results if (each["task"], each["target"]) == (task, target))
    assert result["finished_at"].startswith(time)
    assert result["output_parameters"][name]["value"] == pytest.approx(value)
