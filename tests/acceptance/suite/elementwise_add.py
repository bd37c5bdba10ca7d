import unittest

import numpy as np
import paddle


class TestInt64ElementwiseAddOp(unittest.TestCase):
    def test_output(self):
        x = paddle.to_tensor([1, 2], "int64")
        np.testing.assert_array_equal(paddle.add(x, x), [2, 4])


if __name__ == "__main__":
    paddle.set_device("standin")
    unittest.main()
