"""Writing a date's file of one table, in which the rows of some kiosks are replaced."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from onlooker.storage.paths import StoragePath
from onlooker.warehouse.layout import (
    RESTORE_HINT,
    Warehouse,
    compute_checksum,
    conform_to_schema,
    detect_corruption,
)
from onlooker.warehouse.schemas import DATED

ROW_GROUP_SIZE = 1 << 17
IS_UNMATCHED = pc.field("status") == "unmatched"

# Orders kiosk ids, with null last.
type KioskKey = tuple[bool, str]


def merge_with_published(
    warehouse: Warehouse,
    table: str,
    day: date,
    retained_ids: Collection[str | None],
    *new_streams: Iterable[pa.Table],
    drops_unmatched: bool = False,
) -> Iterator[pa.Table]:
    """Yield the published rows of `retained_ids` and those of `new_streams`, stably by kiosk.

    Each stream must be sorted by kiosk.
    """
    retained = _read_retained_rows(warehouse.get_table_path(table, day), table, retained_ids)
    if drops_unmatched:
        retained = (rows.filter(~IS_UNMATCHED) for rows in retained)
    runs = heapq.merge(*map(_split_by_kiosk, (retained, *new_streams)), key=itemgetter(0))
    return (rows for _, rows in runs)


def _read_retained_rows(
    file: StoragePath, table: str, kiosk_ids: Collection[str | None]
) -> Iterator[pa.Table]:
    if not kiosk_ids:
        return
    data, id_array = file.read_bytes(), pa.array(kiosk_ids, pa.string())
    with detect_corruption(file, RESTORE_HINT):
        reader = pq.ParquetFile(pa.BufferReader(data))
        for index in range(reader.num_row_groups):
            rows = reader.read_row_group(index, use_threads=False)
            yield conform_to_schema(rows.filter(pc.is_in(rows["kiosk_id"], id_array)), DATED[table])


def write_chunks(file: StoragePath, schema: pa.Schema, chunks: Iterable[pa.Table]) -> list[int]:
    """Write one Parquet file, holding one uncompressed row group in memory. Return its checksum."""
    data = _encode_rows(schema, chunks)
    with file.open_output() as stream:
        stream.write(data)
    return compute_checksum(data)


def _encode_rows(schema: pa.Schema, chunks: Iterable[pa.Table]) -> bytes:
    buffer, pending_chunks, row_count = pa.BufferOutputStream(), list[pa.Table](), 0
    with pq.ParquetWriter(buffer, schema, compression="zstd") as writer:
        for rows in chunks:
            if row_count + len(rows) > ROW_GROUP_SIZE and row_count:
                writer.write_table(pa.concat_tables(pending_chunks), ROW_GROUP_SIZE)
                pending_chunks, row_count = [], 0
            pending_chunks.append(rows)
            row_count += len(rows)
        writer.write_table(
            pa.concat_tables(pending_chunks or [schema.empty_table()]), ROW_GROUP_SIZE
        )
    return bytes(buffer.getvalue())


def _split_by_kiosk(chunks: Iterable[pa.Table]) -> Iterator[tuple[KioskKey, pa.Table]]:
    for rows in filter(len, chunks):
        runs, start = pc.run_end_encode(rows["kiosk_id"].combine_chunks()), 0
        for kiosk_id, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            yield (kiosk_id is None, kiosk_id or ""), rows.slice(start, end - start)
            start = end
