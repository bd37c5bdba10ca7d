"""Records torch's calls with a `TorchFunctionMode`, which sees each outermost call of its API."""

from __future__ import annotations

import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch

from opfarm_runner.tracing.call_log import CallLog
from opfarm_runner.tracing.describing import Describer, alignment
from opfarm_runner.tracing.recorder import Callee, Recorder, python_signatures, without_own_frames
from opfarm_runner.tracing.records import DTypeName, Opaque, Parameter, TensorInfo, words

_NAMESPACES = {
    "torch": torch,
    "F": torch.nn.functional,
    "torch.linalg": torch.linalg,
    "torch.fft": torch.fft,
    "torch.special": torch.special,
}
_COUNTED_PROPERTIES = ("T", "mT", "H", "mH", "real", "imag")
# They ask about a tensor, read it, only take memory, or steer autograd.
_NOT_COUNTED = words(
    "size dim numel stride is_contiguous is_floating_point is_complex item tolist numpy __len__"
    " __bool__ __int__ __float__ __index__ __repr__ __format__ __set__ __deepcopy__ __setstate__"
    " empty empty_like empty_strided new_empty set_ share_memory_ detach detach_ requires_grad_"
    " backward grad _set_grad_enabled"
)
# These draw seeds and orders on the host, wherever the data is.
_SHUFFLERS = ("torch.utils.data.dataloader", "torch.utils.data.sampler")
_COMPILED = "opfarm cannot see the ops inside a compiled program"
_OPTIMIZERS = ("sgd", "adam", "adamw", "adagrad", "adadelta", "rmsprop", "adamax")
_IMPLEMENTATIONS = {"single": "_single_tensor_", "foreach": "_multi_tensor_", "fused": "_fused_"}


class _Describer(Describer):
    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor)

    def tensor(self, tensor: Any) -> TensorInfo:
        dtype = str(tensor.dtype).rpartition(".")[2]
        if tensor.is_nested:
            return TensorInfo((), dtype, kind="nested")
        if kind := _kind_of(tensor):
            return TensorInfo(
                tuple(n if type(n) is int else -1 for n in tensor.shape), dtype, kind=kind
            )
        shape, needs_gradient = (
            tuple(tensor.shape),
            tensor.requires_grad and self.tracks_gradients(),
        )
        if not tensor.is_contiguous():
            return TensorInfo(shape, dtype, tensor.stride(), 0, needs_gradient)
        return TensorInfo(shape, dtype, None, alignment(tensor.storage_offset()), needs_gradient)

    def other(self, value: Any) -> DTypeName | Opaque:
        if isinstance(value, torch.dtype):
            return DTypeName(str(value).rpartition(".")[2])
        is_named = isinstance(value, (torch.memory_format, torch.layout))
        return Opaque(str(value) if is_named else type(value).__name__)

    def tracks_gradients(self) -> bool:
        return bool(torch.is_grad_enabled())

    def unobserved(self) -> AbstractContextManager[Any]:
        return torch._C.DisableTorchFunction()  # type: ignore[no-any-return]


def _kind_of(tensor: Any) -> str:
    if tensor.layout is not torch.strided:
        return "sparse"
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return type(tensor).__name__
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        return "torch.func"
    return "meta" if tensor.is_meta else ""


class _Recorder(Recorder):
    def autocast_dtype(self) -> str:
        """Each kind of device has its own, and a call's result shows which."""
        return "any" if torch._C._is_any_autocast_enabled() else ""

    def on_backward(self, tensor: Any, hook: Callable[..., None]) -> None:
        if tensor.grad_fn is not None:
            # A view that was written to has handed its history to its base.
            is_rebased = tensor._is_view() and "CopySlices" in type(tensor._base.grad_fn).__name__
            is_written = is_rebased and "AsStrided" in type(tensor.grad_fn).__name__
            (tensor._base if is_written else tensor).grad_fn.register_prehook(hook)


