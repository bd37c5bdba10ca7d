"""One table for each runtime: its traits, and where it departs from the built-in ops."""

from dataclasses import replace

from opfarm_ops.builders.regular_calls import NO_CALL
from opfarm_ops.declaration import Op
from opfarm_ops.quirks import lite, onnxruntime, paddle, torch
from opfarm_ops.quirks.rules import RuntimeTable

TABLES = {module.TABLE.name: module.TABLE for module in (paddle, lite, torch, onnxruntime)}


def table_of(runtime: str) -> RuntimeTable:
    """A plug-in runtime has the default traits, and no quirks."""
    return TABLES.get(runtime) or RuntimeTable(runtime)


def with_quirks(op: Op) -> Op:
    """A built-in op under the old IR too, with every table's conventions ahead of its own."""
    quirks = [each for table in TABLES.values() for each in table.conventions_for(op)]
    on_lite = NO_CALL if op.name in lite.LACKING else op.lite
    return replace(op, conventions=(*quirks, *op.conventions), old_ir=True, lite=on_lite)
