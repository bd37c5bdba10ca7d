import pytest

from tests.workers.suites.test_reruns import BOTH

OP_TESTS = """import os, unittest
import numpy as np

class OpTest(unittest.TestCase):
    dtype = None
    def check_output(self):
        type(self).dtype = np.float64

class Passes(OpTest):
    def setUp(self):
        self.op_type = "pool2d"
        self.init_dtype()
        self.attrs = {"pooling_type": "max", "ksize": [2, 2]}
        self.inputs = {"Index": np.ones(2, "int64"), "X": [("x0", np.ones(2, self.dtype))]}
    def init_dtype(self):
        self.dtype = np.uint16
    def test_a(self): self.check_output()
class Fails(Passes):
    def test_a(self): self.fail()
class Crashes(Passes):
    def test_a(self): os.abort()
class SkipsLate(Passes):
    def test_a(self): self.skipTest("no card")
class FailsInSetUp(Passes):
    def setUp(self):
        super().setUp()
        raise ValueError
@unittest.skip("too big")
class Skipped(Passes):
    pass
class IgnoresItsDtype(Passes):
    def setUp(self):
        super().setUp()
        self.inputs = {"X": np.ones(2, "float32")}
class Sundry(unittest.TestCase):
    @property
    def dtype(self): os.abort()
    def test_flip(self): np.flip(np.ones(2, "int32").astype("float16"))
"""


@BOTH
def test_a_test_shows_its_op_and_dtype_however_it_ends(host, harness):
    tests = {name.partition("::")[0]: test for name, test in host.run(OP_TESTS, harness).items()}
    ends = {
        "Passes": "pass",
        "Fails": "fail",
        "Crashes": "crash",
        "SkipsLate": "unsupported",
        "FailsInSetUp": "fail",
    }
    for name, verdict in ends.items():
        traits = tests[name].traits
        assert (tests[name].verdict, traits.op, traits.dtype) == (verdict, "pool2d", "bfloat16")
        assert traits.attrs == {"pooling_type": "max"}
    assert tests["Skipped"].traits.likely_dtype == "bfloat16"
    assert tests["IgnoresItsDtype"].traits.dtype == "float32"
    sundry = tests["Sundry"].traits
    assert (sundry.op, sundry.likely_dtype, sundry.calls_its_name) == ("", "float16", True)


@pytest.mark.parametrize("mark", ["", "@pytest.mark.skip"])
def test_a_pytest_function_shows_them_by_its_parameters(host, mark):
    text = f"""import numpy as np, pytest
{mark}
@pytest.mark.parametrize(("op", "dtype"), [("rsqrt", np.dtype("int8"))], ids=["first"])
def test_a(op, dtype): pass
"""
    [test] = host.run(text, "pytest").values()
    assert (test.traits.op, test.traits.dtype) == ("rsqrt", "int8")
