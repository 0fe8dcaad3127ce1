"""The keys, field names and envelopes of other programs' records, and what masks hide in them."""

import hashlib
import hmac
import json
import struct

import duckdb
import msgpack
import pytest

from harness.binary import MASK_KEY

JSON = ", format = 'json'"
MAIL = "ann@example.com"


def dumps(value):
    return json.dumps(value).encode()


def digest(text):
    return hmac.new(MASK_KEY.encode(), text.encode(), hashlib.sha256).hexdigest()


def connect(payload):
    return {"schema": {"type": "struct", "fields": [], "optional": False}, "payload": payload}


def send(topics, name, records, **fields):
    producer = topics.producer()
    for key, value in records:
        producer.produce(name, value, key=key, **fields)
    assert producer.flush() == 0


def causes(shop):
    return [letter["cause"] for letter in shop.letters()]


def spellings_of(text):
    return [
        lambda key: str(key).encode(),
        dumps,
        lambda key: dumps(str(key)),
        lambda key: dumps([key]),
        lambda key: dumps({"user_id": key}),
        lambda key: dumps({"userId": key}),
        lambda key: dumps(connect({"user_id": key})),
        lambda key: dumps(connect(key)),
        lambda key: dumps({"database": "shop", "table": "users", "pk.user_id": key}),
        lambda key: f"Struct{{user_id={key}}}".encode(),
        msgpack.packb,
        lambda key: msgpack.packb({"user_id": key}),
        *([] if text else [struct.Struct(">i").pack, struct.Struct(">q").pack]),
    ]


@pytest.mark.parametrize(
    ("kind", "options"), [("TEXT", ""), ("TEXT", ", mask = 'user_id'"), ("BIGINT", "")]
)
def test_a_tombstone_deletes_however_its_key_is_spelt(shop, kafka, topics, name, kind, options):
    shop.declare(f"user_id {kind} PRIMARY KEY, n INT", JSON + options)
    topics.create(name)
    for place, spell in enumerate(spellings_of(kind == "TEXT")):
        kept, gone = (f"u{n}" if kind == "TEXT" else n for n in (1000 + place, 2000 + place))
        rows = [(kept, {"user_id": kept, "n": 1}), (gone, {"user_id": gone, "n": 100})]
        send(topics, name, [*[(spell(key), dumps(row)) for key, row in rows], (spell(gone), None)])
    shop.serve()
    assert causes(shop) == []
    assert shop.totals() == [(place + 1, place + 1)]


def test_a_key_of_several_columns_may_name_them_in_any_order(shop, kafka, topics, name):
    shop.declare("shop TEXT, n INT, PRIMARY KEY (shop, n)", JSON)
    topics.create(name)
    topics.send(name, [dumps({"shop": "a,b", "n": n}) for n in range(1, 8)])
    keys = [
        dumps(["a,b", 1]),
        dumps({"n": 2, "shop": "a,b"}),
        dumps(connect({"shop": "a,b", "n": 3})),
        b"Struct{n=4,shop=a,b}",
        msgpack.packb(["a,b", 5]),
        dumps({"n": 6}),
        dumps([7]),
    ]
    send(topics, name, [(key, None) for key in keys])
    shop.serve()
    assert shop.totals() == [(2, 13)]
    assert causes(shop) == [
        "the tombstone's key: it does not name column shop",
        "the tombstone's key: it has 1 value, and the primary key has 2",
    ]


def test_a_key_that_is_unreadable_or_another_rows_is_a_bad_record(shop, kafka, topics, name):
    shop.declare("id TEXT PRIMARY KEY, n INT", JSON)
    topics.create(name)
    row = dumps({"id": "a", "n": 100})
    unreadable = [b'{"uid":"a"}', b'{"id":"a"', b'{"id":null}', b"\0\0\0\0\x07\x02a", b"\xff\xfe"]
    unreadable += [b'{ "id":"a"', b"{'id':'a'}", b'{id:"a"}', b"{id=a}"]
    send(topics, name, [(b"a", dumps({"id": "a", "n": 1})), (None, dumps({"id": "b", "n": 20}))])
    send(topics, name, [(key, value) for key in unreadable for value in (row, None)])
    send(topics, name, [(key, row) for key in [b"b", b'"b"', b'{"id":"b"}']])
    shop.serve()
    assert shop.totals() == [(2, 21)]
    found = causes(shop)
    assert [cause.split(":")[0] for cause in found[:-3]] == [
        "the record's key",
        "the tombstone's key",
    ] * len(unreadable)
    assert ["disagrees with its row" in cause for cause in found[-3:]] == [True] * 3


