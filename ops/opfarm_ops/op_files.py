"""Importing a user's file of ops, and saying where in it something is wrong."""

import importlib.util
import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType

from opfarm_ops.declaration import Op

PACKAGE = "opfarm_user_ops"


class CatalogError(ValueError):
    """A user's op file or package cannot be loaded."""


def module_name(path: Path) -> str:
    """Files in two folders may have one name."""
    return f"{PACKAGE}.{path.stem}.{zlib.crc32(bytes(path)):x}"


def load_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(module_name(path), path)
    if not (path.is_file() and spec and spec.loader):
        raise CatalogError(f"OPFARM_OPS names {path}, which is not a Python file")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except SyntaxError as error:
        place = f"{error.filename or path}, line {error.lineno or 1}"
        raise CatalogError(f"{place}: {type(error).__name__}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        raise CatalogError(f"{_last_line_in(path.parent, error) or path}: {error!r}") from error
    return module


def place_of(module: ModuleType, text: str) -> str:
    """The file, and its first line that has this text in quotes."""
    lines = Path(module.__file__ or "").read_bytes().splitlines()
    quoted = [f"{quote}{text}{quote}".encode() for quote in "\"'"]
    found = (at for at, line in enumerate(lines, 1) if any(each in line for each in quoted))
    return f"{module.__file__}, line {at}" if (at := next(found, None)) else str(module.__file__)


def describe_error(error: Exception, op: Op) -> str:
    """For an error in one of an op's functions. If a user declared it, this tells where."""
    modules = (module for name, module in sys.modules.copy().items() if name.startswith(PACKAGE))
    for module in modules:
        if _declares(module, op.name):
            place = _last_line_in(Path(module.__file__ or "").parent, error)
            return f"{place or place_of(module, op.name)}: {op.name} raised {error!r}"
    return repr(error)


def _declares(module: ModuleType, name: str) -> bool:
    """A file that was refused stays imported, and its `OPS` may be anything."""
    ops = getattr(module, "OPS", None)
    return isinstance(ops, list | tuple) and any(
        isinstance(each, Op) and each.name == name for each in ops
    )


def _last_line_in(folder: Path, error: BaseException) -> str | None:
    """A virtual environment may lie in the folder too."""
    frames = reversed(traceback.extract_tb(error.__traceback__))
    own = (
        f"{frame.filename}, line {frame.lineno}"
        for frame in frames
        if (path := Path(frame.filename)).is_relative_to(folder)
        and {"site-packages", "opfarm_ops"}.isdisjoint(path.parts)
    )
    return next(own, None)
