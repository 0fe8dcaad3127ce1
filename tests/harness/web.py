"""A client for tally's HTTP server."""

import json
import re
import socket
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from harness.binary import PATIENCE_SECONDS, Background


@dataclass
class Answer:
    status: int
    headers: Message
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)


class Web:
    """The server of a process that was started with `--http 0`."""

    def __init__(self, process: Background) -> None:
        self.process = process
        self.headers: dict[str, str] = {}
        found = process.wait_until(lambda: re.findall(r"is at http://.*:(\d+)/", process.log))
        self.port = int(found[0])
        self.url = f"http://127.0.0.1:{self.port}/"

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)

    def ask(self, path: str, method: str = "GET", **parameters: object) -> Answer:
        query = f"?{urlencode(parameters, doseq=True)}" if parameters else ""
        with closing(self.connect()) as connection:
            connection.request(method, path + query, headers=self.headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())

    def get(self, path: str, **parameters: object) -> Any:
        """The JSON of an answer that must be a success."""
        answer = self.ask(path, "GET", **parameters)
        assert answer.status == 200, answer.text
        return answer.json

    def wait_for_status(self, path: str, status: int) -> None:
        self.process.wait_until(lambda: self.ask(path).status == status)

    def events(self) -> Iterator[tuple[str, Any]]:
        with closing(self.connect()) as connection:
            connection.request("GET", "/api/events", headers=self.headers)
            response = connection.getresponse()
            assert response.headers["Content-Type"] == "text/event-stream"
            while name := response.readline():
                data, _ = response.readline(), response.readline()
                yield name.decode().split()[1], json.loads(data.removeprefix(b"data: "))

    def send(self, request: str) -> socket.socket:
        """A client that sends these bytes, and reads only when told to."""
        client = socket.socket()
        client.settimeout(PATIENCE_SECONDS)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        client.connect(("127.0.0.1", self.port))
        client.sendall(request.encode())
        return client
