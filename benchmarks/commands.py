"""Time each command from a shell, and again in a process that has already started.

    python -m benchmarks.commands [SITE ...] [--only PATTERN] [--shell-only]

A site is `demo`, or a number of kiosks for the month of `pages`, which has bookings and outages
but no footage. `scale`, `driver_scale` and `check_scale` time the commands that list an archive.
"""

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import chdir, redirect_stdout
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import onlooker
from benchmarks import pages, timing
from benchmarks.datasets import ROOT
from onlooker.cli import main
from onlooker.demonstration.site import LAST_DATE
from onlooker.reports.catalogue import REPORTS

FOOTAGE_COMMANDS = (
    "check",
    f"ready --date {LAST_DATE} --settle-minutes 0",
    f"run --date {LAST_DATE}",
    f"inspect footage/food-court/{LAST_DATE}/12-30-00.mp4",
    "commission --kiosk food-court",
    "audit sample --out audit.html --visits 20 --stretches 5",
    f"erase --kiosk food-court --from {LAST_DATE}T11:00 --to {LAST_DATE}T12:00 --dry-run",
)


def list_warehouse_commands(last_date: date, campaign_id: str) -> list[str]:
    """Return the commands that need only a warehouse. Together they leave every date open."""
    week = f"--from {last_date + timedelta(1)} --to {last_date + timedelta(7)}"
    return [
        "--help",
        *(f"report {name}" for name in REPORTS),
        "report --html network.html",
        f"report --html advertiser.html --campaign {campaign_id}",
        "report health --html health.html",
        "sql 'select kiosk_id, sum(impressions) from delivery_hourly group by all'",
        "export reports --out exports",
        "export multipliers --spot-seconds 10 --out multipliers.csv",
        f"forecast {week} --plays 1000 --target 'women 25-54'",
        "forecast --backtest",
        f"schedule {week} --out plan.csv",
        "history",
        f"verify --date {last_date - timedelta(6)}",
        "migrate",
        "expire",
        f"close --through {last_date}",
        "close --reopen",
    ]


def build_site(name: str) -> tuple[Path, list[str]]:
    """Return the directory of the site `name`, which is built only once, and its commands."""
    directory = ROOT / f"build/commands-{name}"
    if name == "demo":
        if not directory.exists():
            timing.measure_onlooker("demo", directory)
        return directory, [*FOOTAGE_COMMANDS, *list_warehouse_commands(LAST_DATE, "skincare")]
    if not directory.exists():
        pages.build_networks(directory, int(name))
    return directory / "month", list_warehouse_commands(pages.LAST_DATE, "c1")


def run_in_process(arguments: list[str]) -> None:
    """Run a command through `main`, and discard its output."""
    with Path(os.devnull).open("w") as sink, redirect_stdout(sink):
        try:
            main(arguments)
        except SystemExit as error:
            if error.code:
                raise RuntimeError(f"{arguments} exited with {error.code}") from error


def measure_commands(
    directory: Path, commands: list[str], is_shell_only: bool
) -> Iterator[tuple[object, ...]]:
    """Yield each command's wall and CPU seconds, peak MB, load, and CPU seconds in this process."""
    usages = []
    for command in commands:
        usage = timing.measure_onlooker(*shlex.split(command), directory=directory)
        usages.append(
            (usage.wall_s, usage.cpu_s, round(usage.peak_mb["driver"]), os.getloadavg()[0])
        )
        if is_shell_only:
            yield command, *usages[-1], ""
    if not is_shell_only:
        with chdir(directory):
            # The first query of a process pays for the imports.
            onlooker.query("select 1")
            for command, cells in zip(commands, usages, strict=True):
                call = partial(run_in_process, shlex.split(command))
                yield command, *cells, pages.measure_cpu_time_s(call)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", nargs="*", default=["demo", "1000"])
    parser.add_argument("--only", default="", help="a regular expression for the commands to time")
    parser.add_argument("--shell-only", action="store_true")
    args = parser.parse_args()
    for site_name in args.sites:
        site_directory, all_commands = build_site(site_name)
        selected_commands = list(filter(re.compile(args.only).search, all_commands))
        timing.print_table(
            f"{site_name} | Wall s | CPU s | Peak MB | Load | CPU s in a running process",
            measure_commands(site_directory, selected_commands, args.shell_only),
        )
