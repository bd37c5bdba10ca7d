"""`torch.compile` with inductor. Its generated code tells whether the call was really compiled."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import HarnessError, fell_back
from opfarm_runner.runtimes.torch.eager import SCOPE, execute_eager
from opfarm_runner.runtimes.torch.standalone_compiled import compiled

# Statements of the generated `call`. A fused kernel is named for its operators, and numbered.
_FUSED = re.compile(r"^ {4,}((?:cpp|triton)_\w*?fused\w*?)_\d+(?:\.run)?\(", re.MULTILINE)
_LIBRARY_CALL = re.compile(r"^ {4,}(?:\w+ = )?extern_kernels\.(\w+)\(", re.MULTILINE)
_EAGER_CALL = re.compile(r"^ {4,}(?:\w+ = )?(?:torch\.ops\.\w+|aten)\.(\w+)[.(]", re.MULTILINE)
_NO_COMPILER = re.compile(r"InvalidCxxCompiler|No working C\+\+ compiler|TritonMissing|Python\.h")


def can_compile(kind: str) -> bool:
    if not hasattr(torch, "compiler"):
        return False
    if kind == "cpu":
        return shutil.which(os.environ.get("CXX", "g++")) is not None
    return kind == "cuda" and find_spec("triton") is not None


def execute_compiled(call: Call, device: Any) -> Outcome:
    run_and_get_code = _start_inductor().run_and_get_code
    source = f"lambda {', '.join(call.inputs)}: {call.expression}"
    function = compiled(eval(source, {**SCOPE, "device": device}))
    try:
        outcome, sources = run_and_get_code(execute_eager, call, device, function=function)
    except Exception as error:
        if _NO_COMPILER.search(str(error)):
            raise HarnessError(f"inductor lacks a working compiler: {error}") from error
        if isinstance(error, torch._dynamo.exc.Unsupported):
            return _refused(f"the graph breaks: {str(error).strip().partition('Hint:')[0]}")
        raise _cause_of(error) from None
    return _checked(outcome, sources, device) if outcome.status is Status.OK else outcome


def _checked(outcome: Outcome, sources: list[str], device: Any) -> Outcome:
    if not sources:
        return _refused("torch compiled nothing, and ran the call in eager mode")
    code = "\n".join(sources)
    fused, library, eager = (each.findall(code) for each in (_FUSED, _LIBRARY_CALL, _EAGER_CALL))
    if eager and not (fused or library):
        return _refused(f"inductor only falls back to eager's {', '.join(dict.fromkeys(eager))}")
    ran = [(name, "") for name in (*fused, *library, *eager)]
    if device.type != "cpu" and (on_host := [k for k in ran if k[0].startswith("cpp_")]):
        return fell_back(ran, on_host)
    return outcome.name_kernels(ran)


def _refused(why: str) -> Outcome:
    return Outcome(Status.REFUSED_BY_API, message=why)


def _cause_of(error: Exception) -> BaseException:
    """The compiler wraps an error in a message that starts with the whole call."""
    is_wrapped = isinstance(error, torch._dynamo.exc.TorchDynamoException)
    inner = getattr(error, "inner_exception", None)
    while is_wrapped and inner is None and (earlier := error.__cause__ or error.__context__):
        if not isinstance(earlier, Exception):
            break
        error = earlier
    return inner or error


@cache
def _start_inductor() -> Any:
    """Not at import, which takes seconds. Gives inductor's `utils`.

    A runner works in a folder within that of its fork server. There all its runners share what the
    C++ compiler built, which is found by its source, and goes when the fork server does.
    """
    shared, own = Path.cwd().parent / "inductor", tempfile.tempdir
    shared.mkdir(mode=0o700, exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(shared)
    tempfile.tempdir = str(shared)  # Its import fixes the folder of precompiled headers by this.
    try:
        import_module("torch._inductor.codecache")
    finally:
        tempfile.tempdir = own
    inductor: Any = import_module("torch._inductor.config")
    autograd: Any = import_module("torch._functorch.config")
    inductor.compile_threads = 1
    # Each call is traced and lowered anew, so that none passes on another's graph.
    inductor.fx_graph_cache = autograd.enable_autograd_cache = False
    return import_module("torch._inductor.utils")
