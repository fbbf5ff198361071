"""The HTML pages, and the demo that writes them."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from onlooker.api.arguments import (
    DEFAULT_CONFIG,
    DateArgument,
    NamesArgument,
    PathArgument,
    parse_filters,
)
from onlooker.api.job import run
from onlooker.api.reports import report
from onlooker.dimensions.site import load_site
from onlooker.storage.paths import StoragePath

if TYPE_CHECKING:
    from onlooker.pipeline.run import Summary

__all__ = ["demo", "write_html"]


def write_html(
    file: PathArgument,
    config: PathArgument = DEFAULT_CONFIG,
    first: DateArgument | None = None,
    last: DateArgument | None = None,
    *,
    campaigns: NamesArgument = (),
    kiosks: NamesArgument = (),
    venues: NamesArgument = (),
    advertisers: NamesArgument = (),
    page: str | None = None,
) -> None:
    """Write one self-contained HTML page to `file`, which is a path or an object storage URL.

    With `campaigns` or `advertisers` it is their page, and holds nothing about any other campaign.
    With `page="health"` it lists the kiosks that have a fault. Otherwise it is the network's page.
    Raises `InputError` for an invalid filter, and then leaves an existing `file` unchanged.
    """
    from onlooker.reports.pages.dispatch import render_page

    filters = parse_filters(first, last, campaigns, kiosks, venues, advertisers)
    html = render_page(load_site(config), filters, page)
    StoragePath.parse(str(file), Path()).write_bytes(html.encode())


def demo(folder: PathArgument = "onlooker-demo") -> tuple[Summary, list[str]]:
    """Build a synthetic site in `folder` and run the job. Returns its summary and the findings.

    It writes advertiser.html, report.html (the network's page), health.html and invoice.csv there.
    """
    from onlooker.demonstration.site import FIRST_DATE, LAST_DATE, build_site
    from onlooker.reports.formats import write_csv
    from onlooker.reports.pages.dispatch import summarise_site

    config = build_site(Path(folder))
    summary = run(config, FIRST_DATE, LAST_DATE)

    def write_invoice() -> None:
        with config.with_name("invoice.csv").open("w", encoding="utf-8", newline="") as stream:
            write_csv(report("billing", config), stream)

    # Planning a query takes one core. Matplotlib is not thread-safe, so charts stay in this thread.
    with ThreadPoolExecutor(1) as pool:
        health_page = pool.submit(
            write_html, config.with_name("health.html"), config, page="health"
        )
        invoice = pool.submit(write_invoice)
        findings = pool.submit(summarise_site, load_site(config))
        write_html(config.with_name("advertiser.html"), config, campaigns="skincare")
        write_html(config.with_name("report.html"), config)
        health_page.result()
        invoice.result()
        return summary, findings.result()
