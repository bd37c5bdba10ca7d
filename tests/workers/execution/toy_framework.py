"""A few of Paddle's functions in numpy. It starts in no time, and goes wrong on demand.

The file that TOY_BUGS names holds lines of `function bug`, and is read at every call.
"""

import ctypes
import fcntl
import os
import signal
import time
from collections import Counter
from pathlib import Path

import numpy as np

state = Counter()
kernels_run = []


class NoKernelError(Exception):
    pass


class FallbackError(Exception):
    pass


class ChipError(Exception):
    pass


def _notes(name):
    """Unlike `state`, a count that outlives the process."""
    path = Path(os.environ["TOY_BUGS"]).with_name(name)
    with path.open("a") as notes:
        notes.write(".")
    return path.stat().st_size


def open_device():
    _notes("starts")
    bugs = Path(os.environ["TOY_BUGS"])
    if bugs.exists() and "device takes_one_process" in bugs.read_text():
        fcntl.flock(os.open(bugs, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)


def wrong_tail(x, out):
    if out.size > 16 and out.size % 16:
        out.reshape(-1)[-(out.size % 16) :] = 7
    return out


def skips_row_past_a_tile(x, out):
    if out.ndim == 2 and len(out) > 16 and len(out) % 8 == 1:
        out[-1] = 0
    return out


def less_exact_in_4d(x, out):
    is_everyday = np.isfinite(out) & (out > 0)
    return np.where(is_everyday, np.nextafter(out, out * 2), out) if out.ndim == 4 else out


def nan_near_5(x, out):
    return np.where((x > 5.01) & (x < 5.1), np.nan, out).astype(out.dtype)


def infinite_near_5(x, out):
    return np.where((x > 5.01) & (x < 5.1), np.inf, out).astype(out.dtype)


def drops_nan(x, out):
    return np.where(np.isnan(x), 0, out).astype(out.dtype)


def wrong_near_5(x, out):
    return np.where((x > 5.01) & (x < 5.1), -out, out)


def nan_near_5_and_doubled(x, out):
    return 2 * nan_near_5(x, out)


def slightly_off(x, out):
    return (out * 1.00001).astype(out.dtype)


def barely_off(x, out):
    return (out * 1.0000015).astype(out.dtype)


def off_where_long(x, out):
    return (out + 0.005 * (x.size > 500)).astype(out.dtype)


def first_is_off(x, out):
    out.reshape(-1)[:1] += 0.005
    return out


def a_percent_off(x, out):
    return (out * 1.01).astype(out.dtype)


def garbage_when_huge(x, out):
    return np.where(np.isfinite(x) & (x > 1e30), 12345, out).astype(out.dtype)


def garbage(x, out):
    return np.full_like(out, 12345)


def flattens(x, out):
    return out.reshape(-1)


def widens(x, out):
    return out.astype("float64")


def overwrites_input(x, out):
    x[...] = 1
    return out


def raises_when_empty(x, out):
    if not x.size:
        raise ValueError(f"size {x.size} is invalid for shape {list(x.shape)}")
    return out


def raises_with_quotes(x, out):
    raise ValueError('"""\r\nprint("from the message")\0')


def always_crashes(x, out):
    os.write(2, b"last words\n")
    os.kill(os.getpid(), signal.SIGSEGV)


def crashes_on_2(x, out):
    return always_crashes(x, out) if x.size == 2 else out


def crashes_on_17(x, out):
    return always_crashes(x, out) if x.size == 17 else out


def exits_quietly_past_5000(x, out):
    return ctypes.CDLL(None).exit(0) if x.size > 5000 else out


def crashes_past_5000(x, out):
    return always_crashes(x, out) if x.size > 5000 else out


def hangs_on_17(x, out):
    return always_hangs(x, out) if x.size == 17 else out


def always_hangs(x, out):
    time.sleep(600)


def slow_once(x, out):
    return always_hangs(x, out) if x.size == 17 and _notes("slow") == 1 else out


def corrupts_heap_on_17(x, out):
    if x.size == 17 and not state["fuse"]:
        state["fuse"] = 5
    return out


def stale_after_17(x, out):
    state["stale"] |= x.size == 17
    return -out if state["stale"] and x.size == 129 else out


def spoils_the_process(x, out):
    state["spoilt"] |= x.size == 17
    return out


def wrong_once_spoilt(x, out):
    return garbage(x, out) if state["spoilt"] else out


def sets_up_the_process(x, out):
    state["set up"] = 1
    return out


def wrong_unless_set_up(x, out):
    return out if state["set up"] else garbage(x, out)


def corrupts_heap_for_the_next_op(x, out):
    state["corrupt"] += x.size == 17
    return always_crashes(x, out) if state["corrupt"] > 3 else out


def dies_on_a_corrupt_heap(x, out):
    return always_crashes(x, out) if state["corrupt"] else out


def wrong_every_other_time(x, out):
    return -out if x.size == 17 and _notes("flaky") % 2 else out


def wrong_once_on_2_and_always_on_129(x, out):
    return -out if x.size == 129 or (x.size == 2 and _notes("once") == 1) else out


def killed_once(x, out):
    return always_killed(x, out) if x.size == 17 and _notes("killed") == 1 else out


def always_killed(x, out):
    os.kill(os.getpid(), signal.SIGKILL)


def exhausts_memory_on_17(x, out):
    if x.size == 17:
        raise MemoryError
    return out


def takes_a_gibibyte(x, out):
    held = np.ones(2**30, np.uint8)
    time.sleep(1)
    return out * held[0]


def finds_the_disk_full(x, out):
    Path("/dev/full").write_text("a compiled kernel")


def aborts_on_a_full_disk(x, out):
    os.write(2, b"can't write kernel_meta: No space left on device\n")
    os.abort()


def chip_fault(x, out):
    raise ChipError("uncorrectable memory error")


def kills_the_chip(x, out):
    _notes("dead")
    os.abort()


def no_kernel(x, out):
    _notes("refused")
    raise NoKernelError


def no_kernel_but_for_scalars(x, out):
    return no_kernel(x, out) if x.ndim else -out


def falls_back(x, out):
    raise FallbackError


def _kernel(name, function):
    def call(x, *arguments):
        state["fuse"] -= state["fuse"] > 0
        if state["fuse"] == 1:
            os.abort()
        lines = map(str.split, Path(os.environ["TOY_BUGS"]).read_text().splitlines())
        broadcasts = name != "reshape" and any(np.shape(y) != x.shape for y in arguments)
        kernels_run[:] = ["expand", name] if broadcasts else [name]
        bugs = [bug for victim, bug in lines if victim in kernels_run]
        if "accepts_anything" in bugs and arguments and arguments[0].shape == (4,):
            return x
        with np.errstate(all="ignore"):
            out = np.array(function(x, *arguments))
        for bug in bugs:
            out = globals().get(bug, lambda x, out: out)(x, out)
        return out

    return call


def _reshape(x, shape):
    sides = [int(np.ravel(side)[0]) for side in shape]
    if x.size:
        sides = [side or x.shape[axis] for axis, side in enumerate(sides)]
    return x.reshape(sides)


add = _kernel("add", np.add)
subtract = _kernel("subtract", np.subtract)
multiply = _kernel("multiply", np.multiply)
divide = _kernel("divide", np.divide)
rsqrt = _kernel("rsqrt", lambda x: (1 / np.sqrt(x.astype("float64"))).astype(x.dtype))
reshape = _kernel("reshape", _reshape)
