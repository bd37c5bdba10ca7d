"""One table for each runtime: its traits, and where it departs from the built-in ops."""

from dataclasses import replace

from opfarm_ops.declaration import Op
from opfarm_ops.quirks import lite, onnxruntime, paddle, torch
from opfarm_ops.quirks.rules import RuntimeTable

TABLES = {module.TABLE.name: module.TABLE for module in (paddle, lite, torch, onnxruntime)}


def table_of(runtime: str) -> RuntimeTable:
    """A plug-in runtime has the default traits, and no quirks."""
    return TABLES.get(runtime) or RuntimeTable(runtime)


def with_quirks(op: Op) -> Op:
    """The op with every table's conventions for it, ahead of its own."""
    quirks = [each for table in TABLES.values() for each in table.conventions_for(op)]
    return replace(op, conventions=(*quirks, *op.conventions))
