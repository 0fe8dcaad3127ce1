"""Instances of `tally serve --cluster`, and what they say of themselves in Redis."""

import json
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness.binary import PATIENCE_SECONDS, Background, Tally, wait_until

SHARDS = 64


class Cluster:
    def __init__(self, tally: Tally, client: Any, pipeline: Path, *flags: object) -> None:
        self.tally, self.client, self.pipeline, self.flags = tally, client, pipeline, flags
        self.members: list[Background] = []

    def add(self, *flags: object) -> Background:
        self.members.append(
            self.tally.start("serve", self.pipeline, "--cluster", *self.flags, *flags)
        )
        return self.members[-1]

    def kill(self, index: int) -> None:
        self.members.pop(index).kill()

    def pause(self, index: int) -> None:
        """Stops a member until the others have its shards."""
        sleeper = self.members.pop(index)
        sleeper.process.send_signal(signal.SIGSTOP)
        self.wait_for_owners()
        sleeper.process.send_signal(signal.SIGCONT)
        self.members.append(sleeper)

    def status(self) -> dict[str, Any]:
        status: dict[str, Any] = json.loads(
            self.client.hget(f"tally:{{{self.pipeline.stem}}}", "status") or "{}"
        )
        return status

    def instances(self) -> dict[int, dict[str, Any]]:
        """By process id."""
        listed = self.status().get("instances", [])
        return {int(instance["id"].rpartition(":")[2]): instance for instance in listed}

    def check_alive(self) -> None:
        for member in self.members:
            assert member.process.poll() is None, (member.process.returncode, member.log)

    def wait_for_owners(self) -> dict[int, dict[str, Any]]:
        """Until the members, and nobody else, own all the shards in even shares."""

        def shared_out() -> dict[int, dict[str, Any]]:
            self.check_alive()
            instances = self.instances()
            shares = [len(instance["shards"]) for instance in instances.values()]
            is_even = sum(shares) == SHARDS and max(shares) - min(shares) <= 1
            pids = {member.process.pid for member in self.members}
            return instances if instances.keys() == pids and is_even else {}

        return wait_until(shared_out)

    def wait_for_records(self, count: int) -> None:
        """Until the members have committed that many, from topics with no transactions."""

        def committed() -> int:
            offsets = json.loads(self.client.hget(f"tally:{{{self.pipeline.stem}}}", "offsets"))
            return sum(sum(topic.values()) for topic in offsets.values())

        wait_until(lambda: self.wait_for_owners() and committed() == count)

    def wait_for_lull(self) -> None:
        """Until no view has changed for some snapshots, which is likely to be the end."""

        def is_quiet() -> bool:
            fields = self.client.hgetall(f"tally:{{{self.pipeline.stem}}}")
            changes = [int(value) for name, value in fields.items() if name.startswith("changed:")]
            return int(fields["snapshot"]) >= max(changes) + 5

        wait_until(is_quiet)

    def wait_until_passes[T](self, check: Callable[[], T]) -> T:
        """Views agree only once the last messages between instances have arrived."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            self.check_alive()
            try:
                return check()
            except AssertionError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.2)

    def wait(self) -> None:
        while self.members:
            self.members.pop().wait()

    def stop(self) -> None:
        for member in self.members:
            member.process.terminate()
        self.wait()
