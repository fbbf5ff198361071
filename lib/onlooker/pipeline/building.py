"""Executing plans: tasks write their kiosks' rows to scratch, and the driver commits each date.

Each attempt at a task writes its own files and reports their checksums. Only the files of the
attempt whose result Spark returns are used, and only if their checksums match.
"""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from itertools import batched
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from onlooker.attribution.kiosk_day import build_kiosk_tables
from onlooker.core.errors import StorageError
from onlooker.core.garbage_collection import raise_gc_threshold
from onlooker.pipeline.context import TaskContext
from onlooker.pipeline.executors import KIOSKS_PER_TASK, DriverExecutor
from onlooker.pipeline.kiosk_inputs import KioskInputs
from onlooker.pipeline.plan import DatePlan, KioskState
from onlooker.storage.paths import StoragePath
from onlooker.warehouse.commit import commit_date, delete_date
from onlooker.warehouse.layout import Warehouse, compute_checksum, conform_to_schema
from onlooker.warehouse.lease import Lease
from onlooker.warehouse.publish import get_release_version
from onlooker.warehouse.rollups import roll_up_dates
from onlooker.warehouse.schemas import CLIPS, DATED, MEASURED, sort_by_key
from onlooker.warehouse.table_files import IS_UNMATCHED, merge_with_published, write_chunks

# Below both limits, the driver finishes before Spark would have started.
MAX_DRIVER_CLIPS = 2000
MAX_DRIVER_KIOSK_DAYS = 100


class TaskOutput(NamedTuple):
    """A file with the rows of `table` for `kiosk_count` kiosks."""

    day: date
    table: str
    kiosk_count: int
    file: StoragePath
    checksum: list[int]


def execute_plans(
    context: TaskContext, plans: list[DatePlan], executor: DriverExecutor, lease: Lease
) -> None:
    """Build and commit each date that has changed, and update `context.manifests`."""
    states = [state for plan in plans for state in plan.rebuilt]
    clip_count = sum(state.clip_count for state in states)
    is_large = len(states) >= MAX_DRIVER_KIOSK_DAYS or clip_count >= MAX_DRIVER_CLIPS
    # The roll-ups have a fixed cost per task, so the tasks of a small job span dates.
    groups = [plan.rebuilt for plan in plans] if is_large else [states]
    tasks = [task for group in groups for task in batched(group, KIOSKS_PER_TASK, strict=False)]
    task_context = context.select_dates({plan.scope.day for plan in plans})
    build = partial(build_kiosks, task_context, lease.scratch_directory / "rows")
    outputs = defaultdict(list)
    for task_outputs in executor.map(build, tasks, "Linking visits", is_large):
        for output in task_outputs:
            outputs[output.day, output.table].append(output)
    warehouse = context.warehouse
    for plan in plans:
        day, manifest, tables = plan.scope.day, plan.manifest, {}
        if plan.changes_tables:
            built_at = datetime.now(UTC).isoformat(timespec="seconds")
            manifest = replace(manifest, version=get_release_version(), built_at=built_at)
            tables = {
                name: _merge_rows(warehouse, plan, name, outputs[day, name]) for name in DATED
            }
        if plan.deletes_date:
            delete_date(warehouse, day, manifest, lease)
            del context.manifests[day]
        elif tables or (day in context.manifests and manifest != context.manifests[day]):
            context.manifests[day] = commit_date(warehouse, day, manifest, tables, lease)
        for invalidation in plan.scope.invalidations:
            invalidation.file.delete()


@raise_gc_threshold()
def build_kiosks(
    context: TaskContext, directory: StoragePath, states: tuple[KioskState, ...]
) -> list[TaskOutput]:
    """The task: write every dated table for some kiosk-days, under `directory`."""
    outputs, kiosk_counts = [], Counter(state.day for state in states)
    for name, all_rows in build_dated_tables(context, states).items():
        for day, kiosk_count in kiosk_counts.items():
            rows = all_rows.filter(pc.equal(all_rows["date"], day)).drop_columns("date")
            file = directory / f"{name}-{uuid.uuid4().hex}.parquet"
            checksum = write_chunks(file, DATED[name], [sort_by_key(name, rows)])
            outputs.append(TaskOutput(day, name, kiosk_count, file, checksum))
    return outputs


def build_dated_tables(context: TaskContext, states: Sequence[KioskState]) -> dict[str, pa.Table]:
    """Return the rows of some kiosk-days in every dated table, with the column `date`."""
    chunks = defaultdict(list)
    for state in states:
        day, kiosk_id = state.day, state.kiosk_id
        job = KioskInputs(context, kiosk_id, [day]).build_job(day, state.plays.last_end_s)
        plays = context.read_plays(day, [other.kiosk_id for other in states if other.day == day])
        plays = plays.filter(pc.equal(plays["kiosk_id"], kiosk_id))
        for name, rows in build_kiosk_tables(job, plays).items():
            rows = sort_by_key(name, conform_to_schema(rows, MEASURED[name]))
            chunks[name].append(rows.append_column("date", pa.repeat(day, len(rows))))
    tables = {name: pa.concat_tables(chunks[name]) for name in MEASURED}
    return tables | roll_up_dates(tables)


def _merge_rows(
    warehouse: Warehouse, plan: DatePlan, table: str, outputs: list[TaskOutput]
) -> Iterator[pa.Table]:
    """Return the date's new rows of `table` in chunks: the retained ones and the rebuilt ones."""
    day, actual_count = plan.scope.day, sum(output.kiosk_count for output in outputs)
    if actual_count != len(plan.rebuilt):
        raise StorageError(
            f"Tasks returned `{table}` of {day} for {actual_count} kiosks, expected "
            f"{len(plan.rebuilt)}. Rerun this date."
        )
    new_rows: list[Iterable[pa.Table]] = [map(_read_output, outputs)]
    if is_clips := table == "clips":
        new_rows.append([_get_unmatched_rows(warehouse, plan)])
    return merge_with_published(
        warehouse, table, day, plan.retained_ids, *new_rows, drops_unmatched=is_clips
    )


def _read_output(output: TaskOutput) -> pa.Table:
    data = output.file.read_bytes()
    if (checksum := compute_checksum(data)) != output.checksum:
        raise StorageError(
            f"Checksum mismatch for {output.file}: expected {output.checksum}, got {checksum}. "
            "Rerun this date."
        )
    return conform_to_schema(pq.ParquetFile(pa.BufferReader(data)).read(), DATED[output.table])


def _get_unmatched_rows(warehouse: Warehouse, plan: DatePlan) -> pa.Table:
    published_path = warehouse.get_table_path("clips", plan.scope.day)
    was_published = (
        plan.manifest.clips.get("unmatched") and published_path not in plan.scope.corrupt_files
    )
    if plan.unmatched_files is None and was_published:
        with published_path.open() as source:
            return conform_to_schema(pq.read_table(source, filters=IS_UNMATCHED), CLIPS)
    constants = {"status": "unmatched", "observed_s": 0.0}
    rows = [
        {"kiosk_id": file.kiosk_id, "clip": file.path, "error": file.reason, **constants}
        for file in plan.unmatched_files or ()
    ]
    return sort_by_key("clips", pa.Table.from_pylist(rows, CLIPS))
