"""Sites, footage and servers for the tests."""

import json
import logging
import shutil
import socket
import subprocess
import sys
import threading
import time
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from onlooker.demonstration.scene import Figure, render_background, render_clip
from onlooker.dimensions.site import load_site
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.schemas import DATED

DAY = "2026-03-14"


def make_viewer(persona, start_s, stand_s, x=320, **options):
    """Return a figure that walks in at `start_s`, faces the camera for `stand_s`, and leaves."""
    times_s = (start_s, start_s + 1, start_s + 1 + stand_s, start_s + 2 + stand_s)
    return Figure(persona, True, times_s, (-30, x, x, 670), **options)


def make_crowd():
    """Return a woman who stands through a clip boundary, a man who passes her, and a child."""
    return [
        make_viewer("young woman", 2, 5, face_px=72),
        Figure("young man", False, (4, 7), (670, -30), y=170, face_px=56),
        make_viewer("child", 12.5, 2, x=250),
    ]


@lru_cache(maxsize=256)
def parse_rows(parquet_bytes):
    return pq.ParquetFile(pa.BufferReader(parquet_bytes)).read(use_threads=False).to_pylist()


class SiteDirectory:
    """A site in a temporary directory, with helpers to write its inputs and read its tables."""

    def __init__(self, directory):
        self.directory, self.config = directory, directory / "onlooker.toml"
        self.settings = {"footage": "footage", "timezone": "UTC"}
        (directory / "footage").mkdir(parents=True, exist_ok=True)
        self.configure()

    def configure(self, tail="", **settings):
        self.settings = {
            key: value for key, value in (self.settings | settings).items() if value is not None
        }
        lines = (f"{key} = {json.dumps(value)}" for key, value in self.settings.items())
        self.write_file("onlooker.toml", *lines, tail)
        return self

    def write_file(self, name, *lines):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(lines) + "\n", "utf-8")
        return path

    def get_clip_path(self, kiosk, start):
        return (
            self.directory
            / f"footage/{kiosk}/{datetime.fromisoformat(str(start)):%Y-%m-%d/%H-%M-%S}.mp4"
        )

    def render_clips(self, kiosk, start, figures, cuts_s):
        for from_s, to_s in pairwise(cuts_s):
            clip_start = datetime.fromisoformat(start) + timedelta(seconds=from_s)
            render_clip(
                self.get_clip_path(kiosk, clip_start), render_background(1), figures, from_s, to_s
            )

    def copy_to(self, directory):
        shutil.copytree(self.directory, directory)
        return type(self)(directory).configure(**self.settings)

    def load_site(self):
        return load_site(self.config)

    def read_rows(self, table):
        files = Warehouse(self.load_site().warehouse).list_table_files(table)
        return [
            {**row, "date": str(day)}
            for day, path in sorted(files.items())
            for row in parse_rows(path.read_bytes())
        ]

    def read_column(self, table, name):
        return [row[name] for row in self.read_rows(table)]

    def read_tables(self):
        """Return the dated tables, without the columns that differ between equal runs."""
        tables = {name: self.read_rows(name) for name in DATED}
        for clip in tables["clips"]:
            del clip["cpu_s"], clip["uploaded_ts"]
        for camera_day in tables["camera_days"]:
            del camera_day["min_upload_delay_s"]
        return tables

    def assert_readable(self):
        """Assert that every file that a glob finds is complete, and that no row is repeated."""
        for name in DATED:
            files = self.directory.glob(f"warehouse/{name}/**/*.parquet")
            rows = [repr(row) for path in files for row in pq.ParquetFile(path).read().to_pylist()]
            assert len(rows) == len(set(rows))

    def run_cli(self, *arguments, **options):
        command = [sys.executable, "-m", "onlooker", *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, **options
        )


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=120):
    """Poll `condition` until it is truthy, and return its value."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_s} s"
        time.sleep(0.1)
    return result


def move_to_s3(site, endpoint):
    """Upload a site's footage and plays, and point it and its warehouse at the bucket."""
    filesystem = fs.S3FileSystem(
        endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True
    )
    filesystem.create_dir("kiosks")
    for path in [*site.directory.glob("footage/**/*.mp4"), site.directory / "plays.csv"]:
        with filesystem.open_output_stream(f"kiosks/{path.relative_to(site.directory)}") as stream:
            stream.write(path.read_bytes())
    shutil.rmtree(site.directory / "footage")
    names = {"footage": "footage", "plays": "plays.csv", "warehouse": "warehouse"}
    site.configure(
        **{key: f"s3://kiosks/{value}?endpoint_override={endpoint}" for key, value in names.items()}
    )


class FakeS3:
    """moto on loopback. `fault(method, path)` may return an HTTP status to answer with."""

    def __enter__(self):
        from moto.core.models import reset_model_data
        from moto.s3.models import s3_backends
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        s3_backends.reset()
        reset_model_data()
        app, self.requests, self.fault = create_backend_app("s3"), [], lambda method, path: None

        def handle_request(environ, start_response):
            request = environ["REQUEST_METHOD"], environ["RAW_URI"]
            self.requests.append(request)
            if status := self.fault(*request):
                start_response(status, [("Content-Length", "0")])
                return []
            return app(environ, start_response)

        self._server = make_server("127.0.0.1", 0, handle_request, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.port}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def __exit__(self, *_):
        self.stop()
