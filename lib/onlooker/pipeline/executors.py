"""Where tasks run: in the driver's process, or on Spark."""

import logging
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date
from importlib.metadata import version
from itertools import batched

import cloudpickle
from rich.progress import Progress

from onlooker.core.errors import InputError
from onlooker.dimensions.site import Site
from onlooker.measurement.config import MeasurementConfig
from onlooker.pipeline.balancing import balance_tasks
from onlooker.pipeline.decoding import DecodeTask, run_decode_task
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.manifest import PartitionManifest
from onlooker.warehouse.publish import get_release_version

log = logging.getLogger(__name__)

KIOSKS_PER_TASK = 8
# Below both limits, the driver lists or plans before Spark would have started.
MAX_DRIVER_SCAN_KIOSK_DAYS = 400
MAX_DRIVER_SCAN_CLIPS = 50_000
# Below this, the JVM is started with settings that favour a short run.
MAX_SMALL_JOB_CLIPS = 200_000
PROGRESS_INTERVAL_S = 0.25


def split_kiosks(kiosk_ids: Collection[str]) -> list[list[str]]:
    """Split `kiosk_ids` into the sorted groups that one task handles."""
    return list(map(list, batched(sorted(kiosk_ids), KIOSKS_PER_TASK, strict=False)))


def is_large_scan(
    manifests: Mapping[date, PartitionManifest], kiosks_by_day: Mapping[date, Collection[str]]
) -> bool:
    """Return True if listing or planning these kiosk-days is worth starting Spark for."""
    # A new date is expected to have as many clips as the latest one.
    latest_manifest = manifests[max(manifests)] if manifests else PartitionManifest()
    clip_counts = [
        manifests.get(day, latest_manifest).stored_clip_counts.get(kiosk_id, 0)
        for day, kiosk_ids in kiosks_by_day.items()
        for kiosk_id in kiosk_ids
    ]
    has_many_clips = sum(clip_counts) >= MAX_DRIVER_SCAN_CLIPS
    return has_many_clips or len(clip_counts) >= MAX_DRIVER_SCAN_KIOSK_DAYS


class DriverExecutor:
    """Runs every task in this process, one after another."""

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str, is_large: bool
    ) -> list[Result]:
        """Return `work(task)` for each task, in order."""
        return [work(task) for task in tasks]

    def decode_clips(self, tasks: list[DecodeTask], site: Site, config: MeasurementConfig) -> float:
        """Decode and store the clips of `tasks`, and return the seconds of footage read."""
        warehouse = Warehouse(site.warehouse)
        return sum(run_decode_task(task, site.footage, warehouse, config) for task in tasks)


class SparkExecutor(DriverExecutor):
    """Runs decoding and large steps on Spark, which is not imported until it is needed."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def map[Task, Result](
        self, work: Callable[[Task], Result], tasks: Sequence[Task], label: str, is_large: bool
    ) -> list[Result]:
        if not is_large or len(tasks) < 2:
            return super().map(work, tasks, label, is_large)
        return self._run_job(work, lambda _: [(task, 1) for task in tasks], label, is_small=True)

    def decode_clips(self, tasks: list[DecodeTask], site: Site, config: MeasurementConfig) -> float:
        clip_count = sum(task.decoded_count for task in tasks)
        if not clip_count:
            return super().decode_clips(tasks, site, config)
        footage, warehouse = site.footage, Warehouse(site.warehouse)

        def decode_group(group: list[DecodeTask]) -> float:
            return sum(run_decode_task(task, footage, warehouse, config) for task in group)

        def create_groups(core_count: int) -> list[tuple[list[DecodeTask], int]]:
            groups = balance_tasks(tasks, core_count)
            log.info("Measuring %d clips in %d tasks", clip_count, len(groups))
            return [(group, sum(task.cost for task in group)) for group in groups]

        label, is_small = f"Measuring {clip_count:,} clips", clip_count < MAX_SMALL_JOB_CLIPS
        return sum(self._run_job(decode_group, create_groups, label, is_small))

    def _run_job[Task, Result](
        self,
        work: Callable[[Task], Result],
        create_tasks: Callable[[int], list[tuple[Task, int]]],
        label: str,
        is_small: bool,
    ) -> list[Result]:
        """Run `work` on the tasks that `create_tasks(core_count)` pairs with their costs."""
        from onlooker.pipeline import spark

        bar = self._progress.add_task("Starting Spark", total=None)
        with spark.translate_spark_errors(), ThreadPoolExecutor(1) as pool:
            cluster = spark.start_spark(is_small_job=is_small)
            tasks = create_tasks(spark.get_core_count(cluster))
            self._progress.reset(bar, description=label, total=sum(cost for _, cost in tasks))
            pickled_work = cluster.broadcast(cloudpickle.dumps(work))
            done_cost, driver_version = cluster.accumulator(0), get_release_version()

            # It refers to no module of the pipeline, so that another release can still run it.
            def run_task(pickled_task: bytes) -> Result:
                if (executor_version := version("onlooker")) != driver_version:
                    raise InputError(
                        f"The driver runs Onlooker {driver_version}, and an executor runs "
                        f"{executor_version}. Install the same release on both."
                    )
                task, cost = pickle.loads(pickled_task)
                result: Result = pickle.loads(pickled_work.value)(task)
                done_cost.add(cost)
                return result

            job = pool.submit(spark.map_tasks, cluster, list(map(pickle.dumps, tasks)), run_task)
            try:
                while wait([job], PROGRESS_INTERVAL_S).not_done:
                    self._progress.update(bar, completed=done_cost.value)
            except KeyboardInterrupt:
                cluster.cancelAllJobs()
                raise
            results = job.result()
            pickled_work.destroy()
        self._progress.remove_task(bar)
        return results
