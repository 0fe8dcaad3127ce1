"""What tally keeps in Kafka and Redis, saved to a file and put back into other servers."""

import io
import lzma
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import msgpack

from harness.binary import PATIENCE_SECONDS, wait_until
from harness.topics import GroupOffset, Place, Topics

KAFKA, REDIS = "kafka.msgpack.xz", "redis.msgpack.xz"


class Run(NamedTuple):
    """Records at consecutive offsets, and how many offsets after them hold nothing to read."""

    place: Place
    records: list[Any]
    gap: int


def _write(path: Path, contents: Any) -> None:
    path.write_bytes(lzma.compress(msgpack.packb(contents)))


def _read(path: Path) -> Any:
    return msgpack.unpackb(lzma.decompress(path.read_bytes()))


def _records(topics: Topics, topic: str) -> list[Any]:
    messages = sorted(topics.read(topic), key=lambda m: (m.partition(), m.offset()))
    return [
        [
            m.partition(),
            m.offset(),
            m.key(),
            m.value(),
            [*map(list, m.headers() or [])],
            m.timestamp()[1],
        ]
        for m in messages
    ]


def _number(stream: io.BytesIO, size: int) -> int:
    return int.from_bytes(stream.read(size), "big")


def _string(stream: io.BytesIO) -> str:
    return stream.read(_number(stream, 2)).decode()


def _compact_string(stream: io.BytesIO) -> str:
    length, shift = 0, 0
    while (byte := _number(stream, 1)) & 0x80:
        length, shift = length | (byte & 0x7F) << shift, shift + 7
    return stream.read((length | byte << shift) - 1).decode()


def _offsets(topics: Topics, group: str) -> list[GroupOffset]:
    """From Kafka's own log of them, because Python's client reads past the end of metadata."""
    log = "__consumer_offsets"
    topics.wait_for_transactions([(log, number) for number in range(topics.partitions(log))])
    latest = {}
    for message in topics.read(log):
        key, value = io.BytesIO(message.key()), io.BytesIO(message.value())
        if _number(key, 2) > 1 or _string(key) != group:  # not an offset of this group
            continue
        place = _string(key), _number(key, 4)
        version, offset, _epoch = _number(value, 2), _number(value, 8), _number(value, 4)
        latest[place] = offset, {3: _string, 4: _compact_string}[version](value)
    return [(*place, *committed) for place, committed in sorted(latest.items())]


def save_kafka(folder: Path, topics: Topics, group: str) -> None:
    """The topics whose names begin with the group's, and all of the group's offsets."""
    saved = {}
    for topic in (name for name in topics.names() if name.startswith(f"{group}-")):
        places = [(topic, number) for number in range(topics.partitions(topic))]
        topics.wait_for_transactions(places)
        saved[topic] = {"ends": topics.ends(places), "records": _records(topics, topic)}
    _write(folder / KAFKA, {"group": group, "offsets": _offsets(topics, group), "topics": saved})


def restore_kafka(folder: Path, topics: Topics) -> None:
    """Each record gets the offset that it had, since the group's offsets point at them."""
    saved = _read(folder / KAFKA)
    starts, partitions = {}, []
    for topic, log in saved["topics"].items():
        topics.create(topic, len(log["ends"]), {"retention.ms": "-1"})
        for number, end in enumerate(log["ends"]):
            records = [record[1:] for record in log["records"] if record[0] == number]
            starts[topic, number] = records[0][0] if records else end
            deleted = [_filler(offset) for offset in range(starts[topic, number])]
            partitions.append(_runs((topic, number), deleted + records, end))

    plain, transactional = topics.producer(), topics.producer(f"restore-{saved['group']}")
    for runs in zip_longest(*partitions):
        _append(topics, plain, transactional, [run for run in runs if run])
    topics.trim(starts)
    topics.set_offsets(saved["group"], saved["offsets"])
    for topic, log in saved["topics"].items():
        for restored, record in zip(_records(topics, topic), log["records"], strict=True):
            assert restored[: len(record)] == record


def _filler(offset: int) -> list[Any]:
    return [offset, None, None, []]


def _runs(place: Place, records: list[Any], end: int) -> list[Run]:
    runs, start = [], 0
    for index, (offset, *_) in enumerate(records, 1):
        following = records[index][0] if index < len(records) else end
        if following > offset + 1 or index == len(records):
            runs.append(Run(place, records[start:index], following - offset - 1))
            start = index
    return runs


def _append(topics: Topics, plain: Any, transactional: Any, runs: list[Run]) -> None:
    """A commit's marker makes a gap of one offset, and an aborted transaction any wider one."""

    def send(producer: Any, place: Place, records: list[Any]) -> None:
        for _, key, value, headers, *timestamp in records:  # format 1 has none
            pairs = [*map(tuple, headers)]
            producer.produce(
                place[0],
                value,
                key,
                partition=place[1],
                headers=pairs,
                timestamp=timestamp[0] if timestamp else 0,
            )

    transactional.begin_transaction()
    for run in runs:
        send(transactional if run.gap == 1 else plain, run.place, run.records)
    transactional.commit_transaction(PATIENCE_SECONDS)
    assert plain.flush(PATIENCE_SECONDS) == 0

    if wide := [run for run in runs if run.gap > 1]:
        transactional.begin_transaction()
        for run in wide:
            send(transactional, run.place, [_filler(0)] * (run.gap - 1))
        assert transactional.flush(PATIENCE_SECONDS) == 0
        transactional.abort_transaction(PATIENCE_SECONDS)
    ends = [run.records[-1][0] + 1 + run.gap for run in runs]
    wait_until(lambda: topics.ends([run.place for run in runs]) == ends)


def save_redis(folder: Path, client: Any, pipeline: str) -> None:
    """As the commands that write each key. Those that would soon expire are left out."""
    commands = []
    keys = client.keys(f"tally:{{{pipeline}}}*") + client.keys(f"tally:{pipeline}:*")
    for key in (key for key in sorted(keys) if client.ttl(key) == -1):
        match client.type(key):
            case "hash":
                fields = client.hgetall(key).items()
                commands.append(["HSET", key, *(part for field in fields for part in field)])
            case "zset":
                members = client.zrange(key, 0, -1, withscores=True)
                commands.append(["ZADD", key, *(part for pair in members for part in pair[::-1])])
            case "list":
                commands.append(["RPUSH", key, *client.lrange(key, 0, -1)])
            case "set":
                commands.append(["SADD", key, *client.smembers(key)])
            case _:
                commands.append(["SET", key, client.get(key)])
    _write(folder / REDIS, commands)


def restore_redis(folder: Path, client: Any) -> None:
    batch = client.pipeline(transaction=False)
    for command in _read(folder / REDIS):
        batch.execute_command(*command)
    batch.execute()
