"""HTTP servers on loopback that share one thread, so that no lock or thread switch is in a measurement."""

import contextlib
import heapq
import itertools
import select
import socket
import ssl
import time
from collections.abc import Callable

from stack.processes import LOOPBACK, StackError
from stack.server import Answer, Call

# A timer fires late by up to this much, so the end of each wait is spent polling.
POLL_SECS = 0.00025


class Network:
    def __init__(self) -> None:
        self.readers: dict[socket.socket, Callable[[], None]] = {}
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def listen(
        self, on_call: "Callable[[Call, Connection], None]", tls: ssl.SSLContext | None = None, round_trip: float = 0
    ) -> socket.socket:
        listener = socket.create_server((LOOPBACK, 0), backlog=256)

        def accept() -> None:
            connection = Connection(self, listener.accept()[0], on_call, tls, round_trip)
            self.readers[connection.socket] = connection.read

        self.readers[listener] = accept
        return listener

    def close(self, channel: socket.socket) -> None:
        self.readers.pop(channel, None)
        channel.close()

    def at(self, moment: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (moment, next(self._order), action))

    def run_until(self, done: Callable[[], object], seconds: float = 120) -> None:
        deadline = time.perf_counter() + seconds
        while not done():
            if (now := time.perf_counter()) > deadline:
                raise StackError(f"nothing came within {seconds:g} s")
            wait = max(0, self._timers[0][0] - now - POLL_SECS) if self._timers else 0.02
            for channel in select.select(list(self.readers), [], [], wait)[0]:
                self.readers[channel]()
            while self._timers and self._timers[0][0] <= time.perf_counter():
                heapq.heappop(self._timers)[2]()

    def run_for(self, seconds: float) -> None:
        passed: list[bool] = []
        self.at(time.perf_counter() + seconds, lambda: passed.append(True))
        self.run_until(lambda: passed)


class Connection:
    """Whatever answers some bytes leaves one round trip after they came. The server's own work is hidden in that."""

    def __init__(
        self,
        network: Network,
        channel: socket.socket,
        on_call: "Callable[[Call, Connection], None]",
        tls: ssl.SSLContext | None,
        round_trip: float,
    ) -> None:
        channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.network, self.socket, self._on_call, self._round_trip = network, channel, on_call, round_trip
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = tls and tls.wrap_bio(self._incoming, self._outgoing, server_side=True)
        self._text = bytearray()
        self._trips = 2  # The first bytes also pay for TCP's handshake.
        self.arrived = 0.0

    def read(self) -> None:
        self.arrived, data = time.perf_counter(), b""
        with contextlib.suppress(ConnectionError):
            data = self.socket.recv(1 << 16)
        if not data:
            return self.network.close(self.socket)
        if self._tls:
            self._incoming.write(data)
            with contextlib.suppress(ssl.SSLWantReadError, ssl.SSLZeroReturnError):
                while text := self._tls.read(1 << 14):
                    self._text += text
            self._send(self._outgoing.read())
        else:
            self._text += data
        if (end := self._text.find(b"\r\n\r\n")) >= 0:
            line, *fields = self._text[:end].decode().split("\r\n")
            headers = {name.lower(): value.strip() for name, _, value in (field.partition(":") for field in fields)}
            if len(self._text) >= (size := end + 4 + int(headers.get("content-length", 0))):
                method, path, _ = line.split()
                call = Call(method, path, headers, bytes(self._text[end + 4 : size]))
                del self._text[:size]
                self._on_call(call, self)

    def answer(self, answer: Answer) -> None:
        fields = "".join(f"{name}: {value}\r\n" for name, value in answer.headers.items())
        data = f"HTTP/1.1 {answer.status} OK\r\n{fields}content-length: {len(answer.body)}\r\n\r\n".encode()
        if self._tls:
            self._tls.write(data + answer.body)
        self._send(self._outgoing.read() if self._tls else data + answer.body)

    def _send(self, data: bytes) -> None:
        def send() -> None:
            with contextlib.suppress(OSError):
                self.socket.sendall(data)

        if not self._round_trip:
            send()
        elif data:
            self.network.at(self.arrived + self._trips * self._round_trip, send)
            self._trips = 1
