"""A mock `npu-smi`, for discovery and health. No kernel can run on the chips that it lists."""

import os
import shlex
from pathlib import Path

LAYOUTS = Path(__file__).parents[1] / "workers" / "npu_smi"

_PROGRAM = """#!/bin/sh
cd {folder}
mkdir running 2>/dev/null || touch overlapped
echo "$*" >> calls
case "$*" in
  "info") sleep 0.02; cat info.txt ;;
  "info -m") cat map.txt ;;
  "info -t board "*) printf '\\tNPU Name  : 9382\\n\\tChip Name : Ascend910\\n' ;;
  "info -t health "*) printf '\\tError Code : 80E01801\\n\\tError Information : HBM fault\\n' ;;
esac
rmdir running
"""


class MockNpuSmi:
    def __init__(self, folder: Path, layout: str) -> None:
        self.folder = folder
        folder.mkdir()
        self.say((LAYOUTS / f"{layout}.txt").read_text())
        (folder / "map.txt").write_text((LAYOUTS / f"{layout}-map.txt").read_text())
        program = folder / "npu-smi"
        program.write_text(_PROGRAM.format(folder=shlex.quote(str(folder))))
        program.chmod(0o755)

    @property
    def path(self) -> str:
        """A PATH on which it is found."""
        return f"{self.folder}{os.pathsep}{os.environ['PATH']}"

    @property
    def calls(self) -> list[str]:
        return (self.folder / "calls").read_text().splitlines()

    @property
    def overlapped(self) -> bool:
        return (self.folder / "overlapped").exists()

    def say(self, text: str) -> None:
        draft = self.folder / "info.new"
        draft.write_text(text)
        draft.replace(self.folder / "info.txt")

    def change(self, old: str, new: str) -> None:
        self.say((self.folder / "info.txt").read_text().replace(old, new))
