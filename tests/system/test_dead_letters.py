"""Dead letters: what they give away, and what sending them again does to a table."""

import hashlib
import hmac
import json

import pytest

from harness.binary import MASK_KEY
from harness.cluster import Cluster
from harness.users import COMPACTED, Users

JSON = ", format = 'json'"
ROWS = "SELECT id, n FROM events"
TOO_BIG = 5_000_000_000
MAIL = "ann@example.com"


def record(**fields):
    return json.dumps(fields).encode()


def digest(text):
    return hmac.new(MASK_KEY.encode(), text.encode(), hashlib.sha256).hexdigest()


def letter_topic(shop):
    return f"tally-{shop.name}-dead-letters"


def stored_bytes(topics, topic):
    return repr([(m.key(), m.value(), m.headers()) for m in topics.read(topic)])


def resend(shop, status=0):
    return shop.tally("dead-letters", shop.path, "--resend", status=status).stderr


def table(shop):
    return {row["id"]: row["n"] for row in shop.rows()}


def compacted(topics, topic):
    """What Kafka's compaction keeps of a topic of one partition."""
    last = {message.key(): message.value() for message in topics.read(topic)}
    return {row["id"]: row["n"] for row in map(json.loads, filter(None, last.values()))}


def empty(topics, topic):
    topics.delete_before(topic, -1)


def test_letters_of_a_masked_table_are_encrypted_and_come_back_whole(shop, kafka, topics, name):
    options, view = f"{JSON}, mask = 'id'", "SELECT id, n FROM events"
    shop.declare("id TEXT, n INT", options, view)
    topics.create(name)
    value, headers = record(id=MAIL, n=TOO_BIG), [("to", MAIL.encode()), ("a", b""), ("a", None)]
    topics.send(name, [value], key=MAIL, headers=headers)
    shop.serve()
    assert MAIL not in stored_bytes(topics, letter_topic(shop))
    (letter,) = shop.letters()
    assert letter["cause"] == "column n: the value is out of range for INTEGER"

    shop.declare("id TEXT, n BIGINT", options, view)
    shop.serve()
    shop.tally.env["TALLY_MASK_KEY"] = "another"
    assert "another TALLY_MASK_KEY" in resend(shop, status=1)
    del shop.tally.env["TALLY_MASK_KEY"]
    assert "set TALLY_MASK_KEY" in resend(shop, status=1)
    assert shop.letters() == [letter]

    shop.tally.env["TALLY_MASK_KEY"] = MASK_KEY
    assert "sent 1 dead letter " in resend(shop)
    copy = topics.read(name)[-1]
    assert (copy.key(), copy.value(), copy.headers()[:3]) == (MAIL.encode(), value, headers)
    shop.serve()
    assert table(shop) == {digest(MAIL): TOO_BIG}


def test_a_table_beside_a_masked_one_on_its_topic_gives_nothing_away(shop, kafka, topics, name):
    shop.path.write_text(
        f"""CREATE TABLE people (mail TEXT) WITH (topic = '{name}'{JSON}, mask = 'mail');
        CREATE TABLE amounts (n INT) WITH (topic = '{name}'{JSON});
        CREATE VIEW v AS SELECT mail, n FROM people CROSS JOIN amounts;"""
    )
    topics.create(name)
    topics.send(name, [record(mail=MAIL, n="x")])
    shop.serve()
    assert [letter["table"] for letter in shop.letters()] == ["amounts"]
    assert MAIL not in stored_bytes(topics, letter_topic(shop)) + repr(shop.letters())


def test_letters_that_are_not_encrypted_list_without_values_and_resend(shop, kafka, topics, name):
    shop.declare("id TEXT, n INT", JSON, ROWS)
    topics.create(name)
    topics.send(name, [record(id="7", n=f"'{MAIL}")])
    shop.serve()
    shop.declare("id TEXT, n TEXT", f"{JSON}, mask = 'n'", ROWS)
    (letter,) = shop.letters()
    assert letter["cause"] == "column n: the value is not a valid INTEGER"
    assert letter["value"] == "(masked)"
    shop.serve()
    resend(shop)
    shop.serve()
    assert table(shop) == {"7": digest(f"'{MAIL}")}


def send_keyed(topics, name, *records):
    producer = topics.producer()
    for key, value in records:
        producer.produce(name, value, key=key)
    producer.flush()


