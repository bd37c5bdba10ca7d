import unittest

import numpy as np
import paddle


class TestRsqrtFP32(unittest.TestCase):
    def test_ones(self):
        np.testing.assert_array_equal(paddle.rsqrt(paddle.to_tensor([1.0])), [1])

    def test_squares(self):
        result = paddle.rsqrt(paddle.to_tensor([4.0, 16.0]))
        print(result.place)
        np.testing.assert_allclose(result, [0.5, 0.25])


if __name__ == "__main__":
    paddle.set_device("standin")
    unittest.main()
