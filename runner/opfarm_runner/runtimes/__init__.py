"""Finds runtimes by name: the folders here, and the plug-ins that are installed.

A folder's `__init__` imports nothing. It gives the runtime's `NAME`, the `PACKAGE` that must be
installed for it, and the name of its `CLASS` in the folder's `runtime` module.

The steps of a call are plain functions in the folder's `standalone`, which reproducing scripts
print. Checks that only the runner makes go in the mode's `execute_...` function. A new mode is a
row in the `runtime` module's table of modes, and a row in `opfarm_ops.modes`. A new fact about a
call is a field of `protocol.Call`, which the worker's `call_of` fills.
"""

from __future__ import annotations

import pkgutil
from importlib import import_module, metadata
from importlib.util import find_spec
from types import ModuleType

from opfarm_runner.runtime import Runtime

ENTRY_POINT_GROUP = "opfarm.runtimes"


def installed_runtimes() -> list[str]:
    """The runtimes whose packages this interpreter has. Imports none of them."""
    present = [folder.NAME for folder in _folders() if find_spec(folder.PACKAGE)]
    return sorted({*present, *_entry_points()})


def load_runtime(name: str) -> type[Runtime]:
    """By its name, or as `module:Class`."""
    built_in = {folder.NAME: f"{folder.__name__}.runtime:{folder.CLASS}" for folder in _folders()}
    target = name if ":" in name else built_in.get(name) or _entry_points().get(name)
    if target is None:
        known = ", ".join(sorted({*built_in, *_entry_points()}))
        raise LookupError(f"no runtime is called {name!r}; this interpreter knows {known}")
    module, _, attribute = target.partition(":")
    runtime: type[Runtime] = getattr(import_module(module), attribute)
    return runtime


def _folders() -> list[ModuleType]:
    return [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]


def _entry_points() -> dict[str, str]:
    # Python 3.9 can't select entry points by group.
    return {
        point.name: point.value
        for distribution in metadata.distributions()
        for point in distribution.entry_points
        if point.group == ENTRY_POINT_GROUP
    }
