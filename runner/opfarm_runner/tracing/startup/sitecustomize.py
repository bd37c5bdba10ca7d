"""`opfarm trace` puts this folder on PYTHONPATH, so every Python of the program starts here.

Nothing else is imported before a framework is. The package is then loaded from its own folder,
since the folder above it may hold libraries that are built for another Python.
"""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

# pathlib would cost each of the program's processes several milliseconds.
_HERE = os.path.dirname(__file__)  # noqa: PTH120
_PACKAGE = os.path.normpath(f"{_HERE}/../../__init__.py")
_FOLDER = os.environ.get("OPFARM_TRACE_FOLDER", "")


class _FrameworkFinder:
    """Starts to record a framework once its import has finished."""

    def __init__(self) -> None:
        self._awaited = {"paddle", "torch"}

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in self._awaited:
            return None
        self._awaited.remove(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._awaited.add(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_record(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name and hasattr(module, "Tensor"):
                    self._awaited.discard(name)
                    _record(name)

            spec.loader.exec_module = execute_and_record  # type: ignore[method-assign]
        return spec


def _record(framework: str) -> None:
    if "opfarm_runner" not in sys.modules:
        spec = importlib.util.spec_from_file_location("opfarm_runner", _PACKAGE)
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"opfarm_runner.tracing.{framework}_hooks").install(_FOLDER)


def _run_the_hidden_sitecustomize() -> None:
    sys.path[:] = [each for each in sys.path if each != _HERE]
    own = sys.modules.pop(__name__)
    try:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, own)


if _FOLDER:
    sys.meta_path.insert(0, _FrameworkFinder())
_run_the_hidden_sitecustomize()
