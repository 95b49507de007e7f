"""How targets are ordered and printed. Reading them from names is tested with `add`."""

from qverdict.core.targets import Target


def test_qubits_come_by_number_then_couplings_then_plots():
    typed = ["allxy", "Q10-Q2", "q10", "2-10", "Q02", "2-3"]
    labels = [str(target) for target in sorted(map(Target.typed, typed))]
    assert labels == ["Q02", "Q10", "Q02-Q03", "Q02-Q10", "Q10-Q02", "plot:allxy"]
