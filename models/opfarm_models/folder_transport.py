"""kombu's filesystem transport, made safe for several processes.

kombu's own lets a worker take a message that is still being written, which stops that worker.
"""

import time
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import filesystem
from kombu.utils.json import dumps, loads


class _Channel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **_: Any) -> None:
        draft = Path(self.data_folder_out, f"{time.time_ns()}_{uuid.uuid4()}.{queue}.new")
        try:
            draft.write_text(dumps(payload))
            draft.replace(draft.with_suffix(".msg"))
        finally:
            draft.unlink(missing_ok=True)

    def _get(self, queue: str) -> Any:
        for message in sorted(Path(self.data_folder_in).iterdir()):
            if message.name.endswith(f".{queue}.msg"):
                with suppress(FileNotFoundError, ValueError):
                    text = message.read_bytes()
                    message.unlink()  # Of several workers that read it, only one gets past this.
                    return loads(text)
        raise Empty


class FolderTransport(filesystem.Transport):  # type: ignore[misc]
    Channel = _Channel
