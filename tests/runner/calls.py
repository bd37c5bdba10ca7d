"""Short ways to make a call in a test."""

import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np

from opfarm_ops.dtypes import NUMPY, dtype_of
from opfarm_ops.layouts import STRIDED
from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import RunnerSpec, runner_environment

PATIENCE = 120
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
TOYS = {"PYTHONPATH": str(Path(__file__).with_name("toys"))}
X = np.array([[1, 4, 16], [0.25, 64, 256]], np.float32)


def toy(name="Numpy", python=sys.executable, env=None, **fields):
    return RunnerSpec(python, f"toy_runtimes:{name}", env=TOYS | (env or {}), **fields)


def strided(**arrays):
    """The layouts that `.strided` gives these inputs."""
    return {
        name: vars(STRIDED.layout(name, array.shape, dtype_of(array), is_written=False))
        for name, array in arrays.items()
        if array.size > 1
    }


def outcome_of(runner, expression, mode="eager", **fields):
    """Arrays among `fields` are the inputs, and `strided` may name some of them."""
    inputs = {name: value for name, value in fields.items() if isinstance(value, np.ndarray)}
    options = {name: value for name, value in fields.items() if name not in inputs}
    options["strided"] = strided(**{name: inputs[name] for name in options.get("strided", ())})
    [outcome] = runner.run([Call(expression, inputs, mode, **options)], PATIENCE)
    return outcome


def outputs_of(runner, expression, mode="eager", **fields):
    outcome = outcome_of(runner, expression, mode, **fields)
    assert outcome.status is Status.OK, outcome
    assert not outcome.changed
    return outcome.outputs


def bits(arrays):
    return [(array.dtype, array.shape, array.tobytes()) for array in arrays]


def awkward_arrays():
    """For each dtype: the values that a conversion would spoil, a 0-D and a 0-size array."""
    for dtype in map(np.dtype, NUMPY.values()):
        if dtype.kind == "b":
            values = [True, False]
        elif dtype.kind in "iu":
            values = [np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
        else:
            limits = ml_dtypes.finfo(dtype)
            values = [-0.0, 0.1, np.inf, np.nan, limits.max, limits.smallest_subnormal]
        array = np.array(values, dtype)
        yield from (array, array[:1].reshape(()), np.zeros((0, 3), dtype))


def assert_script_agrees(launcher, calls):
    """Each call's stand-alone script, one after another, gives the runner's outputs bit for bit."""
    with launcher.fresh() as runner:
        outcomes = runner.run(calls, PATIENCE)
    assert [outcome.status for outcome in outcomes] == [Status.OK] * len(calls)
    lines = ["import sys; sys.modules['opfarm_runner'] = None"]
    for call, outcome in zip(calls, outcomes, strict=True):
        lines.append(launcher.describe().script([call]))
        lines += [f"{name} = {_source(array)}" for name, array in call.inputs.items()]
        lines.append(f"upstream = [{', '.join(map(_source, call.upstream))}]")
        right = [(array.shape, array.tobytes()) for array in outcome.outputs]
        lines.append(f"assert [(y.shape, y.tobytes()) for y in {call.as_source()}] == {right}")
    command = [launcher.spec.python, "-I", "-"]
    variables = runner_environment() | {"OMP_NUM_THREADS": "1", **launcher.spec.env}
    ended = subprocess.run(command, input="\n".join(lines), text=True, env=variables)
    assert ended.returncode == 0


def _source(array):
    dtype = "uint16" if array.dtype == BFLOAT16 else array.dtype.name
    return f"np.frombuffer({array.tobytes()}, {dtype!r}).reshape({array.shape}).copy()"
