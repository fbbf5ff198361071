"""Sessions: filters, output formats, damaged files, and commits during a read."""

import io
import shutil
import sys
from datetime import date

import duckdb
import openpyxl
import pytest
from pyarrow import fs
from typer.testing import CliRunner

import onlooker
from onlooker.cli.reports import OutputFormat, commands, report
from onlooker.pipeline.publishing import publish_undated
from onlooker.reports.catalogue import REPORTS
from onlooker.reports.session import Filters, open_session, read_snapshot
from onlooker.warehouse.sql_files import read_sql
from support.sites import SiteDirectory
from support.warehouses import MAN, WOMAN, WarehouseBuilder, get_report_rows

ROLLUP_REPORTS = (
    "coverage",
    "campaigns",
    "targeting",
    "creatives",
    "audience",
    "traffic",
    "multipliers",
    "minors",
    "attention",
    "billing",
)


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(scope="module")
def published_site(tmp_path_factory):
    site = SiteDirectory(tmp_path_factory.mktemp("published"))
    builder = WarehouseBuilder(site.configure(warehouse="it's [my] warehouse"))
    for day in range(3):
        builder.add_play("c1", [WOMAN] * 6, "old" if day == 0 else "a", day)
        builder.add_play("c2", [MAN] * 7, "b", day)
        builder.add_play("c3", [MAN] * 8, "b", day)
    campaigns = ("c1,Café launch,Acme,f,yes", "c2,Sale,Acme,,", "c3,Sale,=Rival,,")
    site.write_file(
        "campaigns.csv", "campaign_id,name,advertiser,gender,age_restricted", *campaigns
    )
    site.write_file("kiosks.csv", "kiosk_id,name,former_ids", "a,North door,old", "b,,")
    site.configure(kiosks="kiosks.csv")
    builder.publish()
    return site


@pytest.fixture
def site_copy(published_site, tmp_path):
    return published_site.copy_to(tmp_path / "copy")


def test_filters_take_names_and_follow_former_ids(published_site):
    config = published_site.config
    assert get_report_rows("campaigns", config, "campaign_id", campaigns="cafe\u0301  LAUNCH") == [
        ("c1",)
    ]
    assert get_report_rows("coverage", config, "kiosk_id plays", kiosks="North door") == [("a", 3)]
    for filters, message in (
        ({"campaigns": "Sale"}, "Several campaigns are called `Sale`. Give an id: c2, c3"),
        ({"campaigns": "c3", "advertisers": "Acme"}, "`c3` does not belong to `Acme`"),
        ({"campaigns": "x' or 1=1 --"}, "There is no campaign `x' or 1=1 --`"),
    ):
        with pytest.raises(onlooker.InputError, match=message):
            onlooker.report("campaigns", config, **filters)
    with pytest.raises(onlooker.InputError, match="Did you mean `targeting`"):
        onlooker.report("targetting", config)


def test_an_unknown_name_is_reported_even_if_the_dates_have_no_data(published_site):
    with pytest.raises(onlooker.InputError, match="There is no campaign `c9`"):
        onlooker.report("campaigns", published_site.config, "2027-01-01", campaigns="c9")
    with pytest.raises(onlooker.InputError, match="has none of these dates"):
        onlooker.report("campaigns", published_site.config, "2027-01-01", kiosks="old")


def test_a_query_reads_the_earlier_dates_that_its_reports_declare(published_site):
    def count_dates(sql_suffix):
        sql = f"select count(distinct date) from kiosk_hours {sql_suffix}"
        return onlooker.query(sql, published_site.config, "2026-03-11")[0][0].as_py()

    assert count_dates("where 'é report_delivery' <> '' -- report_delivery") == 1
    assert count_dates("where 'é' <> '' and exists (from report_delivery)") == 2


def test_a_narrow_terminal_gets_the_main_columns(published_site, monkeypatch):
    def print_report(**options):
        monkeypatch.setattr(sys, "stdout", terminal := FakeTerminal())
        report("delivery", published_site.config, by="kiosk,date", **options)
        return terminal.getvalue()

    monkeypatch.setenv("TERM", "dumb")
    header, *_, footer = print_report().splitlines()
    assert " ".join(header.split()) == "campaign_id date kiosk_id plays impressions_estimated"
    assert "--format" in footer
    assert "--format" not in print_report(output_format=OutputFormat.table)


def test_an_advertisers_report_as_xlsx(published_site):
    arguments = ["report", "multipliers", "-c", str(published_site.config), "--advertiser", "Acme"]
    result = CliRunner().invoke(commands, [*arguments, "--format", "xlsx"])
    header, *cells = openpyxl.load_workbook(io.BytesIO(result.stdout_bytes)).active.values
    assert [(row[0], row[header.index("multiplier")]) for row in cells] == [("a", 6), ("b", 7)]


