"""The nightly DAG in a real Airflow, which has an environment of its own."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyarrow.parquet as pq
import pyspark
import pytest

from support.sites import DAY

DAGS_DIRECTORY = Path(__file__).parents[2] / "airflow_dags"
NOTIFIER_SOURCE = """
from airflow.sdk import BaseNotifier

class FileNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, path, text):
        super().__init__()
        self.path, self.text = path, text

    def notify(self, context):
        with open(self.path, "a") as file:
            print(self.text, file=file)
"""
SUBMIT_SCRIPT = """
import json, os, sys
from airflow.providers.apache.spark.hooks import spark_submit
from onlooker_nightly import create_spark_task

# The hook requires the Kubernetes provider, but uses it only to kill or poll a driver.
spark_submit.kube_client = object()

for master, output, exit_code, _ in json.loads(sys.argv[1]):
    connection = {"conn_type": "spark", "host": master, "extra": {"deploy-mode": "cluster"}}
    os.environ.update(OUTPUT=output, EXIT_CODE=str(exit_code))
    os.environ["AIRFLOW_CONN_SPARK_DEFAULT"] = json.dumps(connection)
    try:
        create_spark_task("measure", "2026-03-14", "2026-03-14").execute({})
        print("outcome success")
    except Exception as error:
        print("outcome", type(error).__name__, repr(str(error)))
