"""Kafka and Redis on loopback, through deploy/services."""

import os
import subprocess
from pathlib import Path

import redis

from harness import ROOT


class Service:
    """One server. After stop() or kill(), start() brings it back on the same port and data."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name = name
        self.directory = directory
        self.address = ""

    def start(self) -> None:
        self.address = self._do("start").strip().partition("=")[2]

    def stop(self) -> None:
        self._do("stop")

    def kill(self) -> None:
        self._do("kill")

    def remove(self) -> None:
        self._do("remove")

    @property
    def pid(self) -> int:
        return int((self.directory / self.name / "pid").read_text())

    def _do(self, action: str) -> str:
        environment = os.environ | {"TALLY_SERVICES_DIR": str(self.directory)}
        command = [str(ROOT / "deploy/services"), action, self.name]
        return subprocess.check_output(command, env=environment, text=True)


class Kafka(Service):
    def __init__(self, directory: Path) -> None:
        super().__init__("kafka", directory)

    def kcat(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = ["kcat", "-q", "-b", self.address, *arguments]
        return subprocess.check_output(command, input=stdin, timeout=120)


class Redis(Service):
    def __init__(self, directory: Path) -> None:
        super().__init__("redis", directory)

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.address, decode_responses=True, protocol=2)
