"""The flags that Paddle and its plug-ins read from the environment as they are loaded."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from paddle.base import core

from opfarm_runner.protocol import ScriptPart

_KINDS = {bool: "bool", int: "int", float: "float"}
# A plug-in tells Paddle nothing of its flags. It passes each name to `getenv`, as a C string.
_NAME_IN_LIBRARY = re.compile(rb"FLAGS_(?<!\wFLAGS_)\w+(?=\0)")


def known(plugins: Sequence[bytes]) -> dict[str, str]:
    """Each with the kind of its value. `plugins` are the contents of their libraries."""
    names = (name.decode() for library in plugins for name in _NAME_IN_LIBRARY.findall(library))
    own = core.globals()
    kinds = {name: _KINDS.get(type(own[name]), "text") for name in own.keys()}  # noqa: SIM118
    return dict.fromkeys(names, "text") | kinds


def script_parts(flags: Mapping[str, str]) -> list[ScriptPart]:
    """These come before `import paddle`."""
    return [ScriptPart(f"import os\n\nos.environ.update({dict(flags)})\n\n")] if flags else []
