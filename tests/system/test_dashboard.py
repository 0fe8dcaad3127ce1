"""The dashboard, in headless Chromium."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ChromeOptions, ChromeService, Keys

from harness.binary import wait_until
from harness.examples import EXAMPLES, example_sql, generate
from harness.pipeline import operands
from harness.web import Web

SCRIPT = "<script>alert(1)</script>"
IMAGE = "<img src=x onerror=alert(2)>"
TOKEN = "0123456789abcdef-token"
SQL = """
CREATE TABLE sales (user_id BIGINT, shop TEXT, item TEXT) WITH (topic = '{name}');
CREATE VIEW total AS SELECT count(*) AS sales FROM sales;
CREATE VIEW top_items AS
SELECT item, count(*) AS sold FROM sales GROUP BY item ORDER BY sold DESC, item LIMIT 10;
CREATE VIEW top_users AS
SELECT user_id, count(*) AS sold FROM sales GROUP BY user_id ORDER BY sold DESC LIMIT 10;
CREATE VIEW shop_best AS SELECT shop, item, sold FROM (
    SELECT shop, item, count(*) AS sold,
           row_number() OVER (PARTITION BY shop ORDER BY count(*) DESC, item) AS place
    FROM sales GROUP BY shop, item) ranked WHERE place <= 2 ORDER BY shop, sold DESC;
CREATE VIEW tastes WITH (profile = 'user_id') AS
SELECT user_id, item AS tag_id, item AS tag_name, '口味' AS tag_type, count(*) AS count
FROM sales GROUP BY user_id, item;
"""
HEADER = "user_id,shop,item\n"
USER = "9007199254740993"  # which a double cannot hold
EARLY = f"{USER},north,{SCRIPT}\n" * 3 + f"{USER},north,绿茶\n" * 2 + f"7,south,{IMAGE}\n"
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
           --disable-component-update --disable-sync --disable-dev-shm-usage"""


class Page:
    """An alert would make the next call fail."""

    def __init__(self, driver):
        self.driver = driver

    def open(self, web, width=1400):
        metrics = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.driver.get(web.url)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.driver.execute_script(script, selector)

    def wait_for(self, selector, texts):
        wait_until(lambda: self.texts(selector) == texts)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)


@pytest.fixture(scope="module")
def page():
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert browser and driver, "`deploy/setup test` installs Chromium and its driver"
    options = ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, ChromeService(driver)) as started:
        yield Page(started)


def test_boards_follow_a_replay_and_text_stays_text(page, tally, kafka, redis, name):
    sql = tally.write(f"{name}.sql", SQL.format(name=name))
    tally("replay", sql, f"sales={tally.write('early.csv', HEADER + EARLY)}")
    web = Web(tally.start("serve", sql, "--state", "state", "--http", "0"))
    page.open(web)
    page.wait_for("[data-view=top_items] .label", [SCRIPT, "绿茶", IMAGE])
    page.wait_for("[data-view=top_users] .label", [USER, "7"])
    page.wait_for("#state strong", ["Live"])
    page.driver.execute_script("window.notReloaded = true")

    # The replay would take minutes, so whatever shows meanwhile shows while it runs.
    late = tally.write("late.csv", HEADER + "7,south,绿茶\n" * 50_000)
    replay = tally.start("replay", sql, f"sales={late}", "--rate", "100")
    page.wait_for("[data-view=top_items] .label", ["绿茶", SCRIPT, IMAGE])
    totals = set()
    replay.wait_until(
        lambda: totals.update(page.texts("[data-view=total] strong")) or len(totals) > 2
    )
    assert replay.process.poll() is None
    replay.kill()

    page.wait_for("[data-view=shop_best] .label", [SCRIPT, "绿茶"])
    page.find("[data-view=shop_best] option[value=south]").click()
    page.wait_for("[data-view=shop_best] .label", ["绿茶", IMAGE])

    page.find("#search input").send_keys(USER, Keys.ENTER)
    page.wait_for("dialog[open] :is(h2, dt, .label)", [f"User {USER}", "口味", SCRIPT, "绿茶"])
    page.find("dialog button").click()
    page.find("[data-view=total] .heading button").click()
    assert "SELECT count(*) AS sales FROM sales" in page.texts("dialog[open] pre")[0]
    page.find("dialog button").click()
    page.find("[data-view=top_items] .controls button").click()
    page.wait_for("dialog[open] td:first-child", ["绿茶", SCRIPT, IMAGE])
    page.find("dialog button").click()

    assert page.texts("body script, main img, dialog img") == []
    assert page.driver.execute_script("return window.notReloaded")
    assert page.driver.get_log("browser") == []
    fetched = page.driver.execute_script(
        "return performance.getEntriesByType('resource').map((entry) => entry.name)"
    )
    assert fetched and all(url.startswith(web.url) for url in fetched)

    web.process.stop()
    page.wait_for("#state strong", ["Offline"])
    assert "last updated" in page.find("#warning").text


