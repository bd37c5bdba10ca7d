import unittest
from pathlib import Path

import numpy as np
import paddle


class TestFillConstantOp(unittest.TestCase):
    def test_float32(self):
        """Wrong until something has filled a cache, which the first run does."""
        cache = Path("kernel-cache")
        value = 3 if cache.exists() else 0
        cache.touch()
        np.testing.assert_array_equal(paddle.full([1], value, "float32"), [3])


if __name__ == "__main__":
    paddle.set_device("standin")
    unittest.main()
