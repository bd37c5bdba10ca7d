"""Where the kernels of a PIR program would run.

Static mode falls back to the CPU whatever the flags say, and copies the result to the device.
Only the lowered program tells, and Paddle shows that in one way: by printing it.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

_START = "IR after lowering"
_OPERATION = re.compile(
    r'\s*\((?P<results>[%\d, ]*)\) = "(?P<op>[^"(]+)[^"]*"[^(]*'
    r"\((?P<operands>(?:[%\w, ]|<<NULL VALUE>>)*)\)"  # NULL: an optional input that is left out
)
_KERNEL = re.compile(
    r"kernel_key:<backend:(?P<backend>\w+)\|[^>]*\|dtype:(?P<dtype>[^>]*)>"
    r',kernel_name:"(?P<name>\w*)"'
)
_LOOP = re.compile(r'\s*\((?P<results>[%\d, ]*)\) = "pd_op\.while"[^(]*\((?P<operands>[^)]*)\)')
_VALUE = re.compile(r"%(?:arg_)?\d+")
_HOST_BACKENDS = ("CPU", "ONEDNN")
_FEEDS = ("data", "feed", "shadow_feed", "shadow_feed_tensors")
_COPIES = ("", "memcpy", "memcpy_d2h", "memcpy_h2d", "fetch")  # "": tuples are packed and unpacked


@dataclass(frozen=True)
class Step:
    kernel: str
    dtype: str
    on_host: bool
    operands: tuple[str, ...]
    gives_host_tensor: bool
    is_constant: bool  # a scalar or a shape, which Paddle keeps on the CPU by design
    op: str = ""


def steps_of(printed: str, own_copies: Collection[str] = ()) -> list[Step] | None:
    """The kernels that compute the fetched values, and all others that run on a device.

    `printed` is the output of FLAGS_print_ir. Of the copies, only the call's own count.
    None if that holds no lowered program, or one in a form that this module does not know.
    """
    producers = _producers(printed.partition(_START)[2].splitlines()[1:]) or {}
    fetched = [value for value, step in producers.items() if step.kernel == "fetch"]
    if not fetched:
        return None
    needed = set(_on_the_data_path(fetched, producers))
    return [
        step
        for step in dict.fromkeys(producers.values())
        if step in needed
        or step.kernel in own_copies
        or not (step.on_host or step.kernel in _FEEDS + _COPIES)
    ]


def _producers(lines: list[str]) -> dict[str, Step] | None:
    """The step that gives each value. A loop passes on its inputs and what its body yields."""
    producers: dict[str, Step] = {}
    loops: list[re.Match[str]] = []
    for line in lines:
        step: Step | None
        if loop := _LOOP.match(line):
            loops.append(loop)
            continue
        if loops and line.lstrip().startswith("^"):  # the body's arguments
            results, step = line, _passing_on(loops[-1]["operands"])
        elif (operation := _OPERATION.match(line)) is None:
            if line.strip() in ("", "}"):
                continue
            return None
        elif loops and operation["op"] == "cf.yield":
            loop = loops.pop()
            results = loop["results"]
            step = _passing_on(f"{loop['operands']} {operation['operands']}")
        else:
            results = operation["results"]
            step = _step(line, operation["op"].rstrip("_"), operation["operands"])
        if step is None or not producers.keys() >= set(step.operands):
            return None
        producers.update(dict.fromkeys(_VALUE.findall(results), step))
    return producers


def _passing_on(operands: str) -> Step:
    return Step("", "", False, tuple(_VALUE.findall(operands)), False, False)


def _step(line: str, op: str, operands: str) -> Step | None:
    values = tuple(_VALUE.findall(operands))
    gives_host_tensor = line.rpartition("->")[2].strip().startswith(("cpu_", "vec[cpu_"))
    if '= "builtin.' in line:
        return Step("", "", False, values, gives_host_tensor, False)
    if (key := _KERNEL.search(line)) is None:
        return None
    is_constant = key["name"] in ("full", "full_int_array") and "place:Place(cpu)" in line
    on_host = key["backend"] in _HOST_BACKENDS
    return Step(key["name"], key["dtype"], on_host, values, gives_host_tensor, is_constant, op)


def _on_the_data_path(fetched: list[str], producers: dict[str, Step]) -> Iterator[Step]:
    """Walk back from the outputs. A device kernel reads a host tensor only as an attribute."""
    pending = [(value, True) for value in fetched]
    seen = set()
    while pending:
        value, is_output = visit = pending.pop()
        step = producers[value]
        if visit in seen or step.kernel in _FEEDS or (step.is_constant and not is_output):
            continue
        seen.add(visit)
        if step.kernel in _COPIES:
            pending += [(operand, is_output) for operand in step.operands]
            continue
        yield step
        pending += [
            (operand, False)
            for operand in step.operands
            if step.on_host or not producers[operand].gives_host_tensor
        ]
