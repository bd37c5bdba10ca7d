"""A call that is repeated thousands of times, or tiled past 2^31 elements.

Either gives many answers to one question. The first is sent, and those furthest from it.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from opfarm_runner.protocol import Array, Call, Outcome, Status

_CPU_REPEAT_SECONDS = 3
_DEVICE_REPEAT_SECONDS = 20
_MOST_SENT = 4
_CHUNK_ELEMENTS = 2**22
# On the host at once: an input as it is tiled, sent and read back, and an output twice.
_INPUT_COPIES, _OUTPUT_COPIES = 3, 2
_RESTART_BYTES = 2**30

Found = TypeVar("Found")
Execute = Callable[[Call], Outcome]


def seconds_to_repeat(kind: str) -> float:
    return _CPU_REPEAT_SECONDS if kind == "cpu" else _DEVICE_REPEAT_SECONDS


def repeated(call: Call, first: Outcome, execute: Execute, seconds: float) -> Outcome:
    """A repeat that gives no answer, or writes where it must not, stands for the call."""
    deadline = time.monotonic() + seconds
    answer = [y.tobytes() for y in first.outputs]
    found: list[tuple[float, Outcome]] = []
    for nth in range(1, call.repeats):
        outcome = execute(call)
        if not _is_clean(outcome) or _forms(outcome.outputs) != _forms(first.outputs):
            return outcome
        if [y.tobytes() for y in outcome.outputs] != answer:
            pairs = zip(outcome.outputs, first.outputs)
            distance = max(_distances(y.reshape(1, -1), y0.ravel())[0] for y, y0 in pairs if y.size)
            found = _furthest([*found, (distance, Outcome(Status.OK, outcome.outputs, nth=nth))])
        if time.monotonic() > deadline:
            break
    return replace(first, differing=[each for _, each in found])


def tiled(call: Call, block: Outcome, execute: Execute) -> Outcome:
    """`block` is the outcome of the call as it is, which tells the sizes of the outputs."""
    sent = sum(call.inputs[name].nbytes for name in call.tiled)
    needed = call.tiles * (
        _INPUT_COPIES * sent + _OUTPUT_COPIES * sum(y.nbytes for y in block.outputs)
    )
    if needed > (free := _available_bytes()):
        message = f"it needs {needed / 2**30:.1f} GiB, and the host has {free / 2**30:.1f} GiB free"
        return Outcome(Status.OUT_OF_MEMORY, message=message)
    large = {name: _tile(call.inputs[name], call.tiles) for name in call.tiled}
    whole = execute(replace(call, inputs={**call.inputs, **large}))
    whole.spoils_process |= needed > _RESTART_BYTES  # or a pool would keep it all
    if whole.status is not Status.OK:
        return whole
    right = [(y.dtype, (len(y) * call.tiles, *y.shape[1:])) for y in block.outputs]
    if (forms := _forms(whole.outputs)) != right:
        message = f"ValueError: an output has shape and dtype {forms}, not {right}"
        return replace(whole, status=Status.RAISED, outputs=(), message=message)
    tiles = [y.reshape(call.tiles, -1, *y.shape[1:]) for y in whole.outputs]
    found = _furthest([pair for each in tiles for pair in _odd_tiles(each)])
    differing = [Outcome(Status.OK, [y[nth].copy() for y in tiles], nth=nth) for _, nth in found]
    return replace(whole, outputs=[y[0].copy() for y in tiles], differing=differing)


def is_long(call: Call, first: Outcome) -> bool:
    """Whether to go on. A call that fails once has no need."""
    return bool(call.repeats or call.tiles) and _is_clean(first) and not first.leak


def _is_clean(outcome: Outcome) -> bool:
    has_stray_write = outcome.changed or outcome.written_beside or outcome.overrun
    return outcome.status is Status.OK and not (has_stray_write or outcome.spoils_process)


def _forms(outputs: Sequence[Array]) -> list[tuple[object, ...]]:
    return [(y.dtype, y.shape) for y in outputs]


def _tile(array: Array, tiles: int) -> Array:
    return np.tile(array, (tiles, *[1] * (array.ndim - 1)))


def _available_bytes() -> int:
    found = re.search(r"MemAvailable:\s*(\d+) kB", Path("/proc/meminfo").read_text())
    return int(found[1]) * 1024 if found else 0


def _odd_tiles(tiles: Array) -> Iterator[tuple[float, int]]:
    """In each stretch of an output, the tile that is furthest from the first, if any differs."""
    first = tiles[0].ravel()
    step = max(1, _CHUNK_ELEMENTS // max(1, first.size))
    alike = first.tobytes() * min(step, len(tiles))
    for start in range(0, len(tiles) if first.size else 0, step):
        rows = tiles[start : start + step].reshape(-1, first.size)
        if not alike.startswith(rows.tobytes()):
            distances = _distances(rows, first)
            yield distances.max(), start + int(distances.argmax())


def _distances(rows: Array, first: Array) -> Array:
    """For each row, its largest difference from `first`, relative to the size of that."""
    ours, theirs = _numbers(rows), _numbers(first)
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(theirs), abs(theirs), 0)
        gaps = abs(ours - theirs) / (sizes + sizes.mean() + np.finfo(np.float64).tiny)
    gaps[np.isnan(gaps)] = np.inf
    gaps[(ours == theirs) | (np.isnan(ours) & np.isnan(theirs))] = 0
    # Bits may differ where the numbers do not, as for a zero's sign or a long integer.
    differs = (_bytes(rows) != _bytes(first)).any(axis=-1)
    distances: Array = np.where(differs, gaps.max(axis=-1), -1)
    return distances


def _bytes(array: Array) -> Array:
    return np.ascontiguousarray(array).view(np.uint8)


def _numbers(array: Array) -> Array:
    if array.dtype == np.uint16:  # it holds bfloat16's bits
        array = (array.astype(np.uint32) << 16).view(np.float32)
    with np.errstate(invalid="ignore"):
        return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _furthest(found: list[tuple[float, Found]]) -> list[tuple[float, Found]]:
    return sorted(found, key=lambda pair: -pair[0])[:_MOST_SENT]
