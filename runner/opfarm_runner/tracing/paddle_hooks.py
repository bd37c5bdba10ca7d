"""Records Paddle's calls. It has no hook for them, so its functions are replaced by wrappers.

The operators in `_C_ops` are wrapped too. Whatever reaches a kernel by another way than the public
API, such as an optimizer or an initializer, is seen there.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import paddle

from opfarm_runner.tracing.call_log import CallLog
from opfarm_runner.tracing.describing import Describer, alignment
from opfarm_runner.tracing.recorder import Callee, Recorder, python_signatures, without_own_frames
from opfarm_runner.tracing.records import DTypeName, Opaque, TensorInfo, words

_NAMESPACES = words(
    "paddle paddle.nn.functional paddle.nn.functional.flash_attention paddle.linalg paddle.fft"
    " paddle.signal paddle.vision.ops paddle.incubate.nn.functional paddle.nn.quant paddle.nn.clip"
    " paddle.tensor paddle.tensor.random"
)
# Other modules' functions, such as `paddle.grad` and `paddle.save`, are no ops.
_MODULES_OF_OPS = (
    *("paddle.tensor.", "paddle.nn.functional.", "paddle.fft", "paddle.signal"),
    "paddle.base.dygraph.generated_tensor_methods_patch",
    *("paddle.vision.ops", "paddle.incubate.nn.functional.", "paddle.nn.quant.", "paddle.nn.clip"),
)
_OPERATORS = words(
    "add sub mul truediv div floordiv mod pow matmul and or xor lshift rshift eq ne lt le gt ge"
    " neg abs invert getitem setitem"
)
_OTHER_METHODS = ("astype", "clone", "contiguous", "copy_", "cpu", "cuda", "to")
# They ask about a tensor, take memory or copy data into it. None runs a kernel of its own.
_NOT_COUNTED = words(
    "shape shape64 numel rank is_tensor is_complex is_integer is_floating_point tolist empty"
    " empty_like create_parameter create_tensor check_shape to_tensor tensor as_tensor asarray"
)
_COMPILED = "opfarm cannot see the ops inside a compiled program"
_COMPILED_CALLS = (
    ("paddle.jit.to_static", "paddle.jit.dy2static.program_translator", "StaticFunction.__call__"),
    ("paddle.jit.load", "paddle.jit.translated_layer", "TranslatedLayer.__call__"),
    ("paddle.static.Executor.run", "paddle.base.executor", "Executor.run"),
    ("paddle.inference.Predictor.run", "paddle.inference", "Predictor.run"),
)


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).rpartition(".")[2]


class _Describer(Describer):
    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, paddle.Tensor)

    def tensor(self, tensor: Any) -> TensorInfo:
        shape, dtype = tuple(tensor.shape), _dtype_name(tensor.dtype)
        if not tensor.is_dense():
            return TensorInfo(shape, dtype, kind="distributed" if tensor.is_dist() else "sparse")
        needs_gradient = not tensor.stop_gradient and self.tracks_gradients()
        if not tensor._is_initialized():
            return TensorInfo(shape, dtype, needs_gradient=needs_gradient)
        if not tensor.is_contiguous():
            return TensorInfo(shape, dtype, tuple(tensor.strides), 0, needs_gradient)
        offset = alignment(tensor.offset // tensor.element_size()) if tensor.offset else 0
        return TensorInfo(shape, dtype, None, offset, needs_gradient)

    def other(self, value: Any) -> DTypeName | Opaque:
        if isinstance(value, (paddle.base.core.DataType, paddle.base.core.VarDesc.VarType)):
            return DTypeName(_dtype_name(value))
        return Opaque(type(value).__name__)

    def tracks_gradients(self) -> bool:
        return bool(paddle.is_grad_enabled())


class _Recorder(Recorder):
    def autocast_dtype(self) -> str:
        tracer = paddle.base.framework._dygraph_tracer()
        is_on = tracer is not None and tracer._amp_level != paddle.base.core.AmpLevel.O0
        return str(tracer._amp_dtype) if is_on else ""

    def on_backward(self, tensor: Any, hook: Callable[..., None]) -> None:
        if not (tensor.stop_gradient or tensor.is_leaf):
            tensor._register_grad_hook(hook)


def install(folder: str) -> None:
    describer = _Describer()
    log = CallLog(folder, "paddle", paddle.__version__)
    recorder = _Recorder(log, describer, paddle.__file__)
    callees: dict[int, Callee] = {}
    wrappers: dict[int, Any] = {}
    for name, function in _ops():
        if id(function) not in callees:
            signatures = functools.partial(python_signatures, function, describer)
            callees[id(function)] = Callee([], signatures)
            wrappers[id(function)] = _wrapped(function, callees[id(function)], recorder)
        callees[id(function)].names.append(name)
    # Paddle's modules have imported each other's functions by name.
    modules = [each for name, each in sys.modules.items() if name.partition(".")[0] == "paddle"]
    for owner in (*filter(_is_python_module, modules), paddle.Tensor):
        for name, value in list(vars(owner).items()):
            if id(value) in wrappers:
                setattr(owner, name, wrappers[id(value)])
    for name, module, path in _COMPILED_CALLS:
        class_name, method = path.split(".")
        owner = getattr(sys.modules[module], class_name)
        callee = Callee([name], trouble=_COMPILED)
        setattr(owner, method, _wrapped(getattr(owner, method), callee, recorder))
    loading = paddle.io.dataloader
    work = recorder.on_the_host(loading.worker._worker_loop)
    loading.worker._worker_loop = loading.dataloader_iter._worker_loop = work


def _is_python_module(module: Any) -> bool:
    return inspect.ismodule(module) and str(vars(module).get("__file__")).endswith(".py")


def _ops() -> Iterator[tuple[str, Any]]:
    """Under the names that the catalog's spellings use."""
    for namespace in filter(sys.modules.__contains__, _NAMESPACES):
        prefix = namespace.replace("paddle.nn.functional", "F")
        for name, value in vars(sys.modules[namespace]).items():
            if _is_public_op(name, value):
                yield f"{prefix}.{name}", value
    operators = [f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")]
    for name, value in vars(paddle.Tensor).items():
        if name in operators or name in _OTHER_METHODS or _is_public_op(name, value):
            yield f"Tensor.{name}", value
    for namespace in ("_C_ops", "_legacy_C_ops"):
        for name, value in vars(getattr(paddle, namespace)).items():
            is_op = not name.startswith("_") or name == "_run_custom_op"
            if is_op and inspect.isroutine(value) and name not in _NOT_COUNTED:
                yield f"paddle.{namespace}.{name}", value


def _is_public_op(name: str, value: Any) -> bool:
    if name.startswith("_") or name in _NOT_COUNTED or not inspect.isfunction(value):
        return False
    return str(value.__module__).startswith(_MODULES_OF_OPS)


def _wrapped(function: Any, callee: Callee, recorder: Recorder) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return recorder.call(callee, function, args, kwargs)
        except BaseException as error:
            without_own_frames(error)
            raise

    return wrapper
