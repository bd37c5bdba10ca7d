"""Loading the library that holds a custom op. Scripts print this too."""

from __future__ import annotations

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from runpy import run_path


def load_library(name: str, register: Callable[[str], object]) -> None:
    """`name` is a shared library, or else a Python file or a module that registers ops."""
    if not name.endswith((".so", ".py")):
        import_module(name)
        return
    folders = [os.environ.get(each) for each in ("OPFARM_BUILD", "CUSTOM_DEVICE_ROOT")]
    for path in [Path(name), *(Path(folder, name) for folder in folders if folder)]:
        if path.is_file():
            (run_path if path.suffix == ".py" else register)(str(path.absolute()))
            return
    raise FileNotFoundError(
        f"{name} is not beside its declaration, in the build, or among the device's plug-ins"
    )
