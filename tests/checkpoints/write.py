"""Writes the fixtures that are missing for the format of the binary that TALLY_BIN names."""

import shutil
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path

from checkpoints.daylight import Daylight
from checkpoints.example import FILES, Example
from checkpoints.keyed import send_history
from checkpoints.operators import Operators
from checkpoints.source import Source
from checkpoints.stored import save_kafka, save_redis
from harness.binary import Tally, wait_until
from harness.cluster import Cluster
from harness.examples import EXAMPLES, example_sql, generate, with_own_topics
from harness.services import Kafka, Redis
from harness.shop import Shop
from harness.topics import Topics
from harness.users import Users

HERE = Path(__file__).parent
EXAMPLE_ROWS = {"tmall": 3000, "retail": 700}


class Writer:
    """Fills `folder` with one fixture. Its pipeline's name is unique among all formats."""

    def __init__(self, tally: Tally, topics: Topics, redis: Redis, folder: Path, name: str) -> None:
        self.tally, self.topics, self.redis, self.folder = tally, topics, redis, folder
        self.client = redis.client()
        self.name, self.pipeline = name, folder / f"{name}.sql"

    def example(self, example: str) -> None:
        self.pipeline.write_text(with_own_topics(example_sql(example).read_text(), self.name))
        files = generate(example, self.tally.directory, EXAMPLE_ROWS.get(example, 800))
        with zipfile.ZipFile(self.folder / FILES, "w", zipfile.ZIP_LZMA) as archive:
            for file in files.values():
                archive.write(file, file.name)
        source = Example(self.pipeline, self.topics, self.tally.directory)
        self._serve_stage(source)
        source.check(self.tally, self.client)
        self._keep_state()

    def operators(self) -> None:
        source = self._edit_operators()
        self._forget(source)
        self._serve_stage(source)
        source.check(self.tally, self.client)
        self._keep_state()

    def daylight(self) -> None:
        self.pipeline.write_text(with_own_topics((HERE / "daylight.sql").read_text(), self.name))
        self._serve_stage(Daylight(self.pipeline, self.topics, self.tally.directory))
        self._keep_state()

    def keyed(self) -> None:
        users = Users(Shop(self.tally, self.redis, self.name), self.topics)
        shutil.copy(users.shop.path, self.pipeline)
        send_history(users)
        self._serve()
        self._keep_state()

    def cluster(self) -> None:
        """Two instances take over from a process, and are killed in the middle of their work.
        Each shard then has a checkpoint, messages to replay, and messages yet to be read."""
        source = self._edit_operators()
        self._forget(source)
        self._serve()
        flags = ["--checkpoint-interval", "1h", "-X", "transaction.timeout.ms=10000"]
        cluster = Cluster(self.tally, self.client, self.pipeline, "--interval", "2s", *flags)
        founder = cluster.add("--state", "state")
        founder.wait_until(lambda: "founded the cluster" in founder.log)
        cluster.add()
        cluster.wait_for_owners()
        source.send_stage()
        group = f"tally-{self.name}"
        wait_until(lambda: source.ends.items() <= self.topics.offsets(group).items())
        self.tally.close()
        save_kafka(self.folder, self.topics, group)
        save_redis(self.folder, self.client, self.name)

    def _edit_operators(self) -> Source:
        """Serves a stage with each version of the file. The oracle knows only the edited one."""
        self._write_operators(leaving_out="-- first")
        source = Operators(self.pipeline, self.topics, self.tally.directory)
        for other_version in ["-- edited", "-- first"]:
            self._write_operators(leaving_out=other_version)
            self._serve_stage(source)
        return source

    def _write_operators(self, leaving_out: str) -> None:
        lines = (HERE / "operators.sql").read_text().splitlines()
        sql = "".join(f"{line}\n" for line in lines if not line.endswith(leaving_out))
        self.pipeline.write_text(with_own_topics(sql, self.name))

    def _forget(self, source: Source) -> None:
        """While `serve` runs, so that it can make the erasure last."""
        serve = self.tally.start("serve", self.pipeline, "--state", "state")
        serve.wait_until(lambda: "loaded the checkpoint" in serve.log)
        self.tally("forget", *source.forgotten, "--pipeline", self.name)
        serve.wait_until((self.tally.directory / "state/forgotten").exists)
        serve.stop()

    def _serve(self) -> None:
        self.tally("serve", self.pipeline, "--state", "state", "--exit-at-end")

    def _serve_stage(self, source: Source) -> None:
        source.send_stage()
        self._serve()

    def _keep_state(self) -> None:
        unneeded = shutil.ignore_patterns("checkpoint.*", "identity")
        shutil.copytree(self.tally.directory / "state", self.folder / "state", ignore=unneeded)
        save_redis(self.folder, self.client, self.name)


def tally_in(directory: Path, kafka: Kafka, redis: Redis) -> Tally:
    tally = Tally(directory)
    tally.env |= {"TALLY_BROKERS": kafka.address, "TALLY_REDIS": redis.address}
    return tally


def find_format(tally: Tally) -> int:
    """The second word of any checkpoint."""
    path = tally.write(
        "probe.sql", "CREATE TABLE probe (n INT); CREATE VIEW v AS SELECT n FROM probe;"
    )
    tally("serve", path, "--state", "probe", "--exit-at-end")
    return int.from_bytes((tally.directory / "probe/checkpoint").read_bytes()[8:16], "little")


def write_fixtures(scratch: Path, kafka: Kafka, redis: Redis) -> None:
    target = HERE / f"format-{find_format(tally_in(scratch, kafka, redis))}"
    for kind in ["operators", "daylight", "keyed", "cluster", *EXAMPLES]:
        if (target / kind).exists():
            print(f"{target / kind} is left as it is")
            continue
        folder = scratch / kind / "fixture"
        folder.mkdir(parents=True)
        tally = tally_in(folder.parent, kafka, redis)
        name = f"{target.name}-{kind}"
        writer = Writer(tally, Topics(kafka.address), redis, folder, name)
        try:
            writer.example(kind) if kind in EXAMPLES else getattr(writer, kind)()
        finally:
            tally.close()
        shutil.copytree(folder, target / kind)
        print(f"wrote {target / kind}")


def main() -> None:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kafka, redis = Kafka(scratch / "services"), Redis(scratch / "services")
        for server in [kafka, redis]:
            stack.callback(server.remove)
            server.start()
        write_fixtures(scratch, kafka, redis)


if __name__ == "__main__":
    main()
