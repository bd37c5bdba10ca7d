import unittest

import numpy as np
import paddle


class TestElementwiseDivOpFP32(unittest.TestCase):
    def test_output(self):
        x = paddle.to_tensor([2.0])
        np.testing.assert_array_equal(paddle.divide(x, x), [1])


if __name__ == "__main__":
    paddle.set_device("standin")
    unittest.main()
