"""A call under `paddle.jit.to_static`, as both the runner and a script make it."""

from __future__ import annotations

import linecache
import os
import re
from typing import Any

import paddle

from opfarm_runner.declarations import check_declared
from opfarm_runner.runtimes.paddle.standalone import (
    as_strided,
    compute,
    declared_by,
    no_python_stacks,
    to_device,
    to_host,
)
from opfarm_runner.standalone import (
    Array,
    Arrays,
    Function,
    Layouts,
    Names,
    Upstream,
    upload,
    write_back,
)


def run_cinn(expression: str, inputs: Arrays, **options: Any) -> list[Array]:
    return run_to_static(expression, inputs, backend="CINN", **options)


def run_to_static(
    expression: str,
    inputs: Arrays,
    host: Names = (),
    strided: Layouts = {},
    wrt: Names = (),
    upstream: Upstream = (),
    backend: str | None = None,
    *,
    place: Any,
) -> list[Array]:
    xs, sent, _ = upload(inputs, host, strided, lambda x: to_device(x, place), as_strided)
    constants = {name: xs.pop(name) for name in host}
    with no_python_stacks():
        function = define(expression, tuple(xs), {**globals(), **constants})
        decorated, program = convert(function, xs, wrt, backend)
        outputs = to_host(compute(decorated, xs, wrt, upstream, place), inputs, wrt)
    write_back(inputs, {name: xs[name].numpy() for name in sent})
    check_declared(declared_by(results_of(program, xs, wrt, upstream)), outputs)
    return outputs


def define(expression: str, names: Names, scope: dict[str, Any]) -> Any:
    """A function that returns the expression, and whose source Paddle can read."""
    # Paddle would take `complex(a, b)` for a cast of `a`, whatever op it is an argument of.
    expression = re.sub(r"(?<![.\w])complex\(", "complex_number(", expression)
    scope["complex_number"] = complex
    source = f"def forward({', '.join(names)}):\n    return {expression}\n"
    file = f"<forward {hash(source)}>"
    linecache.cache[file] = (len(source), None, source.splitlines(True), file)
    exec(compile(source, file, "exec"), scope)
    return scope["forward"]


def convert(function: Function, xs: dict[str, Any], wrt: Names, backend: str | None) -> Any:
    """The decorated function, and the program that it will run for these tensors."""
    os.environ["TRANSLATOR_DISABLE_NEW_ERROR"] = "1"  # or it rewrites each error's message
    for name, x in xs.items():
        x.name, x.stop_gradient = name, name not in wrt
    # Without full_graph, Paddle silently runs in eager mode whatever it can't convert.
    decorated = paddle.jit.to_static(function, backend=backend, full_graph=True)
    return decorated, decorated.get_concrete_program(*xs.values())[1].program


def results_of(program: Any, xs: dict[str, Any], wrt: Names, upstream: Upstream) -> list[Any]:
    """The program's outputs, or its gradients for `wrt` and then any further outputs."""
    results = program.out_values
    if wrt:
        gradients = [program.x_grad_values[list(xs).index(name)] for name in wrt]
        results = [*gradients, *results[len(upstream) :]]
    return [None if paddle.pir.is_fake_value(y) else y for y in results]
