"""What a large body from a stranger costs the server: its highest resident size meanwhile."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.speed.rows import Row
from tests.support.farm import Farm

# Empty objects take the most memory for their bytes.
_BODY = b"[" + b"{}," * (8 * 2**20) + b"{}]"
_ALLOWED = 2.0


def strangers() -> Iterator[Row]:
    yield _peak("memory, a stranger's 24 MiB of JSON", "/api/v1/worker/register", senders=1)
    yield _peak("memory, 16 unsigned webhooks of 24 MiB at once", "/api/v1/webhooks/github", 16)


def _peak(what: str, path: str, senders: int) -> Row:
    with tempfile.TemporaryDirectory() as folder, Farm(folder) as farm:
        server = farm.server()

        def send(body: bytes) -> None:
            headers = {"Content-Type": "application/json"}
            reply = farm.api.http.post(path, content=body, headers=headers)
            if reply.status_code != 401:
                raise RuntimeError(f"{path} answered {reply.status_code}: {reply.text}")

        send(b"{}")
        before = server.peak_megabytes
        with ThreadPoolExecutor(senders) as pool:
            list(pool.map(send, [_BODY] * senders))
        after = server.peak_megabytes
    figures = f"{after:.0f} MB at the peak, {before:.0f} MB before"
    return Row(what, figures, f"{after / before:.2f}x", f"{_ALLOWED}x", after <= _ALLOWED * before)
