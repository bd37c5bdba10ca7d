"""The native stack of a runner that has crashed or hangs. PyStack unwinds it and names it."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from opfarm_models.messages.kernels import NativeFrame, site_of
from opfarm_workers.runners.env_vars import environment_for, runner_environment
from opfarm_workers.runners.fork_client import ForkServerClient, identity_of
from opfarm_workers.runners.function_names import plain_name
from opfarm_workers.runners.output import describe_exit
from opfarm_workers.runners.spec import RunnerSpec

MOST_FRAMES = 32
_TOOL = Path(__file__).with_name("stack_tool.py")
_TOOL_SECONDS = 15
# An endless loop is in another callee at each look, so a hang's stack is what they all share.
_HANG_SAMPLES = 4
_MOST_HANDLER_FRAMES = 4
_PLUGIN_PACKAGES = frozenset({"paddle_custom_device", "torch_npu"})
_PLUGIN_LIBRARIES = ("libonnxruntime_providers_cann.",)
_SYSTEM_LIBRARIES = ("libc.", "libc-", "libpthread", "libstdc++", "libgomp", "[vdso", "???")


@dataclass(frozen=True)
class Stack:
    """Either `frames`, innermost first, or the `trouble` that kept them from being read."""

    frames: Sequence[NativeFrame] = ()
    trouble: str = ""


@dataclass(frozen=True)
class _Frame:
    path: str
    symbol: str
    offset: int
    in_interpreter: bool

    @property
    def library(self) -> str:
        return Path(self.path).name or "???"

    @property
    def in_system(self) -> bool:
        return self.library.startswith(_SYSTEM_LIBRARIES)

    @property
    def function(self) -> str:
        return plain_name(self.symbol) if self.symbol else f"{self.library}+{self.offset:#x}"


@dataclass(frozen=True)
class _Thread:
    id: int
    is_running: bool
    frames: list[_Frame]


_SAMPLES = TypeAdapter(list[list[_Thread]])
_InPlugin = Callable[[_Frame], bool]


class _NoStackError(Exception):
    pass


def stack_of_crash(pid: int, spec: RunnerSpec) -> Stack:
    """For a runner that a `CrashHold` holds."""
    try:
        [threads] = _sample(pid, spec, 1)
        return _stack(_interrupted_frames(threads), _plugin_test(spec))
    except _NoStackError as error:
        return Stack(trouble=str(error))


def stack_of_hang(pid: int, spec: RunnerSpec) -> Stack:
    in_plugin = _plugin_test(spec)
    try:
        samples = _sample(pid, spec, _HANG_SAMPLES)
        # By the first alone: being sampled wakes a thread that sleeps.
        likeliest = max(samples[0], key=lambda each: _runs_kernel(each, pid, in_plugin))
        looks = [each.frames for sample in samples for each in sample if each.id == likeliest.id]
        return _stack(_shared_frames(looks), in_plugin)
    except _NoStackError as error:
        return Stack(trouble=str(error))


def stack_trouble(spec: RunnerSpec) -> str:
    """Why this host can't read a runner's stack, or nothing. Raises `LaunchError`."""
    server = ForkServerClient(spec, load_plugins=False)
    try:
        _sample(server.ask("allow_tracing", tracer=os.getpid()), spec, 1)
    except _NoStackError as error:
        return str(error)
    finally:
        server.close()
    return ""


def _sample(pid: int, spec: RunnerSpec, samples: int) -> list[list[_Thread]]:
    """As the runner's user, who needs no capability to trace it, and may read its libraries."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", _TOOL, str(pid), str(samples)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            cwd="/",
            env=runner_environment() | {"DEBUGINFOD_URLS": ""},
            timeout=_TOOL_SECONDS,
            **identity_of(spec.user),
        )
    except subprocess.TimeoutExpired:
        raise _NoStackError(f"PyStack gave no answer in {_TOOL_SECONDS:g} s") from None
    except OSError as error:
        as_user = f" as {spec.user}" if spec.user else ""
        raise _NoStackError(f"can't start {sys.executable}{as_user}: {error.strerror}") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
        raise _NoStackError(f"PyStack failed: {said or describe_exit(done.returncode)}")
    try:
        found = _SAMPLES.validate_json(done.stdout)
    except ValidationError:
        raise _NoStackError("PyStack's answer is malformed") from None
    if len(found) != samples or not any(thread.frames for thread in found[0]):
        raise _NoStackError("PyStack found no frames")
    return found


def _interrupted_frames(threads: list[_Thread]) -> list[_Frame]:
    """Those under `faulthandler`, which a stripped interpreter does not name.

    It shows as libc's `write`, a very few frames of the interpreter, and the system's return from
    a signal. A thread that runs Python has more of the interpreter, or a library, in that place.
    """
    for thread in threads:
        frames = list(dropwhile(lambda frame: frame.in_system, thread.frames))
        depth = len(list(takewhile(lambda frame: frame.in_interpreter, frames)))
        if 0 < depth <= _MOST_HANDLER_FRAMES and frames[depth + 1 :] and frames[depth].in_system:
            return frames[depth + 1 :]
    raise _NoStackError("PyStack found no thread that had crashed")


def _runs_kernel(thread: _Thread, pid: int, in_plugin: _InPlugin) -> tuple[bool, ...]:
    """How likely that is. A plug-in's own idle threads were not called by the framework."""
    callers = dropwhile(lambda frame: not in_plugin(frame), thread.frames)
    is_called = any(not (frame.in_system or in_plugin(frame)) for frame in callers)
    return is_called, thread.is_running, thread.id == pid


def _shared_frames(looks: list[list[_Frame]]) -> list[_Frame]:
    levels = zip(*map(reversed, looks), strict=False)
    shared = takewhile(lambda level: len({frame.function for frame in level}) == 1, levels)
    return [level[0] for level in shared][::-1]


def _plugin_test(spec: RunnerSpec) -> _InPlugin:
    root = environment_for(spec, load_plugins=spec.loads_plugins).get("CUSTOM_DEVICE_ROOT")
    libraries = {path.resolve() for path in Path(root).glob("*.so*")} if root else set()

    def in_plugin(frame: _Frame) -> bool:
        path = Path(frame.path)
        in_package = not _PLUGIN_PACKAGES.isdisjoint(path.parts[-3:])
        return in_package or path in libraries or path.name.startswith(_PLUGIN_LIBRARIES)

    return in_plugin


def _stack(found: list[_Frame], in_plugin: _InPlugin) -> Stack:
    outermost_first = (frame for frame in reversed(found) if not frame.in_interpreter)
    named = [
        NativeFrame(library=frame.library, function=frame.function, in_plugin=in_plugin(frame))
        for frame in dropwhile(lambda frame: frame.in_system, outermost_first)
    ]
    frames = [frame for frame, _ in groupby(reversed(named))]
    if not frames:
        raise _NoStackError("the runner was in Python, and in no library of the framework")
    kept, site = frames[:MOST_FRAMES], site_of(frames)
    if site and site not in kept:  # A vendor's libraries can be deep.
        kept[-1] = site
    return Stack(kept)
