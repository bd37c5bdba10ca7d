"""A Paddle call in each mode, as both the runner and a script make it."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any

import numpy as np
import paddle
from paddle.base import core
from paddle.base.data_feeder import convert_dtype

from opfarm_runner.declarations import Declared, check_declared
from opfarm_runner.standalone import (
    Array,
    Arrays,
    Function,
    Layouts,
    Names,
    Upstream,
    as_list,
    check_guards,
    upload,
    write_back,
)


def run_eager(
    call: Function,
    inputs: Arrays,
    host: Names = (),
    strided: Layouts = {},
    wrt: Names = (),
    upstream: Upstream = (),
    *,
    place: Any,
) -> list[Array]:
    xs, sent, buffers = upload(inputs, host, strided, lambda x: to_device(x, place), as_strided)
    outputs = compute(call, xs, wrt, upstream, place)
    if strided:
        check_guards(inputs, strided, sent, {name: x.numpy() for name, x in buffers.items()})
    write_back(inputs, {name: xs[name].numpy() for name in sent})
    return to_host(outputs, inputs, wrt)


def as_strided(buffer: Any, shape: list[int], strides: list[int], offset: int) -> Any:
    return paddle.as_strided(buffer, shape, strides, offset * buffer.element_size())  # in bytes


def run_static(call: Function, inputs: Arrays, *, place: Any, **options: Any) -> list[Array]:
    with static_mode():
        return run_graph(build(call, inputs, **options), place)


def run_prim(call: Function, inputs: Arrays, *, place: Any, **options: Any) -> list[Array]:
    with static_mode():
        return run_graph(build_decomposed(call, inputs, decompose, **options), place)


def run_legacy(call: Function, inputs: Arrays, *, place: Any, **options: Any) -> list[Array]:
    with old_static_mode():
        return run_graph(build(call, inputs, **options), place)


def run_legacy_prim(call: Function, inputs: Arrays, *, place: Any, **options: Any) -> list[Array]:
    with old_static_mode():
        return run_graph(build_decomposed(call, inputs, to_prim, **options), place)


def run_graph(graph: SimpleNamespace, place: Any) -> list[Array]:
    outputs, after = execute(graph, place, core.Scope())
    write_back(graph.inputs, after)
    check_declared(declared_by(graph.results), outputs)
    return outputs


def declared_by(values: list[Any]) -> Declared:
    return [None if y is None else (convert_dtype(y.dtype), y.shape) for y in values]


def to_device(array: Array, place: Any) -> Any:
    """A plain copy of the bytes. `paddle.to_tensor` would convert through `cast` and `assign`."""
    tensor = core.eager.Tensor.__new__(core.eager.Tensor)
    init = getattr(paddle, "original_init", core.eager.Tensor.__init__)  # 3.3's wrapper is slow
    init(tensor, array, place, False, False, "input")  # not persistable, not zero-copy
    return tensor


def to_host(outputs: list[Any], inputs: Arrays, wrt: Names) -> list[Array]:
    return [
        np.zeros_like(inputs[wrt[i]]) if y is None else y.numpy() for i, y in enumerate(outputs)
    ]


def compute(
    call: Function, xs: dict[str, Any], wrt: Names, upstream: Upstream, place: Any
) -> list[Any]:
    if wrt:
        for name in wrt:
            xs[name].stop_gradient = False
    outputs = as_list(call(**xs))
    if wrt:
        pairs = [(y, dy) for y, dy in zip(outputs, upstream) if dy is not None]
        for y, dy in pairs:
            if -1 in y.shape:
                raise ValueError(f"an output has shape {tuple(y.shape)}, not {dy.shape}")
        # An output of the wrong shape is differentiated all the same: that may corrupt memory.
        dys = [dy if dy.shape == tuple(y.shape) else np.resize(dy, y.shape) for y, dy in pairs]
        dys = [to_device(dy, place) for dy in dys]
        dys = [xs.get(f"dy{at}", dy) for at, dy in enumerate(dys)]  # those that are views
        dxs = paddle.grad([y for y, _ in pairs], [xs[n] for n in wrt], dys, allow_unused=True)
        outputs = [*dxs, *outputs[len(upstream) :]]  # Further outputs are returned as they are.
        check_shapes(pairs)
    return outputs


def check_shapes(pairs: list[tuple[Any, Array]]) -> None:
    """Paddle does not check that an output fits its gradient, and would read past the smaller."""
    for y, dy in pairs:
        shape = tuple(y.shape)
        if len(shape) != dy.ndim or any(a not in (b, -1) for a, b in zip(shape, dy.shape)):
            raise ValueError(f"an output has shape {shape}, not {dy.shape}")


@contextmanager
def no_python_stacks() -> Iterator[None]:
    """Each op records the Python stack: that is slow, and buries the cause in its errors."""
    sys.tracebacklimit = 0
    try:
        yield
    finally:
        del sys.tracebacklimit


@contextmanager
def static_mode() -> Iterator[None]:
    device = paddle.get_device()
    paddle.enable_static()
    try:
        paddle.set_device(device)  # Leaving eager mode goes back to the first chip.
        with no_python_stacks():
            yield
    finally:
        paddle.disable_static()


@contextmanager
def old_static_mode() -> Iterator[None]:
    with static_mode(), getattr(paddle.pir_utils, "OldIrGuard", nullcontext)():
        yield


def legacy(
    op_type: str, inputs: dict[str, Any], wanted: Mapping[str, Any] = {}, /, **attributes: Any
) -> Any:
    """Append an op of the old static graph, and give its `Out`, or else its first output.

    With `wanted`, give a list of those outputs. Each names the variable to write, or None.
    """
    block = paddle.static.default_main_program().global_block()
    slots = paddle.base.framework.OpProtoHolder.instance().get_op_proto(op_type).outputs
    outputs = {slot.name: block.create_var() for slot in slots}
    outputs.update({name: given for name, given in wanted.items() if given is not None})
    block.append_op(type=op_type, inputs=inputs, outputs=outputs, attrs=attributes)
    if wanted:
        return [output for name in wanted for output in as_list(outputs[name])]
    return outputs["Out" if "Out" in outputs else slots[0].name]


def build(
    call: Function,
    inputs: Arrays,
    host: Names = (),
    strided: Layouts = {},
    wrt: Names = (),
    upstream: Upstream = (),
    rewrite: Function | None = None,
) -> SimpleNamespace:
    """The call as a program. Its `results` are its outputs, or the gradients for `wrt`."""
    program, feed = paddle.static.Program(), {}

    def declare(name: str, array: Array, shape: Any) -> Any:
        feed[name] = array
        variable = paddle.static.data(name, list(shape), array.dtype.name)
        variable.stop_gradient = name not in wrt
        return variable

    with paddle.static.program_guard(program, paddle.static.Program()):
        xs = {n: x.copy() if n in host else declare(n, x, x.shape) for n, x in inputs.items()}
        outputs = as_list(call(**xs))
        results = outputs = rewrite(program, outputs) if rewrite else outputs
        if wrt:
            pairs = [(y, dy) for y, dy in zip(outputs, upstream) if dy is not None]
            check_shapes(pairs)
            # With its output's shape, in which an extent that only the run can tell is -1.
            dys = [declare(f"upstream.{i}", dy, y.shape) for i, (y, dy) in enumerate(pairs)]
            results = paddle.static.gradients([y for y, _ in pairs], [xs[n] for n in wrt], dys)
            results = results or [None]  # the old IR drops a lone None
            results = [*results, *outputs[len(upstream) :]]
    return SimpleNamespace(
        program=program, feed=feed, inputs=inputs, wrt=wrt, outputs=outputs, results=results
    )


def build_decomposed(
    call: Function, inputs: Arrays, rewrite: Function, **options: Any
) -> SimpleNamespace:
    core._set_prim_all_enabled(True)
    try:
        return build(call, inputs, **options, rewrite=rewrite)
    finally:
        core._set_prim_all_enabled(False)


def decompose(program: Any, outputs: list[Any]) -> Any:
    return paddle.decomposition.decompose(program, outputs)


def to_prim(program: Any, outputs: list[Any]) -> Any:
    """The old IR rewrites the program in place, and its outputs keep their names."""
    paddle.incubate.autograd.primapi.to_prim(program.blocks)
    # An op that has no decomposed gradient looks for this name, and not for the one that is fed.
    for y in outputs:
        program.global_block().create_var(name=f"{y.name}@GRAD", shape=y.shape, dtype=y.dtype)
    return outputs


def execute(graph: SimpleNamespace, place: Any, scope: Any) -> tuple[list[Any], Arrays]:
    """The results, and the inputs as the program left them."""
    feed = {name: (getattr(core, "DenseTensor", None) or core.LoDTensor)() for name in graph.feed}
    for name, tensor in feed.items():
        tensor.set(graph.feed[name], place)
    wanted = [result for result in graph.results if result is not None]
    fetched = iter(paddle.static.Executor(place).run(graph.program, feed, wanted, scope=scope))
    arrays = [None if result is None else next(fetched) for result in graph.results]
    if graph.wrt:
        for at, x in enumerate(graph.inputs[name] for name in graph.wrt):
            if arrays[at] is None and (graph.results[at] is None or not x.size):
                arrays[at] = np.zeros_like(x)  # the input is unused, or empty
    if any(array is None for array in arrays):
        raise RuntimeError("the program left an output without memory")
    return arrays, {n: np.array(feed[n]) for n, x in graph.inputs.items() if n in feed and x.size}
