"""`tally replay`, judged by what an independent Kafka client finds in the topics."""

import hashlib
import hmac
import os
import random
import socket
import time

import msgpack
import pytest

from harness.binary import MASK_KEY

KILLS = int(os.environ.get("TALLY_REPLAY_KILLS", 3))  # 20 for the long version


def events_pipeline(tally, name, options="", columns="id INT, note TEXT"):
    table = f"CREATE TABLE events ({columns}) WITH (topic = '{name}'{options});"
    return tally.write(f"{name}.sql", f"{table} CREATE VIEW n AS SELECT count(*) FROM events;")


def events_file(tally, ids, name="events.csv"):
    return tally.write(name, "id,note\n" + "".join(f"{id_},n{id_}\n" for id_ in ids))


def sent_ids(topics, topic):
    ids = []
    for message in topics.read(topic):
        record = msgpack.unpackb(message.value())
        ids += [record["id"]] if isinstance(record, dict) else [row[0] for row in record[1:]]
    return sorted(ids)


def test_rows_arrive_as_maps_or_batches_with_every_stored_column(tally, topics, name):
    columns = (
        "id INT, price DECIMAL(6,2), ts TIMESTAMP, twice INT GENERATED ALWAYS AS (id*2) STORED"
    )
    pipeline = tally.write(
        f"{name}.sql",
        f"""SET timezone = 'Asia/Shanghai';
        CREATE TABLE a ({columns}) WITH (topic = '{name}_a');
        CREATE TABLE b ({columns}) WITH (topic = '{name}_b', format = 'json', batch_rows = 2);
        CREATE VIEW n AS SELECT count(*) FROM a;""",
    )
    file = tally.write("in.csv", "id,price,ts\n1,2.50,2020-01-01 08:00\n-2,,\n3,0,\n")
    tally("replay", pipeline, f"a={file}", f"b={file}", "--partitions", 1)

    assert [msgpack.unpackb(message.value()) for message in topics.read(f"{name}_a")] == [
        {"id": 1, "price": "2.50", "ts": msgpack.Timestamp(1577836800)},
        {"id": -2, "price": None, "ts": None},
        {"id": 3, "price": "0.00", "ts": None},
    ]
    assert [message.value() for message in topics.read(f"{name}_b")] == [
        b'[["id","price","ts"],[1,2.50,"2020-01-01T08:00:00"],[-2,null,null]]',
        b'[["id","price","ts"],[3,0.00,null]]',
    ]
    assert topics.setting(f"{name}_a", "retention.ms") == "-1"
    assert topics.setting(f"{name}_a", "cleanup.policy") == "delete"


def test_keyed_tables_go_first_in_order_and_partitioned_as_java_does(tally, kafka, topics, name):
    pipeline = tally.write(
        f"{name}.sql",
        f"""CREATE TABLE events (id INT, note TEXT) WITH (topic = '{name}_events');
        CREATE TABLE users (id INT PRIMARY KEY, n INT) WITH (topic = '{name}_users');
        CREATE TABLE prices (id INT, n INT, v INT, PRIMARY KEY (id, n))
            WITH (topic = '{name}_prices', version = 'v');
        CREATE VIEW n AS SELECT count(*) FROM events;""",
    )
    users = tally.write("users.csv", "id,n,v\n" + "".join(f"{n % 20},{n},1\n" for n in range(200)))
    tally(
        "replay", pipeline, f"events={events_file(tally, [1])}", f"users={users}", f"prices={users}"
    )

    messages = topics.read(f"{name}_users")
    topics.create(f"{name}_java", 4)
    keys = b"".join(b"%d:x\n" % key for key in range(20))
    kafka.kcat("-P", "-t", f"{name}_java", "-K:", "-X", "partitioner=murmur2", stdin=keys)
    for java in topics.read(f"{name}_java"):
        ours = [message for message in messages if message.key() == java.key()]
        assert {message.partition() for message in ours} == {java.partition()}
        assert [msgpack.unpackb(m.value())["n"] for m in ours] == [*range(int(java.key()), 200, 20)]
    (event,) = topics.read(f"{name}_events")
    assert max(message.timestamp() for message in messages) <= event.timestamp()
    assert b"[1,21]" in {message.key() for message in topics.read(f"{name}_prices")}
    assert topics.setting(f"{name}_users", "cleanup.policy") == "compact"
    assert topics.setting(f"{name}_prices", "cleanup.policy") == "delete"


def test_a_masked_value_reaches_neither_key_nor_value(tally, topics, name):
    pipeline = events_pipeline(tally, name, ", mask = 'note'", "id INT, note TEXT PRIMARY KEY")
    tally("replay", pipeline, tally.write("in.csv", "id,note\n1,ann@example.com\n"))

    digest = hmac.new(MASK_KEY.encode(), b"ann@example.com", hashlib.sha256).hexdigest()
    (message,) = topics.read(name)
    assert message.key() == digest.encode()
    assert msgpack.unpackb(message.value()) == {"id": 1, "note": digest}
    assert message.headers() == [("tally-masked", b"note")]


def test_a_bad_row_stops_the_replay_before_anything_is_sent(tally, topics, name):
    pipeline = events_pipeline(tally, name)
    file = events_file(tally, [*range(5000), "seven", 5000])
    stderr = tally("replay", pipeline, file, status=1).stderr
    assert "events.csv:5002" in stderr and "'seven'" in stderr
    assert topics.partitions(name) == 0

    tally("replay", pipeline, file, "--rejects", "bad.csv")
    assert sent_ids(topics, name) == list(range(5001))
    assert "seven" in (tally.directory / "bad.csv").read_text()


