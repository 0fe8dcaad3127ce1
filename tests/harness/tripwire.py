"""A relay to the tests' Redis that can stop in the middle of what a client is sending."""

import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Tripwire(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, url: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = urlsplit(url)
        self.url = f"redis://127.0.0.1:{self.server_address[1]}"
        self.tripped = threading.Event()
        self.bytes_left: int | None = None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def arm(self, bytes_left: int | None) -> None:
        """After that many more bytes from clients, passes on no more. None passes on all."""
        self.tripped.clear()
        self.bytes_left = bytes_left

    def let_through(self, data: bytes) -> bytes:
        if (left := self.bytes_left) is None:
            return data
        self.bytes_left = max(0, left - len(data))
        if len(data) > left:
            self.tripped.set()
        return data[:left]


class _Relay(socketserver.BaseRequestHandler):
    server: Tripwire

    def handle(self) -> None:
        address = (self.server.upstream.hostname, self.server.upstream.port)
        with socket.create_connection(address) as redis, suppress(ConnectionError):
            for end in (redis, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                ready = select.select([redis, self.request], [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                if ready is redis:
                    self.request.sendall(data)
                    continue
                redis.sendall(passed := self.server.let_through(data))
                if passed != data:
                    while self.request.recv(1 << 16):
                        pass
                    return
