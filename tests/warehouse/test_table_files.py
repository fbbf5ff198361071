"""Replacing some kiosks' rows in a date's file."""

import tempfile
from datetime import date
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onlooker.storage.paths import StoragePath
from onlooker.warehouse import table_files
from onlooker.warehouse.layout import Warehouse, compute_checksum
from onlooker.warehouse.schemas import CLIPS

DAY = date(2026, 3, 14)
KIOSK_IDS = "abcdefghijklmnopqrst"


@pytest.fixture(autouse=True, scope="module")
def small_row_groups():
    with patch.object(table_files, "ROW_GROUP_SIZE", 4):
        yield


def make_clips(row_counts, status="ok"):
    rows = [
        {
            "kiosk_id": kiosk_id,
            "clip": f"{kiosk_id}/{status}-{index}.mp4",
            "status": status,
            "observed": [{"start_ts": -index, "end_ts": index}] * index,
        }
        for kiosk_id, row_count in sorted(row_counts.items())
        for index in range(row_count)
    ]
    return pa.Table.from_pylist(rows, CLIPS)


def publish_clips(directory, rows):
    warehouse = Warehouse(StoragePath(str(directory)))
    file = warehouse.get_table_path("clips", DAY)
    table_files.write_chunks(file, CLIPS, [rows])
    return warehouse, file


def merge_clips(warehouse, retained_ids, *new_rows):
    streams = ([rows] for rows in new_rows)
    return list(
        table_files.merge_with_published(
            warehouse, "clips", DAY, retained_ids, *streams, drops_unmatched=True
        )
    )


def draw_row_counts(max_size):
    return st.dictionaries(st.sampled_from(KIOSK_IDS), st.integers(0, 9), max_size=max_size)


@given(draw_row_counts(20), draw_row_counts(2), draw_row_counts(3), draw_row_counts(2))
def test_the_file_has_the_retained_and_the_new_rows_in_kiosk_order(
    old_counts, old_unmatched_counts, new_counts, new_unmatched_counts
):
    old_rows = [make_clips(old_counts), make_clips(old_unmatched_counts, "unmatched")]
    new_rows = [make_clips(new_counts, "erased"), make_clips(new_unmatched_counts, "unmatched")]
    retained_counts = {key: old_counts[key] for key in old_counts.keys() - new_counts.keys()}
    expected = pa.concat_tables([make_clips(retained_counts), *new_rows]).sort_by("kiosk_id")
    with tempfile.TemporaryDirectory() as directory:
        warehouse, file = publish_clips(directory, pa.concat_tables(old_rows).sort_by("kiosk_id"))
        chunks = merge_clips(warehouse, set(retained_counts), *new_rows)
        assert table_files.write_chunks(file, CLIPS, chunks) == compute_checksum(file.read_bytes())
        assert file.read_table().equals(expected)
        assert pq.read_metadata(file.path).num_rows == len(expected)


def test_retained_rows_of_an_older_schema_get_null_columns(tmp_path):
    rows = make_clips(dict.fromkeys("abc", 4))
    warehouse, file = publish_clips(tmp_path, rows)
    pq.write_table(rows.drop_columns("error"), file.path, row_group_size=4)
    assert pa.concat_tables(merge_clips(warehouse, set("abc"))) == rows
