"""A small HTTP server on loopback, for the farm to call."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class _Fault:
    matching: str
    reply: Reply
    times: int
    after_doing_it: bool


class Listener:
    """It keeps every call, and answers 200 unless told otherwise."""

    def __init__(self):
        self.calls = []
        self._faults = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.listener = self
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, matching, reply, times=1, *, after_doing_it=False):
        """For the next calls with `matching` in their `METHOD /path`. No reply hangs up."""
        self._faults.append(_Fault(matching, reply, times, after_doing_it))

    def answer(self, call):
        return Reply()

    def handle(self, call):
        self.calls.append(call)
        for fault in self._faults:
            if fault.times and fault.matching in f"{call.method} {call.path}":
                fault.times -= 1
                if fault.after_doing_it:
                    self.answer(call)
                return fault.reply
        return self.answer(call)


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.command, url.path, parse_qs(url.query), headers, body)
        if not (reply := self.server.listener.handle(call)):
            return
        data = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(data)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = do_PATCH = _serve  # noqa: N815

    def log_message(self, *_):
        pass
