"""What stands between the workers and the API: a load balancer that can also repeat itself."""

import itertools
import threading
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


class Relay(ThreadingHTTPServer):
    """Sends each request `copies` times, to `ports` in turn. With no answer it hangs up."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.ports = [port]
        self.copies = 1
        self.answered: Counter[tuple[int, str]] = Counter()
        """By port and by the last word of the path."""
        self._turns = itertools.count()
        self._http = httpx.Client(timeout=120, trust_env=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        self._http.close()

    def forward(self, path: str, headers: dict[str, str], body: bytes) -> httpx.Response:
        ports = self.ports
        port = ports[next(self._turns) % len(ports)]
        for _ in range(self.copies):
            reply = self._http.post(f"http://127.0.0.1:{port}{path}", headers=headers, content=body)
            self.answered[port, path.rpartition("/")[2]] += 1
        return reply


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with suppress(httpx.TransportError, ConnectionError):
            if len(body) == int(self.headers["Content-Length"]):  # Or its sender was killed.
                reply = self.server.forward(self.path, dict(self.headers), body)
                self.send_response(reply.status_code)
                self.send_header("Content-Length", str(len(reply.content)))
                self.end_headers()
                self.wfile.write(reply.content)

    def log_message(self, *_: object) -> None:
        pass
