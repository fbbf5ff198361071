"""Running tasks on Spark, and what they leave on disk and request from storage."""

import os
import shutil
from collections import Counter

import pytest

import onlooker
from support.sites import DAY, move_to_s3


def test_spark_tasks_give_the_same_tables_as_the_driver(
    processed_site, processed_site_template, monkeypatch
):
    monkeypatch.setattr("onlooker.pipeline.building.MAX_DRIVER_CLIPS", 0)
    monkeypatch.setattr("onlooker.pipeline.executors.MAX_DRIVER_SCAN_CLIPS", 0)
    monkeypatch.setattr("onlooker.pipeline.executors.KIOSKS_PER_TASK", 1)
    monkeypatch.setattr("onlooker.pipeline.building.KIOSKS_PER_TASK", 1)
    shutil.rmtree(processed_site.directory / "warehouse/visits")
    assert (
        onlooker.run(processed_site.config, DAY).built
        and processed_site.read_tables() == processed_site_template.read_tables()
    )


def test_the_command_leaves_no_scratch_and_ignores_the_machines_zone(
    unprocessed_site, processed_site_template, tmp_path
):
    def stat_archive():
        return {
            clip_file: (clip_file.stat().st_mtime_ns, clip_file.stat().st_size)
            for clip_file in unprocessed_site.directory.glob("footage/**/*")
        }

    before, scratch = stat_archive(), tmp_path / "scratch"
    scratch.mkdir()
    env = {"TZ": "Pacific/Chatham", "TMPDIR": str(scratch), "SPARK_LOCAL_DIRS": str(scratch)}
    process = unprocessed_site.run_cli("run", "--date", DAY, env=os.environ | env)
    assert "6 clips (0 failed" in process.stdout and "Visits:  6" in process.stdout
    assert [line for line in process.stderr.splitlines() if not line.startswith("Measuring")] == []
    assert (
        unprocessed_site.read_tables() == processed_site_template.read_tables()
        and stat_archive() == before
    )
    assert not list(scratch.glob("spark-*")) and not list(scratch.glob("blockmgr-*"))
    for file in (
        clip_file
        for clip_file in scratch.rglob("*")
        if clip_file.is_file() and clip_file.suffix != ".so"
    ):
        assert file.stat().st_size < 100_000 and b"\xff\xd8\xff\xe0" not in file.read_bytes()


def test_an_executor_of_another_release_is_refused(unprocessed_site, monkeypatch):
    monkeypatch.setattr("onlooker.pipeline.executors.get_release_version", lambda: "99.0")
    with pytest.raises(onlooker.InputError, match=r"driver runs Onlooker 99\.0, and an executor"):
        onlooker.run(unprocessed_site.config, DAY)
    assert not unprocessed_site.read_rows("clips")


def test_a_new_clip_costs_two_storage_requests(unprocessed_site, s3):
    move_to_s3(unprocessed_site, s3.endpoint)
    onlooker.run(unprocessed_site.config, DAY)
    request_counts = Counter(path for _, path in s3.requests if path.endswith(".mp4"))
    assert list(request_counts.values()) == [2] * 6
