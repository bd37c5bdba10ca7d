"""A scripted server, with which a test decides exactly what a real worker is told."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from opfarm_models.messages.workers import WORKER_API
from opfarm_models.paths import folder_url


class ScriptedServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heartbeat = {"interval": 0.1, "lease_held": True, "probe": None}
        self.replies = defaultdict(deque)
        """For each route, the (status, body) to give before it goes back to its usual reply."""
        self.heard = defaultdict(list)
        self._news = threading.Condition()

    def answer(self, route, body):
        with self._news:
            self.heard[route].append(body)
            self._news.notify_all()
            usual = (200, self.heartbeat) if route == "heartbeat" else (204, None)
            return self.replies[route].popleft() if self.replies[route] else usual

    def expect(self, route, count=1, **fields):
        """Wait until that many requests with these fields have come, and give them."""

        def matching():
            return [body for body in self.heard[route] if fields.items() <= body.items()]

        with self._news:
            assert self._news.wait_for(lambda: len(matching()) >= count, 60), (route, fields)
            return matching()

    def handle_error(self, request, client_address):
        """A killed worker leaves its connections broken."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.answer(self.path.removeprefix(f"{WORKER_API}/"), body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode() if reply else b"")

    def log_message(self, *_):
        pass


class Worker:
    """`opfarm worker` on ONNX Runtime, the runtime that starts soonest."""

    TOKEN = "the-workers-secret"

    def __init__(self, server, folder, name, flags, variables):
        self.broker = variables.get("OPFARM_BROKER_URL", folder_url(folder / "broker"))
        self._log = folder / f"{name}.log"
        settings = {
            "OPFARM_URL": server.url,
            "OPFARM_TOKEN": self.TOKEN,
            "OPFARM_BROKER_URL": self.broker,
            "OPFARM_DATA_DIR": str(folder),
            "OPFARM_HOST_NAME": "lab",
            "OPFARM_RUNTIME": "onnxruntime",
            "OPFARM_CHIPS": "none",
        }
        with self._log.open("w") as log:
            self.process = psutil.Popen(
                [sys.executable, "-m", "opfarm_cli", "worker", *flags],
                env=os.environ | settings | variables,
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def slots(self):
        own = self.process.cmdline()
        return [child for child in self.process.children() if child.cmdline() == own]

    def freeze_runner(self):
        """Make the shard that is running hang, as a stuck kernel would."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for process in self.process.children(recursive=True):
                try:
                    if "/runner-" in process.cwd() and sum(process.cpu_times()[:2]) > 0.05:
                        process.suspend()
                        return process
                except psutil.Error:
                    continue
            time.sleep(0.01)
        raise AssertionError(f"no runner started:\n{self.log}")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def start_worker(server, tmp_path):
    workers = []

    def start(*flags, **variables):
        workers.append(Worker(server, tmp_path, f"worker-{len(workers)}", flags, variables))
        return workers[-1]

    yield start
    for worker in workers:
        if worker.process.poll() is None:
            worker.process.terminate()
        worker.process.wait(60)
        print(worker.log)
