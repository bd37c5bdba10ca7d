"""The native stack of a runner that has crashed or hangs: which thread, and which frames."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from opfarm_models.messages.kernels import NativeFrame, site_of
from opfarm_workers.runners.env_vars import environment_for
from opfarm_workers.runners.eu_stack import Frame, NoStackError, Thread, read_threads
from opfarm_workers.runners.fork_client import ForkServerClient
from opfarm_workers.runners.function_names import plain_name
from opfarm_workers.runners.spec import RunnerSpec

MOST_FRAMES = 32
# An endless loop is in another callee at each look, so a hang's stack is what they all share.
_HANG_SAMPLES = 4
_MOST_HANDLER_FRAMES = 4
_PLUGIN_PACKAGES = frozenset({"paddle_custom_device", "torch_npu"})
_PLUGIN_LIBRARIES = ("libonnxruntime_providers_cann.",)
_UNKNOWN = "?"
_SYSTEM_LIBRARIES = ("libc.", "libc-", "libpthread", "libstdc++", "libgomp", _UNKNOWN)

_InPlugin = Callable[[Frame], bool]


@dataclass(frozen=True)
class Stack:
    """Either `frames`, innermost first, or the `trouble` that kept them from being read."""

    frames: Sequence[NativeFrame] = ()
    trouble: str = ""


def stack_of_crash(pid: int, spec: RunnerSpec) -> Stack:
    """For a runner that a `CrashHold` holds."""
    try:
        return _stack(_interrupted_frames(read_threads(pid, spec.user)), _plugin_test(spec))
    except NoStackError as error:
        return Stack(trouble=str(error))


def stack_of_hang(pid: int, spec: RunnerSpec) -> Stack:
    in_plugin = _plugin_test(spec)
    try:
        samples = [read_threads(pid, spec.user) for _ in range(_HANG_SAMPLES)]
        # By the first alone: being sampled wakes a thread that sleeps.
        likeliest = max(samples[0], key=lambda each: _runs_kernel(each, pid, in_plugin))
        looks = [each.frames for sample in samples for each in sample if each.id == likeliest.id]
        return _stack(_shared_frames(looks), in_plugin)
    except NoStackError as error:
        return Stack(trouble=str(error))


def stack_trouble(spec: RunnerSpec) -> str:
    """Why this host can't read a runner's stack, or nothing. Raises `LaunchError`."""
    server = ForkServerClient(spec, load_plugins=False)
    try:
        read_threads(server.ask("allow_tracing", tracer=os.getpid()), spec.user)
    except NoStackError as error:
        return str(error)
    finally:
        server.close()
    return ""


def _library(frame: Frame) -> str:
    return Path(frame.path).name or _UNKNOWN


def _function(frame: Frame) -> str:
    if frame.symbol:
        return plain_name(frame.symbol)
    return f"{_library(frame)}+{frame.offset:#x}" if frame.path else _UNKNOWN


def _in_system(frame: Frame) -> bool:
    return _library(frame).startswith(_SYSTEM_LIBRARIES)


def _in_interpreter(frame: Frame) -> bool:
    return _library(frame).startswith(("python", "libpython")) or "/lib-dynload/" in frame.path


def _interrupted_frames(threads: list[Thread]) -> list[Frame]:
    """Those under `faulthandler`, which a stripped interpreter does not name.

    It shows as libc's `write`, a very few frames of the interpreter, and the system's return from
    a signal. A thread that runs Python has more of the interpreter, or a library, in that place.
    """
    for thread in threads:
        frames = list(dropwhile(_in_system, thread.frames))
        depth = len(list(takewhile(_in_interpreter, frames)))
        if 0 < depth <= _MOST_HANDLER_FRAMES and frames[depth + 1 :] and _in_system(frames[depth]):
            return frames[depth + 1 :]
    raise NoStackError("eu-stack showed no thread that had crashed")


def _runs_kernel(thread: Thread, pid: int, in_plugin: _InPlugin) -> tuple[bool, ...]:
    """How likely that is. A plug-in's own idle threads were not called by the framework."""
    callers = dropwhile(lambda frame: not in_plugin(frame), thread.frames)
    is_called = any(not (_in_system(frame) or in_plugin(frame)) for frame in callers)
    return is_called, thread.is_running, thread.id == pid


def _shared_frames(looks: list[list[Frame]]) -> list[Frame]:
    levels = zip(*map(reversed, looks), strict=False)
    shared = takewhile(lambda level: len(set(map(_function, level))) == 1, levels)
    return [level[0] for level in shared][::-1]


def _plugin_test(spec: RunnerSpec) -> _InPlugin:
    root = environment_for(spec, load_plugins=spec.loads_plugins).get("CUSTOM_DEVICE_ROOT")
    libraries = {path.resolve() for path in Path(root).glob("*.so*")} if root else set()

    def in_plugin(frame: Frame) -> bool:
        path = Path(frame.path)
        in_package = not _PLUGIN_PACKAGES.isdisjoint(path.parts[-3:])
        return in_package or path in libraries or path.name.startswith(_PLUGIN_LIBRARIES)

    return in_plugin


def _stack(found: list[Frame], in_plugin: _InPlugin) -> Stack:
    outermost_first = (frame for frame in reversed(found) if not _in_interpreter(frame))
    named = [
        NativeFrame(library=_library(frame), function=_function(frame), in_plugin=in_plugin(frame))
        for frame in dropwhile(_in_system, outermost_first)
    ]
    frames = [frame for frame, _ in groupby(reversed(named))]
    if not frames:
        raise NoStackError("every frame was Python's or the system's")
    kept, site = frames[:MOST_FRAMES], site_of(frames)
    if site and site not in kept:  # A vendor's libraries can be deep.
        kept[-1] = site
    return Stack(kept)
