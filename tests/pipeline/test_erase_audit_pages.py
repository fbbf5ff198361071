"""`erase` cannot delete audit pages, so it names those that show the erased time."""

import onlooker
from support.audits import read_page_items
from support.sites import DAY


def test_erase_names_the_audit_pages_that_show_the_interval(processed_site, tmp_path):
    site, page_path = processed_site, tmp_path / "audit page.html"
    onlooker.audit_sample(page_path, site.config, visits=1, stretches=0)
    kiosk_id = read_page_items(page_path)[0]["item"].kiosk_id
    (other_id,) = {"007", "hall"} - {kiosk_id}

    def find_pages(erased_id, hour):
        times = f"{DAY} {hour}:00", f"{DAY} {hour}:01"
        return onlooker.erase(site.config, erased_id, *times, dry_run=True).audit_pages

    assert find_pages(kiosk_id, 10) == [str(page_path)]
    assert find_pages(other_id, 10) == find_pages(kiosk_id, 12) == []
    process = site.run_cli("erase", "--kiosk", kiosk_id, "--from", DAY, "--to", DAY)
    assert f"The audit page {page_path} shows that time." in process.stderr
