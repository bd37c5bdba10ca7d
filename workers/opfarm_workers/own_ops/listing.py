"""Loading a job's declarations, and seeing that they work. It runs the project's code."""

import hashlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from opfarm_models.messages.own_ops import MAX_OWN_OPS, OpOutline, OwnOps
from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import Catalog, CatalogError, load_catalog
from opfarm_ops.declaration import Op
from opfarm_ops.expectations import expectations
from opfarm_ops.modes import MODES
from opfarm_ops.named_cases import named_case
from opfarm_ops.op_files import describe_error, module_name, place_of
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import Level

# With the NULs of UTF-16, so that such a file is refused, and not taken for a helper.
_DECLARES = re.compile(rb"\b(O\0?P\0?S|SPELLINGS)\b")


def load(declarations: Path) -> list[Path]:
    """Add the ops to this process's catalog. Gives the files that declare them."""
    is_folder = declarations.is_dir()
    modules = sorted(declarations.rglob("*.py")) if is_folder else [declarations]
    files = [path for path in modules if _DECLARES.search(path.read_bytes())] or modules[:1]
    if not files:
        raise CatalogError(f"{declarations} holds no Python file")
    sys.path += [str(folder) for folder in dict.fromkeys(path.parent for path in files)]
    os.environ["OPFARM_OPS"] = os.pathsep.join(map(str, files))
    load_catalog()
    return files


def list_ops(root: Path, files: Sequence[Path], case_ids: Sequence[str]) -> OwnOps:
    catalog = load_catalog()
    modules = [sys.modules[module_name(file)] for file in files]
    if spelling := next((module for module in modules if hasattr(module, "SPELLINGS")), None):
        problem = "SPELLINGS changes other ops, so it belongs in the hosts' OPFARM_OPS"
        raise CatalogError(f"{spelling.__file__}: {problem}")
    ops = {catalog.ops[op.name]: module for module in modules for op in module.OPS}
    if not 0 < len(ops) <= MAX_OWN_OPS:
        raise CatalogError(f"{files[0]}: declare 1 to {MAX_OWN_OPS:,} ops, and not {len(ops):,}")
    for op, module in ops.items():
        _try_out(op, place_of(module, op.name))
    for text in case_ids:
        _check_case(text, catalog)
    return OwnOps(digest=_digest(root), ops=[_outline(op) for op in ops])


def _try_out(op: Op, place: str) -> None:
    """An op with no case would leave its job green."""
    if not op.runtimes:
        raise CatalogError(f"{place}: {op.name} has no call; give it `paddle` or `torch`")
    try:
        idle = [runtime for runtime in op.runtimes if not _answers_first_cases(op, runtime)]
    except Exception as error:
        raise CatalogError(describe_error(error, op)) from error
    if idle:
        advice = "it needs a `smoke` sample, and a call that names each argument of that sample"
        raise CatalogError(f"{place}: {op.name} has no case on {idle[0]}; {advice}")


def _answers_first_cases(op: Op, runtime: str) -> bool:
    """Work out the answer of each cell's first case, in the first mode that has any."""
    for target in (Target(runtime, mode) for mode in MODES):
        cells = cells_of(op, runtime, [target.mode])
        firsts = [case for cell in cells for case in cases_of(op, cell, target, Level.SMOKE)[:1]]
        for case in firsts:
            if case.has_answer(target):
                expectations(PreparedCase(case, target))
        if firsts:
            return True
    return False


def _check_case(text: str, catalog: Catalog) -> None:
    try:
        case = named_case(text, catalog)
    except ValueError as error:
        raise CatalogError(f"a case of the job: {error}") from None
    if case.id != text:  # The server can't read it, and looks for this very text in the results.
        raise CatalogError(f"the case {text[:200]}: write it as {case.id}")


def _outline(op: Op) -> OpOutline:
    return OpOutline(
        name=op.name,
        aliases=list(op.aliases),
        dtypes=list(op.dtypes),
        variants=list(op.variants),
        gradient_dtypes=list(op.gradient_dtypes) if op.differentiable else [],
        runtimes=list(op.runtimes),
        has_legacy_call=bool(op.legacy),
        old_ir=op.old_ir,
        elementwise=op.elementwise,
    )


def _digest(root: Path) -> str:
    """Of the declarations, and of all that they may import or load."""
    paths = (path for path in sorted(root.rglob("*")) if path.suffix in (".py", ".so"))
    contents = (path.read_bytes() for path in paths if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]
