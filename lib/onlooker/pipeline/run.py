"""The commands that go through the pipeline: a run, a rebuild of stale dates, and recovery."""

import time
from datetime import UTC, datetime
from typing import Literal

from onlooker.core.errors import InputError
from onlooker.core.garbage_collection import raise_gc_threshold
from onlooker.core.progress import create_progress_bars
from onlooker.dimensions.site import Site
from onlooker.pipeline.erasure import apply_pending_erasures
from onlooker.pipeline.executors import DriverExecutor, SparkExecutor
from onlooker.pipeline.publishing import publish_undated
from onlooker.pipeline.refresh import Pipeline
from onlooker.pipeline.scopes import RunRequest
from onlooker.pipeline.summary import Summary
from onlooker.warehouse.clocks import list_dates, split_date_ranges
from onlooker.warehouse.invalidations import load_invalidations
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.lease import lock_shared_state
from onlooker.warehouse.manifest import WAREHOUSE_FORMAT
from onlooker.warehouse.owner import check_owner
from onlooker.warehouse.recovery import open_for_writing, upgrade_warehouse
from onlooker.warehouse.sheet_history import load_history

type Step = Literal["measure", "attribute"]


@raise_gc_threshold()
def run_pipeline(
    site: Site,
    request: RunRequest,
    exhaustive: bool = False,
    until: Step = "attribute",
    executor: DriverExecutor | None = None,
) -> Summary:
    """Bring the requested dates up to date, and then every other date that has become stale."""
    started_at, started_s = datetime.now(UTC), time.perf_counter()
    warehouse, config = Warehouse(site.warehouse), site.build_measurement_config(exhaustive)
    summary, publishes = Summary(dry_run=request.dry_run), until == "attribute"
    if request.dry_run:
        warehouse.check_format()
        check_owner(site)
        manifests = warehouse.read_manifests()
        if any(manifest.format < WAREHOUSE_FORMAT for manifest in manifests.values()):
            summary.notes.append(
                "A run would first upgrade the warehouse. `onlooker migrate` does."
            )
            return summary
    else:
        manifests, migrated_days = upgrade_warehouse(site)
        if migrated_days:
            summary.notes.append(
                f"Upgraded {len(migrated_days):,} dates to format {WAREHOUSE_FORMAT}."
            )
        if apply_pending_erasures(site):
            manifests = warehouse.read_manifests()
    with create_progress_bars() as progress:
        executor = executor or SparkExecutor(progress)
        pipeline = Pipeline(site, manifests, executor, summary, config, publishes)
        pipeline.ingest_inputs(request)
        batches = split_date_ranges(list_dates(request.first, request.last))
        has_data = [pipeline.refresh_dates(days, request) for days in batches]
        if not any(has_data):
            dates = " to ".join(map(str, sorted({request.first, request.last})))
            raise InputError(
                f"There is no footage for {dates} in {site.footage}, and no play. "
                "`onlooker check` shows which dates it holds."
            )
        if publishes:
            pipeline.refresh_stale_dates()
    if not request.dry_run and apply_pending_erasures(site):
        manifests = warehouse.read_manifests()
    summary.add_totals(site, manifests)
    summary.wall_s = time.perf_counter() - started_s
    if manifests and not request.dry_run:
        with lock_shared_state(warehouse):
            summary.append_to_runs(warehouse, request, started_at)
            publish_undated(site)
    return summary


def rebuild_stale_dates(site: Site, executor: DriverExecutor | None = None) -> Summary:
    """Rebuild every open date whose stored inputs have changed, without listing or decoding."""
    manifests, summary, started_s = open_for_writing(site), Summary(), time.perf_counter()
    with create_progress_bars() as progress:
        pipeline = Pipeline(site, manifests, executor or SparkExecutor(progress), summary)
        pipeline.ingest_inputs()
        pipeline.refresh_stale_dates()
    if manifests:
        publish_undated(site)
    summary.wall_s = time.perf_counter() - started_s
    return summary


def recover_incomplete_commits(site: Site, executor: DriverExecutor | None = None) -> None:
    """Finish what a killed command left undone, before dates are closed, expired or erased."""
    warehouse = Warehouse(site.warehouse)
    if not warehouse.state_directory.exists():
        return
    manifests = open_for_writing(site)
    apply_pending_erasures(site)
    history, stale_days = load_history(warehouse, manifests), set()
    for day, invalidations in load_invalidations(warehouse).items():
        if day in manifests and manifests[day].expired:
            for invalidation in invalidations:
                invalidation.file.delete()
        else:
            stale_days.add(day)
    stale_days |= {
        day for day, manifest in manifests.items() if not (manifest.is_complete or manifest.expired)
    }
    if not all(map(history.is_closed, stale_days)):
        rebuild_stale_dates(site, executor)
