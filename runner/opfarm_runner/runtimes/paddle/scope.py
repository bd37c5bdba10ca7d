"""The names that a Paddle expression may use."""

from __future__ import annotations

from typing import Any

import paddle

from opfarm_runner.runtime import COMMON_SCOPE


def legacy(op_type: str, inputs: dict[str, Any], **attributes: Any) -> Any:
    """Append an op of the old static graph, and give its `Out`."""
    block = paddle.static.default_main_program().global_block()
    outputs = {}
    for slot in paddle.base.framework.OpProtoHolder.instance().get_op_proto(op_type).outputs:
        outputs[slot.name] = block.create_var()
    block.append_op(type=op_type, inputs=inputs, outputs=outputs, attrs=attributes)
    return outputs["Out"]


SCOPE = {**COMMON_SCOPE, "paddle": paddle, "F": paddle.nn.functional, "legacy": legacy}
