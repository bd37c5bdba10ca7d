"""Which ATen operators a call dispatches to. They are torch's kernels."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import torch
from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig
from torch.utils._python_dispatch import TorchDispatchMode

from opfarm_runner.protocol import Call, Kernel, Outcome
from opfarm_runner.runtimes.torch.eager import execute_eager
from opfarm_runner.trail import replace_note

Kernels = tuple[Kernel, ...]

_RENAMES = ("detach", "_unsafe_view")  # views, though their schemas do not say so
_name_of = torch._C._autograd.ProfilerEvent.name
_DOTTED_NAME = re.compile(r"\.([a-z_]\w*)")
_PROFILE = ProfilerConfig(ProfilerState.CPU, *[False] * 5, _ExperimentalConfig())


class Operators:
    """Recording a call costs more than making it, so what was recorded is used for its like.

    Forms that show the same events to the profiler share a path, which is recorded for each dtype.
    """

    def __init__(self, device: Any) -> None:
        self._device = device
        self._paths: dict[Hashable, int] = {}
        self._path_of_form: dict[Hashable, int] = {}
        self._of_path: dict[Hashable, Kernels] = {}
        self._of_function: dict[Hashable, Kernels] = {}

    def execute(self, call: Call) -> Outcome:
        form, function = _form_of(call), _function_of(call)
        if (ran := self._of_path.get((self._path_of_form.get(form), function))) is None:
            return self._execute_new(call, form, function)
        replace_note(ran)
        return execute_eager(call, self._device).name_kernels(ran)

    def likely(self, call: Call) -> Kernels:
        """Without making the call."""
        return self._of_function.get(_function_of(call), ())

    def raisers(self, call: Call) -> Kernels:
        return _record(call, self._device).raisers

    def _execute_new(self, call: Call, form: Hashable, function: Hashable) -> Outcome:
        """A function's first call is recorded beforehand, so that a crash can name its operator."""
        ran = None
        if function not in self._of_function:
            ran = self._of_function[function] = _record(call, self._device).ran
        replace_note(self._of_function[function])
        events = None if form in self._path_of_form else _Events()
        outcome = execute_eager(call, self._device, events)
        if events:
            self._path_of_form[form] = self._paths.setdefault(events.names, len(self._paths))
        if (key := (self._path_of_form[form], function)) not in self._of_path:
            ran = self._of_path[key] = _record(call, self._device).ran if ran is None else ran
            self._of_function[function] = tuple(dict.fromkeys(self._of_function[function] + ran))
        return outcome.name_kernels(self._of_path[key])


def _form_of(call: Call) -> Hashable:
    """What torch chooses operators by, apart from dtypes."""
    shapes = _pattern_of(tuple([x.shape for x in call.inputs.values()]))
    unused = [dy is None for dy in call.upstream]
    return (call.expression, shapes, tuple(call.wrt), tuple(call.strided), *unused)


@lru_cache(maxsize=4096)
def _pattern_of(shapes: tuple[tuple[int, ...], ...]) -> Hashable:
    """Of an extent, only whether it is 0, 1, or the same as another."""
    ranks = {0: 0, 1: 1}
    return tuple(tuple(ranks.setdefault(size, len(ranks)) for size in shape) for shape in shapes)


def _function_of(call: Call) -> Hashable:
    """The functions and dtypes that a call names, whatever its other arguments."""
    return (_names_in(call.expression), bool(call.wrt), *[x.dtype for x in call.inputs.values()])


@lru_cache(maxsize=4096)
def _names_in(expression: str) -> tuple[str, ...]:
    return tuple(_DOTTED_NAME.findall(expression)) or (expression,)


class _Events:
    """torch's old profiler. It changes no code path and is cheap, but tells no dtypes."""

    names: tuple[str, ...] = ()

    def __enter__(self) -> None:
        torch.autograd._enable_profiler_legacy(_PROFILE)

    def __exit__(self, *_: object) -> None:
        threads = torch.autograd._disable_profiler_legacy()
        self.names = tuple(map(_name_of, chain.from_iterable(threads)))


def _record(call: Call, device: Any) -> Recorder:
    """A call of its own, since torch takes other code paths while it is watched."""
    replace_note(())
    recorder = Recorder(bool(call.wrt))
    with contextlib.suppress(Exception):  # the unwatched call reports it
        execute_eager(call, device, recorder)
    return recorder


class Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, has_backward: bool) -> None:
        super().__init__()
        self.ran: Kernels = ()
        self.raisers: Kernels = ()
        self._has_backward = has_backward

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would spend seconds importing the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if func.is_view or name in _RENAMES or self._fills_unused_gradient(name):
            return func(*args, **kwargs)
        dtypes = [each.dtype for each in flat(args) if isinstance(each, torch.Tensor)]
        self.raisers = ((name, dtype_among(dtypes or [kwargs.get("dtype")])),)
        replace_note(self.raisers)
        result = func(*args, **kwargs)
        is_factory = not dtypes and isinstance(result, torch.Tensor)
        self.ran += ((name, dtype_among([result.dtype])),) if is_factory else self.raisers
        self.raisers = ()
        return result

    def _fills_unused_gradient(self, name: str) -> bool:
        return name == "zeros_like" and self._has_backward and torch._C._current_graph_task_id() < 0


def flat(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, (list, tuple)) else [argument]


def dtype_among(dtypes: Iterable[Any]) -> str:
    """torch registers a kernel for all dtypes. Masks and indices do not choose among them."""

    def rank(dtype: Any) -> tuple[bool, bool]:
        return not (dtype.is_floating_point or dtype.is_complex), dtype == torch.bool

    return str(min(filter(None, dtypes), key=rank, default="")).removeprefix("torch.")


@cache
def role_of(operator: str, key: str) -> str:
    """`view`, `composite` or `kernel`, for a name from the profiler, which has no overload."""
    namespace, _, name = operator.partition("::")
    packet = getattr(getattr(torch.ops, namespace), name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if packet else []
    known = [each for each in overloads if torch._C._dispatch_has_kernel(each.name())]
    main = [each for each in known if not any(a.is_out for a in each._schema.arguments)] or known
    has = torch._C._dispatch_has_kernel_for_dispatch_key
    if all(
        has(each.name(), "CompositeImplicitAutograd") and not has(each.name(), key) for each in main
    ):
        return "composite"
    return "view" if name in _RENAMES or any(each.is_view for each in main) else "kernel"
