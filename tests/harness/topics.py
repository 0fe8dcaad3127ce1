"""Writing, reading and administering topics as another team's program would."""

from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.binary import PATIENCE_SECONDS, wait_until

Place = tuple[str, int]  # a topic and a partition
GroupOffset = tuple[str, int, int, str]  # a place, its offset and that one's metadata


class Topics:
    def __init__(self, address: str) -> None:
        self._settings: dict[str, Any] = {"bootstrap.servers": address, "log_level": 0}
        self._admin = AdminClient(self._settings)

    def names(self) -> list[str]:
        return sorted(self._admin.list_topics(timeout=PATIENCE_SECONDS).topics)

    def partitions(self, topic: str) -> int:
        """0 if the topic does not exist."""
        known = self._admin.list_topics(timeout=PATIENCE_SECONDS).topics
        return len(known[topic].partitions) if topic in known else 0

    def create(self, topic: str, partitions: int = 1, config: dict[str, str] | None = None) -> None:
        new = NewTopic(topic, partitions, config=config or {})
        self._admin.create_topics([new])[topic].result()
        wait_until(lambda: self.partitions(topic) == partitions)

    def grow(self, topic: str, partitions: int) -> None:
        self._admin.create_partitions([NewPartitions(topic, partitions)])[topic].result()
        wait_until(lambda: self.partitions(topic) == partitions)

    def delete(self, topic: str) -> None:
        self._admin.delete_topics([topic])[topic].result()
        wait_until(lambda: self.partitions(topic) == 0)

    def delete_before(self, topic: str, offset: int) -> None:
        """What retention does, in partition 0."""
        self.trim({(topic, 0): offset})

    def trim(self, starts: Mapping[Place, int]) -> None:
        """Deletes the records before an offset of each partition."""
        offsets = [TopicPartition(*place, start) for place, start in starts.items()]
        for future in self._admin.delete_records(offsets).values():
            future.result()

    def ends(self, places: list[Place], committed_only: bool = False) -> list[int]:
        level = IsolationLevel.READ_COMMITTED if committed_only else IsolationLevel.READ_UNCOMMITTED
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(*place): latest for place in places}
        answers = self._admin.list_offsets(wanted, isolation_level=level)
        return [answers[partition].result().offset for partition in wanted]

    def wait_for_transactions(self, places: list[Place]) -> None:
        """Until none is open."""
        wait_until(lambda: self.ends(places, committed_only=True) == self.ends(places))

    def setting(self, topic: str, name: str) -> str:
        resource = ConfigResource("topic", topic)
        return str(self._admin.describe_configs([resource])[resource].result()[name].value)

    def configure(self, topic: str, settings: Mapping[str, str]) -> None:
        change = AlterConfigOpType.SET
        entries = [ConfigEntry(*item, incremental_operation=change) for item in settings.items()]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        self._admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: all(self.setting(topic, name) == settings[name] for name in settings))

    def producer(self, transactional_id: str | None = None, linger_ms: int = 5) -> Producer:
        settings = self._settings | {"enable.idempotence": True, "retry.backoff.ms": 10}
        settings |= {"linger.ms": linger_ms}
        if not transactional_id:
            return Producer(settings)
        producer = Producer(settings | {"transactional.id": transactional_id})
        producer.list_topics(timeout=PATIENCE_SECONDS)
        producer.init_transactions(PATIENCE_SECONDS)
        return producer

    def send(self, topic: str, values: Iterable[bytes | None], **fields: Any) -> None:
        """`fields` are those of Producer.produce(): key, partition, timestamp, headers."""
        failures = []
        producer = self.producer()
        producer.list_topics(topic, timeout=PATIENCE_SECONDS)
        for value in values:
            producer.produce(topic, value, on_delivery=lambda e, _: failures.append(e), **fields)
        assert producer.flush(PATIENCE_SECONDS) == 0 and not any(failures), failures

    def read(self, topic: str) -> list[Any]:
        """Every committed message, in order within each partition."""
        # A partition that is still growing reports its end more than once.
        unfinished = set(range(self.partitions(topic)))
        consumer = self._consumer("tests")
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unfinished])
        messages = []
        while unfinished:
            for message in consumer.consume(10_000, 0.02):
                if error := message.error():
                    assert error.code() == KafkaError._PARTITION_EOF, error
                    unfinished.discard(message.partition() or 0)
                else:
                    messages.append(message)
        consumer.close()
        return messages

    def committed(self, group: str, topic: str) -> int:
        """The group's offset in partition 0."""
        consumer = self._consumer(group)
        offset = consumer.committed([TopicPartition(topic, 0)], PATIENCE_SECONDS)[0].offset
        consumer.close()
        return int(offset)

    def offsets(self, group: str) -> dict[Place, int]:
        answers = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(group)])
        return {(p.topic, p.partition): p.offset for p in answers[group].result().topic_partitions}

    def set_offsets(self, group: str, offsets: Iterable[GroupOffset]) -> None:
        partitions = [
            TopicPartition(topic, number, offset, metadata)
            for topic, number, offset, metadata in offsets
        ]
        consumer = self._consumer(group)
        consumer.commit(offsets=partitions, asynchronous=False)
        consumer.close()

    def _consumer(self, group: str) -> Consumer:
        settings = {"enable.partition.eof": True, "enable.auto.commit": False}
        consumer = Consumer(
            self._settings | settings | {"group.id": group, "fetch.wait.max.ms": 10}
        )
        consumer.list_topics(timeout=PATIENCE_SECONDS)
        return consumer