"""
# These tasks run even after a failure, which the test of the notifier covers.
SKIP_HEALTH_TASKS = ("--mark-success-pattern", "write_health|check_health|expire")
pytestmark = pytest.mark.needs("airflow")


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    spark_home = Path(pyspark.__file__).parent
    env = os.environ | {
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")),
        "AIRFLOW__CORE__DAGS_FOLDER": str(DAGS_DIRECTORY),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[2]"}),
        "PATH": f"{spark_home / 'bin'}:{os.environ['PATH']}",
        "SPARK_HOME": str(spark_home),
        "ONLOOKER_PYTHON": sys.executable,
        "ONLOOKER_SETTLE_MINUTES": "0",
        "ONLOOKER_RETRIES": "0",
    }

    def run_airflow(*arguments, **variables):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = ["airflow", *arguments]
        return subprocess.run(command, env=env | variables, text=True, timeout=1500, **streams)

    assert run_airflow("db", "migrate").returncode == 0
    run_airflow.database_path = Path(env["AIRFLOW_HOME"], "airflow.db")
    return run_airflow


@pytest.fixture
def notifier_variables(tmp_path):
    """The variables for a notifier that appends each rendered message to notifications.txt."""
    (tmp_path / "file_notifier.py").write_text(NOTIFIER_SOURCE)
    arguments = {"path": str(tmp_path / "notifications.txt"), "text": "{{ exception }}"}
    return {
        "PYTHONPATH": str(tmp_path),
        "ONLOOKER_NOTIFIER": "file_notifier.FileNotifier",
        "ONLOOKER_NOTIFIER_ARGS": json.dumps(arguments),
    }


def test_dag_run_publishes_tables_pages_exports_and_assets(
    airflow, unprocessed_site, processed_site_template, notifier_variables, tmp_path
):
    site = unprocessed_site.configure(min_coverage=0.7)
    variables = {"ONLOOKER_CONFIG": str(site.config), **notifier_variables}
    dag_run = airflow("dags", "test", "onlooker_nightly", DAY, **variables)
    assert dag_run.returncode == 0, dag_run.stdout[-4000:]
    assert site.read_tables() == processed_site_template.read_tables()
    pages = sorted(page.name for page in (site.directory / "reports").iterdir())
    assert pages == [f"{DAY}-health.html", f"{DAY}.html"]
    assert "skin" in (site.directory / f"reports/{DAY}.html").read_text()
    exported_table = pq.read_table(site.directory / "exports/campaigns.parquet")
    assert sorted(exported_table["campaign_id"].to_pylist()) == ["cars", "skin"]
    with closing(sqlite3.connect(airflow.database_path)) as database:
        query = "select name from asset join asset_event on asset.id = asset_id order by name"
        asset_names = [name for (name,) in database.execute(query)]
    assert asset_names == ["onlooker_pages", "onlooker_reports", "onlooker_warehouse"]
    assert not (tmp_path / "notifications.txt").exists()


def test_low_coverage_and_new_fault_both_reach_the_notifier(
    airflow, processed_site, notifier_variables, tmp_path
):
    with (processed_site.directory / "plays.csv").open("a") as plays:
        plays.write(f"dead,{DAY} 10:00:00,12,skin\n")
    conf = json.dumps({"date": DAY})
    variables = {"ONLOOKER_CONFIG": str(processed_site.config), **notifier_variables}
    dag_run = airflow("dags", "test", "onlooker_nightly", "--conf", conf, **variables)
    assert dag_run.returncode != 0
    notifications = (tmp_path / "notifications.txt").read_text()
    assert f"Coverage of {DAY} is 66.7%" in notifications
    assert f"New kiosk faults as of {DAY}:\ndead: no footage" in notifications
    pages = [page.name for page in (processed_site.directory / "reports").iterdir()]
    assert pages == [f"{DAY}-health.html"]


def test_cluster_mode_retries_every_failure_but_invalid_input(tmp_path):
    """A script stands in for spark-submit, so the real operator and hook parse its output."""
    cases = [
        ("yarn", "User application exited with status 2", 1, "AirflowFailException"),
        ("yarn", "User application exited with status 3", 1, "AirflowException"),
        ("yarn", "final status: SUCCEEDED", 0, "success"),
        ("k8s://https://127.0.0.1", "exit code: 2", 0, "AirflowFailException"),
        ("k8s://https://127.0.0.1", "exit code: 255", 0, "AirflowException"),
        ("k8s://https://127.0.0.1", "exit code: 0", 0, "success"),
    ]
    (tmp_path / "spark-submit").write_text('#!/bin/sh\necho "$OUTPUT"; exit "$EXIT_CODE"\n')
    (tmp_path / "spark-submit").chmod(0o755)
    output = run_in_airflow_python(SUBMIT_SCRIPT, tmp_path, json.dumps(cases))
    assert re.findall(r"^outcome (\w+)", output, re.M) == [case[-1] for case in cases]


def run_in_airflow_python(script, home, *arguments):
    python = Path(shutil.which("airflow")).resolve().with_name("python")
    env = os.environ | {
        "PYTHONPATH": str(DAGS_DIRECTORY),
        "PATH": f"{home}:{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return subprocess.check_output([python, "-c", script, *arguments], env=env, text=True)


def get_yesterday():
    return datetime.now(UTC).date() - timedelta(1)


def test_first_scheduled_run_is_yesterday(airflow):
    start_yesterday = get_yesterday()
    assert airflow("dags", "reserialize").returncode == 0
    output = airflow("dags", "next-execution", "onlooker_nightly").stdout
    assert any(f"{day}T00:00:00" in output for day in (start_yesterday, get_yesterday())), output


def test_triggered_run_uses_yesterday_without_waiting_or_retrying(airflow, processed_site):
    start_yesterday, now = get_yesterday(), datetime.now(UTC).isoformat()
    settings = {"ONLOOKER_CONFIG": str(processed_site.config), "ONLOOKER_RETRIES": "3"}
    dag_run = airflow("dags", "test", "onlooker_nightly", now, *SKIP_HEALTH_TASKS, **settings)
    assert dag_run.returncode != 0 and "An input is invalid" in dag_run.stdout, dag_run.stdout[
        -4000:
    ]
    assert any(
        f"Continuing with the footage of {day}" in dag_run.stdout
        for day in (start_yesterday, get_yesterday())
    )


def test_missing_connection_fails_before_submission(airflow, processed_site):
    settings = {
        "ONLOOKER_CONFIG": str(processed_site.config),
        "ONLOOKER_SPARK_CONNECTION": "absent",
    }
    dag_run = airflow(
        "dags", "test", "onlooker_nightly", "2026-03-15", *SKIP_HEALTH_TASKS, **settings
    )
    assert dag_run.returncode != 0 and "has no connection `absent`" in dag_run.stdout
    assert "--master yarn" not in dag_run.stdout


def test_parsing_the_dag_imports_no_job_dependencies(tmp_path):
    script = "import sys, onlooker_nightly; print(*sys.modules)"
    modules = run_in_airflow_python(script, tmp_path).split()
    assert "onlooker_nightly" in modules
    assert not {"onlooker", "pyspark", "cv2", "av", "duckdb", "torch", "onnxruntime"} & set(modules)
