"""What goes wrong is reported with its place and its cause, and no row is lost in silence."""

import socket

import pytest

SALES = """\
CREATE TABLE sales (shop INT, amount BIGINT, code TEXT) WITH (topic = '{name}', format = 'json');
CREATE VIEW total AS SELECT count(*) AS sales FROM sales;
"""
GOOD_ROWS = "shop,amount,code\n1,10,7\n2,20,8\n"
BAD_ROW = GOOD_ROWS + "3,thirty,9\n4,40,10\n"
AMOUNTS = "CREATE VIEW amounts AS SELECT sum(amount) AS amount FROM sales;\n"


def sales(tally, name, views=""):
    return tally.write(f"{name}.sql", SALES.format(name=name) + views)


def assert_mentions(message, *parts):
    for part in parts:
        assert part in message


@pytest.fixture
def closed_port():
    """An address on loopback that we hold, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def test_a_bad_row_fails_run(tally, name):
    tally.write("sales.csv", BAD_ROW)
    result = tally("run", sales(tally, name, AMOUNTS), "sales=sales.csv", status=1)
    assert_mentions(result.stderr, "sales.csv:4", "amount", "thirty")
    assert result.stdout == ""


def test_rejects_sets_a_bad_row_aside(tally, name):
    tally.write("sales.csv", BAD_ROW)
    views = tally.views(sales(tally, name, AMOUNTS), "sales=sales.csv", "--rejects", "rejects")
    assert views == {"total": [{"sales": 3}], "amounts": [{"amount": 70}]}
    assert "3,thirty,9" in (tally.directory / "rejects").read_text()


def test_replay_sends_nothing_from_a_file_with_a_bad_row(tally, kafka, name):
    pipeline = sales(tally, name)
    tally("replay", pipeline, f"sales={tally.write('good.csv', GOOD_ROWS)}")
    result = tally("replay", pipeline, f"sales={tally.write('bad.csv', BAD_ROW)}", status=1)
    assert_mentions(result.stderr, "bad.csv:4", "amount", "thirty")
    assert len(kafka.kcat("-C", "-e", "-t", name).splitlines()) == 2


def test_a_missing_file_is_named(tally, name):
    result = tally("run", sales(tally, name), "sales=absent.csv", status=1)
    assert_mentions(result.stderr, "absent.csv", "No such file")


@pytest.mark.parametrize("command", ["check", "run"])
@pytest.mark.parametrize(
    ("view", "culprit", "cause"),
    [
        ("CREATE VIEW v AS SELECT sum(amuont) AS n FROM sales;", "amuont", "amount"),
        ("CREATE VIEW v AS SELECT count(*) AS n FROM sails;", "sails", "sales"),
        ("CREATE VIEW v AS SELECT shop FROM sales WHERE ORDER BY shop;", "ORDER", "syntax"),
    ],
)
def test_wrong_sql_gets_its_line_and_a_caret(tally, name, command, view, culprit, cause):
    message = tally(command, sales(tally, name, view), status=1).stderr
    lines = message.splitlines()
    shown = next(index for index, line in enumerate(lines) if view in line)
    assert lines[shown + 1].index("^") == lines[shown].index(culprit)
    assert f"{name}.sql:3" in message
    assert cause in message.replace(view, "")


def test_replay_names_an_unreachable_broker(tally, name, closed_port):
    rows = f"sales={tally.write('sales.csv', GOOD_ROWS)}"
    result = tally("replay", sales(tally, name), rows, "--brokers", closed_port, status=1)
    assert_mentions(result.stderr, closed_port, "refused")


def test_serve_names_an_unreachable_broker(tally, redis, name, closed_port):
    result = tally("serve", sales(tally, name), "--state", "s", "--brokers", closed_port, status=1)
    assert_mentions(result.stderr, closed_port, "refused")


@pytest.mark.parametrize("command", ["run", "serve", "top"])
def test_an_unreachable_redis_is_named(tally, kafka, name, closed_port, command):
    pipeline, rows = sales(tally, name), f"sales={tally.write('sales.csv', GOOD_ROWS)}"
    tally("replay", pipeline, rows)
    arguments = {"run": [pipeline, rows], "serve": [pipeline, "--state", "state"], "top": []}
    result = tally(command, *arguments[command], "--redis", f"redis://{closed_port}", status=1)
    assert_mentions(result.stderr, closed_port, "refused")
