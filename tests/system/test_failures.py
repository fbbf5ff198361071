"""Kills, concurrent runs and storage failures, compared with an uninterrupted run."""

import os
import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import onlooker
from onlooker.storage.filesystems import S3_REQUEST_TIMEOUT_S
from support.sites import DAY, SiteDirectory, move_to_s3

RUN_COMMAND = [sys.executable, "-m", "onlooker", "run", "--date", DAY]
# A real run that kills itself just before it renames its nth file outside `_state`.
KILL_AT_RENAME_SCRIPT = """
import os, sys, onlooker
from onlooker.storage.paths import StoragePath

def move(self, target, original_move=StoragePath.move, remaining=[int(sys.argv[1])]):
    remaining[0] -= "/warehouse/_state" not in str(target)
    if not remaining[0]:
        os.kill(os.getpid(), 9)
    original_move(self, target)

StoragePath.move = move
onlooker.run("onlooker.toml", "2026-03-14")
"""


def test_kill_9_of_the_driver_at_random_moments(unprocessed_site, processed_site_template):
    """Each kill costs two Spark runs, so CI makes six. ONLOOKER_KILLS sets another number."""
    kill_count = int(os.environ.get("ONLOOKER_KILLS", "6"))
    start_s = time.monotonic()
    subprocess.run(RUN_COMMAND, cwd=unprocessed_site.directory, check=True, capture_output=True)
    duration_s, rng = time.monotonic() - start_s, random.Random(0)
    for attempt in range(kill_count):
        if attempt % 2:
            shutil.rmtree(unprocessed_site.directory / "warehouse")
        driver = psutil.Popen(
            [*RUN_COMMAND, "--force"], cwd=unprocessed_site.directory, stdout=subprocess.DEVNULL
        )
        deadline = time.monotonic() + duration_s * (attempt + rng.random()) / kill_count
        while time.monotonic() < deadline:
            unprocessed_site.assert_readable()
            time.sleep(0.3)
        with suppress(psutil.NoSuchProcess):
            orphans = driver.children(recursive=True)
            driver.kill()
        driver.wait()
        unprocessed_site.assert_readable()
        onlooker.run(unprocessed_site.config, DAY)
        assert unprocessed_site.read_tables() == processed_site_template.read_tables()
        _, alive_processes = psutil.wait_procs(orphans, timeout=1)
        assert (
            all(process.status() == psutil.STATUS_ZOMBIE for process in alive_processes)
            or not psutil.wait_procs(alive_processes, 30)[1]
        )


@pytest.mark.parametrize("rename_index", [2, 7])
def test_kill_9_between_two_tables(unprocessed_site, processed_site_template, rename_index):
    onlooker.run(unprocessed_site.config, DAY, until="measure")
    killed_process = subprocess.run(
        [sys.executable, "-c", KILL_AT_RENAME_SCRIPT, str(rename_index)],
        cwd=unprocessed_site.directory,
    )
    assert killed_process.returncode == -9
    unprocessed_site.assert_readable()
    assert onlooker.run(unprocessed_site.config, DAY).decoded_clips == 0
    assert unprocessed_site.read_tables() == processed_site_template.read_tables()
    assert not list(unprocessed_site.directory.glob("warehouse/_state/scratch/*"))


def test_kill_9_of_an_upgrade(tmp_path):
    fixture_directory = Path(__file__).parent / "history/format-1"
    uninterrupted_site, killed_site = (
        SiteDirectory(tmp_path / name) for name in ("uninterrupted", "killed")
    )
    for site in (uninterrupted_site, killed_site):
        shutil.copytree(fixture_directory, site.directory, dirs_exist_ok=True)
    onlooker.migrate(uninterrupted_site.config)
    script = KILL_AT_RENAME_SCRIPT.replace('run("onlooker.toml", "2026-03-14")', "migrate()")
    for rename_index in (5, 12):
        assert (
            subprocess.run(
                [sys.executable, "-c", script, str(rename_index)], cwd=killed_site.directory
            ).returncode
            == -9
        )
        killed_site.assert_readable()
    assert killed_site.run_cli("migrate").stdout.startswith("Upgraded")
    assert killed_site.read_tables() == uninterrupted_site.read_tables()


def test_two_runs_at_once(unprocessed_site, processed_site_template):
    with ThreadPoolExecutor(2) as pool:
        runs = list(pool.map(lambda _: unprocessed_site.run_cli("run", "--date", DAY), range(2)))
    assert sorted(run.returncode for run in runs) in ([0, 0], [0, 4])
    assert unprocessed_site.read_tables() == processed_site_template.read_tables()


def test_a_full_disk_fails_the_run_and_keeps_the_old_tables(
    processed_site, processed_site_template, tmp_path
):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount a small disk")
    try:
        shutil.move(processed_site.directory / "warehouse", disk)
        processed_site.configure(warehouse=str(disk / "warehouse"))
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 40_000))
        with pytest.raises(onlooker.StorageError, match="No space left"):
            onlooker.run(processed_site.config, DAY, force=True)
        assert processed_site.read_tables() == processed_site_template.read_tables()
        os.truncate(disk / "filler", 0)
        onlooker.run(processed_site.config, DAY, force=True)
        assert processed_site.read_tables() == processed_site_template.read_tables()
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def test_a_stalled_read_times_out_and_is_retried(unprocessed_site, processed_site_template, s3):
    stalled_paths = []

    def stall_once(method, path):
        if method == "GET" and ".mp4" in path and not stalled_paths:
            stalled_paths.append(path)
            time.sleep(10 * S3_REQUEST_TIMEOUT_S)

    move_to_s3(unprocessed_site, s3.endpoint)
    s3.fault = stall_once
    onlooker.run(unprocessed_site.config, DAY)
    assert s3.requests.count(("GET", stalled_paths[0])) >= 2
    assert unprocessed_site.read_tables() == processed_site_template.read_tables()


def test_an_unreachable_store_gives_a_clear_error(unprocessed_site, s3):
    move_to_s3(unprocessed_site, s3.endpoint)
    s3.stop()
    failed_result = unprocessed_site.run_cli("run", "--date", DAY)
    assert failed_result.returncode == 3 and "s3://kiosks/warehouse" in failed_result.stderr
    assert "Traceback" not in failed_result.stderr and "onlooker-test" not in failed_result.stderr