def test_a_letter_is_not_sent_over_a_newer_record(shop, kafka, topics, name):
    shop.declare("id TEXT PRIMARY KEY, n INT", JSON, ROWS)
    topics.create(name, config=COMPACTED)
    send_keyed(
        topics,
        name,
        *[(key, record(id=key, n=TOO_BIG)) for key in ["replaced", "deleted", "twice", "alone"]],
        ("replaced", record(id="replaced", n=1)),
        ("deleted", None),
        ("twice", record(id="twice", n=TOO_BIG + 1)),
    )
    shop.serve()
    shop.declare("id TEXT PRIMARY KEY, n BIGINT", JSON, ROWS)
    shop.serve()
    log = resend(shop)

    expected = {"replaced": 1, "twice": TOO_BIG + 1, "alone": TOO_BIG}
    assert compacted(topics, name) == expected
    assert "sent 2 dead letters" in log and "took 3 off the list" in log
    assert shop.letters() == []
    for state in ["state", "afresh"]:
        shop.serve(state=state)
        assert table(shop) == expected


def test_a_letter_does_not_revive_a_row_whose_tombstone_is_gone(shop, kafka, topics, name):
    users = Users(shop, topics)
    topics.create(name, config=COMPACTED)
    users.put(1, "gone", rev=TOO_BIG)
    users.put(2, "kept", rev=TOO_BIG)
    users.delete(1)
    users.serve()
    users.compact()
    shop.path.write_text(shop.path.read_text().replace("rev INT", "rev BIGINT"))
    resend(shop)
    assert users.serve() == users.serve(state="afresh") == {2: "kept"}


def test_rows_that_arrive_during_a_resend_stay_last(shop, kafka, topics, name):
    shop.declare("id INT PRIMARY KEY, n INT", JSON, ROWS)
    topics.create(name)
    send_keyed(topics, name, *[(str(key), record(id=key, n=TOO_BIG)) for key in range(900)])
    shop.serve("--accept-bad-records")
    shop.declare("id INT PRIMARY KEY, n BIGINT", JSON, ROWS)

    producer = topics.producer()
    resending = shop.tally.start("dead-letters", shop.path, "--resend")
    expected = dict.fromkeys(range(900), TOO_BIG)
    for key in expected:
        if resending.process.poll() is not None:
            break
        producer.produce(name, record(id=key, n=1), key=str(key))
        producer.flush()
        expected[key] = 1
    resending.process.wait()
    resend(shop)
    assert compacted(topics, name) == expected


@pytest.mark.parametrize("version", ["v", "w"])
def test_with_versions_only_a_greater_one_holds_a_letter_back(shop, kafka, topics, name, version):
    columns = "id TEXT PRIMARY KEY, v INT, w INT GENERATED ALWAYS AS (v + 1) STORED, n "
    options = f"{JSON}, version = '{version}'"
    shop.declare(columns + "INT", options, ROWS)
    topics.create(name)
    later = {"lower": 4, "equal": 5, "greater": 6}
    send_keyed(topics, name, *[(key, record(id=key, v=5, n=TOO_BIG)) for key in later])
    send_keyed(topics, name, *[(key, record(id=key, v=v, n=1)) for key, v in later.items()])
    shop.serve()
    assert "left 3 waiting" in resend(shop)

    shop.declare(columns + "BIGINT", options, ROWS)
    shop.serve()
    resend(shop)
    shop.serve()
    assert table(shop) == compacted(topics, name) == {"lower": TOO_BIG, "equal": 1, "greater": 1}


@pytest.mark.parametrize("version", ["ts", "same"])
def test_versions_in_a_repeated_hour_go_by_the_instant(shop, kafka, topics, name, version):
    def declare(kind):
        same = "same TIMESTAMP GENERATED ALWAYS AS (ts) STORED"
        columns = f"id TEXT PRIMARY KEY, ts TIMESTAMP, {same}, n {kind}"
        shop.declare(columns, f"{JSON}, version = '{version}'", ROWS)
        shop.path.write_text(f"SET timezone = 'America/New_York'; {shop.path.read_text()}")

    declare("INT")
    topics.create(name)
    early, late = "2024-11-03T05:50:00Z", "2024-11-03T06:10:00Z"
    rows = [("a", late, TOO_BIG), ("a", early, 1), ("b", early, TOO_BIG), ("b", late, 1)]
    send_keyed(topics, name, *[(key, record(id=key, ts=ts, n=n)) for key, ts, n in rows])
    shop.serve()
    declare("BIGINT")
    resend(shop)
    shop.serve()
    assert table(shop) == compacted(topics, name) == {"a": TOO_BIG, "b": 1}