class _Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder, describer: Describer) -> None:
        super().__init__()
        self.recorder, self._describer = recorder, describer
        self._callees: dict[Any, Callee | None] = {}
        self._names: dict[int, list[str]] = {}
        for prefix, namespace in _NAMESPACES.items():
            for name, value in vars(namespace).items():
                self._names.setdefault(id(value), []).append(f"{prefix}.{name}")

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if _is_compiling() or sys._getframe(1).f_globals.get("__name__") in _SHUFFLERS:
            return func(*args, **kwargs or {})
        try:
            if func not in self._callees:
                self._callees[func] = self._callee_of(func)
            if callee := self._callees[func]:
                return self.recorder.call(callee, func, args, kwargs or {})
            return func(*args, **kwargs or {})
        except BaseException as error:
            without_own_frames(error)
            raise

    def _callee_of(self, func: Any) -> Callee | None:
        name = getattr(func, "__name__", type(func).__name__)
        if name == "__get__":
            name = getattr(func.__self__, "__name__", "")
            return Callee([f"Tensor.{name}"]) if name in _COUNTED_PROPERTIES else None
        if name in _NOT_COUNTED:
            return None
        if isinstance(func, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return None if str(func).startswith("profiler.") else Callee([f"torch.ops.{func}"])
        is_method = getattr(func, "__qualname__", "").startswith(("Tensor", "_TensorBase"))
        owner = "Tensor" if is_method else getattr(func, "__module__", None) or "torch"
        names = self._names.get(id(func), [f"{owner}.{name}"])
        if inspect.isfunction(func):
            return Callee(names, functools.partial(python_signatures, func, self._describer))
        if name in ("__getitem__", "__setitem__"):  # The operators of these names are for lists.
            return Callee(names)
        return Callee(names, functools.partial(_schemas, name))

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Off the stack, if it is the only mode there. Otherwise torch sees a mode in any case."""
        is_alone = torch.overrides._get_current_function_mode_stack() == [self]
        if is_alone:
            self.__exit__(None, None, None)
        try:
            yield
        finally:
            if is_alone:
                self.__enter__()

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if self in torch.overrides._get_current_function_mode_stack():
                return function(*args, **kwargs)
            with self:
                return function(*args, **kwargs)

        return wrapper


def _is_compiling() -> bool:
    return "torch._dynamo" in sys.modules and bool(torch.compiler.is_dynamo_compiling())


def _schemas(name: str) -> Iterator[list[Parameter]]:
    """A built-in function has the signatures of the operator of its name."""
    for schema in torch._C._jit_get_schemas_for_operator(f"aten::{name}"):
        if not any(each.is_out for each in schema.arguments):
            yield [
                Parameter(
                    "input" if each.name == "self" else each.name,
                    each.default_value,
                    each.has_default_value(),
                    not each.kwarg_only,
                    str(each.real_type),
                )
                for each in schema.arguments
            ]


def install(folder: str) -> None:
    describer = _Describer()
    log = CallLog(folder, "torch", str(torch.__version__))
    mode = _Mode(_Recorder(log, describer, torch.__file__), describer)
    _hide_from_layers(mode)
    _record_optimizers(mode.recorder)
    _record_compiled_calls(mode)
    worker = torch.utils.data._utils.worker
    worker._worker_loop = mode.recorder.on_the_host(worker._worker_loop)
    # A mode belongs to one thread, and is off inside a call such as `backward`.
    thread: Any = threading.Thread
    thread._bootstrap_inner = mode.around(thread._bootstrap_inner)
    torch.autograd._engine_run_backward = mode.around(torch.autograd._engine_run_backward)
    mode.__enter__()


def _hide_from_layers(mode: _Mode) -> None:
    """The transformer layers leave their fast path under any mode, which changes their results.

    Attention and the initializers, which ask in the same way, then show the calls inside them.
    """

    def hiding(asks: Callable[..., bool]) -> Callable[..., bool]:
        def has_torch_function(*args: Any) -> bool:
            if _is_compiling():
                return asks(*args)
            with mode.lifted():
                return asks(*args)

        torch.jit._builtins._register_builtin(has_torch_function, "aten::has_torch_function")
        return has_torch_function

    overrides = torch.overrides
    overrides.has_torch_function = hiding(overrides.has_torch_function)
    overrides.has_torch_function_variadic = hiding(overrides.has_torch_function_variadic)
    torch.nn.functional.has_torch_function = overrides.has_torch_function


def _record_optimizers(recorder: Recorder) -> None:
    for optimizer in _OPTIMIZERS:
        module, callee = (
            sys.modules[f"torch.optim.{optimizer}"],
            Callee([f"torch.optim.{optimizer}_"]),
        )
        for implementation, prefix in _IMPLEMENTATIONS.items():
            if update := getattr(module, prefix + optimizer, None):
                wrapper = _recording_update(update, implementation, callee, recorder)
                setattr(module, prefix + optimizer, wrapper)


def _recording_update(
    update: Callable[..., None], implementation: str, callee: Callee, recorder: Recorder
) -> Callable[..., None]:
    """An update of a list of parameters counts as one call for each."""
    signature = inspect.signature(update)

    @functools.wraps(update)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        if _is_compiling():
            return update(*args, **kwargs)
        given = signature.bind(*args, **kwargs).arguments
        lists = {name: each for name, each in given.items() if isinstance(each, list)}
        # The first step with momentum only copies the gradient, so its own calls are recorded.
        if given.get("momentum") and any(e is None for each in lists.values() for e in each):
            return update(*args, **kwargs)
        with recorder.paused():
            update(*args, **kwargs)
        settings = {k: v for k, v in given.items() if k != "lr"} | {
            "implementation": implementation
        }
        for at in range(len(given["params"])):
            parts = {name: each[at] if each else None for name, each in lists.items()}
            recorder.count(callee, settings | parts)
        return None

    wrapper.__prepare_scriptable__ = lambda: update  # type: ignore[attr-defined]
    return wrapper


def _record_compiled_calls(mode: _Mode) -> None:
    def opaque(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        callee = Callee([name], trouble=_COMPILED)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if _is_compiling():
                return function(*args, **kwargs)
            with mode.lifted():
                return mode.recorder.call(callee, function, args, kwargs)

        return wrapper

    compile_ = torch.compile

    @functools.wraps(compile_)
    def compile_opaquely(model: Any = None, **options: Any) -> Any:
        compiled = compile_(model, **options)
        if (
            model is None or compiled is model
        ):  # The first gives a decorator, which comes back here.
            return compiled
        if not isinstance(compiled, torch.nn.Module):
            return opaque("torch.compile", compiled)
        compiled.forward = opaque("torch.compile", compiled.forward)
        return compiled

    torch.compile = compile_opaquely
    for script in (torch._C.ScriptFunction, torch._C.ScriptMethod):
        script.__call__ = opaque("torch.jit", script.__call__)
