"""Under Paddle's AMP, one function may run kernels of two dtypes, and no one case does that."""

from dataclasses import replace

from opfarm_ops.dtypes import FLOATS
from opfarm_runner.tracing.records import Call, CountedCall, Function, TensorInfo


def parts_if_mixed(counted: CountedCall) -> list[CountedCall]:
    """The calls that stand for it, or none if it runs in one precision."""
    if not counted.call.autocast:
        return []
    inner = counted.inner or _parts_of_linear(counted)
    dtypes = {each.dtype for part in inner for each in part.call.results[:1]}
    return inner if len(dtypes & {*FLOATS}) > 1 or any(map(parts_if_mixed, inner)) else []


def _parts_of_linear(counted: CountedCall) -> list[CountedCall]:
    """It multiplies in the half type and then adds a float32 bias, both out of sight."""
    call = counted.call
    if counted.function.names[0] != "paddle._C_ops.linear" or not call.results:
        return []
    (x, weight, bias), (result,) = call.args, call.results
    if not (isinstance(bias, TensorInfo) and result.dtype == "float32"):
        return []
    is_tracked = x.needs_gradient or weight.needs_gradient
    product = replace(result, dtype=call.autocast, needs_gradient=is_tracked)
    matmul = Call([x, weight, False, False], {}, [product], call.autocast)
    add = Call([product, bias], {}, [result], call.autocast)
    forward, backward = counted.forward, counted.backward
    return [
        CountedCall(Function(("paddle._C_ops.matmul",)), matmul, forward, backward * is_tracked),
        CountedCall(Function(("paddle._C_ops.add",)), add, forward, backward),
    ]
