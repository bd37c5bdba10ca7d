import ml_dtypes
import numpy as np
import pytest

from opfarm_ops.dtypes import NUMPY
from opfarm_ops.vocabulary import DType
from opfarm_workers.execution.literals import BFLOAT16_SOURCE, UNPACK_SOURCE, literal, preview


def rebuilt(array):
    scope = {"np": np, "inf": np.inf, "nan": np.nan}
    exec(BFLOAT16_SOURCE + UNPACK_SOURCE, scope)
    return eval(literal(array), scope)


@pytest.mark.parametrize("dtype", list(DType))
@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3, 16), (5, 67)])
def test_a_literal_gives_back_the_very_bits(dtype, shape):
    kind = np.dtype(NUMPY[dtype])
    count = int(np.prod(shape))
    raw = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, count * kind.itemsize)
    array = raw.astype(np.uint8).view(kind).reshape(shape).copy()
    with np.errstate(all="ignore"):
        array[array != array] = 1  # a NaN keeps its sign, but not its payload
    for sample in (array, np.full(shape, array.flat[0] if count else 0, kind)):
        again = rebuilt(sample)
        assert again.dtype == (np.uint16 if dtype is DType.BFLOAT16 else kind)
        assert (again.shape, again.tobytes()) == (shape, sample.tobytes())
        assert again.flags.writeable


@pytest.mark.parametrize("kind", [np.float16, ml_dtypes.bfloat16, np.float32, np.complex128])
def test_special_values_keep_their_signs(kind):
    array = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]).astype(kind)
    assert rebuilt(array).tobytes() == array.tobytes()


def test_a_large_array_is_previewed_around_the_wrong_element():
    values = preview("x", np.arange(1000), focus=500).values
    assert values.startswith("[..., 498, 499")
    assert values.endswith("509, ...] from element 498")
