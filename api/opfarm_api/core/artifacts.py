"""Uploaded files, kept under their hash."""

import hashlib
import tempfile
from collections.abc import AsyncIterable, Container
from datetime import datetime
from pathlib import Path

from anyio import to_thread

from opfarm_api.core.errors import InvalidRequestError, TooLargeError
from opfarm_models.messages.builds import Artifact


class ArtifactStore:
    def __init__(self, folder: Path, max_bytes: int) -> None:
        self.folder = folder
        self._max_bytes = max_bytes

    def find(self, sha256: str) -> Path | None:
        path = self.folder / sha256
        return path if path.is_file() else None

    def require(self, artifact: Artifact, field: str) -> None:
        if not self.find(artifact.sha256):
            upload = f"PUT /api/v1/artifacts/{artifact.sha256}"
            raise InvalidRequestError(f"{artifact.name} has not been uploaded; {upload}", field)

    def remove_older(self, cutoff: datetime, keep: Container[str]) -> int:
        files = (path for path in self.folder.glob("*") if path.is_file() and path.name not in keep)
        old = [path for path in files if path.stat().st_mtime < cutoff.timestamp()]
        for path in old:
            path.unlink(missing_ok=True)
        return len(old)

    async def store(self, sha256: str, chunks: AsyncIterable[bytes]) -> None:
        self.folder.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, prefix="upload-") as scratch:
            partial = Path(scratch) / sha256
            if (actual := await self._write(partial, chunks)) != sha256:
                raise InvalidRequestError(f"the body's SHA-256 is {actual}", "sha256")
            partial.replace(self.folder / sha256)

    async def _write(self, path: Path, chunks: AsyncIterable[bytes]) -> str:
        digest = hashlib.sha256()
        with path.open("wb") as file:
            async for chunk in chunks:
                if file.tell() + len(chunk) > self._max_bytes:
                    raise TooLargeError(f"a file may have {self._max_bytes:,} bytes")
                digest.update(chunk)
                await to_thread.run_sync(file.write, chunk)
        return digest.hexdigest()
