"""Asking `npu-smi` about the chips of an Ascend host."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from opfarm_workers import locks
from opfarm_workers.devices import npu_smi
from opfarm_workers.devices.npu_smi import Address, ChipStatus, NpuSmiError, SmiReading
from opfarm_workers.runners import runner_environment

_USUAL_FOLDERS = ("/usr/local/bin", "/usr/local/sbin")
_TIMEOUT = 60


def find_npu_smi() -> str | None:
    folders = [os.environ.get("PATH", os.defpath), *_USUAL_FOLDERS]
    return shutil.which("npu-smi", path=os.pathsep.join(folders))


class NpuSmi:
    """`npu-smi` must not run twice at once, so the slots take turns and share each reading."""

    def __init__(self, program: str, folder: Path) -> None:
        self._program = program
        self._lock = folder / "npu-smi.lock"
        self._reading = folder / "npu-smi.txt"
        self._least_mb: dict[tuple[str, int], int] = {}

    def status(self, since: float) -> SmiReading:
        """A reading that began no earlier than `since`, by `time.time()`."""
        text = self._kept(since)
        if text is None:
            with locks.hold(self._lock):
                text = self._kept(since) or self._read()
        reading = npu_smi.parse_status(text)
        for chip in reading.chips.values():
            if chip.usable and chip.used_mb:  # A chip that is being reset may show nothing.
                self._least_mb[chip.name, chip.total_mb] = self.least_used_mb(chip)
        return reading

    def least_used_mb(self, chip: ChipStatus) -> int:
        """The least memory that this chip, or another like it, has been seen to use."""
        return min(chip.used_mb, self._least_mb.get((chip.name, chip.total_mb), chip.used_mb))

    def logical_ids(self) -> dict[Address, int]:
        return npu_smi.parse_map(self.printed("-m"))

    def printed(self, *options: str) -> str:
        """What `npu-smi info` prints with these options."""
        with locks.hold(self._lock):
            return self._run(*options)

    def model(self, address: Address, name: str) -> str:
        """The SoC name, which is what the frameworks call the chip."""
        model = "Ascend" + name.removeprefix("Ascend").strip()
        if model != "Ascend910":
            return model
        # Every A3 chip is listed as a bare Ascend910. The board tells which one it is.
        return f"{model}_{self._detail('board', address).get('NPU Name') or 'A3'}"

    def alarm(self, address: Address) -> str:
        """The error codes behind a chip's bad health, if it gives any."""
        fields = self._detail("health", address)
        said = (fields.get(key, "NA") for key in ("Error Code", "Error Information"))
        return " ".join(text for text in said if text != "NA")

    def _detail(self, topic: str, address: Address) -> dict[str, str]:
        card, chip = address
        return npu_smi.parse_fields(self.printed("-t", topic, "-i", str(card), "-c", str(chip)))

    def _kept(self, since: float) -> str | None:
        with suppress(OSError, ValueError):
            began, _, text = self._reading.read_text(encoding="utf-8").partition("\n")
            if since <= float(began) <= time.time():
                return text
        return None

    def _read(self) -> str:
        began = time.time()
        text = self._run()
        draft = self._reading.with_suffix(".new")
        with suppress(OSError):  # On a full disk the reading is still good, only not shared.
            draft.write_text(f"{began!r}\n{text}", encoding="utf-8")
            draft.replace(self._reading)
        return text

    def _run(self, *options: str) -> str:
        """What it prints. Its exit status is not documented, so the parsers judge the text."""
        try:
            return subprocess.run(
                [self._program, "info", *options],
                env=runner_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT,
            ).stdout
        except subprocess.TimeoutExpired:
            raise NpuSmiError(f"npu-smi did not answer in {_TIMEOUT} s") from None
        except OSError as error:
            raise NpuSmiError(f"npu-smi can't be run: {error}") from None
