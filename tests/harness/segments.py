"""A partition's files on a test broker's disk, and the accidents that can befall them."""

import struct
from dataclasses import dataclass

from harness.services import Kafka

BATCH_HEAD = struct.Struct(">qi")  # the first offset, and how many bytes follow


@dataclass
class Batch:
    offset: int
    start: int
    end: int


class Segment:
    """The only segment of a short partition."""

    def __init__(self, kafka: Kafka, topic: str, partition: int = 0) -> None:
        (self.path,) = (kafka.directory / f"kafka/data/{topic}-{partition}").glob("*.log")

    def batches(self) -> list[Batch]:
        content, batches, start = self.path.read_bytes(), [], 0
        while start < len(content):
            offset, length = BATCH_HEAD.unpack_from(content, start)
            batches.append(Batch(offset, start, start := start + BATCH_HEAD.size + length))
        return batches

    def cut(self, offset: int) -> None:
        """Drops the batch that begins there, and all later ones. The broker must be killed."""
        (batch,) = (batch for batch in self.batches() if batch.offset == offset)
        with self.path.open("r+b") as file:
            file.truncate(batch.start)

    def flip(self, position: int, bits: int = 1) -> None:
        """Changes one byte, or changes it back. The broker may be running."""
        with self.path.open("r+b") as file:
            file.seek(position)
            (byte,) = file.read(1)
            file.seek(position)
            file.write(bytes([byte ^ bits]))
