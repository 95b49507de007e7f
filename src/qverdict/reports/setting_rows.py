"""The settings of two runs, side by side."""

from typing import NamedTuple

import msgspec

from qverdict.core.wording import listed
from qverdict.reports.comparison_rows import ReportedRun


class SettingRow(msgspec.Struct, frozen=True):
    """One setting of both runs."""

    key: str
    a: str
    b: str
    differs: bool


class DescribedSetting(NamedTuple):
    """One setting of a run, as a comparison shows it."""

    text: str
    identity: object  # equal in two runs whose setting does not differ


def described_settings(side: ReportedRun) -> dict[str, DescribedSetting]:
    plan, settings = side.plan, side.plan.settings
    model, planner, version = settings.model, settings.planner, side.report.prompt.reference_version
    sampling = "" if model.is_built_in else f" at {model.endpoint}, {model.sampling}"
    overrides = f", with {listed(plan.templates)}" if plan.templates else ""
    prompt = DescribedSetting("fixed", None)
    if planner:
        prompt = DescribedSetting(f"via Copilot, by {planner.title}", planner.answering_settings())
    return {
        "model": DescribedSetting(model.title + sampling, (model.name, model.answering_settings())),
        "prompt": prompt,
        "examples": DescribedSetting(settings.examples, settings.examples),
        "knowledge": DescribedSetting(
            f"{plan.origin}, version {version}{overrides}", (plan.origin.kind, version, plan.templates)
        ),
        "repeats": DescribedSetting(str(settings.repeats), settings.repeats),
    }


def setting_rows(a: ReportedRun, b: ReportedRun) -> list[SettingRow]:
    of_a, of_b = described_settings(a), described_settings(b)
    return [SettingRow(key, of_a[key].text, of_b[key].text, of_a[key].identity != of_b[key].identity) for key in of_a]
