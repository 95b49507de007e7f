"""A copy that would fill the memory or the disk is refused by the name of a limit, before anything is written."""

import json
import tracemalloc

import pyarrow
import pyarrow.parquet
import pytest

from qverdict.core import limits
from support.lab import plot
from support.qcaleval_copy import IMAGES, row


def rows(count, **cells):
    return [row("fringes") | {"id": f"e{number}"} | cells for number in range(count)]


@pytest.fixture
def parquet(tmp_path):
    def write(table, **options):
        table = pyarrow.Table.from_pylist(table) if isinstance(table, list) else table
        pyarrow.parquet.write_table(table, tmp_path / "test.parquet", store_schema=False, **options)
        return tmp_path / "test.parquet"

    return write


@pytest.fixture
def json_lines(tmp_path):
    def write(table):
        (tmp_path / "a.png").write_bytes(plot(3))
        lines = (json.dumps(each | {"images": ["a.png"] * len(each["images"])}) for each in table)
        (tmp_path / "test.jsonl").write_text("\n".join(lines))
        return tmp_path / "test.jsonl"

    return write


@pytest.mark.parametrize("form", ["parquet", "json_lines"])
@pytest.mark.parametrize(
    ("limit", "value", "words"),
    [
        ("QCALEVAL_ROWS", 2, "limit of 2 rows"),
        ("QCALEVAL_IMAGES", 2, "limit of 2 images"),
        ("QCALEVAL_VALUES", 100, "limit of 100 "),
        ("QCALEVAL_TEXT_BYTES", 3_000, "MB of text"),
        ("QCALEVAL_SPLIT_BYTES", 5_000, "the split has more than the limit of"),
    ],
)
def test_a_split_past_a_limit_is_refused_and_a_part_of_it_is_imported(
    lab, request, monkeypatch, form, limit, value, words
):
    write = request.getfixturevalue(form)
    monkeypatch.setattr(limits, limit, value)
    message = lab.refused("import", "qcaleval", write(rows(30)))
    assert words in message
    assert "Import a part" in message
    assert lab.json("import", "qcaleval", write(rows(2)))["written"] == 2


@pytest.mark.parametrize("text", [b"{}\n" * 10**6, b"[" + b"[]," * 10**6 + b"[]]", b"-1" * 10**6], ids=len)
def test_tiny_values_are_counted_and_never_built(lab, tmp_path, monkeypatch, text):
    monkeypatch.setattr(limits, "QCALEVAL_VALUES", 10_000)
    (tmp_path / "test.json").write_bytes(text)
    lab.refused("import", "qcaleval", tmp_path)
    tracemalloc.start()
    try:
        assert "limit of 10,000 JSON values" in lab.refused("import", "qcaleval", tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 3 * len(text)
    finally:
        tracemalloc.stop()


def test_a_rows_text_has_a_limit_and_so_has_what_it_parses_to(lab, json_lines):
    for cells in ({"q6_answer": "x" * limits.TEXT_FILE_BYTES}, {"q5_answer": json.dumps({"f": [[]] * 150_000})}):
        assert "row 1: its text is over the limit of 1 MB" in lab.refused(
            "import", "qcaleval", json_lines(rows(1, **cells))
        )


def test_a_value_that_parquet_stores_once_counts_at_each_use(lab, parquet):
    repeated = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * 1000), ["x" * 500_000])
    table = pyarrow.Table.from_pylist(rows(1)).drop_columns("image_ids")
    path = parquet(table.append_column("image_ids", pyarrow.ListArray.from_arrays([0, 1000], repeated)))
    assert path.stat().st_size < 100_000
    assert "a row is over the limit of 200 MB once unpacked" in lab.refused("import", "qcaleval", path)


def test_smaller_row_groups_cure_a_large_one_and_unused_columns_cost_nothing(lab, parquet, monkeypatch):
    monkeypatch.setattr(limits, "QCALEVAL_GROUP_BYTES", 50_000)
    table = [each | {"q1_prompt": each["id"] * 10_000} for each in rows(4, experiment_family="x" * 100_000)]
    assert "smaller `row_group_size`" in lab.refused("import", "qcaleval", parquet(table))
    assert lab.json("import", "qcaleval", parquet(table, row_group_size=1))["written"] == 4


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_each_encoding_gives_the_same_entries(lab, parquet, encoding):
    columns = dict.fromkeys(("id", "images.list.element.bytes"), encoding)
    lab.run(
        "import", "qcaleval", parquet([row("fringes"), row("jumps")], use_dictionary=False, column_encoding=columns)
    )
    assert (lab.root / "task_results/qcaleval/QCalEval/jumps/figure-5.png").read_bytes() == IMAGES["jumps"][4]
    assert lab.json("import", "qcaleval", parquet([row("fringes"), row("jumps")]))["written"] == 0