def test_a_copy_does_not_replace_a_row_that_only_the_state_holds(shop, kafka, topics, name):
    shop.declare("id TEXT PRIMARY KEY, n INT, unread INT", JSON, ROWS)
    topics.create(name)
    topics.send(name, [record(id="a", n=1, unread="x"), record(id="a", n=2)], key="a", timestamp=9)
    shop.serve()
    empty(topics, name)
    shop.declare("id TEXT PRIMARY KEY, n INT", JSON, ROWS)
    resend(shop)
    shop.serve()
    assert table(shop) == {"a": 2}


def test_another_pipeline_keeps_a_row_of_which_only_the_copy_is_left(shop, kafka, topics, name):
    shop.declare("id TEXT PRIMARY KEY, n INT", JSON, ROWS)
    topics.create(name)
    topics.send(name, [record(id="a", n=TOO_BIG)], key="a")
    shop.serve()
    shop.declare("id TEXT PRIMARY KEY, n BIGINT", JSON, ROWS)
    resend(shop)
    topics.delete_before(name, 1)
    shop.name = f"{name}_staging"
    shop.serve("--pipeline", shop.name, state="staging")
    assert table(shop) == {"a": TOO_BIG}


SUM = "SELECT count(*) c, sum(m) s FROM events"
NARROW = "n INT, m TINYINT GENERATED ALWAYS AS (n) STORED"
WIDE = "n BIGINT, m BIGINT GENERATED ALWAYS AS (n) STORED"
EVENTS = [record(n=1), record(n=TOO_BIG), record(n=TOO_BIG), b'[["n"],[20],[300],[2]]']
TOTALS = [(6, 2 * TOO_BIG + 323)]


@pytest.fixture
def corrected(shop, kafka, topics, name):
    """Two equal records and a row of a batch are dead letters, and would now pass."""
    shop.declare(NARROW, JSON, SUM)
    topics.create(name, partitions=2)
    topics.send(name, EVENTS, partition=0, timestamp=1_700_000_000_000)
    shop.serve()
    shop.declare(WIDE, JSON, SUM)
    shop.serve()
    return shop


def rebuild(shop):
    shop.declare(WIDE, JSON, f"{SUM} WHERE n > 0")
    assert "built from the topics" in shop.serve()


@pytest.mark.parametrize("lose", [empty, lambda topics, topic: topics.delete(topic)])
@pytest.mark.parametrize("copies_were_read", [True, False])
def test_a_copy_counts_once_after_its_note_is_gone(corrected, topics, lose, copies_were_read):
    shop = corrected
    resend(shop)
    if copies_were_read:
        shop.serve()
    lose(topics, letter_topic(shop))
    rebuild(shop)
    assert shop.totals() == TOTALS
    shop.serve(state="afresh")
    assert shop.totals() == TOTALS


def test_a_copy_that_names_no_original_counts_once_too(corrected, topics, name):
    """Earlier releases sent such copies."""
    shop, reader = corrected, f"{name}/events"
    copies = [record(n=TOO_BIG), record(n=TOO_BIG), b'[["n"],[300]]']
    headers = {"tally-only-for": reader}
    topics.send(name, copies, key=reader, headers=headers, partition=1, timestamp=1_700_000_000_000)
    shop.serve()
    empty(topics, letter_topic(shop))
    rebuild(shop)
    assert shop.totals() == TOTALS
    shop.serve(state="afresh")
    assert shop.totals() == TOTALS


def test_a_letter_sent_while_serve_tries_it_again_counts_once(corrected, topics, name):
    shop = corrected
    letters = topics.read(letter_topic(shop))
    shop.state.rename(shop.state.with_name("lost"))
    serve = shop.start()
    serve.wait_until(lambda: shop.totals() == TOTALS and shop.letters() == [])
    for letter in letters:  # as they stood when a resend that began a moment earlier read them
        topics.send(letter_topic(shop), [letter.value()], headers=letter.headers())
    assert "sent 3 dead letters" in resend(shop)
    serve.wait_until(lambda: topics.committed(f"tally-{name}", name) > len(EVENTS) + 3)
    serve.stop()
    assert shop.totals() == TOTALS


