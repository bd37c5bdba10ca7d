import unittest

import numpy as np
import paddle


class TestElementwiseMulOpFP64(unittest.TestCase):
    def test_output(self):
        x = paddle.to_tensor([2.0], "float64")
        np.testing.assert_array_equal(paddle.multiply(x, x), [4])


if __name__ == "__main__":
    paddle.set_device("standin")
    unittest.main()
