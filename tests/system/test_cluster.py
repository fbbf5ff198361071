"""The built wheel, in a clean environment: the demo, and a backfill on a standalone cluster."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pyspark
import pytest

import onlooker
from support.sites import DAY, find_free_port, move_to_s3, wait_until

ROOT, SPARK_BIN = Path(__file__).parents[2], Path(pyspark.__file__).parent / "bin"


@pytest.fixture(scope="module")
def wheel_environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory],
        cwd=ROOT,
        check=True,
    )
    subprocess.run([sys.executable, "-m", "venv", directory / "env"], check=True)
    subprocess.run(
        [directory / "env/bin/pip", "install", "-q", "--no-compile", *directory.glob("*.whl")],
        check=True,
    )
    yield directory / "env"
    shutil.rmtree(directory)


def test_wheel_runs_demo_without_torch(wheel_environment, tmp_path):
    assert not list(wheel_environment.glob("lib/*/site-packages/torch"))
    demo = subprocess.run(
        [wheel_environment / "bin/onlooker", "demo"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "synthetic" in demo.stdout, demo.stderr
    targeting = onlooker.report("targeting", tmp_path / "onlooker-demo/onlooker.toml").to_pylist()
    verdicts = [row["verdict"] for row in targeting]
    assert verdicts[0] == "no target" and verdicts[2] == "better than rotation"
    assert "Targeting: above average." in demo.stdout
    assert "Cinema foyer has a fault: black picture" in demo.stdout
    assert (tmp_path / "onlooker-demo/invoice.csv").exists()
    for name in ("advertiser", "report", "health"):
        assert (tmp_path / f"onlooker-demo/{name}.html").exists()


@pytest.fixture
def cluster(tmp_path):
    url, daemons = f"spark://127.0.0.1:{find_free_port()}", []

    def start_daemon(name, role, *arguments):
        (directory := tmp_path / name).mkdir()
        command = [SPARK_BIN / "spark-class", f"org.apache.spark.deploy.{role}", "-h", "127.0.0.1"]
        env = os.environ | {
            "SPARK_HOME": str(SPARK_BIN.parent),
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
        }
        with (directory / "log").open("w") as log:
            options = ["--webui-port", "0", *arguments]
            daemons.append(
                psutil.Popen([*command, *options], cwd=directory, env=env, stdout=log, stderr=log)
            )

    start_daemon("master", "master.Master", "-p", url.rpartition(":")[2])
    try:
        wait_until(lambda: "ALIVE" in (tmp_path / "master/log").read_text())
        for name in ("one", "two"):
            start_daemon(name, "worker.Worker", "-c", "1", "-m", "1g", "-d", tmp_path / name, url)
        wait_until(lambda: (tmp_path / "master/log").read_text().count("Registering worker") == 2)
        yield url, daemons[1:]
    finally:
        for process in [child for daemon in daemons for child in (*daemon.children(True), daemon)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def test_backfill_from_packed_environment_survives_killed_executor(
    wheel_environment, cluster, unprocessed_site, s3, tmp_path
):
    for kiosk in ("007", "hall"):
        for day in ("2026-03-15", "2026-03-16"):
            shutil.copytree(
                unprocessed_site.directory / f"footage/{kiosk}/{DAY}",
                unprocessed_site.directory / f"footage/{kiosk}/{day}",
            )
    expected = unprocessed_site.copy_to(tmp_path / "local")
    onlooker.run(expected.config, DAY, "2026-03-16")
    move_to_s3(unprocessed_site, s3.endpoint)
    archive_path, (url, workers), events_directory = (
        tmp_path / "env.tar.gz",
        cluster,
        tmp_path / "events",
    )
    events_directory.mkdir()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "venv_pack",
            "-q",
            "-p",
            wheel_environment,
            "-o",
            archive_path,
            "--compress-level=0",
            "--exclude",
            "*/pyspark/jars/*",
        ],
        check=True,
    )
    conf = {
        "spark.pyspark.python": "./env/bin/python",
        "spark.pyspark.driver.python": wheel_environment / "bin/python",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.eventLog.enabled": "true",
        "spark.eventLog.compress": "false",
        "spark.eventLog.dir": events_directory,
    }
    command = [
        SPARK_BIN / "spark-submit",
        "--master",
        url,
        "--name",
        "custom-name",
        "--archives",
        f"{archive_path}#env",
    ]
    command += [part for key, value in conf.items() for part in ("--conf", f"{key}={value}")]
    command += [
        ROOT / "jobs/backfill.py",
        "--config",
        unprocessed_site.config,
        "--from",
        DAY,
        "--to",
        "2026-03-16",
    ]

    def find_decoding_executor():
        """Return an executor and its decoder's command. One worker may get every task."""
        assert submit.poll() is None, (tmp_path / "log").read_text()[-3000:]
        with suppress(psutil.Error):
            for executor in (child for worker in workers for child in worker.children()):
                for process in executor.children(True):
                    if "onlooker.measurement.worker_main" in (command_line := process.cmdline()):
                        return executor, command_line
        return None

    with (tmp_path / "log").open("w") as log:
        env = os.environ | {"SPARK_HOME": str(SPARK_BIN.parent)}
        submit = subprocess.Popen(command, cwd=events_directory, env=env, stdout=log, stderr=log)
        executor, (python, *_) = wait_until(find_decoding_executor, 300)
        executor.kill()
        assert python.startswith((str(tmp_path / "one"), str(tmp_path / "two")))
        assert submit.wait(600) == 0, (tmp_path / "log").read_text()[-3000:]
    assert unprocessed_site.read_tables() == expected.read_tables()
    text = "".join(file.read_text() for file in events_directory.rglob("events_*"))
    logged_events = [json.loads(line) for line in text.splitlines()]
    assert {event["App Name"] for event in logged_events if "App Name" in event} == {"custom-name"}
    assert (
        len({event["Task Info"]["Executor ID"] for event in logged_events if "Task Info" in event})
        >= 2
    )
    assert "onlooker-test" not in text
