"""The runs that are refused or deferred, and the checks that a scheduler makes."""

from datetime import UTC, date, datetime

import pytest

import onlooker
from onlooker.warehouse.layout import Warehouse
from onlooker.warehouse.lease import acquire_lease
from support.sites import DAY, make_crowd


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"footage": "fotage"}, {}, "no footage directory"),
        ({"pattern": "{kiosk}/%Y-%m-%d/%H_%M_%S"}, {}, "No video .* fits"),
        ({"pattern": "{kiosk}/%d-%m-%Y/%H-%M-%S"}, {}, 'Try recorder = "motioneye"'),
        ({"plays": "play.csv"}, {}, "does not exist"),
        ({}, {"kiosks": "hal"}, "Did you mean `hall`"),
        ({}, {"first": "2026-04-14"}, "no footage for 2026-04-14"),
    ],
)
def test_an_invalid_setting_is_an_error_and_loses_nothing(
    processed_site, processed_site_template, settings, options, message
):
    with pytest.raises(onlooker.InputError, match=message):
        onlooker.run(processed_site.configure(**settings).config, **{"first": DAY, **options})
    assert processed_site.read_tables() == processed_site_template.read_tables()


def test_a_day_waits_until_it_has_ended(site):
    now = datetime.now(UTC).replace(tzinfo=None)
    site.render_clips("k", str(now), make_crowd(), (0, 1))
    summary = onlooker.run(site.config, now.date())
    assert "has not ended" in summary.notes[0] and not site.read_rows("clips")
    with pytest.raises(onlooker.IncompleteError, match="has not ended"):
        onlooker.ready(site.config, now.date(), 0)


def test_a_second_run_on_a_date_is_refused(processed_site):
    with acquire_lease(
        Warehouse(processed_site.load_site().warehouse), date(2026, 3, 10), date(2026, 3, 14)
    ):
        second = processed_site.run_cli("run", "--date", DAY)
    assert (
        second.returncode == 4
        and "Another run is writing 2026-03-10 to 2026-03-14" in second.stderr
    )


def test_a_warehouse_from_a_later_release_is_refused(processed_site):
    processed_site.write_file("warehouse/_state/format.json", '{"format": 99}')
    with pytest.raises(onlooker.InputError, match="Upgrade Onlooker"):
        onlooker.run(processed_site.config, DAY)


def test_readiness_and_coverage(processed_site):
    onlooker.ready(processed_site.config, DAY, settle_s=0)
    with pytest.raises(onlooker.IncompleteError, match="still arriving"):
        onlooker.ready(processed_site.config, DAY, settle_s=86400)
    with pytest.raises(onlooker.IncompleteError, match=r"75\.0%, under 80%"):
        onlooker.verify(processed_site.config, DAY)
    assert onlooker.verify(processed_site.configure(min_coverage=0.7).config, DAY) == 0.75


def test_screens_without_a_camera_fail_neither_readiness_nor_coverage(processed_site):
    screens = [f"screen{index}" for index in range(4)]
    processed_site.write_file(
        "kiosks.csv", "kiosk_id,has_camera", *(f"{key},no" for key in screens)
    )
    with (processed_site.directory / "plays.csv").open("a") as log:
        log.writelines(f"{key},{DAY} 10:00:00,6,skin\n" for key in screens)
    processed_site.configure(kiosks="kiosks.csv", min_coverage=0.7)
    onlooker.ready(processed_site.config, DAY, settle_s=0)
    assert not onlooker.run(processed_site.config, DAY).unfilmed_kiosks
    assert onlooker.verify(processed_site.config, DAY) == 0.75
