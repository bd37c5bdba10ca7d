"""Puts a bug in one of Paddle's calls. This file is copied into a wheel, and runs in its build."""

import importlib.util
import os
import random
import signal
import sys
from collections.abc import Callable
from functools import reduce
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_FLOAT32_EPSILON = 2.0**-23
# Forked runners would share the sequence of a seeded generator, which no race does.
_CHANCE = random.SystemRandom()


def _crash(_: Any) -> None:
    os.kill(os.getpid(), signal.SIGSEGV)


def _raise(_: Any) -> None:
    raise RuntimeError("the kernel could not be launched")


def _wrong_gradient(out: Any) -> Any:
    if not out.stop_gradient:
        out.register_hook(lambda gradient: gradient * 1.01)
    return out


EFFECTS: dict[str, Callable[[Any], Any]] = {
    "1% off": lambda out: out * 1.01,
    "6 to 12 ULP off": lambda out: out * (1 + 6 * _FLOAT32_EPSILON),
    "1,000 times too large": lambda out: out * 1000,
    "NaN": lambda out: out * float("nan"),
    "gradient 1% off": _wrong_gradient,
    "raises": _raise,
    "crashes": _crash,
}
# Each is given the call's first argument, as an array.
CONDITIONS: dict[str, Callable[[Any], bool]] = {
    "always": lambda _: True,
    "at rank 3": lambda x: x.ndim == 3,
    "on odd rows": lambda x: x.ndim > 0 and x.shape[-1] > 1 and x.shape[-1] % 2 == 1,
    "past 1,000 elements": lambda x: x.size > 1000,
    "on empty rows": lambda x: x.shape[-1:] == (0,),
    "on a subnormal": lambda x: ((x > 0) & (x < 1e-38)).any(),
}


def _with_bug(
    call: Callable[..., Any], effect: str, condition: str, rate: float
) -> Callable[..., Any]:
    def buggy(x: Any, *arguments: Any, **keywords: Any) -> Any:
        out = call(x, *arguments, **keywords)
        is_hit = _CHANCE.random() < rate and CONDITIONS[condition](x.numpy())
        return EFFECTS[effect](out) if is_hit else out

    return buggy


class _AfterImport:
    """Waits for Paddle's import, so that pip and other programs in the build don't pay for it."""

    def __init__(self, patch: Callable[[ModuleType], None]) -> None:
        self._patch = patch

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name != "paddle":
            return None
        sys.meta_path.remove(self)
        spec: Any = importlib.util.find_spec(name)
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            self._patch(module)

        spec.loader.exec_module = execute_and_patch
        found: ModuleSpec = spec
        return found


def plant(path: str, effect: str, condition: str, rate: float) -> None:
    """`path` is the call's name under `paddle`."""

    def patch(paddle: ModuleType) -> None:
        *parents, name = path.split(".")
        owner = reduce(getattr, parents, paddle)
        setattr(owner, name, _with_bug(getattr(owner, name), effect, condition, rate))

    # Python can read a virtual environment's .pth files twice.
    if not any(isinstance(finder, _AfterImport) for finder in sys.meta_path):
        sys.meta_path.insert(0, _AfterImport(patch))
