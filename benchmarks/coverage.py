"""How many of a back end's kernels the catalog really runs: python -m benchmarks.coverage LIST

LIST is a file with one kernel a line, or a folder of the back end's C++ sources, such as
PaddleCustomDevice's backends/npu/kernels. A kernel counts if it ran in a case that passed. One
that ran only in cases that went wrong is listed apart, and counts too.

No name is mapped to another. What Paddle's CPU leaves is tried on the test plug-in. With Paddle
3.3.1, two of the NPU's names cannot be reached. Paddle answers `as_strided` with its own view,
which is no device's kernel. It registers `einsum_infer`, but selects `einsum`, in the old IR too.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.local import local_backend, run_cells
from opfarm_api.ci.triggers.kernel_sources import forward_of, may_register, registered_kernels
from opfarm_models.messages.reports import CellReport
from opfarm_ops.catalog import load_catalog
from opfarm_ops.declaration import Op
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import CaseClass, CellSpec, DType, Level
from opfarm_workers.execution import Backend
from tests.support.wide import WidePlugin

_TARGET = 0.97
_MODES = ("eager", "static", "legacy")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("list", type=Path, metavar="LIST")
    parser.add_argument("--show", action="store_true", help="name the cell that ran each kernel")
    options = parser.parse_args()
    try:
        wanted = kernels_listed_in(options.list)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.list}: {error}")
    ops = list(load_catalog().ops.values())
    with local_backend("paddle", quick=True) as cpu:
        on_cpu = reach(wanted, ops, cpu)
    with _plugin_backend() as plugin:
        rest = wanted - on_cpu.keys()
        on_plugin = reach(rest, _declaring(rest, ops), plugin)
    for device, found in (("cpu", on_cpu), ("plug-in", on_plugin)) if options.show else ():
        for name, cell in sorted(found.items()):
            print(f"{name:45}{device:9}{cell.op} {cell.dtype} {cell.mode} {cell.check}")
    missed = sorted(wanted - on_cpu.keys() - on_plugin.keys())
    count = len(wanted) - len(missed)
    print(f"{count} of {len(wanted)} kernels ran ({count / len(wanted):.1%})")
    print(f"only on the plug-in ({len(on_plugin)}):", *sorted(on_plugin))
    failed = [name for name, cell in (on_cpu | on_plugin).items() if not _has_passed(name, cell)]
    print(f"only in cases that went wrong ({len(failed)}):", *sorted(failed))
    print(f"missed ({len(missed)}):", *missed)
    return int(count < _TARGET * len(wanted))


def kernels_listed_in(path: Path) -> set[str]:
    if path.is_dir():
        sources = (each for each in path.rglob("*") if may_register(each.name) and each.is_file())
        found = (registered_kernels(each.read_text(errors="replace")) for each in sources)
        names = set[str]().union(*filter(None, found))
    else:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        names = {name for line in lines for name in line.partition("#")[0].split()}
    if not names:
        raise ValueError("it names no kernel")
    return names


def reach(wanted: set[str], ops: list[Op], backend: Backend) -> dict[str, CellReport]:
    """The first cell in which each of these kernels passed, or else one that ran it.

    Each op gets one eager call. Only the ops that declare a kernel which is still missing get more.
    """
    found: dict[str, CellReport] = {}

    def run(op: Op, mode: str, level: Level) -> None:
        cells = _cells_in_one_dtype(op, mode)
        for report in run_cells(cells, backend, level, classes=[CaseClass.ORDINARY]):
            for name in wanted.intersection(report.kernels):
                if name not in found or not _has_passed(name, found[name]):
                    found[name] = report

    for op in ops:
        run(op, "eager", Level.SMOKE)
    for level in (Level.SMOKE, Level.STANDARD):
        for mode in _MODES:
            for op in ops:
                if _declaring(wanted - found.keys(), [op]):
                    run(op, mode, level)
    return found


def _has_passed(kernel: str, cell: CellReport) -> bool:
    return any(each.kernel.name == kernel and each.passed for each in cell.kernel_counts)


def _declaring(names: set[str], ops: Iterable[Op]) -> list[Op]:
    forward = names | set(map(forward_of, names))
    return [op for op in ops if forward.intersection(op.kernels)]


def _cells_in_one_dtype(op: Op, mode: str) -> list[CellSpec]:
    dtype = DType.FLOAT32 if DType.FLOAT32 in op.dtypes else op.dtypes[-1]
    return [cell for cell in cells_of(op, "paddle", [mode]) if cell.dtype == dtype]


@contextmanager
def _plugin_backend() -> Iterator[Backend]:
    with (
        tempfile.TemporaryDirectory() as folder,
        WidePlugin(Path(folder), has_optional_kernels=True).backend(quick=True) as backend,
    ):
        yield backend


if __name__ == "__main__":
    sys.exit(main())