def test_text_that_looks_like_json_is_still_its_own_key(shop, kafka, topics, name):
    shop.declare("id TEXT PRIMARY KEY, n INT", JSON)
    topics.create(name)
    deletable = ['"a"', "[1]", "{550e8400}", "[admin] b", "null", "007", ""]
    ids = [*deletable, '{"x":1}']
    send(topics, name, [(text, dumps({"id": text, "n": 1})) for text in ids])
    shop.serve()
    assert shop.totals() == [(len(ids), len(ids))]
    send(topics, name, [(key, None) for key in [*deletable, dumps('{"x":1}')]])
    shop.serve()
    assert shop.totals() == [(0, None)]


def test_a_masked_row_is_deleted_by_its_value_or_its_digest(shop, kafka, topics, name):
    shop.declare("mail TEXT PRIMARY KEY, n INT", ", mask = 'mail'")
    topics.create(name)
    rows = f"mail,n\nann,1\nbob,20\ncat,300\n{'f' * 64},4000\ndan,50000\n"
    shop.tally("replay", shop.path, shop.tally.write("in.csv", rows))
    send(topics, name, [(key, None) for key in ["ann", digest("bob"), "f" * 64]])
    topics.send(name, [None], key=digest("cat"), headers={"tally-masked": "mail"})
    shop.serve()
    assert shop.totals() == [(1, 50000)]


NAMED = [
    {"userId": 1, "price": 2},
    {"User ID": 10, "PRICE": 20},
    {"user-id": "not this", "price": 200, "user_id": 100},
    {"user-id": 1000, "price": 2000, "other": 0},
    {"user_id": 10000, "_user_id": "nor this", "price": 20000},
]
NAMED_VIEW = "SELECT sum(user_id) c, sum(price) s FROM events"


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_field_names_match_as_headers_do(shop, kafka, topics, name, encoding):
    shop.declare("user_id INT, price INT", f", format = '{encoding}'", NAMED_VIEW)
    topics.create(name)
    batch = [["userId", "Price"], [100000, 200000]]
    records = [*NAMED, *NAMED, batch, {"userId": 1, "user.id": 2}]
    topics.send(name, map(dumps if encoding == "json" else msgpack.packb, records))
    shop.serve()
    assert shop.totals() == [(122222, 244444)]
    assert causes(shop) == ["column user_id is given twice"]


def test_json_lines_give_what_the_same_csv_gives(tally):
    pipeline = tally.write(
        "p.sql", f"CREATE TABLE events (user_id INT, price INT); CREATE VIEW v AS {NAMED_VIEW};"
    )
    lines = tally.write("in.jsonl", '{"userId":1,"price":2}\n{"userId":30,"price":40}\n')
    csv = tally.write("in.csv", "userId,price\n1,2\n30,40\n")
    ((c, s),) = duckdb.sql(f"SELECT sum(userId), sum(price) FROM '{lines}'").fetchall()
    assert tally.views(pipeline, lines) == tally.views(pipeline, csv) == {"v": [{"c": c, "s": s}]}


ROW = {"id": 7, "ts": 5, "n": 1}
DEBEZIUM = {"before": None, "after": ROW, "source": {"db": "shop"}, "op": "c", "ts_ms": 9}
CANAL = {"data": [ROW], "id": 3, "isDdl": False, "table": "t", "ts": 9, "type": "INSERT"}
CLOUD_EVENT = {"id": "3", "source": "/debezium/mysql/shop", "type": "change", "iodebeziumop": "c"}
ENVELOPES = [
    ("Debezium", DEBEZIUM),
    ("Debezium", DEBEZIUM | {"before": ROW, "after": None, "op": "d"}),
    ("Debezium", DEBEZIUM | {"after": json.dumps(ROW)}),
    ("Debezium", connect(DEBEZIUM)),
    ("Debezium", CLOUD_EVENT | {"data": {"before": None, "after": ROW}}),
    ("Debezium", CLOUD_EVENT | {"data": connect({"before": ROW, "after": None})}),
    ("Canal", CANAL),
    ("Canal", CANAL | {"data": None, "isDdl": True, "type": "ALTER"}),
    ("Canal", CANAL | {"data": None, "isDdl": True, "type": "ALTER"}),
    ("Canal", {"data": [ROW], "type": "DELETE"}),
    ("Maxwell", {"database": "shop", "table": "t", "type": "insert", "ts": 9, "data": ROW}),
    ("GoldenGate", {"table": "t", "op_type": "I", "after": ROW}),
    ("Kafka Connect", connect(ROW)),
]
BYSTANDERS = "id INT, ts INT, n INT, source TEXT, type TEXT, payload TEXT, op_type TEXT"


def makers(found):
    return [cause.removeprefix("the record is a ").split(" envelope")[0] for cause in found]


