"""What `tally serve` makes of topics that other programs write and change."""

import hashlib
import hmac
import json

import msgpack
import pytest

from harness.binary import MASK_KEY
from harness.published import read_rows
from harness.shop import events
from harness.topics import Topics


def test_json_from_kcat_counts_and_offsets_are_committed(shop, kafka, topics, name):
    shop.declare(options=", format = 'json'")
    topics.create(name)
    kafka.kcat("-P", "-t", name, stdin=b'{"n":1}\n{"x":0,"N":"20"}\n[["n"],[300],[null]]\n')
    shop.serve()
    assert shop.totals() == [(4, 321)]
    assert topics.committed(f"tally-{name}", name) == 3


def test_only_committed_transactions_count(shop, kafka, topics, name):
    topics.create(name)
    producer = topics.producer(name)

    def transact(number, end):
        producer.begin_transaction()
        producer.produce(name, *events(number))
        producer.flush()
        end()

    transact(1, producer.commit_transaction)
    transact(20, producer.abort_transaction)
    transact(300, lambda: None)
    shop.serve()
    assert shop.totals() == [(1, 1)]

    producer.commit_transaction()
    transact(4000, producer.abort_transaction)
    shop.serve()
    assert shop.totals() == [(2, 301)]


def test_a_new_pipeline_starts_where_it_is_told(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, events(1), timestamp=1_500_000_000_000)
    topics.send(name, events(20), timestamp=1_600_000_000_000)
    shop.serve("--from", "2020-01-01")
    assert shop.totals() == [(1, 20)]

    shop.serve("--from", "latest", state="late")
    topics.send(name, events(300))
    shop.serve("--from", "latest", state="late")
    assert shop.totals() == [(1, 300)]


def test_tombstones_delete_and_raw_values_are_masked_like_replayed_ones(shop, kafka, topics, name):
    shop.declare("mail TEXT PRIMARY KEY, n INT", ", mask = 'mail'", "SELECT mail, n FROM events")
    shop.tally("replay", shop.path, shop.tally.write("in.csv", "mail,n\nann,1\nbob,2\n"))
    topics.send(name, [msgpack.packb({"mail": "ann", "n": 3})], key="ann")
    topics.send(name, [None], key="bob")
    topics.send(name, [msgpack.packb({"mail": "eve", "n": "x"})], key="eve")
    shop.serve()
    digest = hmac.new(MASK_KEY.encode(), b"ann", hashlib.sha256).hexdigest()
    assert shop.rows() == [{"mail": digest, "n": 3}]
    assert [(row["key"], row["value"]) for row in shop.letters()] == [("(masked)", "(masked)")]


def test_two_tables_may_share_a_topic(shop, kafka, topics, name):
    shop.path.write_text(
        f"""CREATE TABLE a (n INT) WITH (topic = '{name}');
        CREATE TABLE b (n TEXT) WITH (topic = '{name}');
        CREATE VIEW v AS SELECT count(*) c, sum(a.n) s FROM a JOIN b ON a.n::TEXT = b.n;"""
    )
    topics.create(name)
    topics.send(name, events(1, 20))
    shop.serve()
    assert shop.totals() == [(2, 21)]


@pytest.mark.threads
def test_a_late_topic_and_added_partitions_are_picked_up(shop, kafka, topics, name):
    serve = shop.start()
    serve.wait_until(lambda: "does not exist yet" in serve.log)
    topics.create(name)
    topics.send(name, events(1))
    serve.wait_until(lambda: shop.totals() == [(1, 1)])
    topics.grow(name, 2)
    topics.send(name, events(20), partition=1)
    serve.wait_until(lambda: shop.totals() == [(2, 21)])

    topics.delete(name)
    serve.wait(status=1)
    assert f"topic {name} was deleted" in serve.log


def test_a_broker_restart_is_ridden_out(shop, private_kafka, name):
    topics = Topics(private_kafka.address)
    topics.create(name)
    topics.send(name, events(1))
    serve = shop.start()
    serve.wait_until(lambda: shop.totals() == [(1, 1)])
    private_kafka.stop()
    private_kafka.start()
    topics.send(name, events(20))
    serve.wait_until(lambda: shop.totals() == [(2, 21)])

    private_kafka.kill()
    serve.stop()


def test_records_lost_to_retention_stop_it_unless_accepted(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, events(1))
    shop.serve()
    topics.send(name, events(20, 300, 4000))
    topics.delete_before(name, 3)
    assert "offsets 1 to 2, which Kafka has deleted" in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == [(2, 4001)]


def test_a_recreated_topic_is_noticed_even_when_it_is_longer(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, events(1))
    shop.serve()
    topics.delete(name)
    topics.create(name)
    topics.send(name, events(20, 300))
    assert f"topic {name} was recreated" in shop.serve(status=1)
    shop.serve("--accept-data-loss")
    assert shop.totals() == [(3, 321)]


def test_a_wrong_format_stops_it_with_the_cause(shop, kafka, topics, name):
    topics.create(name)
    topics.send(name, [json.dumps({"n": 1}).encode()] * 30)
    stderr = shop.serve(status=1)
    assert "nearly every record" in stderr and "format = 'json'" in stderr

    shop.serve("--accept-bad-records", state="stubborn")
    assert len(shop.letters()) == 30
    shop.declare(options=", format = 'json'")
    shop.serve(state="corrected")
    assert shop.totals() == [(30, 30)]
    assert shop.letters() == []


@pytest.mark.threads
def test_a_bad_record_is_set_aside_intact_and_listed_once(shop, kafka, topics, name):
    bad = msgpack.packb([["n"], [20], ["x"]])
    topics.create(name)
    topics.send(name, [*events(1), bad, *events(300)], key="k", headers={"trace": "t"})
    assert "1 bad record" in shop.serve()
    shop.serve(state="as_after_a_crash")
    assert shop.totals() == [(2, 301)]

    first = topics.read(f"tally-{name}-dead-letters")[0]
    assert (first.key(), first.value(), dict(first.headers())["trace"]) == (b"k", bad, b"t")
    (letter,) = shop.letters()
    assert (letter["topic"], letter["partition"], letter["offset"]) == (name, 0, 1)
    assert letter["cause"] == "row 2: column n: 'x' is not a valid INTEGER"


@pytest.mark.threads
def test_a_letter_sent_again_counts_once(shop, kafka, topics, name):
    view = "SELECT count(*) c, sum(m) s FROM events"
    shop.declare("n INT, m TINYINT GENERATED ALWAYS AS (n) STORED", view=view)
    topics.create(name)
    topics.send(name, [*events(1, 5_000_000_000), msgpack.packb([["n"], [20], [300], [2]])])
    shop.serve()
    assert shop.totals() == [(3, 23)]
    assert [(row["offset"], row["row"]) for row in shop.letters()] == [(1, None), (2, 2)]

    shop.declare("n BIGINT, m BIGINT GENERATED ALWAYS AS (n) STORED", view=view)
    shop.serve()
    assert "sent 2 dead letters" in shop.tally("dead-letters", shop.path, "--resend").stderr
    assert "sent 0 dead letters" in shop.tally("dead-letters", shop.path, "--resend").stderr
    for state in ["state", "afresh"]:
        shop.serve(state=state)
        assert shop.totals() == [(5, 5_000_000_323)]

    shop.serve("--pipeline", f"{name}_staging", state="staging")
    assert read_rows(shop.client, f"{name}_staging", "v") == shop.rows()