def test_it_asks_for_the_token_and_says_when_it_is_stale(page, tally, redis, name):
    sql = tally.write(f"{name}.sql", SQL.format(name=name))
    tally("run", sql, "sales=-", "--redis", redis.address, stdin=HEADER + EARLY)
    tally.env["TALLY_HTTP_TOKEN"] = TOKEN
    page.open(Web(tally.start("web", "--pipeline", name, "--http", "0")))
    page.wait_for("#state strong", ["Locked"])
    page.find("#token").send_keys("wrong", Keys.ENTER)
    page.wait_for("#sign-in p", ["That token was not accepted."])
    page.find("#token").send_keys(TOKEN, Keys.ENTER)
    page.wait_for("[data-view=total] strong", ["6"])
    assert not page.find("#warning").is_displayed()

    folder = {"behavior": "allow", "downloadPath": str(tally.directory)}
    page.driver.execute_cdp_cmd("Browser.setDownloadBehavior", folder)
    page.find("[data-view=total] .heading button:last-child").click()
    saved = tally.directory / "total.csv"
    wait_until(lambda: saved.exists() and saved.read_text("utf-8") == "\ufeffsales\n6\n")

    east = {"id": "east", "shards": [0, 1, 2, 7], "partitions": ["t:3"], "state_bytes": 1024}
    report = json.dumps({"instances": [east]})
    redis.client().hset(f"tally:{{{name}}}", mapping={"time": 1000, "status": report})
    page.wait_for("#state strong", ["Stale"])
    assert "stopped publishing" in page.find("#warning").text
    page.find("#state").click()
    assert page.texts("#panel td")[:4] == ["east", "0-2 7", "t:3", "1.0 KiB"]

    outage = {"time": 2000, "cause": "Kafka at k:9092: connection refused"}
    redis.client().hset(f"tally:{{{name}}}::outage", mapping=outage)
    page.wait_for("#state strong", ["Disconnected"])
    assert "out of date. Kafka at k:9092: connection refused." in page.find("#warning").text


def test_instants_show_their_offset(page, tally, redis, name):
    sql = tally.write(
        f"{name}.sql",
        """SET timezone = 'America/New_York';
        CREATE TABLE visits (seen TIMESTAMPTZ);
        CREATE VIEW hourly AS
        SELECT seen, count(*) AS n FROM visits GROUP BY seen ORDER BY seen;""",
    )
    rows = "seen\n" + "".join(f"2024-11-03T0{hour}:00:00Z\n" for hour in (4, 5, 6, 9))
    tally("run", sql, "visits=-", "--redis", redis.address, stdin=rows)
    page.open(Web(tally.start("web", "--pipeline", name, "--http", "0")))
    wait_until(lambda: page.texts("[data-view=hourly][data-figure=line]"))
    page.find("[data-view=hourly] .controls button").click()
    times = ["00:00:00-04", "01:00:00-04", "01:00:00-05", "04:00:00-05"]
    page.wait_for("dialog[open] td:first-child", [f"2024-11-03 {time}" for time in times])
    assert page.driver.get_log("browser") == []


FIGURES = {
    "members": {"sex_by_month": "line", "brands_by_level": "table"},
    "phones": {"top_brands": "bars", "comment_length": "tile"},
    "retail": {"by_weekday": "columns", "by_month": "line", "commonest_card": "tile"},
    "tmall": {"daily_trend": "line", "by_gender": "columns", "brand_top_items": "bars"},
    "tv": {"top_viewers": "bars", "longest_viewings": "table"},
}


def test_each_example_lays_itself_out_on_a_phone(page, tally, redis, name, tmp_path):
    for example in EXAMPLES:
        files = operands(generate(example, tmp_path / example, 10_000))
        flags = "--redis", redis.address, "--pipeline", name + example, "--http", "0"
        web = Web(tally.start("run", example_sql(example), *files, *flags, "--out", "out"))
        web.process.wait_until(lambda web=web: "stays up" in web.process.log)
        web.process.wait_until(lambda web=web: '"finished"' in web.ask("/api/status").text)
        page.open(web, width=360)
        views = [view for view in web.get("/api/views")["views"] if view["kind"] != "tags"]
        wait_until(lambda views=views: len(page.texts("[data-figure]")) == len(views))
        for view, figure in FIGURES[example].items():
            assert page.find(f"[data-view={view}]").get_attribute("data-figure") == figure, view
        assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
        assert not any(page.texts(".note")) and page.driver.get_log("browser") == []
        web.process.stop()