@pytest.mark.parametrize("encoding", ["json", "msgpack"])
def test_an_envelope_is_never_a_row(shop, kafka, topics, name, encoding):
    shop.declare(BYSTANDERS, f", format = '{encoding}'")
    topics.create(name)
    records = [ROW, *(envelope for _, envelope in ENVELOPES), ROW]
    topics.send(name, map(dumps if encoding == "json" else msgpack.packb, records))
    shop.serve()
    assert shop.totals() == [(2, 2)]
    assert makers(causes(shop)) == [maker for maker, _ in ENVELOPES]


def count_lines(tally, columns, records):
    """How many of the records count as rows, and why the others do not."""
    sql = f"CREATE TABLE events ({columns}); CREATE VIEW v AS SELECT count(*) c FROM events;"
    lines = tally.write("in.jsonl", "".join(json.dumps(record) + "\n" for record in records))
    views = tally.views(tally.write("p.sql", sql), lines, "--rejects", "rejects.jsonl")
    rejects = map(json.loads, (tally.directory / "rejects.jsonl").read_text().splitlines())
    return views["v"][0]["c"], [row["cause"] for row in sorted(rejects, key=lambda r: r["line"])]


@pytest.mark.parametrize("columns", [BYSTANDERS, "n INT", "id INT PRIMARY KEY, n INT"])
def test_an_envelope_in_a_file_is_a_bad_row(tally, columns):
    count, found = count_lines(tally, columns, [ROW, *(envelope for _, envelope in ENVELOPES)])
    assert (count, makers(found)) == (1, [maker for maker, _ in ENVELOPES])


def test_an_envelope_does_not_lend_its_own_fields_to_the_row(tally):
    count, found = count_lines(tally, "id INT, ts INT", [CANAL])
    assert (count, makers(found)) == (0, ["Canal"])


@pytest.mark.parametrize(
    ("columns", "record"),
    [
        ("op TEXT, after JSON, transaction JSON", DEBEZIUM),
        ("op TEXT, ts_ms BIGINT", DEBEZIUM),
        ("id INT, type TEXT, data JSON", CANAL),
        ("op TEXT, note TEXT", {"op": "+", "before": 1, "after": 2}),
        ("op TEXT, note TEXT", {"op": "rename", "before": {"a": 1}, "after": {"a": 2}}),
        ("type TEXT, note TEXT", {"type": "click", "data": {"x": 1}}),
        ("schema TEXT, note TEXT", {"schema": "v1", "payload": {"x": 1}}),
    ],
)
def test_lookalikes_and_tables_of_envelopes_are_read(tally, columns, record):
    assert count_lines(tally, columns, [record, record]) == (2, [])


def test_a_header_lets_only_digests_past_the_mask(shop, kafka, topics, name):
    view = "SELECT mail, count(*) c FROM events GROUP BY mail"
    shop.declare("mail TEXT", JSON + ", mask = 'mail'", view)
    topics.create(name)
    values = [MAIL, digest(MAIL), 4111111111111111, [MAIL]]
    topics.send(name, [dumps({"mail": v}) for v in values], headers={"tally-masked": "mail"})
    shop.serve()
    assert {row["mail"]: row["c"] for row in shop.rows()} == {
        digest(MAIL): 2,
        digest("4111111111111111"): 1,
        digest(f'["{MAIL}"]'): 1,
    }


SWAPPED = "card TEXT, n BIGINT, note TEXT, ts TIMESTAMP, m INT GENERATED ALWAYS AS (note) STORED"
SWAPPED_OPTIONS = f"{JSON}, mask = 'card', time = 'ts'"
SWAPPED_VIEW = "SELECT count(*) c, sum(m) s FROM events"
SECRETS = [{"n": MAIL}, {"note": MAIL}, {"ts": "2987-06-05"}]


def test_no_cause_shows_a_value_of_a_masked_table(shop, kafka, topics, name):
    shop.declare(SWAPPED, SWAPPED_OPTIONS, SWAPPED_VIEW)
    topics.create(name)
    topics.send(name, map(dumps, SECRETS))
    said = shop.serve() + repr(shop.letters()) + repr(shop.status())
    said += repr([message.headers() for message in topics.read(f"tally-{name}-dead-letters")])
    assert sorted(cause.split(":")[0] for cause in causes(shop)) == [
        "column n",
        "column ts",
        "generated column m",
    ]
    for secret in SECRETS:
        row = {"card": "", "n": "", "note": "", "ts": ""} | secret
        file = shop.tally.write("in.csv", f"{','.join(row)}\n{','.join(row.values())}\n")
        said += shop.tally("run", shop.path, file, status=1).stderr
    assert MAIL not in said and "2987-06-05" not in said
