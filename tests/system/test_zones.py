"""Time zones follow the system's tzdata, which Python's zoneinfo reads too."""

import json
import shutil
import zoneinfo
from datetime import UTC, datetime, timedelta

import pytest

from harness import oracle
from harness.published import read_rows

ZONEINFO = "/usr/share/zoneinfo"


def write_pipeline(tally, zone):
    tally.write("events.csv", "ts\n2025-07-01T12:00:00Z\n")
    return tally.write(
        "zone.sql",
        f"""SET timezone = '{zone}';
        CREATE TABLE events (ts TIMESTAMP) WITH (file = 'events.csv');
        CREATE VIEW clock AS SELECT strftime(ts, '%H:%M') AS reading FROM events;""",
    )


@pytest.mark.parametrize(
    ("zone", "reading"),
    [("America/Mexico_City", "06:00"), ("Africa/Cairo", "15:00"), ("Asia/Almaty", "17:00")],
)
def test_zones_whose_rules_changed_lately(tally, zone, reading):
    assert tally.views(write_pipeline(tally, zone))["clock"] == [{"reading": reading}]


def write_conversions(tally, zones, times):
    rows = "".join(f"{zone},{time}\n" for zone in zones for time in times)
    tally.write("times.csv", "zone,ts\n" + rows)
    return tally.write(
        "conversions.sql",
        """CREATE TABLE times (zone TEXT, ts TIMESTAMP) WITH (file = 'times.csv');
        CREATE VIEW readings AS
        SELECT zone, ts::TEXT AS utc, (ts AT TIME ZONE 'UTC' AT TIME ZONE zone)::TEXT AS reading
        FROM times ORDER BY 1, 2;""",
    )


def test_every_zone_agrees_with_zoneinfo(tally):
    zoneinfo.reset_tzpath([ZONEINFO])  # some builds of Python bring their own
    zoneinfo.ZoneInfo.clear_cache()
    zones = zoneinfo.available_timezones() - {"localtime"}
    years = [1850, 1944, 1985, 2023, 2025, 2037, 2038, 2090, 2499, 2500, 7000]
    times = [datetime(year, 1, 9) + timedelta(days=61 * i) for year in years for i in range(6)]

    rows = tally.views(write_conversions(tally, zones, times))["readings"]

    assert len(rows) == len(zones) * len(times)
    for row in rows:
        instant = datetime.fromisoformat(row["utc"]).replace(tzinfo=UTC)
        reading = instant.astimezone(zoneinfo.ZoneInfo(row["zone"])).replace(tzinfo=None)
        assert row["reading"] == str(reading), row


def test_zones_agree_with_duckdb_on_each_day_of_recent_years(tally):
    zones = ["America/Mexico_City", "Africa/Cairo", "Asia/Almaty", "America/Nuuk", "PST", "CTT"]
    times = [datetime(2022, 1, 1) + timedelta(hours=23 * i) for i in range(1500)]
    pipeline = write_conversions(tally, zones, times)
    assert tally.views(pipeline)["readings"] == oracle.Oracle(pipeline).rows("readings")


def test_an_old_name_works_on_a_system_that_has_only_the_new(tally):
    folder = tally.directory / "zoneinfo"
    (folder / "Asia").mkdir(parents=True)
    # Other rules under the new name show that they are what is read.
    shutil.copy(f"{ZONEINFO}/Asia/Tokyo", folder / "Asia/Kolkata")
    tally.env["TZDIR"] = str(folder)
    assert tally.views(write_pipeline(tally, "Asia/Calcutta"))["clock"] == [{"reading": "21:00"}]


def test_missing_or_damaged_rules_are_an_error(tally):
    folder = tally.directory / "zoneinfo"
    tally.env["TZDIR"] = str(folder)
    pipeline = write_pipeline(tally, "Africa/Cairo")
    assert "install the package tzdata" in tally("run", pipeline, status=1).stderr

    (folder / "Africa").mkdir(parents=True)
    (folder / "Africa/Cairo").write_bytes(b"TZif2")
    assert "Africa/Cairo is damaged" in tally("run", pipeline, status=1).stderr

    assert tally.views(write_pipeline(tally, "GMT+8"))["clock"] == [{"reading": "20:00"}]


def test_rules_that_change_under_a_stored_row_stop_serve_until_the_view_is_renamed(
    tally, kafka, redis, topics, name
):
    def serve(view, rules, status=0):
        shutil.copy(f"{ZONEINFO}/{rules}", folder / "Cairo")
        path = tally.write(
            f"{name}.sql",
            f"""CREATE TABLE users (id INT PRIMARY KEY, ts TIMESTAMP)
            WITH (topic = '{name}', format = 'json');
            CREATE VIEW {view} AS SELECT hour(from_utc_timestamp(ts, 'Africa/Cairo')) AS h,
                count(*) AS n FROM users GROUP BY 1 ORDER BY 1;""",
        )
        return tally("serve", path, "--state", "state", "--exit-at-end", status=status).stderr

    def send(id_, time):
        topics.send(name, [json.dumps({"id": id_, "ts": f"2025-07-01 {time}"})])

    folder = tally.directory / "zoneinfo/Africa"
    folder.mkdir(parents=True)
    tally.env["TZDIR"] = str(folder.parent)
    topics.create(name)
    send(1, "12:00")
    send(2, "12:00")
    serve("hours", "Africa/Maputo")

    send(1, "18:00")
    assert "rename the views that depend on it" in serve("hours", "Africa/Cairo", status=1)
    serve("renamed", "Africa/Cairo")
    assert read_rows(redis.client(), name, "renamed") == [{"h": 15, "n": 1}, {"h": 21, "n": 1}]
