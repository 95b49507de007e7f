"""The committed sample is one chip over several nights, as docs/sample.md tells it."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

CHIP = Path(__file__).parents[1] / "task_results/simulated-16Q"
LAST_NIGHT = "2026-12-18"


@pytest.fixture(scope="module")
def series():
    """By task and target, the results in the order of their nights."""
    found = defaultdict(list)
    results = (json.loads(path.read_bytes()) for path in CHIP.glob("*/*/result.json"))
    for result in sorted(results, key=lambda result: result["finished_at"]):
        found[result["task"], result["target"]].append(result)
    return dict(found)


def fitted(results, name):
    return [result["output_parameters"][name]["value"] for result in results]


@pytest.mark.parametrize(
    ("task", "name", "spread"),
    [
        ("CheckQubitSpectroscopy", "qubit_frequency", 1.001),
        ("CheckResonatorSpectroscopy", "resonator_frequency", 1.0001),
        ("CheckRabi", "rabi_frequency", 1.03),
        ("CheckCrossResonance", "zx_rate", 1.06),
    ],
)
def test_a_good_targets_parameter_carries_over(series, task, name, spread):
    for results in (results for (measured, _), results in series.items() if measured == task):
        values = fitted((r for r in results if r.get("label", {}).get("status") == "SUCCESS"), name)
        assert not values or max(values) / min(values) < spread, results[0]["id"]


@pytest.mark.parametrize(("qubit", "nights"), [("4", [5]), ("6", [1, 2, 3, 4]), ("15", [3])])
def test_a_defect_shortens_t1_and_the_echo_on_the_same_nights(series, qubit, nights):
    for task, name in (("CheckT1", "t1"), ("CheckT2Echo", "t2_echo")):
        assert [night for night, value in enumerate(fitted(series[task, qubit], name), 1) if value < 20] == nights


def test_the_last_night_is_mostly_unlabelled_and_lacks_a_task_and_a_qubit(series):
    results = [result for results in series.values() for result in results]
    last = [result for result in results if result["finished_at"].startswith(LAST_NIGHT)]
    assert {result["task"] for result in last if "label" in result} == {"CheckQubitSpectroscopy"}
    assert all(r["label"]["source"].startswith("simulated") for r in results if r["finished_at"] < LAST_NIGHT)
    assert {task for task, _ in series} - {result["task"] for result in last} == {"RandomizedBenchmarking"}
    assert set(map(str, range(16))) - {result["target"] for result in last} == {"8"}
