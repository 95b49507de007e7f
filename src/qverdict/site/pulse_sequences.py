"""Pulse sequences, which QDash's knowledge writes as Mermaid Gantt charts."""

import re

from markupsafe import Markup

_PULSE = re.compile(
    r"(?P<name>.+?)\s*:(?P<tags>(?:\s*(?:done|active|crit)\s*,)*)\s*(?P<id>\w+)\s*,"
    r"\s*(?:after\s+(?P<after>\w+)|(?P<start>[0-9]{1,9})(?:ms)?)\s*,\s*(?P<length>[1-9][0-9]{0,8})ms"
)


def pulse_sequence(source: str) -> Markup | None:
    """Draws one without Mermaid. None for any other diagram."""
    kind, *lines = [line.strip() for line in source.splitlines() if line.strip()] or [""]
    title, channel = "", ""
    ends: dict[str, int] = {}
    pulses = []
    for line in lines:
        word, _, rest = line.partition(" ")
        pulse = _PULSE.fullmatch(line) if len(line) < 300 else None
        if word == "title":
            title = rest
        elif word == "section":
            channel = rest
        elif pulse and (pulse["after"] is None or pulse["after"] in ends):
            start = ends[pulse["after"]] if pulse["after"] else int(pulse["start"])
            ends[pulse["id"]] = start + int(pulse["length"])
            pulses.append((channel, pulse["name"], start, int(pulse["length"]), "done" in pulse["tags"]))
        elif word not in ("dateFormat", "axisFormat"):
            return None
    if kind != "gantt" or not pulses:
        return None
    total = max(start + length for _, _, start, length, _ in pulses)
    row = Markup(
        '<tr><th scope="row">{}</th><td>{}</td><td><span class="{}" '
        'style="margin-left:{:.1f}%;width:{:.1f}%"></span></td></tr>'
    )
    rows = Markup().join(
        row.format(channel, name, "qv-wait" if is_wait else "qv-pulse", 100 * start / total, 100 * length / total)
        for channel, name, start, length, is_wait in pulses
    )
    return Markup('<table class="qv-table qv-sequence"><caption>{}</caption>{}</table>').format(title, rows)
