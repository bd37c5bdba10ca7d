"""Schemathesis, against the OpenAPI document. FUZZ_EXAMPLES=200 makes it thorough."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn

from tests.support.api import ADMIN_TOKEN
from tests.support.scripted import ONE_CELL, scripted_farm


@contextmanager
def on_loopback(app):
    """With no lifespan there are no chores, so no made-up forge or callback is ever called."""
    server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_no_request_gets_a_5xx(tmp_path, postgres):
    with scripted_farm(tmp_path, postgres.new_database()) as api, on_loopback(api.app) as url:
        device = api.device()
        device.run({"a": "fail"}, branch="main")
        api.submit("add", **ONE_CELL)
        device.claim()
        run = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run", f"{url}/openapi.json"),
                *("--header", f"Authorization: Bearer {ADMIN_TOKEN}"),
                *("--checks", "not_a_server_error", "--phases", "fuzzing", "--seed", "1"),
                *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "10")),
                *("--suppress-health-check", "all", "--request-timeout", "120", "--no-shrink"),
                *("--exclude-operation-id", "revoke_token"),  # It would revoke its own.
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert run.returncode == 0, run.stdout + run.stderr
