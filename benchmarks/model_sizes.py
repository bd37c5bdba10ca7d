"""Memory and time of model-sized calls, beside the limit that a worker gives a case.

    python -m benchmarks.model_sizes [--limit GIB] [--runtime NAME] [CALL...]

The peak is that of the worker and its runner together, beyond what they hold when idle.

The manual's figures had a limit of 1 GiB for attention and the convolution, and 10 GiB for the
other calls.
"""

import argparse
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from benchmarks.local import local_backend
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import cell_of, named_case
from opfarm_ops.vocabulary import CaseClass, Level
from opfarm_workers.execution import Backend, run_work
from opfarm_workers.execution.case_memory import GIB

_SAMPLE_SECONDS = 0.02
_NORM = "weight=nonzero[64],bias=normal[64],mean=normal[64],variance=positive[64],training=True"
_HEADS = "query=normal[{0}],key=normal[{0}],value=normal(1,1)[{0}],is_causal=True"
_ADAM = (
    "adam:float32(param=normal[{0}],grads=[normal[{0}]],learning_rate=uniform(0.25,0.5)[1],"
    "beta1_pow=uniform(0.2,0.8)[1],beta2_pow=uniform(0.3,0.95)[1],"
    "moment1=normal[{0}],moment2=positive[{0}])"
)
_ATTENTION = f"scaled_dot_product_attention:float32({_HEADS}).grad(query,key,value)"
_EMBEDDING = "embedding:float32(x=index(32000)[1,512],weight=normal[32000,4096])"
_OUTPUT = "matmul:float32(x=normal[512,4096],y=normal[4096,32000])"

CALLS = {
    "stem": "conv2d:float32(x=normal[32,3,224,224],weight=normal[64,3,7,7],stride=2,padding=3)",
    "conv-grad": "conv2d:float32(x=normal[32,64,56,56],weight=normal[64,64,3,3],padding=1)"
    ".grad(x,weight)",
    "depthwise-grad": "conv2d:float32(x=normal[32,96,112,112],weight=normal[96,1,3,3],stride=2,"
    "padding=1,groups=96).grad(x,weight)",
    "pool-grad": "max_pool2d:float32(x=distinct[32,64,112,112],kernel_size=3,stride=2,padding=1)"
    ".grad(x)",
    "norm-grad": f"batch_norm:float32(x=normal[32,64,112,112],{_NORM}).grad(x,weight,bias)",
    "relu-grad": "relu:float32(x=normal[32,64,112,112]).grad(x)",
    "attention-512": _ATTENTION.format("1,512,32,128"),
    "attention-2048": _ATTENTION.format("1,2048,8,128"),
    "embedding": _EMBEDDING,
    "embedding-grad": f"{_EMBEDDING}.grad(weight)",
    "output": _OUTPUT,
    "output-grad": f"{_OUTPUT}.grad(x,y)",
    "adam-4096": _ADAM.format("4096,4096"),
    "adam-32000": _ADAM.format("32000,4096"),
}


@dataclass
class Peaks:
    worker: int = 0
    runner: int = 0
    together: int = 0


def _resident() -> tuple[int, int]:
    """This process, and its children. A runner's pages that its parent has too count twice."""
    own, children = psutil.Process(), 0
    for child in own.children(recursive=True):
        with suppress(psutil.Error):
            children += child.memory_info().rss
    return own.memory_info().rss, children


@contextmanager
def _watching(idle: tuple[int, int]) -> Iterator[Peaks]:
    peaks, done = Peaks(), threading.Event()

    def watch() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            worker, runner = (now - before for now, before in zip(_resident(), idle, strict=True))
            peaks.worker, peaks.runner = max(peaks.worker, worker), max(peaks.runner, runner)
            peaks.together = max(peaks.together, worker + runner)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def run_case(case_id: str, backend: Backend) -> CellReport:
    case = named_case(case_id, load_catalog())
    work = CaseWork(
        cells=[cell_of(case, "eager")],
        level=Level.SMOKE,
        seed=0,
        classes=list(CaseClass),
        named=[case.id],
        only_named=True,
    )
    [report] = run_work(work, backend, threading.Event())
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calls", nargs="*", metavar="CALL", help=f"{', '.join(CALLS)}, or an id")
    parser.add_argument("--limit", type=float, default=10, help="GiB")
    parser.add_argument("--runtime", default="paddle")
    options = parser.parse_args()
    print("| call | verdict | seconds | worker, GiB | runner | together | why |")
    print("|---|---|---|---|---|---|---|")
    with local_backend(options.runtime) as backend:
        backend.limits = replace(backend.limits, case_memory=int(options.limit * GIB))
        run_case("relu:float32(x=normal[3])", backend)
        with backend.fresh_runner():
            idle = _resident()
        for name in options.calls or CALLS:
            started = time.monotonic()
            with _watching(idle) as peaks:
                report = run_case(CALLS.get(name, name), backend)
            sizes = " | ".join(f"{each / GIB:.1f}" for each in vars(peaks).values())
            why = report.failures[0].summary if report.failures else report.reason
            seconds = time.monotonic() - started
            print(f"| {name} | {report.verdict} | {seconds:.0f} | {sizes} | {why} |", flush=True)


if __name__ == "__main__":
    main()