def test_a_letter_sent_while_serve_tries_it_again_counts_once_after_a_restart(corrected, topics):
    shop = corrected

    def send_again(letters):
        for letter in letters:
            topics.send(letter_topic(shop), [letter.value()], headers=letter.headers())

    letters = topics.read(letter_topic(shop))
    shop.serve(state="afresh")
    withdrawals = topics.read(letter_topic(shop))[len(letters) :]
    send_again(letters)  # so that the resend reads them, and ends, before the withdrawals arrive
    assert "sent 3 dead letters" in resend(shop)
    send_again(withdrawals)
    for state in ["afresh", "again"]:
        shop.serve(state=state)
        assert shop.totals() == TOTALS


@pytest.mark.parametrize("restarts", [True, False])
def test_copies_whose_notes_were_gone_from_the_start_count_once(corrected, topics, name, restarts):
    """An open transaction hides the copies until the originals have been counted."""
    shop, barrier = corrected, topics.producer(name)
    barrier.begin_transaction()
    barrier.produce(name, record(n=1), partition=0)
    barrier.flush()
    resend(shop)
    topics.delete(letter_topic(shop))
    shop.state.rename(shop.state.with_name("lost"))
    shop.client.delete(f"tally:{{{name}}}")
    serve = shop.start()
    serve.wait_until(lambda: shop.totals() == TOTALS)
    if restarts:
        serve.stop()
    barrier.abort_transaction()
    topics.wait_for_transactions([(name, 0)])
    if restarts:
        serve = shop.start()
    serve.wait_until(lambda: topics.committed(f"tally-{name}", name) > len(EVENTS) + 4)
    serve.stop()
    assert shop.totals() == TOTALS
    rebuild(shop)
    assert shop.totals() == TOTALS


def test_a_record_that_is_sent_again_before_and_after_a_loss_counts_once(corrected, topics):
    shop = corrected
    resend(shop)
    topics.delete(letter_topic(shop))
    shop.state.rename(shop.state.with_name("lost"))
    shop.declare(NARROW, JSON, SUM)
    shop.serve()
    shop.declare(WIDE, JSON, SUM)
    assert "sent 3 dead letters" in resend(shop)
    for state in ["state", "afresh"]:
        shop.serve(state=state)
        assert shop.totals() == TOTALS


@pytest.mark.usefixtures("tidy_broker")
@pytest.mark.parametrize("lose", [empty, lambda topics, topic: topics.delete(topic)])
@pytest.mark.parametrize("state", ["state", "afresh"])
def test_a_cluster_counts_a_copy_once_after_its_note_is_gone(corrected, topics, lose, state):
    shop = corrected
    flags = ["--interval", "100ms", "-X", "session.timeout.ms=3000", "--state", state]
    cluster = Cluster(shop.tally, shop.client, shop.path, *flags, "--exit-at-end")
    if state == "state":
        cluster.add()
        cluster.wait()
    resend(shop)
    lose(topics, letter_topic(shop))
    cluster.add(), cluster.add()
    cluster.wait()
    assert shop.totals() == TOTALS


def test_a_letter_that_fails_again_stays_listed(shop, kafka, topics, name):
    shop.declare("n INT", JSON)
    topics.create(name)
    topics.send(name, [record(n=1), record(n="x")])
    shop.serve(state="lost")
    serve = shop.start()
    serve.wait_until(lambda: len(topics.read(letter_topic(shop))) == 3)
    resend(shop)
    serve.wait_until(lambda: [letter["offset"] for letter in shop.letters()] == [2])


def test_a_rebuild_passes_over_bad_records_whose_letters_are_gone(shop, kafka, topics, name):
    shop.declare("n INT", JSON)
    topics.create(name)
    topics.send(name, [record(n=1), record(n="x"), record(n=300)])
    shop.serve()
    empty(topics, letter_topic(shop))
    shop.declare("n SMALLINT", JSON)
    shop.serve()
    assert shop.totals() == [(2, 301)]
    shop.declare("n TINYINT", JSON)
    assert "no longer fit" in shop.serve(status=1)
