"""A stand-in for CANN, built from cann_standin/, under the real torch-npu and onnxruntime-cann.

It is not Ascend, and says nothing about CANN's kernels: its memory is the host's, and it computes
only copy, cast, add and multiply. Every other kernel succeeds and writes nothing.
Run this module to install the two wheels and to build it.
"""

import hashlib
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest

from opfarm_workers.runners import RunnerSpec
from tests.support.cache import cached

VERSION = "stand-in"  # what results record as CANN's version
SOURCE = Path(__file__).with_name("cann_standin")

_CONSTRAINTS = Path(__file__).parents[2] / "constraints.txt"
_WHEELS = {"torch": "torch-npu", "onnxruntime": "onnxruntime-cann"}
# onnxruntime-cann can't be imported under numpy 2, so these hide the versions in .venv.
_BESIDE = {"torch": [], "onnxruntime": ["numpy==1.26.4", "ml_dtypes==0.5.4"]}

# All are the one library under other names.
_LIBRARIES = (
    *("acl_op_compiler", "acl_rt", "acl_tdt_channel", "fmk_onnx_parser", "ge_runner", "graph"),
    *("hccl", "nnopbase", "opapi"),
)
_CANN_SYMBOL = re.compile(r"acl|Hccl|Msprof|rt[A-Z]|_ZNK?2ge")
# Of the functions that torch_npu looks up by name, those that it can't do without. It takes the
# presence of any other as a feature of the chip.
_NEEDED_BY_NAME = re.compile(
    r"aclnn|aclDestroy|aclCreate\w+(Array|List)$|aclopCompileAndExecute"
    r"|aclrt(Synchronize(Device|Stream)|SetOp(Wait|Execute)Time[oO]ut$|(Ctx)?SetSysParamOpt"
    r"|SetStream(FailureMode|OverflowSwitch)|SetDeviceSatMode|DestroyStreamForce"
    r"|(PeekAt|Get)LastError)"
)
_RETURNS_A_HANDLE = re.compile(r"acl(op|mdl)?Create")


@dataclass(frozen=True)
class Cann:
    """The stand-in, with faults that take effect at the next call, even in a running worker."""

    folder: Path  # any folder that the test owns

    def env(self, runtime: str) -> dict[str, str]:
        """For the environment of a runner. That of `torch` also suits a worker."""
        if obstacle := _obstacle():
            pytest.skip(obstacle)  # even in CI, since `make` can't mend it
        return {
            "PYTHONPATH": str(_packages(runtime)),
            "LD_LIBRARY_PATH": str(_home() / "lib64"),
            "ASCEND_HOME_PATH": str(_home()),
            "ASCEND_OPP_PATH": str(_home() / "opp"),
            "CANN_STANDIN_FAULTS": str(self.folder / "cann-faults"),
            "CANN_STANDIN_EVENTS": str(self.folder / "cann-events"),
        }

    def spec(self, runtime: str, index: int = 0, **variables: str) -> RunnerSpec:
        return RunnerSpec(sys.executable, runtime, "npu", index, self.env(runtime) | variables)

    def plant(self, call: str, code: int, text: str = "") -> None:
        """Have a function return `code` and leave `text`. With 0, it silently does no work."""
        one_line = text.replace("\n", "\t")
        with (self.folder / "cann-faults").open("a") as faults:
            faults.write(f"{call} {code} {one_line}\n")

    def reset(self) -> None:
        """Mend every fault, and forget the events."""
        for name in ("cann-faults", "cann-events"):
            (self.folder / name).unlink(missing_ok=True)

    def events(self, kind: str) -> list[str]:
        """What followed the word, such as the chip of each `start` or the bytes of a `download`."""
        path = self.folder / "cann-events"
        lines = path.read_text().splitlines() if path.exists() else []
        return [line.partition(" ")[2] for line in lines if line.startswith(f"{kind} ")]


def _obstacle() -> str | None:
    if (sys.platform, platform.machine(), sys.version_info[:2]) != ("linux", "x86_64", (3, 11)):
        return "the stand-in for CANN needs x86-64 Linux and Python 3.11, as the pinned wheels do"
    if not metadata.version("torch").endswith("+cpu"):
        return "torch-npu needs torch's CPU build: see docs/how-to/develop.md"
    return None


@cache
def _packages(runtime: str) -> Path:
    pins = _CONSTRAINTS.read_text().split()
    [wheel] = [pin for pin in pins if pin.startswith(f"{_WHEELS[runtime]}==")]
    wanted = [wheel, *_BESIDE[runtime]]
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", *wanted]
    name = "-".join(wanted).replace("==", "-")
    return cached(name, lambda folder: _run(*install, "--target", folder))


@cache
def _home() -> Path:
    """A folder for ASCEND_HOME_PATH."""
    digest = hashlib.sha256(" ".join(_packages(runtime).name for runtime in _WHEELS).encode())
    for path in (Path(__file__), *sorted(SOURCE.iterdir())):
        digest.update(path.read_bytes())
    return cached(f"cann-standin-{digest.hexdigest()[:12]}", _build)


def _build(home: Path) -> None:
    for folder in ("lib64", "runtime", "compiler", "opp/built-in/op_impl/ai_core/tbe/kernel"):
        (home / folder).mkdir(parents=True)
    (home / "ascend_toolkit_install.info").write_text(f"version={VERSION}\n")
    _run("g++", "-std=c++17", "-O1", "-Wall", "-fPIC", "-c", *SOURCE.glob("*.cc"), cwd=home)
    missing = _wanted_functions() - _symbols("--defined-only", *home.glob("*.o"))
    lines = ["int status_of(const char*);", *map(_idle_function, sorted(missing))]
    (home / "idle.c").write_text("\n".join(lines))
    _run("gcc", "-fPIC", "-c", "idle.c", cwd=home)
    library = home / "lib64/libascendcl.so"
    _run("g++", "-shared", "-Wl,-Bsymbolic", *home.glob("*.o"), "-o", library)
    for name in _LIBRARIES:
        library.with_name(f"lib{name}.so").symlink_to(library.name)


def _wanted_functions() -> set[str]:
    plugin = _packages("torch") / "torch_npu"
    provider = _packages("onnxruntime") / "onnxruntime/capi/libonnxruntime_providers_cann.so"
    linked = _symbols("-Du", provider, *plugin.glob("lib/*.so"), *plugin.glob("_C*.so"))
    strings = re.findall(rb"\0(acl\w+)(?=\0)", (plugin / "lib/libtorch_npu.so").read_bytes())
    named = set(filter(_NEEDED_BY_NAME.match, map(bytes.decode, strings)))
    kernels = {name.removesuffix("GetWorkspaceSize") for name in named if name.startswith("aclnn")}
    plans = {f"{kernel}GetWorkspaceSize" for kernel in kernels}
    return {*filter(_CANN_SYMBOL.match, linked), *named, *kernels, *plans}


def _idle_function(name: str) -> str:
    if _RETURNS_A_HANDLE.match(name):
        return f"void* {name}() {{ static char handle; return &handle; }}"
    return f"int {name}() {{ return status_of(__func__); }}"


def _symbols(*arguments: str | Path) -> set[str]:
    return set(_run("nm", "--format=just-symbols", *arguments).split())


def _run(*command: str | Path, cwd: Path | None = None) -> str:
    return subprocess.check_output(command, cwd=cwd, text=True)


if __name__ == "__main__":
    print(_obstacle() or f"The stand-in for CANN is in {_home()}")