def test_naming_a_file_again_leaves_other_tables_alone(tally, topics, name):
    events_file(tally, [1, 2])
    tables = (
        f"CREATE TABLE {t} (id INT) WITH (topic = '{name}{t}', file = 'events.csv');" for t in "ab"
    )
    pipeline = tally.write("two.sql", "\n".join(tables))
    tally("replay", pipeline)
    sent = tally("replay", pipeline, "a=events.csv", "--again").stderr
    assert "a: sent 2 rows" in sent and "b: sent" not in sent


def test_a_file_is_replayed_once_unless_asked_again(tally, topics, name):
    pipeline = events_pipeline(tally, name)
    file = events_file(tally, [1, 2])
    tally("replay", pipeline, file)
    copy = events_file(tally, [1, 2], "copy.csv")
    assert "--again" in tally("replay", pipeline, copy, status=1).stderr
    assert "already" in tally("replay", pipeline, file, events_file(tally, [3], "new.csv")).stderr
    assert sent_ids(topics, name) == [1, 2, 3]

    tally("replay", pipeline, file, "--again")
    assert sent_ids(topics, name) == [1, 1, 2, 2, 3]
    assert "grown" in tally("replay", pipeline, events_file(tally, [1, 2, 4]), status=1).stderr

    topics.delete(name)
    tally("replay", pipeline, copy)
    assert sent_ids(topics, name) == [1, 2]


def test_rows_from_a_pipe_arrive_while_it_is_open(tally, topics, name):
    topics.create(name)
    replay = tally.start("replay", events_pipeline(tally, name, ", batch_rows = 100"), "events=-")
    replay.process.stdin.write(b"id,note\n1,a\n2,b\n")
    replay.process.stdin.flush()
    replay.wait_until(lambda: sent_ids(topics, name) == [1, 2])
    replay.wait()


def test_speed_holds_a_row_back_until_its_time(tally, topics, name):
    topics.create(name)
    pipeline = events_pipeline(tally, name, ", time = 'ts'", "id INT, ts TIMESTAMP")
    file = tally.write("in.csv", "id,ts\n1,2020-01-01 00:00\n2,2020-01-01 00:01\n3,2021-01-01\n")
    replay = tally.start("replay", pipeline, file, "--speed", 600)
    replay.wait_until(lambda: sent_ids(topics, name) == [1, 2])
    replay.process.terminate()
    replay.wait(status=1)
    assert "stopped after 2 rows" in replay.log

    tally("replay", pipeline, file)
    assert sent_ids(topics, name) == [1, 2, 3]


@pytest.mark.parametrize("batch_rows", [1, 70])
def test_a_killed_replay_sends_each_row_once(tally, topics, name, batch_rows):
    chance = random.Random(batch_rows)
    rate, row_count = 5000, 2500 * KILLS + 75_000
    pipeline = events_pipeline(tally, name, f", batch_rows = {batch_rows}")
    files = [events_file(tally, range(300), "a.csv"), events_file(tally, range(300, row_count))]
    for _ in range(KILLS):
        replay = tally.start("replay", pipeline, *files, "--rate", rate)
        time.sleep(chance.uniform(0, 0.5))
        replay.kill()
    replay = tally.start("replay", pipeline, *files, "--rate", rate)
    replay.wait_until(lambda: len(sent_ids(topics, name)) > 300)
    replay.kill()

    assert "going on after row" in tally("replay", pipeline, *files).stderr
    assert sent_ids(topics, name) == list(range(row_count))


def test_an_interrupted_replay_refuses_rows_that_have_changed(tally, topics, name):
    pipeline = events_pipeline(tally, name)
    file = events_file(tally, range(1000))
    replay = tally.start("replay", pipeline, file, "--rate", 20)
    replay.wait_until(lambda: sent_ids(topics, name))
    replay.kill()

    masking = events_pipeline(tally, name, ", mask = 'note'")
    assert "no longer reads as" in tally("replay", masking, file, status=1).stderr
    edited = events_file(tally, range(1, 1000))
    assert "has changed" in tally("replay", masking, edited, status=1).stderr


def test_an_unreachable_broker_is_named_and_no_secret_is_shown(tally, name):
    pipeline, file = events_pipeline(tally, name), events_file(tally, [1])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"

        def failure(*flags):
            stderr = tally("replay", pipeline, file, "--brokers", address, *flags, status=1).stderr
            assert "hunter2" not in stderr
            return stderr

        login = "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=u\n"
        properties = tally.write("kafka.properties", f"# login\n{login}sasl.password = hunter2\n")
        stderr = failure("--kafka-properties", properties)
        assert address in stderr and "Connection refused" in stderr
        assert "security.protocol" in failure("-X", "security.protocol=hunter2")
        assert "sasl.pasword" in failure("-X", "sasl.pasword=hunter2")
        assert "NAME=VALUE" in failure("-X", "hunter2")
        assert "itself" in failure("-X", "topic.auto.offset.reset=latest")
        assert "itself" in failure("-X", "isolation.level=read_uncommitted")
        assert "p:2" in failure("--kafka-properties", tally.write("p", "\nhunter2==\n"))