def test_a_days_reports_read_neither_other_days_nor_any_visit(site_copy):
    for file in site_copy.directory.glob("*warehouse/*/date=*/*.parquet"):
        if "2026-03-11" not in str(file) or file.parts[-3] in ("visits", "exposures", "passers"):
            file.write_bytes(b"corrupt")
    day = date(2026, 3, 11)
    with open_session(site_copy.load_site(), Filters(day, day)) as session:
        reports = {name: session.run_report(name) for name in ROLLUP_REPORTS}
    assert reports["campaigns"]["impressions"].to_pylist() == [6, 7, 8]
    with pytest.raises(onlooker.StorageError, match=r"`inventory_hourly` .* --date 2026-03-"):
        onlooker.report("traffic", site_copy.config)


@pytest.fixture
def plain_site(site):
    """A site whose warehouse path has no special character, so that DuckDB reads the files."""
    builder = WarehouseBuilder(site)
    builder.add_play("x", [MAN] * 5)
    builder.publish()
    return site


@pytest.mark.parametrize("name", ["plain", "it's", "kiosk_id=z", "date=2020-01-01", "w*", "w[x]"])
def test_the_warehouse_path_is_read_literally(plain_site, name):
    (plain_site.directory / "warehouse").rename(plain_site.directory / name)
    shutil.copytree(plain_site.directory / name, plain_site.directory / "wx")
    sql = "select kiosk_id, date, impressions from delivery_hourly"
    rows = onlooker.query(sql, plain_site.configure(warehouse=name).config).to_pylist()
    assert rows == [{"kiosk_id": "a", "date": date(2026, 3, 9), "impressions": 5}]


def test_a_column_that_a_file_lacks_is_null(plain_site):
    file = plain_site.load_site().warehouse / "delivery_hourly/date=2026-03-09/part-0.parquet"
    file.write_table(file.read_table().drop_columns("views"))
    rows = onlooker.query("select impressions, views from delivery_hourly", plain_site.config)
    assert rows.to_pylist() == [{"impressions": 5, "views": None}]


@pytest.mark.parametrize("damaged_bytes", [slice(4, 200), slice(-300, -100), slice(-8, None)])
def test_a_damaged_file_is_a_storage_error_and_a_failing_query_is_not(plain_site, damaged_bytes):
    with pytest.raises(onlooker.InputError, match="Invalid Input Error: rejected"):
        onlooker.query("select error('rejected') from delivery_hourly", plain_site.config)
    file = plain_site.directory / "warehouse/delivery_hourly/date=2026-03-09/part-0.parquet"
    data = bytearray(file.read_bytes())
    data[damaged_bytes] = b"\xff" * len(data[damaged_bytes])
    file.write_bytes(data)
    with pytest.raises(onlooker.StorageError):
        onlooker.query("from delivery_hourly", plain_site.config)


def test_a_stock_duckdb_gives_the_same_rows_without_the_visits(site_copy):
    root = site_copy.directory / "it's [my] warehouse"
    publish_undated(site_copy.load_site())
    for name in ("visits", "exposures", "passers"):
        shutil.rmtree(root / name)
    shell = duckdb.connect(config={"autoinstall_known_extensions": False})
    shell.execute((root / "onlooker.sql").read_text())
    shell.execute("set variable kiosk = ['a', 'old']; set variable date_from = '2026-03-10'")
    filters = Filters(date(2026, 3, 10), kiosks=["a"])
    with open_session(site_copy.load_site(), filters) as session:
        for name in ROLLUP_REPORTS:
            assert shell.sql(f"from report_{name}").to_arrow_table() == session.run_report(name)
    assert shell.sql(read_sql("reports/traffic")).select("visits").fetchall()[0] == (6,)
    for name in set(REPORTS) - set(ROLLUP_REPORTS):
        shell.execute(f"from report_{name}").fetchall()


def test_a_read_across_a_publish_is_retried(site):
    builder = WarehouseBuilder(site)
    builder.add_play("x", [MAN] * 5)
    builder.publish()

    def read_totals(session):
        impression_count = session.run_query("select sum(impressions) from delivery_hourly")[0][
            0
        ].as_py()
        if builder.play_count == 1:
            builder.add_play("x", [MAN] * 4)
            builder.publish()
        return impression_count, session.run_query("select sum(visits) from audience_hourly")[0][
            0
        ].as_py()

    assert read_snapshot(site.load_site(), Filters(), read_totals) == (9, 9)


def test_a_file_that_is_replaced_between_two_ranges_on_s3_is_read_again(site, s3):
    store = fs.S3FileSystem(endpoint_override=s3.endpoint, allow_bucket_creation=True)
    store.create_dir("kiosks")
    builder = WarehouseBuilder(
        site.configure(warehouse=f"s3://kiosks/w?endpoint_override={s3.endpoint}")
    )
    builder.add_play("x", [MAN] * 5)
    builder.publish()
    file = site.load_site().warehouse / "delivery_hourly/date=2026-03-09/part-0.parquet"
    original_rows, requested_paths = file.read_table(), []

    def replace_file(method, path):
        if method == "GET" and "delivery_hourly/date" in path:
            requested_paths.append(path)
            if len(requested_paths) == 2:
                file.write_table(original_rows.take([0] * 3000))

    s3.fault = replace_file
    assert get_report_rows("multipliers", site.config, "impressions") == [(15_000,)]
