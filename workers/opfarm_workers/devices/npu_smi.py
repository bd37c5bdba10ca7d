"""Reading what `npu-smi` prints. Column widths differ between drivers, so none is assumed."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

Address = tuple[int, int]
"""A card's NPU id, which need not be small or dense, and a chip's index in that card."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_CARD_AND_NAME = re.compile(r"(\d{1,9}) (\S.*)")
_CHIP_AND_ID = re.compile(r"(\d{1,9})(?: \d{1,9})?")
_USED_OF_TOTAL = re.compile(r"(\d{1,9}) ?/ ?(\d{1,9})")
_MAP_ROW = re.compile(r"(\d{1,9}) (\d{1,9}) (\d{1,9}) \S")
_MAP_HEADER = re.compile(r"NPU ID Chip ID Chip Logic ID", re.IGNORECASE)


class NpuSmiError(Exception):
    """`npu-smi` failed, or printed something that can't be trusted."""


@dataclass(frozen=True)
class ChipStatus:
    name: str
    health: str
    used_mb: int
    total_mb: int
    processes: tuple[int, ...]

    @property
    def usable(self) -> bool:
        return self.health.lower() in ("ok", "warning")


@dataclass(frozen=True)
class SmiReading:
    driver: str | None
    chips: dict[Address, ChipStatus]


def parse_status(text: str) -> SmiReading:
    """Read `npu-smi info`: two rows for each chip, then perhaps a table of processes."""
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in _table(text)]
    split = next((at for at, row in enumerate(rows) if "Process id" in row), len(rows))
    processes = _processes(rows[split:])
    chip_rows = [row for row in rows[:split] if row[0][:1].isdigit()]
    if not chip_rows:
        raise NpuSmiError(f"npu-smi lists no chip: {_gist(text)}")
    if len(chip_rows) % 2:
        raise NpuSmiError(f"npu-smi's table is cut off after {' | '.join(chip_rows[-1])!r}")
    chips = dict(
        _chip(upper, lower, processes)
        for upper, lower in zip(chip_rows[::2], chip_rows[1::2], strict=True)
    )
    banner = re.search(r"npu-smi\s+\S+\s+Version:\s*([\w.-]+)", _COLOUR.sub("", text))
    return SmiReading(banner[1] if banner else None, chips)


def parse_map(text: str) -> dict[Address, int]:
    """Read the logical ids, which `ASCEND_RT_VISIBLE_DEVICES` takes, from `npu-smi info -m`.

    A management controller has none, and is left out.
    """
    lines = list(_lines(text))
    if not any(_MAP_HEADER.search(line) for line in lines):
        return {}
    rows = filter(None, map(_MAP_ROW.match, lines))
    return {(int(row[1]), int(row[2])): int(row[3]) for row in rows}


def parse_fields(text: str) -> dict[str, str]:
    """Read the `key : value` lines of `npu-smi info -t ...`."""
    pairs = (line.partition(":") for line in _lines(text))
    return {key.strip(): value.strip() for key, colon, value in pairs if colon}


def _chip(
    upper: list[str], lower: list[str], processes: dict[Address, list[int]]
) -> tuple[Address, ChipStatus]:
    card, chip = _CARD_AND_NAME.fullmatch(upper[0]), _CHIP_AND_ID.fullmatch(lower[0])
    memory = _USED_OF_TOTAL.findall(lower[-1])
    if not (card and chip and memory and len(upper) == len(lower) == 3 and upper[1].isalpha()):
        raise NpuSmiError(f"npu-smi's table has a layout not known here: {' | '.join(upper)!r}")
    address = int(card[1]), int(chip[1])
    # Where there are two pairs, the first is DDR and the last is the chip's own memory.
    used, total = map(int, memory[-1])
    return address, ChipStatus(card[2], upper[1], used, total, tuple(processes[address]))


def _processes(rows: list[list[str]]) -> dict[Address, list[int]]:
    found = defaultdict(list)
    for row in rows:
        if match := re.match(r"(\d{1,9}) (\d{1,9})\|(\d{1,9})\|", "|".join(row)):
            found[int(match[1]), int(match[2])].append(int(match[3]))
    return found


def _table(text: str) -> Iterator[str]:
    return (line for line in _lines(text) if line.startswith("|"))


def _lines(text: str) -> Iterator[str]:
    plain = _COLOUR.sub("", text).lstrip("\ufeff")
    return (" ".join(line.split()) for line in plain.splitlines())


def _gist(text: str) -> str:
    return " ".join(_lines(text)).strip()[:300] or "it printed nothing"
