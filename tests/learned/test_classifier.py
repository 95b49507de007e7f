"""On made-up features: each kind of figure is a cloud round a point of its own."""

import numpy as np
import pytest

from qverdict.learned.classifier import Classifier
from qverdict.learned.fitted_rules import FittedValues, find_rules
from qverdict.records.task_result import Quantity

CENTRES = dict(zip(("good", "flat", "new"), np.random.default_rng(0).normal(size=(3, 200)), strict=True))


def cloud(kind, count, seed=1):
    return CENTRES[kind] + np.random.default_rng([seed, *kind.encode()]).normal(0, 0.3, (count, 200))


def statuses(classifier, points, **values):
    """Those that over a tenth of the points get, since a few good figures are meant to be flagged."""
    found = [classifier.classify(point, values).status for point in points]
    return {status for status in found if found.count(status) > len(found) / 10}


def test_it_tells_the_kinds_that_it_knows_and_calls_a_new_one_other():
    taught = Classifier(np.r_[cloud("good", 15), cloud("flat", 15)], ["SUCCESS"] * 15 + ["FLAT"] * 15, [{}] * 30)
    assert statuses(taught, cloud("good", 50, 2)) == {"SUCCESS"}
    assert statuses(taught, cloud("flat", 50, 2)) == {"FLAT"}
    assert statuses(taught, cloud("new", 10)) == {"OTHER"}


def test_one_bad_figure_labelled_good_does_not_let_new_kinds_in():
    taught = Classifier(np.r_[cloud("good", 14), cloud("flat", 1)], ["SUCCESS"] * 15, [{}] * 15)
    assert statuses(taught, cloud("good", 50, 2)) == {"SUCCESS"}
    assert statuses(taught, cloud("new", 10)) == {"OTHER"}


@pytest.mark.parametrize("flat_status", ["FLAT", "SHORT"])
def test_it_learns_a_threshold_where_figures_look_alike(flat_status):
    lifetimes = [*np.linspace(21, 90, 15), *np.linspace(4, 19, 15), *np.linspace(1, 300, 10)]
    labels = ["SUCCESS"] * 15 + ["SHORT"] * 15 + [flat_status] * 10
    values = [{"t1": t1, "offset": float(at % 7)} for at, t1 in enumerate(lifetimes)]
    taught = Classifier(np.r_[cloud("good", 30), cloud("flat", 10)], labels, values)
    assert statuses(taught, cloud("good", 50, 2), t1=19.5) == {"SHORT"}
    assert statuses(taught, cloud("good", 50, 2), t1=20.5) == {"SUCCESS"}
    assert statuses(taught, cloud("good", 50, 2)) == {"OTHER"}
    assert statuses(taught, cloud("flat", 50, 2), t1=50) == {flat_status}


def test_a_range_is_two_rules_and_one_wrong_label_does_not_move_it():
    values = [{"f": float(f)} for f in range(50)]
    labels = ["SUCCESS" if 12 <= f < 38 or f == 3 else "OFF" for f in range(50)]
    assert {(rule.side, rule.threshold) for rule in find_rules(labels, values)} == {(-1, 11.5), (1, 37.5)}


def test_values_that_have_nothing_to_do_with_the_labels_rarely_make_a_rule():
    rng, labels = np.random.default_rng(0), ["SUCCESS", "BAD"] * 15
    tables = ([dict(zip("abcdef", rng.normal(size=6), strict=True)) for _ in labels] for _ in range(100))
    assert sum(bool(find_rules(labels, values)) for values in tables) <= 8


def test_fitted_values_are_read_in_one_unit():
    values = FittedValues([{"T1": Quantity(30, "μs"), "note": Quantity("fine"), "ok": Quantity(True)}])
    for given in (Quantity(1.5e-5, "s"), Quantity(15), Quantity([15000, 200], "ns"), Quantity("15(1) us")):
        assert values.of({"t1": given, "ok": Quantity(True)}) == {"t1": 15}
    for unreadable in (Quantity(None), Quantity(float("nan")), Quantity(15, "MHz")):
        assert values.of({"t1": unreadable}) == {}
