"""A comparison in the terminal."""

from qverdict.analysis import tables
from qverdict.analysis.comparison import Comparison
from qverdict.analysis.report import CAVEAT
from qverdict.cli.output import show, show_table


def show_comparison(comparison: Comparison) -> None:
    show(f"{comparison.task}: A is run {comparison.a}, B is run {comparison.b}\n{comparison.headline}")
    show(tables.coverage(comparison))
    for note in comparison.notes:
        show(f"Note: {note}")
    for table in tables.comparison_tables(comparison):
        show()
        show_table(table.headings, table.rows)
    for diff in comparison.prompt_diffs:
        show(f"\n{tables.diff_title(diff)}\n{tables.diff_excerpt(diff)}")
    show(f"\n{CAVEAT}")
